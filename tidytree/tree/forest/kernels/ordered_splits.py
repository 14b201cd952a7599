"""The kernel that finds the best threshold on a number or an ordered factor."""

import numpy as np

from tidytree.core.runtime.jit import compile_inline
from tidytree.tree.forest.kernels.histogram import (
    fill_histogram,
    get_bin_weight,
    scan_histogram,
    scan_pairs,
)
from tidytree.tree.forest.kernels.state import NO_SCORE, GrowthRules, Node, Split, Workspace
from tidytree.tree.kernels.dtypes import Record
from tidytree.tree.kernels.routing import Indices
from tidytree.tree.kernels.vectors import (
    INTEGER_LANE_COUNT,
    broadcast_value,
    load_integers,
    number_lanes,
    reduce_max,
    select_if_less,
)

# In a node with fewer draws per distinct value of the variable, ranger sends missing values left.
_MIN_DRAWS_PER_VALUE_FOR_MISSING_SEARCH = 0.02


@compile_inline
def find_ordered_split(
    work: Workspace,
    rules: GrowthRules,
    node: Node,
    variable: Record,
    ranks: Indices,
    bins: Indices,
    bin_count: int,
) -> Split:
    """Find the best boundary between the `bins` of the entries of `node`, which have `ranks`.

    Missing values are in bin 0, and are tried on both sides.
    """
    fill_histogram(work, node, bins)
    histogram, min_left, min_right = (
        work.histogram,
        float(rules.min_bucket),
        float(rules.min_bucket),
    )
    right_score, right_bin = NO_SCORE, 0
    if variable.has_missing and _has_missing_rank(ranks, node.size):
        missing_weight = get_bin_weight(work, node, 0)
        if node.weight / variable.rank_count >= _MIN_DRAWS_PER_VALUE_FOR_MISSING_SEARCH:
            # A scan from bin 1 leaves the missing values on the right.
            min_weights = min_left, min_right + missing_weight
            right_score, right_bin = scan_histogram(
                histogram,
                work.class_sums,
                node,
                (np.int64(1), bin_count),
                min_weights,
                np.bool_(False),
            )
            min_left += missing_weight
        else:
            min_left = max(min_left, missing_weight + 1)
    bin_range, min_weights = (np.int64(0), bin_count), (min_left, min_right)
    if node.has_class_bins:
        score, last_bin = scan_histogram(
            histogram, work.class_sums, node, bin_range, min_weights, np.bool_(True)
        )
    else:
        # Most nodes are so small that a call would take much of the time.
        score, last_bin = scan_pairs(histogram, node, bin_range, min_weights, True)
    if right_score != NO_SCORE and (right_score, -right_bin) > (score, -last_bin):
        return Split(right_score, right_bin, True, np.nan, 0)
    return Split(score, last_bin, False, np.nan, 0)


@compile_inline
def _has_missing_rank(ranks: Indices, size: int) -> bool:
    zero, one = broadcast_value(0), broadcast_value(1)
    flags = zero
    for start in range(0, size, INTEGER_LANE_COUNT):
        lanes = load_integers(ranks, start)
        lanes = select_if_less(number_lanes(zero), broadcast_value(size - start), lanes, one)
        flags = select_if_less(zero, lanes, flags, one)
    return bool(reduce_max(flags))
