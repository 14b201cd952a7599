"""The table of the functions that a `FunctionCall` can name. The names are part of the file format.

To add one, add its entry here and its SQL translation.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from attrs import frozen
lazy from scipy import special

from tidytree.core.columns import MICROSECONDS_PER_DAY, Column, ColumnType
from tidytree.core.errors import TidytreeTypeError
from tidytree.core.expressions.operands import (
    BOOLEAN,
    INTEGER,
    TEXT,
    build_column,
    get_numbers,
    replace_levels,
    to_factor,
    unify_columns,
)
from tidytree.core.rcompat.collation import format_level, get_collation_key
from tidytree.core.times import convert_to_local_time

_NAIVE_DATE = ColumnType("date")


@frozen
class Function:
    """A row-wise function.

    Attributes
    ----------
    compute
        Takes the options of the call and then its operands, as columns, and returns a column.
    operand_count
        The number of operands, or None for one or more.
    option_types
        The type of each constant option, such as the pattern of ``contains``.
    ufunc
        The equivalent numpy function, if there is one. The evaluator runs it in place.
    """

    compute: Callable[..., Column]
    operand_count: int | None = 1
    option_types: tuple[Any, ...] = ()
    ufunc: np.ufunc | None = None


def _apply_numeric(function: Callable[..., Any], *columns: Column) -> Column:
    return Column(function(*map(get_numbers, columns)))


def _reduce_numeric(ufunc: np.ufunc, *columns: Column) -> Column:
    return Column(reduce(ufunc, map(get_numbers, columns)))


def _round_numbers(digits: int, column: Column) -> Column:
    return Column(np.round(get_numbers(column), digits))


def _round_to_float32(x: Any) -> Any:
    return x.astype(np.float32).astype(np.float64)


def _compare_columns(comparison: np.ufunc, left: Column, right: Column) -> Column:
    if comparison in (np.equal, np.not_equal) and (left.type.is_factor or right.type.is_factor):
        (x, y), _ = unify_columns((left, right))
        return Column(np.where((x < 0) | (y < 0), np.nan, comparison(x, y)), BOOLEAN)
    x, y = get_numbers(left), get_numbers(right)
    return Column(np.where(np.isnan(x) | np.isnan(y), np.nan, comparison(x, y)), BOOLEAN)


def _combine_booleans(is_or: bool, *columns: Column) -> Column:
    values = list(map(get_numbers, columns))
    # One operand can determine the result, even if another is missing.
    is_determined = reduce(np.logical_or, (np.abs(x) > 0 if is_or else x == 0 for x in values))
    has_missing = reduce(np.logical_or, map(np.isnan, values))
    return Column(np.where(has_missing & ~is_determined, np.nan, is_determined == is_or), BOOLEAN)


def _negate_booleans(column: Column) -> Column:
    return Column(1.0 - np.abs(np.sign(get_numbers(column))), BOOLEAN)


def _test_missing(column: Column) -> Column:
    return Column(column.get_missing_mask().astype(np.float64), BOOLEAN)


def _coalesce_columns(*columns: Column) -> Column:
    (result, *alternatives), column_type = unify_columns(columns)
    for values in alternatives:
        result = np.where(result < 0 if column_type.is_factor else np.isnan(result), values, result)
    return build_column(result, column_type, columns[0])


def _get_texts(column: Column) -> list[str]:
    if not column.type.is_factor:
        raise TidytreeTypeError(f"expected text, but got a column that is {column.type}.")
    return list(map(str, column.type.levels))


def _build_text_column(texts: Sequence[str | None], codes: Any) -> Column:
    """Return the text column ``texts[codes]``, with distinct levels in collation order."""
    levels = sorted({text for text in texts if text is not None}, key=get_collation_key)
    column_type = replace_levels(TEXT, tuple(levels))
    return Column(np.append(column_type._find_codes(texts), -1)[codes], column_type)


def _map_to_text(function: Callable[..., str | None], *arguments: Any) -> Column:
    *options, column = arguments
    texts = [function(text, *options) for text in _get_texts(column)]
    return _build_text_column(texts, column.values)


def _map_to_number(function: Callable[..., Any], output: ColumnType, *arguments: Any) -> Column:
    *options, column = arguments
    numbers = [function(text, *options) for text in _get_texts(column)]
    return Column(np.array([*numbers, np.nan], dtype=np.float64)[column.values], output)


def _concatenate_pair(left: Column, right: Column) -> Column:
    left_texts, right_texts = _get_texts(left), _get_texts(right)
    base = len(right_texts) + 1
    # Only the pairs that occur are built, because their product may be huge.
    keys = np.where((left.values < 0) | (right.values < 0), -1, left.values * base + right.values)
    distinct_keys = np.unique(keys[keys >= 0])
    texts = [left_texts[key // base] + right_texts[key % base] for key in distinct_keys.tolist()]
    return _build_text_column(texts, np.where(keys < 0, -1, np.searchsorted(distinct_keys, keys)))


def _format_labels(column: Column) -> Column:
    factor, dtype = to_factor(column), column.type.dtype
    # The text of an integer must not change if another row has a fraction.
    is_integer = column.type.kind == "number" and dtype is not None and dtype.kind in "iu"
    texts = list(map(format_level if is_integer else str, factor.type.levels))
    return _build_text_column(texts, factor.values)


def _get_part(text: str, separator: str, index: int) -> str | None:
    parts = text.split(separator) if separator else [text]
    return parts[index] if -len(parts) <= index < len(parts) else None


def _parse_number(label: Hashable) -> float:
    try:
        return float(label)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        return np.nan


def _convert_to_number(column: Column) -> Column:
    if not column.type.is_factor:
        return Column(column.values)
    return Column(np.array([*map(_parse_number, column.type.levels), np.nan])[column.values])


def _get_local_times(column: Column) -> Any:
    """Return the dates `column` on the local clock, as datetime64[us]."""
    if column.type.kind != "date":
        raise TidytreeTypeError(f"expected dates, but got a column that is {column.type}.")
    if column.type.zone is None:
        return np.rint(column.values * MICROSECONDS_PER_DAY).astype("m8[us]").view("M8[us]")
    if not np.ndim(column.values):
        return _get_local_times(Column(np.reshape(column.values, 1), column.type))[0]
    return convert_to_local_time(column).to_numpy("M8[us]")


def _convert_to_local_date(column: Column) -> Column:
    times = _get_local_times(column)
    days = times.view(np.int64) / MICROSECONDS_PER_DAY
    return Column(np.where(np.isnat(times), np.nan, days), _NAIVE_DATE)


def _extract_date_part(function: Callable[[Any], Any], column: Column) -> Column:
    times = _get_local_times(column)
    return Column(np.where(np.isnat(times), np.nan, function(times)), INTEGER)


def _count_units(unit: str, period: str, first_number: int, times: Any) -> Any:
    """Return the number of the `unit` of `times` within its `period`, such as day of month."""
    elapsed = times.astype(f"M8[{unit}]") - times.astype(f"M8[{period}]")
    return elapsed.astype(np.int64) + first_number


def _get_day_of_week(times: Any) -> Any:
    return (times.astype("M8[D]").astype(np.int64) + 3) % 7


def _get_iso_week(times: Any) -> Any:
    # An ISO week belongs to the year of its Thursday.
    thursdays = times.astype("M8[D]") + (3 - _get_day_of_week(times)).astype("m8[D]")
    return _count_units("D", "Y", 0, thursdays) // 7 + 1


# These have numpy's names and definitions: `mod` has the sign of the divisor and `fmod` that of the
# dividend, `rint` rounds ties to even, and `power` of a missing value to 0 is 1.
_UFUNC_NAMES = (
    "negative absolute sign sqrt cbrt exp expm1 log log2 log10 log1p floor ceil trunc rint "
    "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh "
    "subtract divide power mod fmod floor_divide arctan2 hypot"
)
# These take one or more operands, from left to right. `fmin` and `fmax` ignore missing values.
_REDUCTION_NAMES = "add multiply minimum maximum fmin fmax"
_COMPARISON_NAMES = "equal not_equal less less_equal greater greater_equal"

_DATE_PARTS: frozendict[str, Callable[[Any], Any]] = frozendict(
    year=lambda times: times.astype("M8[Y]").astype(np.int64) + 1970,
    month=partial(_count_units, "M", "Y", 1),
    day=partial(_count_units, "D", "M", 1),
    day_of_year=partial(_count_units, "D", "Y", 1),
    day_of_week=_get_day_of_week,  # Monday is 0.
    iso_week=_get_iso_week,
    hour=partial(_count_units, "h", "D", 0),
    minute=partial(_count_units, "m", "h", 0),
    second=partial(_count_units, "s", "m", 0),
)


def _get_ufuncs(names: str) -> list[tuple[str, np.ufunc]]:
    return [(name, getattr(np, name)) for name in names.split()]


def _define_numeric(function: Callable[[Any], Any]) -> Function:
    return Function(partial(_apply_numeric, function))


def _define_text(function: Callable[..., str | None], *option_types: Any) -> Function:
    return Function(partial(_map_to_text, function), 1, option_types)


def _define_text_test(function: Callable[[str, str], bool]) -> Function:
    return Function(partial(_map_to_number, function, BOOLEAN), 1, (str,))


FUNCTIONS = frozendict[str, Function](
    {
        **{
            name: Function(partial(_apply_numeric, ufunc), ufunc.nin, ufunc=ufunc)
            for name, ufunc in _get_ufuncs(_UFUNC_NAMES)
        },
        **{
            name: Function(partial(_reduce_numeric, ufunc), None, ufunc=ufunc)
            for name, ufunc in _get_ufuncs(_REDUCTION_NAMES)
        },
        # `np.round`: scale by 10**digits, round ties to even, and scale back.
        "round": Function(_round_numbers, 1, (int,)),
        "float32": _define_numeric(_round_to_float32),
        # The distribution functions of the standard logistic and normal distributions.
        "logistic": _define_numeric(lambda x: 1 / (1 + np.exp(-x))),
        "normal_cdf": _define_numeric(lambda x: special.ndtr(x)),
        # Only `equal` and `not_equal` accept factors.
        **{
            name: Function(partial(_compare_columns, ufunc), 2)
            for name, ufunc in _get_ufuncs(_COMPARISON_NAMES)
        },
        # A number other than 0 is true.
        "and": Function(partial(_combine_booleans, False), None),
        "or": Function(partial(_combine_booleans, True), None),
        "not": Function(_negate_booleans),
        # These accept any type. `coalesce` is the first value that is not missing.
        "is_missing": Function(_test_missing),
        "coalesce": Function(_coalesce_columns, None),
        # A label that is not a number becomes missing.
        "to_number": Function(_convert_to_number),
        # Text functions apply Python's methods to ``str(label)``, and compare case-sensitively.
        "to_text": Function(_format_labels),
        "lower": _define_text(str.lower),
        "upper": _define_text(str.upper),
        "title": _define_text(str.title),
        "capitalize": _define_text(str.capitalize),
        # The option is the characters to remove, or None for white space.
        "strip": _define_text(str.strip, str | None),
        "lstrip": _define_text(str.lstrip, str | None),
        "rstrip": _define_text(str.rstrip, str | None),
        "replace": _define_text(str.replace, str, str),
        "slice": _define_text(lambda text, start, stop: text[start:stop], int | None, int | None),
        # ``text.split(separator)[index]``, or a missing value if there is no such part.
        "split_part": _define_text(_get_part, str, int),
        "concatenate": Function(lambda *columns: reduce(_concatenate_pair, columns), None),
        "length": Function(partial(_map_to_number, len, INTEGER)),
        "starts_with": _define_text_test(str.startswith),
        "ends_with": _define_text_test(str.endswith),
        "contains": _define_text_test(str.__contains__),
        # Date functions use the local time of the column's zone. `local_time` drops the zone.
        "local_time": Function(_convert_to_local_date),
        **{
            name: Function(partial(_extract_date_part, function))
            for name, function in _DATE_PARTS.items()
        },
    }
)
