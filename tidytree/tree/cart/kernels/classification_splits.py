"""The exact split search for classification.

Splits with mathematically equal improvements are common, and rounding decides which one rpart
selects. Every sum here therefore has rpart's order and parentheses: reordering one changes trees.
With `has_exact_sums`, all masses are positive integers, and any order gives the same sums.

A split divides the usable rows into a *low* group, which a scan fills, and a *high* group.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.cart.kernels.category_order import compute_principal_scores, sort_levels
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
from tidytree.tree.kernels.intrinsics import count_trailing_zeros
from tidytree.tree.kernels.routing import Indices

_MAX_LEVELS_FOR_EXHAUSTIVE_SEARCH = 24


@compile_subroutine
def compute_class_statistics(
    nodes: Records,
    y: Floats,
    weights: Floats | None,
    class_counts: Floats,
    class_masses: Floats,
    prior_ratios: Floats,
    loss: Floats,
    can_prefilter: bool,
) -> None:
    """Set each node's class weights, minimum-cost class, risk and prefilter inputs.

    `nodes` has shape (new_node_count,), and `class_counts` at least (new_node_count, class_count).
    See `state` for the other shapes.
    """
    class_count = len(class_masses)
    for node_index in range(len(nodes)):
        node, counts = nodes[node_index], class_counts[node_index]
        for k in range(class_count):
            counts[k] = 0.0
        total_weight, usable_count, min_weight = 0.0, 0, np.inf
        if weights is None and class_count == 2:
            positive_count, codes = 0, y[node.start : node.start + node.row_count]
            for i in range(len(codes)):
                positive_count += codes[i] > 0
            counts[0], counts[1], total_weight, usable_count, min_weight = (
                node.row_count - positive_count,
                positive_count,
                node.row_count,
                node.row_count,
                1.0,
            )
        else:
            for position in range(node.start, node.start + node.row_count):
                weight = get_weight(weights, position)
                counts[int(y[position]) & POSITION_MASK] += weight
                total_weight += weight
                if weight > 0:
                    usable_count += 1
                    min_weight = min(min_weight, weight)
        node.risk, mass, min_class_mass = np.inf, 0.0, np.inf
        for predicted in range(class_count):
            cost = 0.0
            for k in range(class_count):
                cost += counts[k] * loss[k, predicted] * prior_ratios[k]
            if cost < node.risk:
                node.risk, node.value = cost, predicted
            mass += counts[predicted] * class_masses[predicted]
            min_class_mass = (
                min(min_class_mass, class_masses[predicted])
                if counts[predicted]
                else min_class_mass
            )
        node.weight, node.usable_count = total_weight, usable_count
        node.mass, node.center, node.score_scale = mass, counts[-1] * class_masses[-1] / mass, 2.0
        relative_error = bound_relative_error(node.row_count, mass, min_weight * min_class_mass)
        node.error_margin = mass * relative_error if can_prefilter else np.inf


@compile_inline
def _compute_impurity_term(proportion: float, uses_entropy: bool) -> float:
    """Return the term of the entropy or the Gini index for a class with this `proportion`."""
    if uses_entropy:
        return -proportion * np.log(proportion)
    return proportion * (1 - proportion)


@compile_subroutine
def _compute_impurity(
    low_counts: Floats,
    low_mass: float,
    high_counts: Floats,
    high_mass: float,
    class_masses: Floats,
    uses_entropy: bool,
) -> tuple[float, int]:
    """Return the total impurity of both groups, and the side of the low group.

    The low group goes left if its mean class code is lower. Each array has shape at least
    (class_count,).
    """
    impurity, low_mean, high_mean = 0.0, 0.0, 0.0
    for k in range(len(class_masses)):
        if low_counts[k]:
            proportion = class_masses[k] * low_counts[k] / low_mass
            impurity += low_mass * _compute_impurity_term(proportion, uses_entropy)
            low_mean += proportion * k
        if high_counts[k]:
            proportion = class_masses[k] * high_counts[k] / high_mass
            impurity += high_mass * _compute_impurity_term(proportion, uses_entropy)
            high_mean += proportion * k
    return impurity, LEFT if low_mean < high_mean else RIGHT


@compile_inline
def _initialize_groups(
    node_entries: Ints,
    missing_rank: int,
    y: Floats,
    weights: Floats | None,
    class_masses: Floats,
    low_counts: Floats,
    high_counts: Floats,
) -> tuple[float, int]:
    """Put the 1-D `node_entries`, except those with `missing_rank`, in the high group.

    Returns their mass and usable row count. `low_counts` and `high_counts` are outputs of shape at
    least (class_count,).
    """
    for k in range(len(class_masses)):
        low_counts[k], high_counts[k] = 0.0, 0.0
    mass, usable_count = 0.0, 0
    for entry in node_entries:
        k = int(y[entry & POSITION_MASK]) & POSITION_MASK
        weight = get_weight(weights, entry & POSITION_MASK) * (entry >> RANK_SHIFT != missing_rank)
        high_counts[k] += weight
        mass += class_masses[k] * weight
        usable_count += weight > 0
    return mass, usable_count


@compile_inline
def _count_classes(node_entries: Ints, y: Floats, weights: Floats | None, counts: Floats) -> float:
    """Sum the weights of the 1-D `node_entries` into `counts` (class_count,); return the total.

    The order of summation is not rpart's, so this requires `has_exact_sums`.
    """
    total_weight = 0
    if len(counts) == 2:
        positive_weight = 0.0
        for entry in node_entries:
            weight = get_weight(weights, entry & POSITION_MASK)
            total_weight = total_weight + weight
            positive_weight = positive_weight + y[entry & POSITION_MASK] * weight
        counts[0], counts[1] = total_weight - positive_weight, positive_weight
    else:
        for k in range(len(counts)):
            counts[k] = 0.0
        for entry in node_entries:
            weight = get_weight(weights, entry & POSITION_MASK)
            counts[int(y[entry & POSITION_MASK]) & POSITION_MASK] += weight
            total_weight += weight
    return total_weight


@compile_subroutine
def find_class_cuts(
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
    class_counts: Floats,
    class_masses: Floats,
    uses_entropy: bool,
    has_exact_sums: bool,
    scratch: Floats,
) -> None:
    """Find the best cut in the window of each numeric candidate; of tied cuts, the lowest.

    The index of that cut replaces `window_first`. See `state` for the array shapes.
    """
    low_counts, high_counts = scratch[0, : len(class_masses)], scratch[1]
    for node_slot in range(len(frontier)):
        for variable in variables:
            candidate, node = candidates[variable, node_slot], nodes[frontier[node_slot]]
            if candidate.improve == SKIPPED or candidate.level_count:
                continue
            non_missing = entries[
                variable, node.start : find_missing_start(entries, variable, node)
            ]
            if has_exact_sums:
                missing = entries[
                    variable, node.start + len(non_missing) : node.start + node.row_count
                ]
                high_mass = node.weight - _count_classes(missing, y, weights, low_counts)
                usable_count = len(non_missing)
                for k in range(len(low_counts)):
                    low_counts[k], high_counts[k] = (
                        0.0,
                        class_counts[frontier[node_slot], k] - low_counts[k],
                    )
            else:
                high_mass, usable_count = _initialize_groups(
                    non_missing, MISSING_RANK, y, weights, class_masses, low_counts, high_counts
                )
            node_impurity, _ = _compute_impurity(
                low_counts, 0.0, high_counts, high_mass, class_masses, uses_entropy
            )
            best_impurity, lower_entry, window_first = node_impurity, 0, candidate.window_first
            low_mass, low_size, previous_entry = 0.0, 0, 0
            if has_exact_sums:
                low_mass = _count_classes(non_missing[:window_first], y, weights, low_counts)
                high_mass = high_mass - low_mass
                low_size, previous_entry = window_first, non_missing[window_first - 1]
                for k in range(len(low_counts)):
                    high_counts[k] -= low_counts[k]
            for i in range(low_size, min(candidate.window_last + 1, len(non_missing))):
                entry = non_missing[i & POSITION_MASK]
                k = int(y[entry & POSITION_MASK]) & POSITION_MASK
                weight = get_weight(weights, entry & POSITION_MASK)
                if weight == 0:
                    continue
                if (
                    i >= window_first
                    and (entry ^ previous_entry) >> RANK_SHIFT
                    and min_leaf_size <= low_size <= usable_count - min_leaf_size
                ):
                    impurity, side = _compute_impurity(
                        low_counts, low_mass, high_counts, high_mass, class_masses, uses_entropy
                    )
                    if impurity < best_impurity:
                        best_impurity, lower_entry = impurity, previous_entry
                        candidate.window_first, candidate.low_side = i, side
                low_counts[k] += weight
                high_counts[k] -= weight
                low_mass += class_masses[k] * weight
                high_mass -= class_masses[k] * weight
                low_size += 1
                previous_entry = entry
            candidate.improve, candidate.count = node_impurity - best_impurity, usable_count
            if best_impurity < node_impurity:
                set_cut(
                    candidate,
                    x[variable],
                    row_indices,
                    lower_entry,
                    non_missing[candidate.window_first],
                )


@compile_subroutine
def find_class_subsets(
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
    level_class_counts: Floats,
    level_accumulators: NDArray[Any],
    class_masses: Floats,
    uses_entropy: bool,
    has_exact_sums: bool,
) -> None:
    """Find the best subset of levels for each factor candidate, and store it.

    With two classes, it is a cut in the levels sorted by class proportion. With more, all subsets
    are evaluated in Gray code order or, above `_MAX_LEVELS_FOR_EXHAUSTIVE_SEARCH`, the cuts along
    the first principal component. See `state` for the array shapes.
    """
    low_counts, high_counts = scratch[0], scratch[1]
    level_masses, level_sizes, keys = scratch[2], scratch[3], scratch[4]
    class_count = len(class_masses)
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

            # Sum the rows by level and class.
            for i in range(len(levels) + 1):
                level = (levels[i] if i < len(levels) else missing_code) & POSITION_MASK
                level_masses[level], level_sizes[level] = 0.0, 0.0
                for k in range(class_count):
                    level_accumulators[level, k] = 0
            for entry in node_entries:
                k = int(y[entry & POSITION_MASK]) & POSITION_MASK
                weight = get_weight(weights, entry & POSITION_MASK)
                level = entry >> RANK_SHIFT & POSITION_MASK
                level_accumulators[level, k] += weight
                if not has_exact_sums:
                    level_masses[level] += class_masses[k] * weight
                if weights is not None:
                    level_sizes[level] += weight > 0
                elif not has_exact_sums:
                    level_sizes[level] += 1
            for i in range(len(levels)):
                level = levels[i] & POSITION_MASK
                for k in range(class_count):
                    level_class_counts[level, k] = level_accumulators[level, k]
            summed_entries = node_entries[: 0 if has_exact_sums else len(node_entries)]
            high_mass, usable_count = _initialize_groups(
                summed_entries, missing_code, y, weights, class_masses, low_counts, high_counts
            )
            if has_exact_sums:
                for i in range(len(levels)):
                    level = levels[i] & POSITION_MASK
                    for k in range(class_count):
                        high_counts[k] += level_class_counts[level, k]
                        level_masses[level] += level_class_counts[level, k]
                    high_mass += level_masses[level]
                    if weights is None:
                        level_sizes[level] = level_masses[level]
                    usable_count += int(level_sizes[level])

            # Order the levels that are present.
            present_count = 0
            for i in range(len(levels)):
                level = levels[i] & POSITION_MASK
                keys[level] = level_class_counts[level, 0] / level_masses[level]
                level_order[present_count] = level
                level_sides[level] = RIGHT if level_sizes[level] else UNASSIGNED
                present_count += level_sizes[level] > 0
            is_exhaustive = class_count > 2 and present_count <= _MAX_LEVELS_FOR_EXHAUSTIVE_SEARCH
            if class_count > 2 and not is_exhaustive:
                compute_principal_scores(
                    level_order[:present_count],
                    level_class_counts,
                    level_masses,
                    class_masses,
                    keys,
                    scratch[5:],
                )
            if not is_exhaustive:
                sort_levels(level_order[:present_count], keys)
            # As in rpart, an exhaustive search leaves the last declared level in the high group.
            movable_count = present_count - (
                present_count > 0 and level_order[present_count - 1] == missing_code - 1
            )
            step_count = 1 << movable_count if is_exhaustive else present_count

            # Move one level between the groups at each step.
            node_impurity, _ = _compute_impurity(
                low_counts, 0.0, high_counts, high_mass, class_masses, uses_entropy
            )
            best_impurity, best_step, best_side, margin = node_impurity, 0, LEFT, node.error_margin
            low_mass, low_size = 0.0, 0.0
            for step in range(1, step_count):
                level = level_order[count_trailing_zeros(step) if is_exhaustive else step - 1]
                sign = 1.0 if level_sides[level] == RIGHT else -1.0
                level_sides[level] ^= 1
                low_mass += sign * level_masses[level]
                high_mass -= sign * level_masses[level]
                low_size += sign * level_sizes[level]
                low_squares, high_squares = 0.0, 0.0
                for k in range(class_count):
                    low_counts[k] += sign * level_class_counts[level, k]
                    high_counts[k] -= sign * level_class_counts[level, k]
                    low_squares += (class_masses[k] * low_counts[k]) * (
                        class_masses[k] * low_counts[k]
                    )
                    high_squares += (class_masses[k] * high_counts[k]) * (
                        class_masses[k] * high_counts[k]
                    )
                # The Gini index is also a lower bound on the entropy.
                gini = (
                    low_mass
                    + high_mass
                    - (low_squares * high_mass + high_squares * low_mass) / (low_mass * high_mass)
                )
                if (
                    gini < best_impurity + margin
                    and min_leaf_size <= low_size <= usable_count - min_leaf_size
                ):
                    impurity, side = _compute_impurity(
                        low_counts, low_mass, high_counts, high_mass, class_masses, uses_entropy
                    )
                    if impurity < best_impurity:
                        best_impurity, best_step, best_side = impurity, step, side
            for i in range(present_count):
                is_low = (best_step ^ best_step >> 1) >> i & 1 if is_exhaustive else i < best_step
                level_sides[level_order[i]] = best_side if is_low else best_side ^ 1
            store_candidate_levels(candidate, levels, level_sides, candidate_levels)
            candidate.improve, candidate.count = node_impurity - best_impurity, usable_count
