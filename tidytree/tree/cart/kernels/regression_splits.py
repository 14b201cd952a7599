"""The exact split search for regression.

Splits with mathematically equal improvements are common, and rounding decides which one rpart
selects. Every sum here therefore has rpart's order and parentheses: reordering one changes trees.

A split divides the usable rows into a *low* group, which a scan fills, and a *high* group.
"""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.cart.kernels.category_order import sort_levels
from tidytree.tree.cart.kernels.entries import (
    MISSING_RANK,
    POSITION_MASK,
    RANK_SHIFT,
    find_missing_start,
    get_weight,
    has_multiple_levels,
    set_cut,
)
from tidytree.tree.cart.kernels.level_lists import list_node_levels, store_candidate_levels
from tidytree.tree.cart.kernels.records import LEFT, RIGHT, UNASSIGNED, Sides
from tidytree.tree.cart.kernels.split_prefilter import bound_relative_error
from tidytree.tree.cart.kernels.state import SKIPPED
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import Indices


@compile_subroutine
def compute_regression_statistics(nodes: Records, y: Floats, weights: Floats | None) -> None:
    """Set each node's mean, sum of squares and prefilter inputs.

    `nodes` has shape (new_node_count,); `y` and `weights` have shape (position_count,).
    """
    for node in nodes:
        weighted_sum, total_weight, usable_count, min_weight = 0.0, 0.0, 0, np.inf
        for position in range(node.start, node.start + node.row_count):
            weight = get_weight(weights, position)
            weighted_sum += y[position] * weight
            total_weight += weight
            if weight > 0:
                usable_count += 1
                min_weight = min(min_weight, weight)
        mean, risk = weighted_sum / total_weight, 0.0
        for position in range(node.start, node.start + node.row_count):
            risk += (y[position] - mean) * (y[position] - mean) * get_weight(weights, position)
        node.weight, node.usable_count = total_weight, usable_count
        node.value, node.risk = mean, risk
        node.mass, node.center, node.score_scale = total_weight, mean, 1 / risk
        # The margin includes the mean's rounding error, on which rpart splits constant outcomes.
        mean_error = 1e-15 * node.row_count * total_weight * abs(mean) / np.sqrt(min_weight * risk)
        node.error_margin = bound_relative_error(
            node.row_count, total_weight, min_weight
        ) + mean_error * (2 + mean_error)


@compile_inline
def _compute_usable_mean(
    node_entries: Ints, missing_rank: int, y: Floats, weights: Floats | None
) -> tuple[float, float, int]:
    """Return the mean, weight and usable row count of the entries without `missing_rank`.

    `node_entries` is 1-D; `y` and `weights` have shape (position_count,).
    """
    weighted_sum, total_weight, usable_count = 0.0, 0.0, 0
    for entry in node_entries:
        weight = get_weight(weights, entry & POSITION_MASK) * (entry >> RANK_SHIFT != missing_rank)
        weighted_sum += y[entry & POSITION_MASK] * weight
        total_weight += weight
        usable_count += weight > 0
    return weighted_sum / total_weight, total_weight, usable_count


@compile_inline
def _compute_score(deviation: float, low_weight: float, high_weight: float) -> float:
    """Return the reduction in squared error, given the low group's summed `deviation`."""
    return deviation * deviation / low_weight + deviation * deviation / high_weight


@compile_subroutine
def find_regression_cuts(
    candidates: Records,
    variables: Ints,
    frontier: Ints,
    nodes: Records,
    entries: Ints,
    y: Floats,
    weights: Floats | None,
    min_leaf_size: int,
    x: Floats,
    row_indices: Ints,
) -> None:
    """Find the best cut in the window of each numeric candidate; of tied cuts, the lowest.

    The index of that cut replaces `window_first`. See `state` for the array shapes.
    """
    for node_slot in range(len(frontier)):
        for variable in variables:
            candidate, node = candidates[variable, node_slot], nodes[frontier[node_slot]]
            if candidate.improve == SKIPPED or candidate.level_count:
                continue
            non_missing = entries[
                variable, node.start : find_missing_start(entries, variable, node)
            ]
            mean, high_weight, usable_count = _compute_usable_mean(
                non_missing, MISSING_RANK, y, weights
            )
            best_score, lower_entry, window_first = 0.0, 0, candidate.window_first
            deviation, low_weight, low_size, previous_entry = 0.0, 0.0, 0, 0
            for i in range(min(candidate.window_last + 1, len(non_missing))):
                entry = non_missing[i]
                weight = get_weight(weights, entry & POSITION_MASK)
                if weight == 0:
                    continue
                if (
                    i >= window_first
                    and (entry ^ previous_entry) >> RANK_SHIFT
                    and min_leaf_size <= low_size <= usable_count - min_leaf_size
                ):
                    score = _compute_score(deviation, low_weight, high_weight)
                    if score > best_score:
                        best_score, lower_entry, candidate.window_first = score, previous_entry, i
                        candidate.low_side = LEFT if deviation < 0 else RIGHT
                deviation += (y[entry & POSITION_MASK] - mean) * weight
                low_weight += weight
                high_weight -= weight
                low_size += 1
                previous_entry = entry
            candidate.improve, candidate.count = best_score / node.risk, usable_count
            if best_score > 0:
                set_cut(
                    candidate,
                    x[variable],
                    row_indices,
                    lower_entry,
                    non_missing[candidate.window_first],
                )


@compile_subroutine
def find_regression_subsets(
    candidates: Records,
    variables: Ints,
    frontier: Ints,
    nodes: Records,
    entries: Ints,
    y: Floats,
    weights: Floats | None,
    min_leaf_size: int,
    candidate_levels: Indices,
    node_levels: Ints,
    level_sides: Sides,
    level_order: Ints,
    scratch: Floats,
) -> None:
    """Find the best subset of levels for each factor candidate, and store it.

    It is a cut in the levels sorted by mean outcome. See `state` for the array shapes.
    """
    deviations, level_weights, keys = scratch[0], scratch[1], scratch[2]
    level_sizes = level_weights if weights is None else scratch[3]
    for node_slot in range(len(frontier)):
        for variable in variables:
            candidate, node = candidates[variable, node_slot], nodes[frontier[node_slot]]
            if not candidate.level_count:
                continue
            node_entries = entries[variable, node.start : node.start + node.row_count]
            missing_code = candidate.level_count
            if not has_multiple_levels(node_entries, missing_code):
                candidate.is_searched = False
                continue
            levels = node_levels[: list_node_levels(node_entries, missing_code, node_levels, keys)]

            # Sum the deviations and weights by level.
            mean, high_weight, usable_count = _compute_usable_mean(
                node_entries, missing_code, y, weights
            )
            for i in range(len(levels) + 1):
                level = (levels[i] if i < len(levels) else missing_code) & POSITION_MASK
                deviations[level], level_weights[level], level_sizes[level] = 0.0, 0.0, 0.0
            for entry in node_entries:
                position, level = entry & POSITION_MASK, entry >> RANK_SHIFT & POSITION_MASK
                weight = get_weight(weights, position)
                deviations[level] += (y[position] - mean) * weight
                level_weights[level] += weight
                if weights is not None:
                    level_sizes[level] += weight > 0

            # Order the levels that are present.
            present_count = 0
            for i in range(len(levels)):
                level = levels[i] & POSITION_MASK
                keys[level] = deviations[level] / level_weights[level]
                level_order[present_count & POSITION_MASK] = level
                present_count = present_count + (level_sizes[level] > 0)
                level_sides[level] = UNASSIGNED
            sort_levels(level_order[:present_count], keys)

            # Move one level to the low group at each step.
            best_score, best_step, best_deviation = 0.0, 0, 0.0
            deviation, low_weight, low_size = 0.0, 0.0, 0.0
            for step in range(present_count - 1):
                level = level_order[step] & POSITION_MASK
                deviation += deviations[level]
                low_weight += level_weights[level]
                high_weight -= level_weights[level]
                low_size += level_sizes[level]
                score = _compute_score(deviation, low_weight, high_weight)
                is_better = (
                    (min_leaf_size <= low_size)
                    & (low_size <= usable_count - min_leaf_size)
                    & (score > best_score)
                )
                best_score = score if is_better else best_score
                best_step = step if is_better else best_step
                best_deviation = deviation if is_better else best_deviation
            candidate.low_side = low_side = LEFT if best_deviation < 0 else RIGHT
            for step in range(present_count):
                level_sides[level_order[step] & POSITION_MASK] = low_side ^ (step > best_step)
            store_candidate_levels(candidate, levels, level_sides, candidate_levels)
            candidate.improve, candidate.count = best_score / node.risk, usable_count
