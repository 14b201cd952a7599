"""The sampling and the limits that the rules for numbers and dates stored as text share."""

from collections.abc import Callable, Sequence
from itertools import filterfalse, islice
from random import Random
from typing import NamedTuple

MIN_MATCH_COUNT = 3
# Up to this count of distinct values, numbers or dates are plausibly the levels of a factor.
MAX_LABEL_COUNT = 10

_SAMPLE_SIZE = 200
_MAX_TEXT_LENGTH = 64
# Placeholders, such as "No price", are counted once however many rows have them.
_MAX_UNMATCHED_COUNT = 3
_MAX_UNMATCHED_FRACTION = 0.2


class TextEvidence(NamedTuple):
    """Values that indicate numbers or dates, and whether they rule out labels."""

    examples: Sequence[str]
    is_certain: bool


def sample_texts(texts: Sequence[str]) -> list[str]:
    """Return a bounded, reproducible sample of the sorted distinct values `texts`."""
    sample = texts
    if len(texts) > _SAMPLE_SIZE:
        # A fixed step would select only round values from consecutive numbers.
        indices = sorted(Random(0).sample(range(len(texts)), _SAMPLE_SIZE))
        sample = [texts[index] for index in indices]
    # Among strings of digits, even one other value shows that a file reader failed to parse them.
    non_digits = islice(filterfalse(str.isdigit, texts), _MAX_UNMATCHED_COUNT)
    return [text[:_MAX_TEXT_LENGTH] for text in dict.fromkeys([*sample, *non_digits])]


def match_most[T](
    parse: Callable[[str], T | None], texts: Sequence[str]
) -> tuple[list[T], list[str]] | None:
    """Return the results of `parse` and the `texts` that it rejects, or None if it rejects many."""
    max_unmatched_count = max(_MAX_UNMATCHED_COUNT, _MAX_UNMATCHED_FRACTION * len(texts))
    results, unmatched = list[T](), list[str]()
    for text in texts:
        if (result := parse(text)) is not None:
            results.append(result)
        elif len(unmatched) + 1 > max_unmatched_count:
            return None
        else:
            unmatched.append(text)
    return (results, unmatched) if len(results) >= MIN_MATCH_COUNT else None
