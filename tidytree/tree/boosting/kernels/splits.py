"""Kernels that find the best split of a node in the histogram of a group.

A vectorized pass bounds the score of each column. Only the splits that could be best are then
evaluated with xgboost's float32 arithmetic, which decides near ties.
"""

from typing import Any

import numpy as np

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.runtime.jit import UNSIGNED_INDEX_MASK, compile_inline, compile_subroutine
from tidytree.tree.boosting.kernels.state import (
    BELOW_RANGE_CODE,
    FIRST_MEMBER_CODE,
    GROUP_SIZE,
    HIGH_CODE,
    LOW_CODE,
    VALUES_PER_CODE,
    Records,
)
from tidytree.tree.kernels.vectors import (
    LANE_COUNT,
    broadcast_value,
    load_vector,
    multiply_add,
    select_if_less,
    store_vector,
    transpose_pairs,
)

# More than ten times the relative error of a float32 score.
_RELATIVE_MARGIN = 1e-5
# A child without hessian is invalid even if `min_child_weight` is 0.
_MIN_HESSIAN = 1e-300


@compile_subroutine
def evaluate_leaf(settings: Any, parent: Any, gradient: float, hessian: float) -> tuple[Any, Any]:
    """Return the float32 weight and score of a leaf, within the weight limits of `parent`."""
    shrunk = max(gradient - settings.l1_penalty, 0.0) + min(gradient + settings.l1_penalty, 0.0)
    denominator = hessian + settings.l2_penalty
    step = -shrunk / denominator if hessian >= max(settings.min_child_weight, _MIN_HESSIAN) else 0.0
    if settings.max_delta_step:
        step = min(max(step, -settings.max_delta_step), settings.max_delta_step)
    weight = min(max(np.float32(step), parent.min_weight), parent.max_weight)
    if not (settings.max_delta_step or settings.has_constraints):
        return weight, np.float32(shrunk * shrunk) / np.float32(denominator)
    curvature = np.float32(hessian) + np.float32(settings.l2_penalty)
    return weight, -(np.float32(2 * gradient) * weight + curvature * (weight * weight))


@compile_subroutine
def _evaluate_split(
    settings: Any,
    node: Any,
    direction: int,
    gradient: float,
    hessian: float,
    split: tuple[int, int, int, Any],
    best: Any,
) -> None:
    """Replace `best` by `split`, whose left child has these sums, if it is allowed and better."""
    left_weight, left_score = evaluate_leaf(settings, node, gradient, hessian)
    right_weight, right_score = evaluate_leaf(
        settings, node, node.gradient - gradient, node.hessian - hessian
    )
    gain = left_score + right_score - node.score
    if direction * (right_weight - left_weight) >= 0 and is_better(gain, split[0], best):
        best.gain, best.left_gradient, best.left_hessian = gain, gradient, hessian
        best.feature, best.column, best.max_left_code, best.is_missing_left = split


@compile_inline
def is_better(gain: float, feature: int, best: Any) -> bool:
    """Return whether a split is better than `best`. The lowest feature wins a tie."""
    return bool(gain > best.gain or (gain == best.gain and feature < best.feature))


@compile_subroutine
def _bound_scores(
    settings: Any, node: Any, histogram: Floats, is_missing_left: bool, bounds: Floats
) -> None:
    """Raise `bounds` to the best scores without L1 penalty or constraints, two for each column.

    The best score is kept as a fraction, because a division would take most of the time.
    """
    gradient, hessian = broadcast_value(node.gradient), broadcast_value(node.hessian)
    min_hessian = broadcast_value(max(settings.min_child_weight, _MIN_HESSIAN))
    penalty, zero = broadcast_value(settings.l2_penalty), broadcast_value(0.0)
    best_numerator, best_denominator = load_vector(bounds, 0), broadcast_value(1.0)
    sums = load_vector(histogram, 0) if is_missing_left else zero
    for offset in range(VALUES_PER_CODE, len(histogram), 2 * VALUES_PER_CODE):
        previous_sums = sums + load_vector(histogram, offset)
        sums = previous_sums + load_vector(histogram, offset + VALUES_PER_CODE)
        left_gradient, left_hessian = transpose_pairs(previous_sums, sums)
        right_gradient, right_hessian = gradient - left_gradient, hessian - left_hessian
        left, right = left_hessian + penalty, right_hessian + penalty
        numerator = multiply_add(
            left_gradient * left_gradient, right, right_gradient * right_gradient * left
        )
        smaller_hessian = select_if_less(left_hessian, right_hessian, left_hessian, right_hessian)
        numerator = select_if_less(smaller_hessian, min_hessian, zero, numerator)
        denominator = left * right
        old, new = best_numerator * denominator, numerator * best_denominator
        best_numerator = select_if_less(old, new, numerator, best_numerator)
        best_denominator = select_if_less(old, new, denominator, best_denominator)
    store_vector(bounds, 0, best_numerator / best_denominator)


@compile_inline
def _is_candidate(
    gradient: float, hessian: float, limits: tuple[float, float, float, float, float]
) -> bool:
    """Return whether a left child with these sums is valid and could reach the minimum score."""
    node_gradient, node_hessian, penalty, min_hessian, min_score = limits
    right_gradient, right_hessian = node_gradient - gradient, node_hessian - hessian
    left, right = hessian + penalty, right_hessian + penalty
    numerator = gradient * gradient * right + right_gradient * right_gradient * left
    return (
        numerator >= min_score * left * right
        and hessian >= min_hessian
        and right_hessian >= min_hessian
    )


@compile_subroutine
def search_group(
    settings: Any,
    node: Any,
    columns: Records,
    first_column: int,
    feature_mask: Bools,
    directions: Ints,
    histogram: Floats,
    bounds: Floats,
    best: Any,
) -> None:
    """Update `best` with the splits of `node` on the group that starts at `first_column`.

    `histogram` is the group's, with an odd number of codes. `bounds` is scratch space.
    """
    numeric_lanes, has_missing = 0, False
    for lane in range(GROUP_SIZE):
        column = columns[first_column + lane]
        if column.feature_count and not column.is_bundle and feature_mask[column.first_feature]:
            numeric_lanes |= 1 << lane
            has_missing |= (histogram[2 * lane] != 0) | (histogram[2 * lane + 1] != 0)
    store_vector(bounds, 0, broadcast_value(0.0))
    for pass_index in range((numeric_lanes != 0) + has_missing):
        _bound_scores(settings, node, histogram, pass_index == 1, bounds)
    attained_score = -np.inf
    if not (settings.l1_penalty or settings.max_delta_step or settings.has_constraints):
        for index in range(LANE_COUNT):
            attained_score = max(attained_score, bounds[index] * (numeric_lanes >> index // 2 & 1))
    min_hessian = max(settings.min_child_weight, _MIN_HESSIAN)
    for lane in range(GROUP_SIZE):
        min_score = max(attained_score, node.score + max(best.gain, settings.min_gain))
        min_score -= _RELATIVE_MARGIN * (abs(min_score) + abs(node.score))
        limits = node.gradient, node.hessian, settings.l2_penalty, min_hessian, min_score
        column_index, sums = first_column + lane, histogram[2 * lane :]
        column = columns[column_index]
        if column.is_bundle:
            _search_bundle(
                settings, node, column, column_index, feature_mask, directions, sums, limits, best
            )
        elif numeric_lanes >> lane & 1 and max(bounds[2 * lane], bounds[2 * lane + 1]) >= min_score:
            direction = directions[column.first_feature]
            _search_feature(settings, node, column, column_index, direction, sums, limits, best)


@compile_inline
def _search_feature(
    settings: Any,
    node: Any,
    column: Any,
    column_index: int,
    direction: int,
    sums: Floats,
    limits: tuple[float, float, float, float, float],
    best: Any,
) -> None:
    """Scan the codes upwards with missing values on the right, then downwards with them left."""
    gradient = hessian = 0.0
    for code in range(LOW_CODE, column.code_count - 1):
        offset = code * VALUES_PER_CODE & UNSIGNED_INDEX_MASK
        gradient, hessian = gradient + sums[offset], hessian + sums[offset + 1]
        if _is_candidate(gradient, hessian, limits) and (sums[offset + 1] or sums[offset]):
            split = column.first_feature, column_index, code, np.int64(0)
            _evaluate_split(settings, node, direction, gradient, hessian, split, best)
    if sums[0] or sums[1]:
        gradient, hessian = node.gradient, node.hessian
        for code in range(column.code_count - 2, BELOW_RANGE_CODE, -1):
            offset = code * VALUES_PER_CODE & UNSIGNED_INDEX_MASK
            gradient, hessian = gradient - sums[offset], hessian - sums[offset + 1]
            if _is_candidate(gradient, hessian, limits) and (sums[offset + 1] or sums[offset]):
                split = column.first_feature, column_index, code - 1, np.int64(1)
                _evaluate_split(settings, node, direction, gradient, hessian, split, best)


@compile_inline
def _search_bundle(
    settings: Any,
    node: Any,
    column: Any,
    column_index: int,
    feature_mask: Bools,
    directions: Ints,
    sums: Floats,
    limits: tuple[float, float, float, float, float],
    best: Any,
) -> None:
    """Try the splits of each indicator of a bundle, in the order of `_search_feature`."""
    split_count = 4 if sums[0] or sums[1] else 1
    for member in range(column.feature_count):
        feature = column.first_feature + member & UNSIGNED_INDEX_MASK
        offset = (FIRST_MEMBER_CODE + member) * VALUES_PER_CODE & UNSIGNED_INDEX_MASK
        for split_index in range(split_count * feature_mask[feature]):
            is_missing_left = split_index // 2
            code = (LOW_CODE, HIGH_CODE, LOW_CODE, BELOW_RANGE_CODE)[split_index]
            gradient, hessian = sums[0] * is_missing_left, sums[1] * is_missing_left
            if code >= LOW_CODE:
                gradient += node.gradient - sums[0] - sums[offset] * (code == LOW_CODE)
                hessian += node.hessian - sums[1] - sums[offset + 1] * (code == LOW_CODE)
            if _is_candidate(gradient, hessian, limits):
                split = feature, column_index, code, is_missing_left
                _evaluate_split(settings, node, directions[feature], gradient, hessian, split, best)
