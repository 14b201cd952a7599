"""The sort order and the text of factor levels."""

import sys
import unicodedata
from collections.abc import Callable

# ruff: noqa: RUF001
_PUNCTUATION_ORDER = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^+<=>|~¢$£¥€"
_ACCENT_ORDER = "\u0301\u0300\u0302\u030a\u0308\u0303\u0338\u0327"
# Letters that NFKD does not decompose.
_EXTRA_DECOMPOSITIONS = str.maketrans(
    {"ø": "o\u0338", "Ø": "O\u0338", "æ": "a\u036fe", "Æ": "A\u036fE", "ß": "s\u036fs"}
)


class _WeightTable(dict[int, int | None]):
    """A table for `str.translate` that calls `compute_weight` on a character's first lookup."""

    def __init__(self, compute_weight: Callable[[str], int | None]) -> None:
        self._compute_weight = compute_weight

    def __missing__(self, code_point: int) -> int | None:
        return self.setdefault(code_point, self._compute_weight(chr(code_point)))


def _compute_base_weight(character: str) -> int | None:
    if unicodedata.combining(character):
        return None
    if character in _PUNCTUATION_ORDER:
        return _PUNCTUATION_ORDER.index(character)
    return min(ord(character.lower()[0]) + len(_PUNCTUATION_ORDER), sys.maxunicode)


def _compute_accent_weight(character: str) -> int:
    if not unicodedata.combining(character):
        return 0
    return _ACCENT_ORDER.find(character) + 1 or ord(character)


def _compute_case_weight(character: str) -> int | None:
    return None if unicodedata.combining(character) else int(character.isupper())


_BASE_WEIGHTS = _WeightTable(_compute_base_weight)
_ACCENT_WEIGHTS = _WeightTable(_compute_accent_weight)
_CASE_WEIGHTS = _WeightTable(_compute_case_weight)
_ASCII_BASE_WEIGHTS, _ASCII_CASE_WEIGHTS = (
    bytes(compute_weight(chr(code_point % 128)) or 0 for code_point in range(256))
    for compute_weight in (_compute_base_weight, _compute_case_weight)
)


def get_collation_key(text: str) -> tuple[str, str, str, str]:
    """Return a key that sorts `text` like R with ICU: by base letter, then accent, then case.

    The key does not depend on the locale.
    """
    if text.isascii():
        # bytes.translate indexes an array, whereas str.translate looks characters up in a dict.
        encoded = text.encode()
        base_weights = encoded.translate(_ASCII_BASE_WEIGHTS).decode("latin-1")
        return base_weights, "\0" * len(text), encoded.translate(_ASCII_CASE_WEIGHTS).decode(), text
    decomposed = unicodedata.normalize("NFKD", text).translate(_EXTRA_DECOMPOSITIONS)
    return (
        decomposed.translate(_BASE_WEIGHTS),
        decomposed.translate(_ACCENT_WEIGHTS),
        decomposed.translate(_CASE_WEIGHTS),
        text,
    )


def format_level(level: object) -> str:
    """Format `level` for column names and printed output. The float ``1.0`` becomes ``"1"``."""
    if isinstance(level, float) and level.is_integer() and abs(level) < 1e15:
        return str(int(level))
    return str(level)
