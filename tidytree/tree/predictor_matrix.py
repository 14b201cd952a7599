"""Conversion of predictors to the matrix of shape (variable_count, row_count) that kernels read.

A missing value is NaN. An unordered factor is its codes from 0; an ordered factor is its codes
from 1, as in R.
"""

import numpy as np

from tidytree.core.arrays import Bools, Floats
from tidytree.core.columns import Column
from tidytree.core.table import Schema, Table
lazy from tidytree.tree.kernels.factor_codes import copy_codes

# Up to this row length, a path from root to leaf reads most of a row's cache lines.
_MAX_VARIABLES_FOR_CONTIGUOUS_ROWS = 64


def fill_matrix(table: Table, x: Floats) -> Floats:
    """Write the predictors in `table` to the matrix `x`, and return it."""
    return table.write_matrix(x, _write_factor)


def _write_factor(column: Column, output: Floats) -> None:
    """Write the codes of the factor `column` to `output` (row_count,)."""
    copy_codes(np.ascontiguousarray(column.values), int(column.type.kind == "ordered"), output)


def as_matrix(table: Table) -> Floats:
    """Return the matrix of the predictors in `table`. Do not modify it: it may be a view."""
    return table.to_matrix(_write_factor)


def optimize_memory_layout(x: Floats, tree_count: int) -> Floats:
    """Return the matrix `x`, in Fortran order if routing `tree_count` trees outweighs the copy."""
    if len(x) <= min(tree_count, _MAX_VARIABLES_FOR_CONTIGUOUS_ROWS):
        return np.asfortranarray(x)
    return x


def get_ordered_mask(schema: Schema) -> Bools:
    """Return whether each variable in `schema` is an ordered factor."""
    return np.array([column_type.kind == "ordered" for column_type in schema.values()])
