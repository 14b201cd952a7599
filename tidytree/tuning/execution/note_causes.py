"""Merging of the notes of several resamples that differ only in their counts."""

import re
from collections.abc import Sequence

# A quoted name or level, which is part of the cause, or a number and the word after it: "3 rows".
_TOKEN_PATTERN = re.compile(
    r"(?<!\w)'[^']*'|(?<![\w.])(?P<number>\d+(?:,\d{3})*(?:\.\d+)?)\b(?P<noun> \w+)?"
)


def get_cause(message: str) -> str:
    """Return `message` with a placeholder for each count."""
    return _TOKEN_PATTERN.sub(lambda match: "\0" if match["number"] else match[0], message)


def merge_messages(messages: Sequence[str]) -> str:
    """Return one of `messages`, which have one cause, with the range of each count."""
    matches_by_position = zip(*map(_TOKEN_PATTERN.finditer, dict.fromkeys(messages)), strict=True)
    return _TOKEN_PATTERN.sub(lambda _: _format_range(next(matches_by_position)), messages[0])


def _format_range(matches: Sequence[re.Match[str]]) -> str:
    """Format the counts in `matches` as ``2 to 30 rows``, or as one count if they are equal."""
    if not matches[0]["number"]:
        return matches[0][0]
    ascending = sorted(matches, key=lambda match: float(match["number"].replace(",", "")))
    smallest, largest = ascending[0]["number"], ascending[-1]
    return largest[0] if smallest == largest["number"] else f"{smallest} to {largest[0]}"
