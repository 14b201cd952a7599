"""Kernels that split a node's entries into two arbitrary groups.

They serve factors whose levels are partitioned, and extremely randomized trees. Each leaves the
best split in `bins`, as 0 for an entry that goes left and 1 for one that goes right.
"""

from typing import Any

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.forest.kernels.binning import compress_ranks
from tidytree.tree.forest.kernels.histogram import (
    fill_histogram,
    get_bin_weight,
    get_bin_width,
    scan_histogram,
)
from tidytree.tree.forest.kernels.random import draw_index, draw_uniform
from tidytree.tree.forest.kernels.state import NO_SCORE, GrowthRules, Node, Split, Workspace
from tidytree.tree.kernels.routing import Indices

# A score below this fraction of another is not lower merely by rounding.
_ROUNDING_MARGIN = 1 - 1e-9


@compile_inline
def _scan_bins(
    work: Workspace, rules: GrowthRules, node: Node, start: int, stop: int
) -> tuple[float, int]:
    """Call `scan_histogram` to scan and clear the bins from `start` to `stop`."""
    min_weight = float(rules.min_bucket)
    return scan_histogram(
        work.histogram,
        work.class_sums,
        node,
        (start, stop),
        (min_weight, min_weight),
        np.bool_(True),
    )


@compile_subroutine
def _score_groups(
    work: Workspace, rules: GrowthRules, node: Node, bins: Indices, base: Any
) -> float:
    """Score the split of the entries into bins `base` and ``base + 1``, and clear those bins.

    As in ranger, the second group is summed, and the first is the remainder of the node.
    """
    fill_histogram(work, node, bins)
    width = get_bin_width(node)
    work.histogram[base * width : (base + 1) * width].fill(0.0)
    return _scan_bins(work, rules, node, base + 1, base + 2)[0]


@compile_subroutine
def find_random_threshold(
    work: Workspace, rules: GrowthRules, node: Node, ranks: Indices, values: Floats, bins: Indices
) -> Split:
    """Find the best of some random thresholds. `values` maps `ranks` to values; NaN goes left."""
    low, high = np.inf, -np.inf
    for i in range(node.size):
        if ranks[i]:
            low, high = min(low, values[ranks[i]]), max(high, values[ranks[i]])
    best_score, best_threshold = NO_SCORE, np.inf
    draw_count = rules.random_split_count if low < high else 0
    # The last iteration only restores the bins of the best threshold.
    for draw in range(draw_count + (draw_count > 1)):
        threshold = best_threshold
        if draw < draw_count:
            threshold = draw_uniform(work.generator) * (high - low) + low
        for i in range(node.size):
            bins[i] = values[ranks[i]] > threshold
        score = _score_groups(work, rules, node, bins, np.int64(0))
        if (score, -threshold) > (best_score, -best_threshold):
            best_score, best_threshold = score, threshold
    return Split(best_score, 0, False, best_threshold, 0)


@compile_subroutine
def find_random_subset(
    work: Workspace,
    rules: GrowthRules,
    node: Node,
    ranks: Indices,
    rank_count: int,
    bins: Indices,
    right_ranks: Indices,
) -> Split:
    """Find the best of some random subsets of a factor's levels, of which there are at most 53."""
    node_mask = 0
    for i in range(node.size):
        node_mask |= 1 << int(np.int64(ranks[i]))
    # Rank 0, the missing value, is never selected.
    training_mask = (1 << rank_count) - 2
    best_score, best_mask, draw_count = NO_SCORE, 0, rules.random_split_count
    for draw in range(draw_count + (draw_count > 1)):
        mask = best_mask
        if draw < draw_count:
            mask = _draw_subset(work, training_mask & node_mask, rank_count, True)
            mask |= _draw_subset(work, training_mask & ~node_mask, rank_count, False)
        for i in range(node.size):
            bins[i] = mask >> np.int64(ranks[i]) & 1
        score = _score_groups(work, rules, node, bins, np.int64(0))
        if score > best_score:
            best_score, best_mask = score, mask
    right_count = 0
    for rank in range(rank_count):
        right_ranks[right_count] = rank
        right_count += best_mask >> rank & 1
    return Split(best_score, 0, False, np.nan, right_count)


@compile_inline
def _draw_subset(work: Workspace, mask: int, bit_count: int, is_proper: bool) -> int:
    """Draw a subset of the bits of `mask`, if it has several; some but not all if `is_proper`."""
    subset_count = 1
    for bit in range(bit_count):
        subset_count <<= mask >> bit & 1
    if subset_count <= 2:
        return 0
    selection, subset = draw_index(work.generator, subset_count - 2 * is_proper) + is_proper, 0
    for bit in range(bit_count):
        if mask >> bit & 1:
            subset, selection = subset | (selection & 1) << bit, selection >> 1
    return subset


@compile_subroutine
def find_best_subset(
    work: Workspace,
    rules: GrowthRules,
    node: Node,
    ranks: Indices,
    rank_count: int,
    bins: Indices,
    right_ranks: Indices,
) -> Split:
    """Find the best subset of a factor's levels. A missing value is one more level."""
    levels, sides = work.level_bins, right_ranks
    level_count = compress_ranks(
        ranks[: node.size], rank_count, levels, work.bitset, work.word_offsets
    )
    fill_histogram(work, node, levels)
    if level_count <= rules.max_enumerated_levels:
        score = _enumerate_subsets(work, rules, node, level_count, bins, sides)
    else:
        score = _scan_sorted_levels(work, rules, node, level_count, sides)
    work.histogram[: level_count * get_bin_width(node)].fill(0.0)
    if score == NO_SCORE:
        return Split(score, 0, False, np.nan, 0)
    for i in range(node.size):
        work.level_ranks[levels[i]], bins[i] = ranks[i], sides[levels[i]]
    right_count = 0
    for level in range(level_count):
        if sides[level]:
            right_ranks[right_count] = work.level_ranks[level]
            right_count += 1
    return Split(_score_groups(work, rules, node, bins, np.int64(0)), 0, False, np.nan, right_count)


@compile_inline
def _enumerate_subsets(
    work: Workspace, rules: GrowthRules, node: Node, level_count: int, bins: Indices, sides: Indices
) -> float:
    """Write the side of each level in the first best subset to `sides`, and return its score.

    The histogram has a bin for each level. `bins` is scratch space.
    """
    histogram, width = work.histogram, get_bin_width(node)
    best_score, best_subset = NO_SCORE, 0
    for subset in range(1, 1 << level_count - 1):
        for level in range(level_count - 1):
            for k in range(width * (subset >> level & 1)):
                histogram[level_count * width + k] += histogram[level * width + k]
        score = _scan_bins(work, rules, node, level_count, level_count + 1)[0]
        if not node.class_count and score >= max(best_score * _ROUNDING_MARGIN, 0):
            # ranger sums the entries, not the levels, and the rounding may differ.
            for i in range(node.size):
                bins[i] = level_count + (subset >> np.int64(work.level_bins[i]) & 1)
            score = _score_groups(work, rules, node, bins, level_count)
        if score > best_score:
            best_score, best_subset = score, subset
    for level in range(level_count):
        sides[level] = best_subset >> level & 1
    return best_score


@compile_inline
def _scan_sorted_levels(
    work: Workspace, rules: GrowthRules, node: Node, level_count: int, sides: Indices
) -> float:
    """Sort the levels by their mean, and split them as `_enumerate_subsets` does at one boundary.

    That finds the best subset in regression and for two classes. With more classes, the levels are
    sorted by their proportion of each class in turn.
    """
    histogram, width, best_score = work.histogram, get_bin_width(node), NO_SCORE
    keys, order = work.sort_keys, work.sort_indices[:level_count]
    for column in range(1 - node.has_class_bins, max(node.class_count, 2)):
        for level in range(level_count):
            keys[level] = histogram[level * width + column] / get_bin_weight(work, node, level)
            order[level] = level
        _sort_by_key(order, keys)
        for position in range(level_count):
            for k in range(width):
                histogram[(level_count + position) * width + k] = histogram[
                    order[position] * width + k
                ]
        score, last_bin = _scan_bins(work, rules, node, level_count, 2 * level_count)
        if score > best_score:
            best_score = score
            for position in range(level_count):
                sides[order[position]] = level_count + position > last_bin
    # As in an enumeration, the last level goes left.
    last_side = sides[level_count - 1]
    for level in range(level_count):
        sides[level] ^= last_side
    return best_score


@compile_inline
def _sort_by_key(indices: Indices, keys: Floats) -> None:
    """Sort `indices` by ``keys[index]`` with a Shell sort, which needs no memory."""
    step = len(indices)
    while step > 1:
        step = max(step * 4 // 9, 1)
        for i in range(step, len(indices)):
            index, j = indices[i], i
            while j >= step and keys[indices[j - step]] > keys[index]:
                indices[j], j = indices[j - step], j - step
            indices[j] = index
