"""`Column`, a typed numpy array: the internal representation of all data."""

from collections.abc import Hashable, Iterable
from datetime import tzinfo
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import field, frozen
from numpy.typing import ArrayLike, NDArray
from pandas.api.extensions import ExtensionDtype

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.storable import require, require_indices, require_shape, storable

type ColumnKind = Literal["number", "boolean", "date", "duration", "factor", "ordered"]
type RowSelection = Ints | Bools | slice

MICROSECONDS_PER_DAY = 86_400_000_000
# A sum of squares of larger numbers may overflow, so training treats them as infinite.
MAX_FINITE_MAGNITUDE = 1e100

_KIND_DESCRIPTIONS = frozendict(number="numeric", date="a date", duration="a duration")


@storable("column_type")
@frozen
class ColumnType:
    """The type of a column, which determines how its values are interpreted.

    Parameters
    ----------
    kind
        The category of the type. Strings and unordered categoricals are both ``"factor"``.
    levels
        The labels of a factor, in order.
    zone
        The time zone of a date column, or None.
    dtype
        The original pandas dtype, which `Column.to_pandas` restores.
    """

    kind: ColumnKind
    levels: tuple[Hashable, ...] = ()
    zone: Any = None
    dtype: Any = field(default=None, eq=False, repr=False)

    @property
    def is_factor(self) -> bool:
        """Whether the values are level codes."""
        return self.kind in ("factor", "ordered")

    @property
    def is_categorical(self) -> bool:
        """Whether this is a factor whose levels were declared, not inferred from the values."""
        return self.is_factor and (
            self.dtype is None or isinstance(self.dtype, pd.CategoricalDtype)
        )

    @property
    def default_event(self) -> int:
        """The code of the event class: 0, but 1 for inferred levels 0 and 1 or False and True."""
        return int(not self.is_categorical and self.levels == (0, 1))

    def _find_codes(self, labels: Iterable[Hashable]) -> Ints:
        """Return the code of each of `labels`, or -1 for a label that is not a level."""
        codes_by_level = {level: code for code, level in enumerate(self.levels)}
        return np.array([codes_by_level.get(label, -1) for label in labels], dtype=np.int64)

    def _validate_stored(self) -> None:
        dtype = self.dtype
        require(isinstance(self.zone, tzinfo | None), "zone must be a time zone")
        require(isinstance(dtype, np.dtype | ExtensionDtype | None), "dtype must be a dtype")
        require(self.is_factor or not self.levels, "only a factor has levels")
        require(len(set(self.levels)) == len(self.levels), "levels must be distinct")
        if self.is_factor and isinstance(dtype, pd.CategoricalDtype):
            require(len(dtype.categories) == len(self.levels), "dtype must have the levels")

    def _from_stored(self) -> ColumnType:
        return get_numeric_type(self.dtype) if self.kind == "number" else self

    def __str__(self) -> str:
        if self.is_factor:
            return "categorical" if self.is_categorical else "text"
        return _KIND_DESCRIPTIONS.get(self.kind, self.kind)


NUMBER = ColumnType("number")


@cache
def get_numeric_type(dtype: Any) -> ColumnType:
    """Return one shared object per `dtype`, so that `validate_schema` can compare by identity."""
    return NUMBER if dtype is None else ColumnType("number", dtype=dtype)


@storable("column")
@frozen(eq=False)
class Column:
    """The values of one column, with their type.

    Parameters
    ----------
    values
        An array of shape (row_count,). It may be a view of the user's data: never modify it.
        A factor has int64 codes from 0, with -1 for missing values. Other types are float64 with
        NaN for missing values: booleans are 0 and 1, dates are days since 1970 in UTC, and
        durations are days.
    type
        The column type. The default is numeric.
    """

    values: NDArray[Any]
    type: ColumnType = NUMBER

    @classmethod
    def from_codes(
        cls, codes: ArrayLike, levels: Iterable[Hashable], ordered: bool = False
    ) -> Column:
        """Create a factor column.

        Parameters
        ----------
        codes
            For each row, an index into `levels`, or -1 for a missing value.
        levels
            The labels, in order.
        ordered
            Whether the factor is ordinal.
        """
        kind: ColumnKind = "ordered" if ordered else "factor"
        return cls(np.asarray(codes, dtype=np.int64), ColumnType(kind, tuple(levels)))

    def __len__(self) -> int:
        return len(self.values)

    def _validate_stored(self) -> None:
        require_shape(self.values, (None,), "values")
        if self.type.is_factor:
            require_indices(self.values, len(self.type.levels), "values", start=-1)
        dtype = np.dtype(np.int64 if self.type.is_factor else np.float64)
        require(self.values.dtype == dtype, f"values must be {dtype}")

    def get_missing_mask(self) -> Bools:
        """Return a mask that is true for the missing values."""
        return self.values < 0 if self.type.is_factor else np.isnan(self.values)

    def is_integer_valued(self) -> bool:
        """Return whether no value has a fractional part."""
        return not (np.floor(self.values) < self.values).any()

    def take_rows(self, rows: RowSelection) -> Column:
        """Return a subset of the rows.

        Parameters
        ----------
        rows
            An array of indices, a boolean mask or a slice.
        """
        # With integer indices, `take` is twice as fast as indexing.
        if isinstance(rows, np.ndarray) and rows.dtype.kind == "i":
            return Column(self.values.take(rows), self.type)
        return Column(self.values[rows], self.type)

    def as_factor(self) -> Column:
        """Return a factor whose levels are the sorted distinct values. A factor is unchanged."""
        if self.type.is_factor:
            return self
        if self.type.kind == "boolean":
            codes, distinct_values = np.nan_to_num(self.values, nan=-1), np.array([0.0, 1.0])
        else:
            codes, distinct_values = pd.factorize(self.values, sort=True)
        levels = tuple(Column(distinct_values, self.type).to_pandas().tolist())
        dtype = np.dtype(float) if self.type.dtype is None else self.type.dtype
        return Column(codes.astype(np.int64, copy=False), ColumnType("factor", levels, dtype=dtype))

    def to_pandas(self) -> Any:
        """Return a new array for a DataFrame, in the original dtype if that can hold the values."""
        if self.type.is_factor:
            return _decode_factor(self.values, self.type)
        if self.type.kind == "number":
            return _restore_numeric_dtype(self.values, self.type.dtype)
        if self.type.kind == "boolean":
            booleans, missing_mask = self.values == 1, self.get_missing_mask()
            if missing_mask.any():
                return pd.arrays.BooleanArray(booleans, missing_mask)
            return booleans
        durations = pd.array(np.rint(self.values * MICROSECONDS_PER_DAY).astype("m8[us]"))
        if self.type.kind == "duration":
            return durations
        dates = pd.DatetimeIndex(durations.to_numpy().view("M8[us]"))
        zone = self.type.zone
        return (dates if zone is None else dates.tz_localize("UTC").tz_convert(zone)).array


def _decode_factor(codes: Ints, column_type: ColumnType) -> Any:
    """Return a pandas array with the level of `column_type` for each of `codes`."""
    dtype = column_type.dtype
    if column_type.is_categorical:
        is_ordered = column_type.kind == "ordered"
        dtype = dtype or pd.CategoricalDtype(list(column_type.levels), is_ordered)
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
    if len(codes) == 1 and codes[0] >= 0:
        return _create_label_array(column_type.levels[codes[0]], dtype).copy()
    has_missing = bool((codes < 0).any())
    needs_nullable_dtype = has_missing and isinstance(dtype, np.dtype) and dtype.kind in "iub"
    labels = pd.array(list(column_type.levels), dtype=None if needs_nullable_dtype else dtype)
    return labels.take(codes, allow_fill=has_missing)


@lru_cache(maxsize=256, typed=True)
def _create_label_array(label: Hashable, dtype: Any) -> Any:
    """Return an array of only `label`. Creating it would take a fifth of a row's prediction."""
    array = pd.array([label], dtype=dtype)
    return array.to_numpy() if isinstance(dtype, np.dtype) and dtype.kind in "iufb" else array


def _restore_numeric_dtype(values: Floats, dtype: Any) -> Any:
    """Copy `values`, as int64 if `dtype` is an integer type and the conversion is exact."""
    if dtype is not None and dtype.kind in "iu":
        with np.errstate(invalid="ignore"):
            integers = values.astype(np.int64)
        if (integers == values).all():
            return integers
    return values.copy()
