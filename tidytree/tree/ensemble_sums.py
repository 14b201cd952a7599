"""The sum of many trees' values, by the fastest kernel that applies to each batch of trees."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.tree.kernels.leaf_masks import (
    MAX_LEAF_COUNT,
    ROWS_PER_BLOCK,
    SPLIT_TEST_DTYPE,
    add_leaf_values,
    build_split_tests,
)
from tidytree.tree.kernels.routing import NODE_OFFSET
from tidytree.tree.kernels.tile_descent import (
    LINK_DTYPE,
    ROWS_PER_TILE,
    STEPS_PER_PASS,
    Keys,
    add_tile_values,
    fill_tiles,
)
from tidytree.tree.kernels.vectors import allocate_aligned
from tidytree.tree.predictor_matrix import optimize_memory_layout
from tidytree.tree.tree_arrays import MAX_PATHS_PER_CALL, TreeArrays, flatten_matrix

# For fewer rows, preparing the leaf masks takes longer than descending.
_MIN_ROWS_FOR_LEAF_MASKS = 32
# Converting a node to a step, or this many variables to keys, costs what one path saves.
_MIN_ROWS_PER_NODE_FOR_TILES, _MAX_VARIABLES_PER_TREE_FOR_TILES = 0.5, 8


def add_ensemble_values(chunks: Sequence[TreeArrays], x: Floats, totals: Floats) -> None:
    """Apply `RowBlock.add_values` to the rows `x`, for a single sum."""
    RowBlock(x, sum(map(len, chunks))).add_values(chunks, totals)


@frozen(eq=False)
class RowBlock:
    """The rows `x`, with the conversions that all sums over them share.

    `tree_count` counts the trees of those sums. Each `_add_by_` method returns how many it added.
    """

    x: Floats
    tree_count: int

    def add_values(self, chunks: Sequence[TreeArrays], totals: Floats) -> None:
        """Apply `TreeArrays.add_values` for each of `chunks`, with the same result."""
        variable_count, row_count = self.x.shape
        if row_count < _MIN_ROWS_FOR_LEAF_MASKS:
            for arrays in chunks:
                arrays.add_values(self._routing_x, totals)
            return
        padded_totals = np.zeros((row_count + -row_count % ROWS_PER_TILE, totals.shape[1]))
        sums, step = padded_totals[:row_count], MAX_PATHS_PER_CALL // row_count + 1
        sums[:] = totals
        may_tile = variable_count <= _MAX_VARIABLES_PER_TREE_FOR_TILES * self.tree_count
        for arrays in chunks:
            for start in range(0, len(arrays), step):
                raise_if_cancelled()
                trees = arrays.slice_trees(start, start + step)
                sizes = trees.offsets[-1] - trees.offsets[0]
                (node_count, split_count, level_count), added_count = sizes.tolist(), 0
                # Both kernels need trees without surrogates and without splits on level subsets.
                if not level_count and node_count == 2 * split_count + len(trees):
                    # The leaf masks copy every variable, which must cost less than the splits.
                    if variable_count < split_count < len(trees) * MAX_LEAF_COUNT:
                        added_count = self._add_by_leaf_masks(trees, split_count, sums)
                    min_row_count = _MIN_ROWS_PER_NODE_FOR_TILES * node_count / len(trees)
                    if not added_count and may_tile and row_count >= min_row_count:
                        added_count = self._add_by_tiles(trees, padded_totals)
                if added_count < len(trees):
                    trees.slice_trees(added_count, len(trees)).add_values(self._routing_x, sums)
        totals[:] = sums

    @cached_property
    def _routing_x(self) -> Floats:
        return optimize_memory_layout(self.x, self.tree_count)

    def _add_by_leaf_masks(self, trees: TreeArrays, split_count: int, totals: Floats) -> int:
        output_count = totals.shape[1]
        tests = np.empty(split_count, SPLIT_TEST_DTYPE)
        middles, scratch = np.empty(len(trees), np.int64), np.empty((2, MAX_LEAF_COUNT), np.int64)
        leaf_values = np.empty((len(trees), output_count, MAX_LEAF_COUNT))
        arrays = trees.offsets, trees.splits, trees.values
        if not build_split_tests(arrays, tests, middles, leaf_values, scratch):
            return 0
        block = allocate_aligned(len(self.x) + output_count + 1, ROWS_PER_BLOCK)
        # Lanes past the last row must not hold subnormal numbers, which are slow.
        block.fill(0)
        x = flatten_matrix(self.x)
        add_leaf_values(trees.offsets, tests, middles, leaf_values, x, totals, block)
        return len(trees)

    def _add_by_tiles(self, trees: TreeArrays, padded_totals: Floats) -> int:
        high_slots, tiles = self._tiles
        step_count = STEPS_PER_PASS + np.diff(trees.offsets[:, NODE_OFFSET]).max()
        return add_tile_values(
            (trees.offsets, trees.splits, trees.values),
            high_slots,
            tiles,
            padded_totals,
            np.empty(step_count, np.uint64),
            np.empty(step_count, LINK_DTYPE),
            np.empty((STEPS_PER_PASS, 2), np.int64),
        )

    @cached_property
    def _tiles(self) -> tuple[Ints, Keys]:
        """The arguments `high_slots` and `tiles` of `fill_tiles`, after it ran."""
        variable_count, row_count = self.x.shape
        missing_variables = np.flatnonzero(np.isnan(self.x).any(axis=1))
        high_slots, slot_count = np.arange(variable_count), variable_count + len(missing_variables)
        high_slots[missing_variables] = range(variable_count, slot_count)
        tile_count = -(-row_count // ROWS_PER_TILE)
        tiles = allocate_aligned(tile_count, slot_count * ROWS_PER_TILE).view(np.uint64)
        fill_tiles(flatten_matrix(self.x), row_count, high_slots, tiles)
        return high_slots, tiles
