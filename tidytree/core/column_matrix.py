"""The `ColumnStore` for short, wide tables, which keeps numeric columns in one matrix.

On such data, one numpy call per column costs more than the computation, and each call releases
the GIL to another thread.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, count
from typing import Self

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Bools, Floats
from tidytree.core.column_store import ColumnMapping, FactorWriter, SeparateColumns
from tidytree.core.columns import MAX_FINITE_MAGNITUDE, Column, ColumnType, RowSelection

MAX_MATRIX_ROWS = 5_000
MIN_MATRIX_COLUMNS = 8


@frozen(eq=False)
class ColumnMatrix(Mapping[str, Column]):
    """A mapping of columns by name, and its own `ColumnStore`.

    A column in the matrix is a view that is created on access.

    Parameters
    ----------
    schema
        The type of every column, in order.
    matrix_indices
        The index in `matrix` of each column that it stores: 0, 1, 2 and so on, in that order.
    matrix
        Numeric columns, of shape (len(matrix_indices), row_count).
    separate
        The other columns, in the order of `schema`. They include all non-numeric columns.
    """

    schema: frozendict[str, ColumnType]
    _matrix_indices: Mapping[str, int]
    _matrix: Floats
    _separate: SeparateColumns

    @classmethod
    def from_matrix(
        cls,
        schema: frozendict[str, ColumnType],
        matrix_names: Iterable[str],
        matrix: Floats,
        other_columns: ColumnMapping,
    ) -> Self:
        """Combine `other_columns` with a `matrix` that has one row for each of `matrix_names`."""
        return cls(schema, get_name_indices(matrix_names), matrix, SeparateColumns(other_columns))

    def __getitem__(self, name: str) -> Column:
        if (matrix_index := self._matrix_indices.get(name)) is None:
            return self._separate.columns[name]
        return Column(self._matrix[matrix_index], self.schema[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.schema)

    def __len__(self) -> int:
        return len(self.schema)

    def __contains__(self, name: object) -> bool:
        return name in self.schema

    def take_rows(self, rows: RowSelection) -> ColumnMapping:
        """Return the selected `rows` of every column."""
        if isinstance(rows, slice):
            matrix = self._matrix[:, rows]
        else:
            # Unlike indexing, `take` keeps each column contiguous.
            matrix = self._matrix.take(np.flatnonzero(rows) if rows.dtype == bool else rows, axis=1)
        separate = SeparateColumns(self._separate.take_rows(rows))
        return ColumnMatrix(self.schema, self._matrix_indices, matrix, separate)

    def select_columns(self, names: Sequence[str]) -> ColumnMapping:
        """Return the columns in `names`, in that order; as a dict if few are in the matrix."""
        schema = frozendict(zip(names, map(self.schema.__getitem__, names), strict=True))
        matrix_names = list(filter(self._matrix_indices.__contains__, schema))
        if len(matrix_names) < MIN_MATRIX_COLUMNS:
            return {name: self[name] for name in schema}
        other_names = filter(self._separate.columns.__contains__, schema)
        indices = list(map(self._matrix_indices.__getitem__, matrix_names))
        start, stop = indices[0], indices[0] + len(indices)
        is_contiguous = indices == list(range(start, stop))
        matrix = self._matrix[start:stop] if is_contiguous else self._matrix[indices]
        other_columns = self._separate.select_columns(other_names)
        return ColumnMatrix.from_matrix(schema, matrix_names, matrix, other_columns)

    def assign_columns(self, new_columns: ColumnMapping) -> ColumnMapping:
        """Return the columns, with `new_columns` replaced or appended."""
        schema = self.schema | SeparateColumns(new_columns).schema
        retained = self.select_columns([name for name in self.schema if name not in new_columns])
        if not isinstance(retained, ColumnMatrix):
            return {
                name: (new_columns if name in new_columns else retained)[name] for name in schema
            }
        unordered = retained._separate.assign_columns(new_columns)
        ordered = {name: unordered[name] for name in filter(unordered.__contains__, schema)}
        return ColumnMatrix(
            schema, retained._matrix_indices, retained._matrix, SeparateColumns(ordered)
        )

    def get_non_numeric_columns(self) -> dict[str, Column]:
        """Return the columns whose kind is not ``"number"``."""
        return self._separate.get_non_numeric_columns()

    def get_incomplete_mask(self, row_count: int) -> Bools:
        """Return a mask of shape (row_count,) of the rows that have a missing value."""
        incomplete_mask: Bools = np.logical_or.reduce(np.isnan(self._matrix))
        if self._separate.columns:
            incomplete_mask |= self._separate.get_incomplete_mask(row_count)
        return incomplete_mask

    def find_non_finite_columns(self, row_count: int) -> set[str]:
        """Return the names of the columns that may have a missing or infinite value."""
        finite_mask = np.einsum("ij,ij->i", self._matrix, self._matrix) <= MAX_FINITE_MAGNITUDE**2
        names = self._separate.find_non_finite_columns(row_count)
        names.update(compress(self._matrix_indices, (~finite_mask).tolist()))
        return names

    def write_matrix(self, out: Floats, write_factor: FactorWriter | None) -> None:
        """Copy each column to one row of `out`, using `write_factor`, if any, for factors."""
        if not self._separate.columns:
            out[:] = self._matrix
            return
        separate_mask = np.array(list(map(self._separate.columns.__contains__, self.schema)))
        out[~separate_mask] = self._matrix
        out_rows = map(out.__getitem__, np.flatnonzero(separate_mask))
        self._separate.write_matrix(out_rows, write_factor)

    def to_matrix(self, row_count: int, write_factor: FactorWriter | None) -> Floats:
        """Return the values with shape (column_count, row_count), without a copy if possible."""
        if not self._separate.columns:
            return np.ascontiguousarray(self._matrix)
        matrix = np.empty((len(self.schema), row_count))
        self.write_matrix(matrix, write_factor)
        return matrix


def get_name_indices(names: Iterable[str]) -> frozendict[str, int]:
    """Return the index of each of `names`."""
    return frozendict(zip(names, count()))
