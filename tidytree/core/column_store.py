"""The storage interface behind `Table`, and its implementation with one array per column."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Protocol

import numpy as np

from tidytree.core.arrays import Bools, Floats
from tidytree.core.columns import MAX_FINITE_MAGNITUDE, Column, ColumnType, RowSelection
from tidytree.core.runtime.threads import map_threads

type ColumnMapping = Mapping[str, Column]
type FactorWriter = Callable[[Column, Floats], None]

_MIN_ROWS_FOR_THREADING, _MIN_VALUES_FOR_THREADING = 2**15, 2**21
# On longer arrays, BLAS starts threads that then busy-wait and compete with tidytree's threads.
_MAX_ROWS_FOR_BLAS = 9_999


class ColumnStore(Protocol):
    """The operations that depend on the memory layout. `Table` documents each of them.

    A store may have no columns, so `row_count` is passed where it is needed.
    """

    @property
    def schema(self) -> Mapping[str, ColumnType]:
        """The type of each column."""

    def take_rows(self, rows: RowSelection) -> ColumnMapping:
        """Return the selected `rows` of every column."""

    def select_columns(self, names: Sequence[str]) -> ColumnMapping:
        """Return the columns in `names`, in that order."""

    def assign_columns(self, new_columns: ColumnMapping) -> ColumnMapping:
        """Return the columns, with `new_columns` replaced or appended."""

    def get_non_numeric_columns(self) -> dict[str, Column]:
        """Return the columns whose kind is not ``"number"``."""

    def get_incomplete_mask(self, row_count: int) -> Bools:
        """Return a mask of the rows that have a missing value."""

    def find_non_finite_columns(self, row_count: int) -> set[str]:
        """Return the names of the columns that may have a missing or infinite value."""

    def write_matrix(self, out: Floats, write_factor: FactorWriter | None) -> None:
        """Copy each column to one row of `out`."""

    def to_matrix(self, row_count: int, write_factor: FactorWriter | None) -> Floats:
        """Return the values as a matrix of shape (column_count, row_count)."""


class SeparateColumns:
    """The `ColumnStore` for any mapping of `columns`. It processes one column at a time."""

    __slots__ = ("columns",)

    def __init__(self, columns: ColumnMapping) -> None:
        self.columns = columns

    @property
    def schema(self) -> dict[str, ColumnType]:
        """The type of each column."""
        return {name: column.type for name, column in self.columns.items()}

    def take_rows(self, rows: RowSelection) -> ColumnMapping:
        """Return the selected `rows` of every column."""
        return {name: column.take_rows(rows) for name, column in self.columns.items()}

    def select_columns(self, names: Iterable[str]) -> ColumnMapping:
        """Return the columns in `names`, in that order."""
        return {name: self.columns[name] for name in names}

    def assign_columns(self, new_columns: ColumnMapping) -> ColumnMapping:
        """Return the columns, with `new_columns` replaced or appended."""
        return {**self.columns, **new_columns}

    def get_non_numeric_columns(self) -> dict[str, Column]:
        """Return the columns whose kind is not ``"number"``."""
        return {
            name: column for name, column in self.columns.items() if column.type.kind != "number"
        }

    def get_incomplete_mask(self, row_count: int) -> Bools:
        """Return a mask of shape (row_count,) of the rows that have a missing value."""
        incomplete_mask = np.zeros(row_count, dtype=bool)
        for column in self.columns.values():
            incomplete_mask |= column.get_missing_mask()
        return incomplete_mask

    def find_non_finite_columns(self, row_count: int) -> set[str]:
        """Return the names of the columns that may have a missing or infinite value."""
        is_large = (
            row_count >= _MIN_ROWS_FOR_THREADING
            and row_count * len(self.columns) >= _MIN_VALUES_FOR_THREADING
        )
        flags = map_threads(_may_have_non_finite, [*self.columns.values()], is_large)
        return set(compress(self.columns, flags))

    def write_matrix(self, out: Iterable[Floats], write_factor: FactorWriter | None) -> None:
        """Copy each column to one row of `out`, using `write_factor`, if any, for factors."""
        for column, out_row in zip(self.columns.values(), out, strict=True):
            if write_factor and column.type.is_factor:
                write_factor(column, out_row)
            else:
                out_row[:] = column.values

    def to_matrix(self, row_count: int, write_factor: FactorWriter | None) -> Floats:
        """Return the values as a new matrix of shape (column_count, row_count)."""
        matrix = np.empty((len(self.columns), row_count))
        self.write_matrix(matrix, write_factor)
        return matrix


def _may_have_non_finite(column: Column) -> bool:
    """Return whether `column` may have a missing or infinite value, without allocating."""
    if column.type.is_factor:
        return bool(np.minimum.reduce(column.values, initial=0) < 0)
    x = column.values
    sum_of_squares = x.dot(x) if len(x) <= _MAX_ROWS_FOR_BLAS else np.einsum("i,i", x, x)
    return not sum_of_squares <= MAX_FINITE_MAGNITUDE**2
