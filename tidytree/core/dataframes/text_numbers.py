"""The rule that distinguishes numbers stored as text from labels that contain digits.

A quantity is a number with an optional prefix and unit. No currency or unit is listed: a column
is numeric if most of its values are quantities, and these share a few prefixes and units.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from tidytree.core.dataframes.text_evidence import (
    MAX_LABEL_COUNT,
    MIN_MATCH_COUNT,
    TextEvidence,
    match_most,
)

# ruff: noqa: RUF001
_INTEGER = r"(?:\d{1,3}(?:,\d\d)*(?:[.,'’_٬\s]\d{3})+|\d+)"
_NUMBER = rf"(?:{_INTEGER}(?:[.,٫]\d+)?|(?<![^\W\d])[.,]\d+)(?:[eE][-+−]?\d+)?"
# A unit may have digits, as in "m2", "1h 30m", "5 L/100km" and "7/10", unless they end a range.
_UNIT_WITH_DIGITS = (
    r"(?!.*(?:[-–]|\b(?:to|and|or)\b|(?<![^\W\d])[x×])\s*\D?\d)"
    r"(?:\s?[^\W\d]*m[23]|(?:[hms'’′]\s?\d\d?)+\D+|(?:\s|[^\W\d]+\s)[^\W\d].*|/\d+)"
)
_QUANTITY_PATTERN = re.compile(
    rf"(?P<prefix>\D{{0,12}}?)(?P<number>{_NUMBER})(?P<unit>\D{{0,24}}|{_UNIT_WITH_DIGITS})"
)
# Signs, accounting notation, inequalities and spaces do not identify a prefix or a unit.
_NOTATION = "-+−–()<>≤≥=~≈ \t\u200b\u200e\u200f\ufeff"
# The endings of ordinals, file names and email addresses.
_LABEL_SUFFIX_PATTERN = re.compile(r"(st|nd|rd|th|e|er|ème|o|a)\b|\.\s?\w|@", re.IGNORECASE)
# Capitalized words after a number may be a street, as in "12 Main St", instead of a unit.
_PROPER_NAME_PATTERN = re.compile(r"\d [A-Z][a-z]{2,} [A-Z][a-z]")
_ISO_CODE_PATTERN = re.compile("[A-Z]{3}")
_DIGIT_GROUP_PATTERN = re.compile(r"\d[,'’\s]\d{3}(?!\d)|\.\d{3}[.,]")
_MISSING_VALUE_PATTERN = re.compile(
    r"\s*([-?.*–—]*|n/?a|#[a-z/0]+[!?]?|nan|null|none|missing)\s*", re.IGNORECASE
)

_MAX_AFFIX_COUNT = 8
_MAX_CURRENCY_CODE_LENGTH = 3
# Up to this count of distinct values, integers with a unit may be labels, such as "3 years".
_MAX_LABEL_COUNT_WITH_UNIT = 20
# Labels are numbered almost consecutively: they have at least this fraction of their range.
_MIN_ENUMERATION_DENSITY = 0.5
# A fifth of arbitrary codes are multiples of 5, but most prices are.
_MIN_AMOUNT_FRACTION = 0.8
_MAX_CODE_FRACTION = 0.03


class _Quantity(NamedTuple):
    """A value's parts. `prefix` and `unit` exclude notation, currency symbols and percent signs."""

    text: str
    prefix: str
    number: str
    unit: str
    has_symbol: bool


def detect_numbers(texts: Sequence[str], sample_fraction: float) -> TextEvidence | None:
    """Return the evidence that `texts` are numbers, or None if they are labels.

    `texts` are `sample_fraction` of a column's distinct values.
    """
    if not (matches := match_most(_parse_quantity, texts)):
        return None
    quantities, others = matches
    # Any number of currency codes count as one prefix.
    prefixes = {_ISO_CODE_PATTERN.sub("XXX", quantity.prefix) for quantity in quantities} - {""}
    units = {quantity.unit for quantity in quantities} - {""}
    # Seats and apartments, such as "12A" and "12B", have letters in place of units.
    if len(prefixes) + len(units) > _MAX_AFFIX_COUNT or {"a", "b"} <= set(map(str.lower, units)):
        return None
    if len(quantities) <= MAX_LABEL_COUNT:
        return None if units or prefixes else _evaluate_few_numbers(quantities, others)
    prefixed = [item for item in quantities if item.prefix]
    if 2 * len(prefixed) > len(quantities):
        return _evaluate_prefixed_numbers(prefixed, sample_fraction)
    if units:
        evidence = _evaluate_numbers_with_units(quantities)
    else:
        evidence = _evaluate_bare_numbers(quantities, others)
    # Numbers among many codes, such as "250.1" among diagnoses like "V57", may be codes too.
    code_count = len(prefixed) + sum(any(map(str.isdigit, text)) for text in others)
    if evidence and code_count > max(MIN_MATCH_COUNT, _MAX_CODE_FRACTION * len(texts)):
        return evidence._replace(is_certain=False)
    return evidence


def _parse_quantity(text: str) -> _Quantity | None:
    """Split `text` into its parts. Return None unless it has the form of a quantity."""
    if not (match := _QUANTITY_PATTERN.fullmatch(unicodedata.normalize("NFKC", text).strip())):
        return None
    prefix, number, unit = match.groups()
    has_prefix_symbol, has_unit_symbol = _has_symbol(prefix), _has_symbol(unit)
    has_symbol = has_prefix_symbol or has_unit_symbol
    word = "" if has_prefix_symbol else prefix.strip(_NOTATION + "'\"")
    is_zero_padded = len(number) > 1 and number[0] == "0" and number.isdigit()
    # Codes are hyphenated or joined to a letter or a word: "SKU-12", "#12", "A1" and "item12".
    is_hyphenated = prefix.endswith(("-", "_", "#", "/")) and not prefix[:-1].endswith(" ")
    is_joined = prefix[-1:].isalpha() and not 1 < len(word) <= _MAX_CURRENCY_CODE_LENGTH
    is_code = word and (is_hyphenated or is_joined) and not _DIGIT_GROUP_PATTERN.search(number)
    if is_code or (is_zero_padded and not has_symbol) or _LABEL_SUFFIX_PATTERN.match(unit):
        return None
    return _Quantity(text, word, number, "" if has_unit_symbol else _get_unit(unit), has_symbol)


def _get_unit(suffix: str) -> str:
    """Return the part of `suffix` that is the same for all quantities in one unit."""
    # A trailing plus sign, as in "3+", is an open interval and not a sign.
    if suffix == "+" or suffix.startswith("/"):
        return suffix
    return re.sub(r"[\d\s]", "", suffix).strip(_NOTATION)


def _has_symbol(affix: str) -> bool:
    """Return whether `affix` has a currency symbol or a percent sign."""
    return any(character in "%‰" or unicodedata.category(character) == "Sc" for character in affix)


def _evaluate_few_numbers(
    quantities: Sequence[_Quantity], others: Sequence[str]
) -> TextEvidence | None:
    """Evaluate `quantities` without words that are few enough to be the levels of a factor."""
    if others:
        is_missing = all(map(_MISSING_VALUE_PATTERN.fullmatch, others))
        return TextEvidence(others[:3], is_certain=True) if is_missing else None
    formatted = [item for item in quantities if item.has_symbol or "," in item.number]
    is_certain = any(item.has_symbol and not item.number.isdigit() for item in formatted)
    return TextEvidence([item.text for item in formatted[:2]], is_certain) if formatted else None


def _evaluate_bare_numbers(
    quantities: Sequence[_Quantity], others: Sequence[str]
) -> TextEvidence | None:
    """Evaluate many `quantities` without words, and show the values that a file reader rejects.

    Strings of digits alone are labels, because a file reader would have parsed them as numbers.
    """
    texts = [item.text for item in quantities if not (item.text.isascii() and item.text.isdigit())]
    formatted = (text for text in texts if not (text.isascii() and text.replace(".", "").isdigit()))
    if not (examples := others[:3] or list(islice(formatted, 2)) or texts[:2]):
        return None
    # An enumeration may continue with letters, as chromosomes and school grades do.
    has_letter_labels = all(re.fullmatch("(?!NA)[A-Z]{1,2}", text) for text in others)
    return TextEvidence(examples, bool(texts) or not has_letter_labels)


def _evaluate_numbers_with_units(quantities: Sequence[_Quantity]) -> TextEvidence | None:
    """Evaluate many `quantities` of which some have a unit."""
    examples = list({item.unit: item.text for item in quantities if item.unit}.values())[:2]
    if len(quantities) > _MAX_LABEL_COUNT_WITH_UNIT:
        return TextEvidence(examples, not any(map(_PROPER_NAME_PATTERN.search, examples)))
    if _is_enumeration(quantities):
        return None
    return TextEvidence(examples, any("." in item.number or item.has_symbol for item in quantities))


def _evaluate_prefixed_numbers(
    quantities: Sequence[_Quantity], sample_fraction: float
) -> TextEvidence | None:
    """Evaluate many `quantities` that follow a word, which may be a currency or a label's name."""
    numbers, example = [item.number for item in quantities], quantities[len(quantities) // 2]
    if any(map(_DIGIT_GROUP_PATTERN.search, numbers)):
        return TextEvidence([example.text], is_certain=True)
    word, is_joined = example.prefix.rstrip("."), example.text.isalnum()
    is_iso_code = bool(_ISO_CODE_PATTERN.fullmatch(word))
    ambiguous = TextEvidence([example.text], is_certain=False)
    # Two decimal places, or mostly round values, distinguish amounts from codes and versions.
    decimal_count = sum(bool(re.search(r"[.,]\d\d$", number)) for number in numbers)
    round_count = sum(number.isdigit() and number[-1] in "05" for number in numbers)
    min_count = _MIN_AMOUNT_FRACTION * len(numbers)
    is_enumeration = _is_enumeration(quantities, sample_fraction)
    has_fixed_width = len(set(map(len, numbers))) == 1
    if len(word) >= _MAX_CURRENCY_CODE_LENGTH and not is_iso_code:
        # Unlike a name such as "Store 35", a caption has a colon or a unit, or is in lowercase.
        is_caption = (
            word.endswith(":")
            or len(example.unit) > 1
            or (word.islower() and round_count >= min_count)
        )
        is_amount = is_caption and not is_enumeration and not has_fixed_width
        return ambiguous if is_amount or decimal_count >= min_count else None
    if is_enumeration:
        return ambiguous if is_iso_code and not is_joined else None
    if decimal_count + round_count >= min_count:
        return TextEvidence([example.text], is_certain=True)
    return None if is_joined and (has_fixed_width or not is_iso_code) else ambiguous


def _is_enumeration(quantities: Sequence[_Quantity], sample_fraction: float = 1.0) -> bool:
    """Return whether `quantities` are `sample_fraction` of almost consecutive integers."""
    if not all(item.number.isdecimal() for item in quantities):
        return False
    integers = {int(item.number) for item in quantities}
    span = max(integers) - min(integers)
    return len(integers) >= _MIN_ENUMERATION_DENSITY * sample_fraction * span
