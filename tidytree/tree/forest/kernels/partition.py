"""Kernels that apply a node's best split: they reorder its entries and write the split record."""

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.forest.kernels.state import MAX_DENSE_LEVEL_COUNT, Split
from tidytree.tree.kernels.intrinsics import select
from tidytree.tree.kernels.routing import BRANCH_BITS, HIGH, LOW, Indices
from tidytree.tree.kernels.vectors import (
    INTEGER_LANE_COUNT,
    broadcast_value,
    load_integers,
    number_lanes,
    reduce_max,
    select_if_less,
    store_vector,
)

# Above every rank and bin.
_MAX_RANK = 2**31 - 1


@compile_inline
def find_adjacent_ranks(ranks: Indices, bins: Indices, size: int, split: Split) -> tuple[int, int]:
    """Return the highest of ``ranks[:size]`` that goes left, and the lowest that goes right.

    It also moves the missing values to a bin on the right, if `split` sends them there.
    """
    lows, negated_highs = broadcast_value(0), broadcast_value(-_MAX_RANK)
    zero, cut = broadcast_value(0), broadcast_value(split.last_left_bin)
    for start in range(0, size, INTEGER_LANE_COUNT):
        rank_lanes, bin_lanes = load_integers(ranks, start), load_integers(bins, start)
        # Lanes past the last entry become missing values, which change neither result.
        rank_lanes = select_if_less(
            number_lanes(zero), broadcast_value(size - start), rank_lanes, zero
        )
        bin_lanes = select_if_less(zero, rank_lanes, bin_lanes, zero)
        left = select_if_less(cut, bin_lanes, lows, rank_lanes)
        right = select_if_less(cut, bin_lanes, zero - rank_lanes, negated_highs)
        lows = select_if_less(lows, left, left, lows)
        negated_highs = select_if_less(negated_highs, right, right, negated_highs)
        if split.missing_goes_right:
            store_vector(
                bins, start, select_if_less(zero, rank_lanes, bin_lanes, broadcast_value(_MAX_RANK))
            )
    return reduce_max(lows), -reduce_max(negated_highs)


@compile_inline
def partition_entries(rows: Indices, size: int, bins: Indices, last_left_bin: int) -> int:
    """Move those of ``rows[:size]`` that go left to the front, and return their number.

    As in ranger, an entry that goes right is swapped with the last unexamined one, which is
    examined next. `rows` must have one more element.
    """
    front, back, index, row = 0, size - 1, 0, rows[0]
    for _ in range(size):
        goes_left = np.int64(bins[np.uint64(index)]) <= last_left_bin
        target, index = select(goes_left, front, back), select(goes_left, front + 1, back)
        rows[np.uint64(target)], row = row, rows[np.uint64(index)]
        front, back = select(goes_left, front + 1, front), select(goes_left, back, back - 1)
    return front


@compile_inline
def compute_threshold(low: float, high: float, random_threshold: float) -> float:
    """Return the lowest value that goes right. In ranger, a value at the threshold goes left."""
    threshold = (low + high) / 2 if np.isnan(random_threshold) else random_threshold
    # Adding 0 removes the sign of -0.
    bits = np.float64((low if threshold == high else threshold) + 0.0).view(np.int64)
    return float(np.int64(bits + (bits >> 63 | 1)).view(np.float64))


@compile_subroutine
def write_level_branches(
    right_ranks: Indices, codes: Floats, level_count: int, level_branches: Indices
) -> int:
    """Write a factor split's list for `TreeArrays`, and return its length with the header.

    `codes` maps the ascending `right_ranks` to level codes. All other levels go left.
    """
    is_dense = level_count <= MAX_DENSE_LEVEL_COUNT
    length = level_count if is_dense else 0
    for code in range(length):
        level_branches[1 + code] = code << BRANCH_BITS | LOW
    for rank in right_ranks:
        if rank:
            code = int(np.int64(codes[rank]))
            level_branches[1 + (code if is_dense else length)] = code << BRANCH_BITS | HIGH
            length += not is_dense
    if not length:
        level_branches[1], length = LOW, 1
    level_branches[0] = length << BRANCH_BITS | LOW
    return 1 + length
