"""Kernels that predict with many small trees, by testing every split instead of descending.

This is the QuickScorer algorithm (Lucchese et al., 2015). A row has a bit for each leaf, from low
to high. Each split that sends it high clears the leaves below its low branch, and the row stops at
the lowest leaf that remains. That is more work than a descent, but it vectorizes across rows.
"""

from typing import Any

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import UNSIGNED_INDEX_MASK, compile_inline, compile_kernel
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.intrinsics import count_trailing_zeros
from tidytree.tree.kernels.routing import (
    HIGH,
    LOW,
    MISSING,
    NODE_OFFSET,
    SPLIT_OFFSET,
    FlatMatrix,
)
from tidytree.tree.kernels.vectors import (
    LANE_COUNT,
    broadcast_value,
    clear_bits,
    load_vector,
    store_vector,
)

MAX_LEAF_COUNT = 64
# The masks of a block fill eight vector registers.
ROWS_PER_BLOCK = 8 * LANE_COUNT
# `low_leaves` holds bits, and `offset` is that of the variable in a block.
SPLIT_TEST_DTYPE = np.dtype([("threshold", "f8"), ("low_leaves", "i8"), ("offset", "i8")])


@compile_kernel
def build_split_tests(
    trees: tuple[Ints, Records, Floats],
    tests: Records,
    middles: Ints,
    leaf_values: Floats,
    scratch: Ints,
) -> bool:
    """Convert trees without factor splits; return False if one has a surrogate or is too large.

    Parameters
    ----------
    trees
        The `offsets`, `splits` and `values` of `TreeArrays`.
    tests, middles : shape (split_count,) and (tree_count,)
        Output: the splits from the first tree. Those of a tree send missing values low up to its
        index in `middles`, and then high.
    leaf_values : shape (tree_count, output_count, MAX_LEAF_COUNT)
        Output.
    scratch : shape (2, MAX_LEAF_COUNT)
    """
    (offsets, splits, values), leaf_counts, first_leaves = trees, scratch[0], scratch[1]
    for tree_index in range(len(offsets) - 1):
        start, stop = offsets[tree_index, SPLIT_OFFSET], offsets[tree_index + 1, SPLIT_OFFSET]
        if stop - start >= MAX_LEAF_COUNT:
            return False
        for index in range(stop - start - 1, -1, -1):
            children = splits[start + index].children
            if children[MISSING] != children[LOW] and children[MISSING] != children[HIGH]:
                return False
            leaf_counts[index] = 0
            for branch in range(MISSING):
                leaf_counts[index] += leaf_counts[children[branch]] if children[branch] >= 0 else 1
        front, back = start - offsets[0, SPLIT_OFFSET], stop - offsets[0, SPLIT_OFFSET]
        node_values, first_leaves[0] = values[offsets[tree_index, NODE_OFFSET] :], 0
        # A tree without splits has its root as its leaf.
        _copy_leaf(node_values[0], leaf_values[tree_index], 0)
        for index in range(stop - start):
            split, leaf = splits[start + index], first_leaves[index]
            is_missing_low = split.children[MISSING] == split.children[LOW]
            test = tests[front if is_missing_low else back - 1]
            front, back = front + is_missing_low, back - 1 + is_missing_low
            test.threshold, test.offset = split.threshold, split.variable * ROWS_PER_BLOCK
            for branch in range(MISSING):
                child = split.children[branch]
                if branch == HIGH:
                    test.low_leaves = (1 << leaf) - (1 << first_leaves[index])
                if child >= 0:
                    first_leaves[child], leaf = leaf, leaf + leaf_counts[child]
                else:
                    _copy_leaf(node_values[~child], leaf_values[tree_index], leaf)
                    leaf += 1
        middles[tree_index] = front
    return True


@compile_inline
def _copy_leaf(node_values: Floats, leaf_values: Floats, leaf: int) -> None:
    for output in range(len(node_values)):
        leaf_values[output, leaf] = node_values[output]


@compile_kernel
def add_leaf_values(
    offsets: Ints,
    tests: Records,
    middles: Ints,
    leaf_values: Floats,
    x: FlatMatrix,
    totals: Floats,
    block: Floats,
) -> None:
    """Add the values of each row's leaves to `totals` (row_count, output_count), in tree order.

    The first four arrays are those of `build_split_tests`. `block`, of shape (variable_count +
    output_count + 1, ROWS_PER_BLOCK), is scratch space for the predictors, totals and masks.
    """
    output_count = totals.shape[1]
    variable_count, masks = len(block) - output_count - 1, block[-1]
    block_totals, full = block[variable_count:], broadcast_value(np.int64(-1).view(np.float64))
    for first_row in range(0, len(totals), ROWS_PER_BLOCK):
        row_totals, start = totals[first_row : first_row + ROWS_PER_BLOCK], 0
        for variable in range(variable_count):
            for i in range(len(row_totals)):
                offset = variable * x.variable_stride + (first_row + i) * x.row_stride
                block[variable, i] = x.values[offset & UNSIGNED_INDEX_MASK]
        for output in range(output_count):
            for i in range(len(row_totals)):
                block_totals[output, i] = row_totals[i, output]
        for tree_index in range(len(middles)):
            stop = offsets[tree_index + 1, SPLIT_OFFSET] - offsets[0, SPLIT_OFFSET]
            bits = full, full, full, full, full, full, full, full
            for index in range(start, middles[tree_index]):
                bits = _apply_test(bits, tests[np.uint64(index)], block, False)
            for index in range(middles[tree_index], stop):
                bits = _apply_test(bits, tests[np.uint64(index)], block, True)
            for index in range(len(bits)):
                store_vector(masks, index * LANE_COUNT, bits[index])
            for output in range(output_count):
                sums, values = block_totals[output], leaf_values[tree_index, output]
                for i in range(ROWS_PER_BLOCK):
                    leaf = count_trailing_zeros(np.float64(masks[i]).view(np.int64))
                    sums[i] += values[np.uint64(leaf)]
            start = stop
        for output in range(output_count):
            for i in range(len(row_totals)):
                row_totals[i, output] = block_totals[output, i]


@compile_inline
def _apply_test(bits: Any, test: Any, block: Floats, is_missing_high: bool) -> Any:
    """Return the eight vectors `bits` after one split."""
    start, operands = test.offset, (test.threshold, is_missing_high, test.low_leaves)
    return (
        clear_bits(bits[0], load_vector(block, start), *operands),
        clear_bits(bits[1], load_vector(block, start + LANE_COUNT), *operands),
        clear_bits(bits[2], load_vector(block, start + 2 * LANE_COUNT), *operands),
        clear_bits(bits[3], load_vector(block, start + 3 * LANE_COUNT), *operands),
        clear_bits(bits[4], load_vector(block, start + 4 * LANE_COUNT), *operands),
        clear_bits(bits[5], load_vector(block, start + 5 * LANE_COUNT), *operands),
        clear_bits(bits[6], load_vector(block, start + 6 * LANE_COUNT), *operands),
        clear_bits(bits[7], load_vector(block, start + 7 * LANE_COUNT), *operands),
    )
