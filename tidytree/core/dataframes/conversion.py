"""Conversion of pandas data to validated `Table` and `Column` objects."""

from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import compress, filterfalse, repeat
from numbers import Real
from operator import not_
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.errors import OutOfBoundsDatetime, OutOfBoundsTimedelta

from tidytree.core.arrays import Floats
from tidytree.core.column_matrix import (
    MAX_MATRIX_ROWS,
    MIN_MATRIX_COLUMNS,
    ColumnMatrix,
    get_name_indices,
)
from tidytree.core.columns import NUMBER, Column, ColumnType, get_numeric_type
from tidytree.core.dataframes.arrow_conversion import convert_to_pandas
from tidytree.core.dataframes.data_quality import format_header_hint
from tidytree.core.dataframes.pandas_blocks import BlockView
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_list, suggest_names
from tidytree.core.rcompat.collation import get_collation_key
from tidytree.core.table import Table
from tidytree.core.times import read_clock_times, read_date_objects, read_times

MAX_EXACT_INTEGER = 2.0**53
# The results of `infer_dtype` for an object column that is converted to numbers.
_NUMERIC_INFERRED_TYPES = frozenset(
    ("floating", "mixed-integer-float", "integer-na", "decimal", "empty")
)


def as_frame(data: object, caller: str) -> pd.DataFrame:
    """Return `data` as a pandas DataFrame, and validate that its column names are flat and unique.

    polars and Arrow tables are converted.
    """
    data = convert_to_pandas(data)
    if not isinstance(data, pd.DataFrame):
        raise TidytreeTypeError(f"{caller} needs a DataFrame, not a {type(data).__name__}.")
    if isinstance(data.columns, pd.MultiIndex):
        raise TidytreeValueError(
            f"{caller} needs flat column names, but the columns are a MultiIndex.\n"
            "Join the levels, as in data.set_axis(data.columns.map('_'.join), axis=1)."
        )
    if data.columns.is_unique and data.columns.inferred_type == "string":
        return data
    if duplicates := [name for name, count in Counter(get_column_names(data)).items() if count > 1]:
        raise TidytreeValueError(
            f"{caller} needs distinct column names, but found {format_list(duplicates)} more than "
            "once.\nRename or drop the duplicates."
        )
    return data


def snapshot_frame(data: object, caller: str) -> pd.DataFrame:
    """Return a copy-on-write copy of ``as_frame(data)``, which changes to `data` do not affect."""
    return as_frame(data, caller).copy(deep=False)


def get_column_names(data: pd.DataFrame) -> list[str]:
    """Return the column labels of `data` as strings. An integer label is never a position."""
    labels = data.columns
    if isinstance(labels.dtype, pd.StringDtype) and not labels.hasnans:
        return _list_strings(labels.array)
    return list(map(str, labels.tolist()))


def require_columns(required: Iterable[str], available: Iterable[str], caller: str) -> None:
    """Raise one error that lists all `required` names that are not in `available`."""
    available = available if isinstance(available, Mapping) else dict.fromkeys(available)
    if missing_names := list(filterfalse(available.__contains__, required)):
        missing_names = list(dict.fromkeys(missing_names))
        noun = "column" if len(missing_names) == 1 else "columns"
        raise TidytreeValueError(
            f"{caller} cannot find the {noun} {format_list(missing_names)} in the data.\n"
            + suggest_names(missing_names, available)
            + format_header_hint(available)
        )


def read_table(data: pd.DataFrame, names: Iterable[str], caller: str) -> Table:
    """Convert the columns `names` of `data`, which `as_frame` has validated, to a table."""
    names, indices_by_name = list(dict.fromkeys(names)), get_name_indices(get_column_names(data))
    require_columns(names, indices_by_name, caller)
    view = BlockView(data, list(map(indices_by_name.__getitem__, names)))
    row_indices = np.arange(len(data))

    def read_columns(mask: Iterable[object]) -> dict[str, Column]:
        selected = compress(enumerate(names), mask)
        return {name: read_array(view[index], name, caller) for index, name in selected}

    types_by_block = {
        block_index: get_numeric_type(dtype) for block_index, dtype in view.numeric_dtypes.items()
    }
    # The type is None for a column that is not in a numeric block, so this list is also a mask.
    numeric_types = list(map(types_by_block.get, view.block_indices))
    if (
        len(data) > MAX_MATRIX_ROWS
        or len(numeric_names := list(compress(names, numeric_types))) < MIN_MATRIX_COLUMNS
    ):
        return Table(read_columns(repeat(True)), row_indices)
    matrix, other_columns = view.to_numeric_matrix(), read_columns(map(not_, numeric_types))
    has_integers = any(dtype.kind != "f" for dtype in view.numeric_dtypes.values())
    if has_integers and _exceeds_exact_integers(matrix.ravel()):
        # Reading the columns one by one raises an error if distinct integers became equal.
        read_columns(numeric_types)
    schema: frozendict[str, Any] = frozendict(zip(names, numeric_types, strict=True))
    if other_columns:
        schema |= {name: column.type for name, column in other_columns.items()}
    columns = ColumnMatrix.from_matrix(schema, numeric_names, matrix, other_columns)
    return Table(columns, row_indices)


def read_array(array: Any, name: str, caller: str) -> Column:
    """Convert `array`, the numpy or pandas array of the column `name`."""
    if isinstance(array, np.ndarray) and array.dtype.kind in "fiu":
        return _read_numbers(array, np.asarray(array, dtype=np.float64), name, caller)
    if isinstance(array, pd.Categorical):
        return _read_categorical(array)
    if isinstance(array.dtype, pd.StringDtype):
        return _read_strings(array, array.dtype)
    return read_column(pd.Series(array, dtype=array.dtype, copy=False), name, caller)


def read_column(series: pd.Series, name: str, caller: str) -> Column:
    """Convert `series`, the column `name`, of any dtype. NaN, None, NA and NaT are all missing."""
    try:
        return _read_series(series, name, caller)
    except OverflowError, OutOfBoundsDatetime, OutOfBoundsTimedelta:
        raise TidytreeValueError(
            f"{caller} cannot use {name!r}: a value is out of range. Dates and durations may span "
            "290,000 years (290 with nanoseconds), and numbers may reach 1e308.\n"
            "If that value is a placeholder, replace it with a missing value."
        ) from None


def _read_series(series: pd.Series, name: str, caller: str) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _read_categorical(series.array)
    if dtype.kind in "fiu":
        return _read_numbers(series, _to_floats(series), name, caller)
    if dtype.kind == "b":
        return Column(_to_floats(series), ColumnType("boolean", dtype=dtype))
    if dtype.kind in "Mm":
        return read_times(series)
    if isinstance(dtype, pd.PeriodDtype):
        return read_times(series.dt.start_time)
    if isinstance(dtype, pd.IntervalDtype):
        return _read_categorical(pd.Categorical(series))
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith(("dictionary", "string_view")):
        return _read_series(convert_to_pandas(series.array.__arrow_array__()), name, caller)
    return _read_objects(series, name, caller)


def _read_categorical(array: pd.Categorical) -> Column:
    dtype, categories = array.dtype, array.dtype.categories
    is_text = isinstance(categories.dtype, pd.StringDtype)
    levels = tuple(_list_strings(categories.array) if is_text else categories.tolist())
    column_type = ColumnType("ordered" if dtype.ordered else "factor", levels, dtype=dtype)
    return Column(np.asarray(array.codes, dtype=np.int64), column_type)


def _to_floats(series: pd.Series) -> Floats:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return np.asarray(series.values, dtype=np.float64)
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def _read_numbers(source: Any, values: Floats, name: str, caller: str) -> Column:
    """Return a column of `values`, the float64 form of `source`, unless integers became equal."""
    dtype = source.dtype
    may_be_inexact = dtype.kind != "f" and _exceeds_exact_integers(values)
    if may_be_inexact and pd.Series(values).nunique() < pd.Series(source).nunique():
        raise TidytreeValueError(
            f"{caller} cannot distinguish the integers in {name!r}: above 2**53, distinct integers "
            "convert to the same float.\n"
            "Subtract their minimum, or convert them to strings if they are labels."
        )
    return Column(values, NUMBER if dtype.kind == "O" else get_numeric_type(dtype))


def _exceeds_exact_integers(values: Floats) -> bool:
    """Return whether any of `values` is in the range where float64 cannot hold every integer."""
    max_magnitude = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
    return bool(max_magnitude >= MAX_EXACT_INTEGER)


def _read_objects(series: pd.Series, name: str, caller: str) -> Column:
    """Convert a `series` of strings or Python objects according to the type of its values."""
    inferred_type = infer_dtype(series, skipna=True)
    if inferred_type != "string":
        # `skipna` does not skip every kind of missing value.
        inferred_type = infer_dtype(series.dropna().astype(object))
    if inferred_type == "string":
        return _read_strings(series.array, series.dtype)
    if inferred_type == "integer":
        values = _read_numbers(series, _to_floats(series), name, caller).values
        return Column(values, get_numeric_type(pd.Int64Dtype()))
    if inferred_type in _NUMERIC_INFERRED_TYPES:
        return _read_numbers(series, _to_floats(series), name, caller)
    if inferred_type == "boolean":
        return Column(_to_floats(series), ColumnType("boolean", dtype=series.dtype))
    if inferred_type in ("timedelta", "timedelta64"):
        return read_times(pd.to_timedelta(series))
    if inferred_type in ("date", "datetime", "datetime64"):
        return read_date_objects(series, name, caller)
    if inferred_type == "time":
        return read_clock_times(series)
    value_types = set(map(type, series.dropna()))
    if bool not in value_types and all(issubclass(cls, Real | Decimal) for cls in value_types):
        return _read_numbers(series, _to_floats(series), name, caller)
    type_names = sorted({cls.__name__ for cls in value_types})
    raise TidytreeTypeError(
        f"{caller} cannot use {name!r}: it contains values of type {format_list(type_names)}.\n"
        "A column must contain only numbers, only booleans, only text or only dates; "
        "convert it with pd.to_numeric() or .astype(str)."
    )


def _list_strings(array: Any) -> list[str]:
    # pandas converts Arrow strings to a list through numpy, which is five times slower.
    is_arrow = isinstance(array, pd.arrays.ArrowStringArray)
    return list(array.__arrow_array__().to_pylist() if is_arrow else np.asarray(array))


def _read_strings(array: Any, dtype: Any) -> Column:
    """Convert the pandas `array` of `dtype` to a factor with levels in R's collation order."""
    codes, distinct_values = array.factorize()
    labels = _list_strings(distinct_values)
    order = sorted(range(len(labels)), key=list(map(get_collation_key, labels)).__getitem__)
    # The extra element maps the missing code, -1, to itself.
    code_map = np.full(len(labels) + 1, -1)
    code_map[order] = np.arange(len(labels))
    levels = tuple(labels[code] for code in order)
    return Column(code_map.take(codes), ColumnType("factor", levels, dtype=dtype))
