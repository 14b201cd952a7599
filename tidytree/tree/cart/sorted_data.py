"""The training rows, sorted once by each variable."""

from typing import Self

import numpy as np
from attrs import evolve, frozen

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.column_matrix import MAX_MATRIX_ROWS
from tidytree.core.runtime.threads import map_threads, partition_rows
from tidytree.core.table import Table
from tidytree.tree.cart.kernels.partition import repeat_entries
from tidytree.tree.cart.kernels.presort import EXTRA_SCRATCH_SIZE, convert_sorted_keys, pack_keys
from tidytree.tree.cart.kernels.records import Positions
from tidytree.tree.predictor_matrix import fill_matrix
from tidytree.tree.tree_validation import count_unordered_levels

# Large enough to amortize the cost of a thread, and small enough to fit in the cache.
_TARGET_VALUES_PER_TASK = 2**16


@frozen(eq=False)
class SortedData:
    """The rows from which one tree is built.

    Attributes
    ----------
    x : shape (variable_count, row_count)
        The predictor matrix of all training rows.
    row_indices : shape (position_count,)
        The training row at each position.
    y, weights : shape (position_count,)
        The outcome or class code, and the case weight; None means all ones.
    entries : shape (variable_count, position_count)
        See `kernels.entries`. Building a tree overwrites them.
    order : shape (position_count,)
        The positions sorted by the first variable, which is rpart's order for sums over a node.
    level_counts : shape (variable_count,)
        The level count of each unordered factor; 0 for other variables.
    has_missing : shape (variable_count,)
        Whether each variable has a missing value.
    """

    x: Floats
    row_indices: Ints
    y: Floats
    weights: Floats | None
    entries: Ints
    order: Positions
    level_counts: Ints
    has_missing: Bools

    def resample_rows(self, sample_counts: Ints) -> Self:
        """Return the data of a fold or a bootstrap sample, with `sample_counts` of each row."""
        positions = np.arange(len(sample_counts)).repeat(sample_counts)
        first_positions = sample_counts.cumsum() - sample_counts
        entries = np.empty((len(self.entries), len(positions)), dtype=np.int64)
        order = np.empty((1, len(positions)), dtype=np.int64)
        repeat_entries(self.entries, sample_counts, first_positions, entries)
        repeat_entries(self.order[None].astype(np.int64), sample_counts, first_positions, order)
        return evolve(
            self,
            row_indices=self.row_indices.take(positions),
            y=self.y.take(positions),
            weights=None if self.weights is None else self.weights.take(positions),
            entries=entries,
            order=order[0].astype(np.uint32),
        )


def sort_training_data(
    predictors: Table, y: Floats, weights: Floats | None, uses_rpart_tie_order: bool
) -> SortedData:
    """Sort the rows by each column of `predictors`.

    `y` and `weights` have shape (row_count,). With `uses_rpart_tie_order`, equal values are in the
    order of rpart's quicksort.
    """
    names = list(predictors.columns)
    row_count, variable_count = len(y), len(names)
    x = np.empty((variable_count, row_count))
    entries = np.empty((variable_count, row_count), dtype=np.int64)
    data = SortedData(
        x=x,
        row_indices=np.arange(row_count),
        y=y,
        weights=weights,
        entries=entries,
        order=np.empty(row_count, dtype=np.uint32),
        level_counts=count_unordered_levels(predictors.schema),
        has_missing=np.empty(variable_count, dtype=bool),
    )
    row_index_mask = 2 ** row_count.bit_length() - 1
    # Threads also share the copying, unless selecting their columns would take longer.
    if is_filled := row_count <= MAX_MATRIX_ROWS:
        fill_matrix(predictors, x)

    def sort_block(block: slice) -> None:
        values, keys, counts = x[block], entries[block], data.level_counts[block]
        if not is_filled:
            fill_matrix(predictors.select_columns(names[block]), values)
        arguments = counts, row_index_mask, keys, data.has_missing[block], np.empty(len(keys), bool)
        pack_keys(values, *arguments)
        # Unordered factors stay in data order.
        start = 0
        for stop in *counts.nonzero()[0].tolist(), len(keys):
            if start < stop:
                keys[start:stop].sort()
            start = stop + 1
        scratch = np.empty(2 * row_count + EXTRA_SCRATCH_SIZE, dtype=np.int64)
        bits, order = values.view(np.int64), data.order[: 0 if block.start else None]
        convert_sorted_keys(
            bits, data.row_indices, *arguments, uses_rpart_tie_order, order, scratch
        )

    max_block_size = max(_TARGET_VALUES_PER_TASK // row_count, 1)
    map_threads(sort_block, partition_rows(variable_count, max_block_size))
    return data
