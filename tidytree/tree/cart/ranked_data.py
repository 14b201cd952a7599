"""Predictors that are ranked once, so that each of many subsets is sorted in linear time."""

from typing import Self

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.columns import Column
from tidytree.core.table import Table
from tidytree.tree.cart.kernels.entries import POSITION_MASK, RANK_SHIFT
from tidytree.tree.cart.kernels.presort import (
    EXTRA_SCRATCH_SIZE,
    convert_sorted_keys,
    sort_keys_by_rank,
)
from tidytree.tree.cart.kernels.records import Positions
from tidytree.tree.cart.sorted_data import SortedData, sort_training_data


@frozen(eq=False)
class RankedData:
    """The predictors of all rows.

    Attributes
    ----------
    x, level_counts, has_missing
        As in `SortedData`.
    ranks : shape (variable_count, row_count)
        The rank of each value, or the code of an unordered factor, as in `kernels.entries`. A
        missing number has the rank of 0, where rpart sorts it.
    """

    x: Floats
    level_counts: Ints
    has_missing: Bools
    ranks: Positions

    @classmethod
    def from_table(cls, predictors: Table) -> Self:
        """Rank each column of `predictors`."""
        y = np.empty(len(predictors))
        data = filled = sort_training_data(predictors, y, None, uses_rpart_tie_order=False)
        if (incomplete_mask := data.has_missing & (data.level_counts == 0)).any():
            names = list(predictors.columns)
            replaced = {
                names[index]: Column(np.nan_to_num(data.x[index]))
                for index in incomplete_mask.nonzero()[0]
            }
            filled = sort_training_data(predictors.assign_columns(replaced), y, None, False)
        ranks = np.empty(data.x.shape, np.uint32)
        for variable_ranks, entries in zip(ranks, filled.entries, strict=True):
            variable_ranks[entries & POSITION_MASK] = entries >> RANK_SHIFT
        return cls(data.x, data.level_counts, data.has_missing, ranks)

    def sort_rows(
        self, row_indices: Ints, y: Floats, weights: Floats | None, uses_rpart_tie_order: bool
    ) -> SortedData:
        """Return what `sort_training_data` returns for the rows at `row_indices`."""
        (variable_count, row_count), position_count = self.x.shape, len(row_indices)
        entries = np.empty((variable_count, position_count), np.int64)
        order = np.empty(position_count, np.uint32)
        scratch = np.empty(row_count + 2 * position_count + EXTRA_SCRATCH_SIZE, np.int64)
        level_counts, has_missing = self.level_counts, self.has_missing
        sort_keys_by_rank(self.ranks, row_indices, level_counts, entries, scratch)
        convert_sorted_keys(
            self.x.view(np.int64),
            row_indices,
            level_counts,
            POSITION_MASK,
            entries,
            has_missing,
            np.ones(variable_count, bool),
            uses_rpart_tie_order,
            order,
            scratch,
        )
        return SortedData(
            self.x, row_indices, y, weights, entries, order, level_counts, has_missing
        )
