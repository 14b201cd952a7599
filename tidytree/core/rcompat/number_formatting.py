"""Number formatting and rounding that match R's output."""

import math
from collections.abc import Iterable


def format_numbers(values: Iterable[float], digits: int = 7, nsmall: int = 0) -> list[str]:
    """Format `values` to a common width, like R's ``format()``.

    The strings have the minimum number of decimals that shows every value to `digits` significant
    digits, and at least `nsmall` in fixed notation. Scientific notation is used if it is shorter.
    """
    values = list(values)
    precisions = [_measure_precision(value, digits) for value in values if math.isfinite(value)]
    decimal_count = max((max(count - exponent - 1, 0) for count, exponent in precisions), default=0)
    digit_count = max((count for count, _ in precisions), default=1)
    fixed = [f"{value:.{decimal_count}f}" for value in values]
    scientific = [f"{value:.{digit_count - 1}e}" for value in values]
    texts = min(fixed, scientific, key=_get_max_length)
    if texts is fixed and nsmall > decimal_count:
        texts = [f"{value:.{nsmall}f}" for value in values]
    texts = [text.replace("nan", "NaN").replace("inf", "Inf") for text in texts]
    width = _get_max_length(texts)
    return [text.rjust(width) for text in texts]


def round_significant(value: float, digits: int = 7) -> float:
    """Round `value` to `digits` significant digits like R's ``signif()``: scale, then half-even."""
    if value == 0 or not math.isfinite(value) or abs(value) < 1e-290:
        return value
    shift = digits - 1 - math.floor(math.log10(abs(value)))
    scale = 10.0 ** abs(shift)
    return round(value * scale) / scale if shift >= 0 else round(value / scale) * scale


def _measure_precision(value: float, max_digits: int) -> tuple[int, int]:
    """Return the significant digits that `value` needs, up to `max_digits`, and its exponent."""
    mantissa, _, exponent = f"{abs(value):.{max_digits - 1}e}".partition("e")
    return max(len(mantissa.replace(".", "").rstrip("0")), 1), int(exponent)


def _get_max_length(texts: list[str]) -> int:
    return max(map(len, texts), default=0)


def build_numbered_names(prefix: str, count: int, is_padded: bool = True) -> tuple[str, ...]:
    """Return `count` names numbered from 1, by default zero-padded: ``Fold01`` to ``Fold10``."""
    width = len(str(count)) if is_padded else 1
    return tuple(prefix + str(number).zfill(width) for number in range(1, count + 1))
