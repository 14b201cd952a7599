"""Kernels that sum a node's entries by bin, and score the boundaries between the bins.

A group of entries has the term ``total**2 / weight`` in regression, and the weighted sum of its
squared class weights divided by its weight in classification. A split's score is the sum of its two
terms. Tied splits are common and ranger selects by rounding error, so no sum may be reordered.
"""

from typing import Any

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.forest.kernels.state import (
    CLASS_WEIGHT,
    LEFT_TOTAL,
    NO_SCORE,
    NODE_TOTAL,
    Node,
    Workspace,
)
from tidytree.tree.kernels.dtypes import UINT32_MASK
from tidytree.tree.kernels.routing import Indices
from tidytree.tree.kernels.vectors import (
    LANE_COUNT,
    broadcast_value,
    join_pairs,
    load_pair,
    number_lanes,
    reduce_max,
    select_if_less,
    store_vector,
    transpose_pairs,
)

# Vectors of the best score of each lane, of its bin, and of the next bins.
type _Scan = tuple[Any, Any, Any]


@compile_inline
def get_bin_width(node: Node) -> int:
    """Return the number of floats in each bin of the histogram of `node`, which is even."""
    return node.class_count + 1 & ~1 if node.has_class_bins else 2


@compile_inline
def fill_histogram(work: Workspace, node: Node, bins: Indices) -> None:
    """Add each entry of `node` to its element of `bins`, in order."""
    histogram, pairs = work.histogram, work.pairs
    if node.has_class_bins:
        width = np.uint64(get_bin_width(node))
        for i in range(node.size):
            histogram[bins[i] * width + work.classes[i]] += pairs[2 * i]
    else:
        for i in range(node.size):
            offset = 2 * bins[i]
            store_vector(histogram, offset, load_pair(histogram, offset) + load_pair(pairs, 2 * i))


@compile_inline
def get_bin_weight(work: Workspace, node: Node, bin_index: int) -> float:
    """Return the weight of the entries in a bin."""
    if not node.has_class_bins:
        return float(work.histogram[2 * bin_index])
    weight = 0.0
    for k in range(node.class_count):
        weight += work.histogram[bin_index * get_bin_width(node) + k]
    return weight


@compile_inline
def compute_node_term(work: Workspace, node: Node) -> float:
    """Return the term of all the entries of `node`."""
    if not node.class_count:
        return node.total * node.total / node.weight
    squares = 0.0
    for k in range(node.class_count):
        total = work.class_sums[NODE_TOTAL, k]
        squares += work.class_sums[CLASS_WEIGHT, k] * total * total
    return squares / node.weight


@compile_subroutine
def scan_histogram(
    histogram: Floats,
    class_sums: Floats,
    node: Node,
    bin_range: tuple[Any, Any],
    min_weights: tuple[float, float],
    clears_bins: Any,
) -> tuple[float, int]:
    """Move the bins in `bin_range` to the left one at a time; all other entries are on the right.

    Return the first highest score at which the sides have `min_weights`, and its last left bin.
    Each lane of a vector scores one boundary, so the bins that follow the range must be empty.
    The arrays are those of `Workspace`. Pass numpy scalars, because numba would compile this again
    for each literal.
    """
    start, width = bin_range[0], get_bin_width(node)
    if node.has_class_bins:
        best = _scan_class_bins(histogram, class_sums, node, bin_range, min_weights)
    else:
        best = scan_pairs(histogram, node, bin_range, min_weights, False)
    for offset in range(start * width, bin_range[1] * width * clears_bins, LANE_COUNT):
        store_vector(histogram, offset, broadcast_value(0.0))
    return best


@compile_inline
def scan_pairs(
    histogram: Floats,
    node: Node,
    bin_range: tuple[Any, Any],
    min_weights: tuple[float, float],
    clears_bins: bool,
) -> tuple[float, int]:
    """Implement `scan_histogram` for a `node` without class bins."""
    # The end of the histogram is padding, which stays 0.
    best, pair = _start_scan(bin_range[0]), load_pair(histogram, len(histogram) - 2)
    for start in range(2 * bin_range[0], 2 * bin_range[1], 2 * LANE_COUNT):
        left_weights, left, pair = _accumulate_pairs(histogram, start, 2, pair)
        right_weights = broadcast_value(node.weight) - left_weights
        right = broadcast_value(node.total) - left
        left_squares, right_squares = left * left, right * right
        if node.class_count:
            left, right = left_weights - left, right_weights - right
            left_squares, right_squares = left_squares + left * left, right_squares + right * right
        squares, weights = (left_squares, right_squares), (left_weights, right_weights)
        best = _update_scan(best, squares, weights, min_weights)
        if clears_bins:
            store_vector(histogram, start, broadcast_value(0.0))
            store_vector(histogram, start + LANE_COUNT, broadcast_value(0.0))
    return _finish_scan(best)


@compile_inline
def _scan_class_bins(
    histogram: Floats,
    class_sums: Floats,
    node: Node,
    bin_range: tuple[Any, Any],
    min_weights: tuple[float, float],
) -> tuple[float, int]:
    best, width, left_totals = (
        _start_scan(bin_range[0]),
        get_bin_width(node),
        class_sums[LEFT_TOTAL],
    )
    for k in range(width):
        left_totals[k] = 0.0
    for first_bin in range(bin_range[0], bin_range[1], LANE_COUNT):
        left_weights = left_squares = right_squares = broadcast_value(0.0)
        for pair_index in range(width // 2):
            k, pair = 2 * pair_index, load_pair(left_totals, 2 * pair_index)
            firsts, seconds, pair = _accumulate_pairs(histogram, first_bin * width + k, width, pair)
            store_vector(left_totals, k, pair)
            for index, left in ((k, firsts), (k + 1, seconds)):
                right = broadcast_value(class_sums[NODE_TOTAL, index & UINT32_MASK]) - left
                class_weight = broadcast_value(class_sums[CLASS_WEIGHT, index & UINT32_MASK])
                left_weights = left_weights + left
                left_squares = left_squares + class_weight * left * left
                right_squares = right_squares + class_weight * right * right
        weights = left_weights, broadcast_value(node.weight) - left_weights
        best = _update_scan(best, (left_squares, right_squares), weights, min_weights)
    return _finish_scan(best)


@compile_inline
def _start_scan(first_bin: int) -> _Scan:
    bins = broadcast_value(float(first_bin))
    return broadcast_value(NO_SCORE), bins, bins + number_lanes(bins)


@compile_inline
def _update_scan(
    scan: _Scan,
    squares: tuple[Any, Any],
    weights: tuple[Any, Any],
    min_weights: tuple[float, float],
) -> _Scan:
    """Score eight boundaries from the `squares` and the `weights` of their two sides."""
    best_scores, best_bins, bins = scan
    scores = squares[0] / weights[0] + squares[1] / weights[1]
    scores = select_if_less(weights[0], broadcast_value(min_weights[0]), best_scores, scores)
    scores = select_if_less(weights[1], broadcast_value(min_weights[1]), best_scores, scores)
    return (
        select_if_less(best_scores, scores, scores, best_scores),
        select_if_less(best_scores, scores, bins, best_bins),
        bins + broadcast_value(float(LANE_COUNT)),
    )


@compile_inline
def _finish_scan(scan: _Scan) -> tuple[float, int]:
    """Return the highest score of all lanes, and its lowest bin."""
    best_scores, best_bins, later_bins = scan
    score = reduce_max(best_scores)
    bins = select_if_less(best_scores, broadcast_value(score), later_bins, best_bins)
    return score, -int(reduce_max(broadcast_value(0.0) - bins))


@compile_inline
def _accumulate_pairs(histogram: Floats, start: int, step: int, pair: Any) -> tuple[Any, Any, Any]:
    """Add the eight pairs at multiples of `step` from `start` to `pair`, one at a time.

    Return the first and the second elements of the running sums, and the last sum.
    """
    a = pair + load_pair(histogram, start)
    b = a + load_pair(histogram, start + step)
    c = b + load_pair(histogram, start + 2 * step)
    d = c + load_pair(histogram, start + 3 * step)
    e = d + load_pair(histogram, start + 4 * step)
    f = e + load_pair(histogram, start + 5 * step)
    g = f + load_pair(histogram, start + 6 * step)
    h = g + load_pair(histogram, start + 7 * step)
    firsts, seconds = transpose_pairs(join_pairs(a, c, e, g), join_pairs(b, d, f, h))
    return firsts, seconds, h
