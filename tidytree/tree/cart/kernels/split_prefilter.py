"""Fast estimates of each numeric variable's best cut, so that few cuts need the exact search.

A prefilter writes its estimate to the candidate's `improve`. It also writes the *window* of entries
that must contain the exact best cut, given that an estimate's error is less than half of the node's
`error_margin`. The cut at index i separates the entries before i (the *low* group) from the rest.

A node retains only its few best splits, so a cut that scores below the threshold implied by
`top_scores` is skipped. Nearly all cuts are, so the branch is predictable.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.cart.kernels.entries import (
    BLOCK_SIZE,
    CLASS_BIT,
    POSITION_MASK,
    RANK_SHIFT,
    find_missing_start,
    get_weight,
    prefetch_entries,
)
from tidytree.tree.cart.kernels.gini_screen import may_reach_improvement, summarize_classes
from tidytree.tree.cart.kernels.state import SKIPPED
from tidytree.tree.cart.kernels.top_scores import insert_top_score, reset_top_scores
from tidytree.tree.kernels.dtypes import Record, Records

type Masses = NDArray[Any] | None

_MIN_ENTRIES_FOR_BLOCK_SUMMARIES = 8 * BLOCK_SIZE


@compile_inline
def _update_window(
    best_score: float, first: int, last: int, score: float, cut_index: int, margin: float
) -> tuple[float, int, int]:
    """Return `best_score` and the window [`first`, `last`] after a cut with this `score`."""
    first = cut_index if score > best_score + margin else first
    last = cut_index if score >= best_score - margin else last
    return score if score > best_score else best_score, first, last


@compile_inline
def _reset_window(candidate: Record, node: Record) -> bool:
    """Put every cut of a numeric `candidate` in its window; return whether to prefilter it.

    With an infinite error margin no estimate is reliable, so the window stays complete.
    """
    if candidate.level_count:
        return False
    candidate.window_first, candidate.window_last = 0, node.row_count
    return node.error_margin < np.inf


@compile_subroutine
def store_class_bits(
    variables: Ints, entries: Ints, y: Floats, class_codes: NDArray[np.uint8]
) -> None:
    """Copy each row's class, 0 or 1, to `CLASS_BIT` of its entries, which saves scans a lookup.

    `class_codes` is scratch space of shape at least (position_count,). See `state` for the other
    shapes.
    """
    for position in range(len(y)):
        class_codes[position] = y[position] > 0
    for variable in variables:
        variable_entries = entries[variable]
        for i in range(len(variable_entries)):
            prefetch_entries(variable_entries, i)
            variable_entries[i] |= (
                np.int64(class_codes[variable_entries[i] & POSITION_MASK]) << CLASS_BIT
            )


@compile_inline
def _estimate_non_missing_mean(
    node: Record, missing: Ints, y: Floats, masses: NDArray[Any] | None
) -> tuple[float, float, int]:
    """Return the mean, mass and usable row count of `node` without its `missing` entries.

    It subtracts from the node's totals, so rounding differs from rpart's. `missing` has shape
    (missing_count,); `y` and `masses` have shape (position_count,).
    """
    total_mass, usable_count, deviation = node.mass, node.usable_count, 0.0
    for entry in missing:
        mass = get_weight(masses, entry & POSITION_MASK)
        total_mass -= mass
        usable_count -= mass > 0
        deviation -= (y[entry & POSITION_MASK] - node.center) * mass
    return node.center + deviation / total_mass, total_mass, usable_count


@compile_inline
def _sum_block(
    non_missing: Ints, start: int, y: Floats, masses: Masses, mean: float, has_class_bits: bool
) -> tuple[float, float, float]:
    """Sum the deviations, absolute deviations and masses of ``non_missing[start:][:BLOCK_SIZE]``.

    `y` and `masses` have shape (position_count,).
    """
    if has_class_bits:
        positive_count = 0
        for i in range(BLOCK_SIZE):
            positive_count += non_missing[(start & POSITION_MASK) + i] & 1 << CLASS_BIT
        positive_count >>= CLASS_BIT
        return (
            positive_count - BLOCK_SIZE * mean,
            positive_count * (1 - 2 * mean) + BLOCK_SIZE * mean,
            BLOCK_SIZE,
        )
    deviation_sum, absolute_sum, mass = 0.0, 0.0, 0
    for i in range(BLOCK_SIZE):
        position = non_missing[(start + i) & POSITION_MASK] & POSITION_MASK
        deviation = (y[position] - mean) * get_weight(masses, position)
        deviation_sum, absolute_sum = deviation_sum + deviation, absolute_sum + abs(deviation)
        mass = mass + get_weight(masses, position)
    return deviation_sum, absolute_sum, mass


@compile_inline
def _summarize_blocks(
    non_missing: Ints,
    y: Floats,
    masses: Masses,
    mean: float,
    total_mass: float,
    min_leaf_size: int,
    has_class_bits: bool,
    block_summaries: Floats,
) -> float:
    """Summarize each block of the 1-D `non_missing`; return a lower bound on the best score.

    A row of `block_summaries` holds an upper bound on the scores in the block, and the cumulative
    deviation and mass at its end. Most upper bounds are below the returned value, so that a scan
    skips those blocks. See `state` for the other shapes.
    """
    entry_count, best_score, deviation, low_mass = len(non_missing), -np.inf, 0.0, 0.0
    first_mass = get_weight(masses, non_missing[0] & POSITION_MASK)
    mass_product, last_entry = first_mass * (total_mass - first_mass), non_missing[0]
    for start in range(0, entry_count - BLOCK_SIZE, BLOCK_SIZE):
        prefetch_entries(non_missing, start)
        deviation_sum, absolute_sum, mass = _sum_block(
            non_missing, start, y, masses, mean, has_class_bits
        )
        low_mass, end = low_mass + mass, start + BLOCK_SIZE
        max_deviation = abs(deviation + deviation_sum / 2) + absolute_sum / 2
        deviation += deviation_sum
        min_mass_product = min(mass_product, low_mass * (total_mass - low_mass))
        mass_product = low_mass * (total_mass - low_mass)
        previous_entry, last_entry = last_entry, non_missing[(end - 1) & POSITION_MASK]
        summary = block_summaries[start // BLOCK_SIZE & POSITION_MASK]
        summary[0] = (
            max_deviation * max_deviation / min_mass_product
            if (previous_entry ^ last_entry) >> RANK_SHIFT
            else -np.inf
        )
        summary[1], summary[2] = deviation, low_mass
        is_better = deviation * deviation > best_score * mass_product
        if (
            is_better
            and (last_entry ^ non_missing[end]) >> RANK_SHIFT
            and min_leaf_size <= end <= entry_count - min_leaf_size
        ):
            best_score = deviation * deviation / mass_product
    return best_score


@compile_subroutine
def prefilter_by_moments(
    candidates: Records,
    variables: Ints,
    frontier: Ints,
    nodes: Records,
    entries: Ints,
    y: Floats,
    masses: Masses,
    min_leaf_size: int,
    costs: Floats,
    top_scores: Floats,
    has_class_bits: bool,
    block_summaries: Floats,
) -> None:
    """Estimate the improvement and window of each numeric candidate by squared error.

    For two classes coded 0 and 1, the squared error is half of the Gini index. See `state` for the
    array shapes.
    """
    for node_slot in range(len(frontier)):
        reset_top_scores(top_scores)
        for variable in variables:
            candidate, node = candidates[variable, node_slot], nodes[frontier[node_slot]]
            if not _reset_window(candidate, node):
                continue
            non_missing = entries[
                variable, node.start : find_missing_start(entries, variable, node)
            ]
            missing = entries[variable, node.start + len(non_missing) : node.start + node.row_count]
            mean, total_mass, usable_count = _estimate_non_missing_mean(node, missing, y, masses)
            scale = node.score_scale * total_mass
            margin, max_low_size = node.error_margin / scale, usable_count - min_leaf_size
            cost = costs[candidate.variable]
            summarized_count, threshold = 0, top_scores[-1] * cost / scale
            block_size = max(len(non_missing), 1)
            if usable_count == len(non_missing) > _MIN_ENTRIES_FOR_BLOCK_SUMMARIES:
                summarized_count, block_size = len(non_missing) - BLOCK_SIZE, BLOCK_SIZE
                threshold = max(
                    threshold,
                    _summarize_blocks(
                        non_missing,
                        y,
                        masses,
                        mean,
                        total_mass,
                        min_leaf_size,
                        has_class_bits,
                        block_summaries,
                    ),
                )
            best_score, first, last, threshold = -1.0 - 2 * margin, 0, 0, threshold - 2 * margin
            deviation, low_mass, low_size, previous_entry = 0.0, 0.0, 0, 0
            for start in range(0, len(non_missing), block_size):
                end = min(start + block_size, len(non_missing))
                if (
                    start < summarized_count
                    and block_summaries[start // BLOCK_SIZE & POSITION_MASK, 0] <= threshold
                ):
                    continue
                if summarized_count and start:
                    deviation = block_summaries[start // BLOCK_SIZE - 1, 1]
                    low_mass = block_summaries[start // BLOCK_SIZE - 1, 2]
                    low_size, previous_entry = start, non_missing[start - 1]
                for i in range(start, end):
                    entry = non_missing[i & POSITION_MASK]
                    mass = get_weight(masses, entry & POSITION_MASK)
                    if mass == 0:
                        continue
                    mass_product = abs(low_mass * (total_mass - low_mass))
                    # A cut between equal values scores -inf, which avoids a separate branch.
                    numerator = (
                        deviation * deviation if (entry ^ previous_entry) >> RANK_SHIFT else -np.inf
                    )
                    if numerator >= threshold * mass_product:
                        score = (
                            numerator / mass_product
                            if min_leaf_size <= low_size <= max_low_size
                            else -np.inf
                        )
                        best_score, first, last = _update_window(
                            best_score, first, last, score, i, margin
                        )
                        threshold = max(threshold, best_score - margin)
                    deviation += (y[entry & POSITION_MASK] - mean) * mass
                    low_mass, low_size, previous_entry = low_mass + mass, low_size + 1, entry
            candidate.improve = best_score * scale if last else SKIPPED
            candidate.window_first, candidate.window_last = first, last
            insert_top_score(top_scores, (candidate.improve - node.error_margin) / cost)


@compile_inline
def _subtract_missing(
    class_totals: NDArray[Any], node: Record, missing: Ints, y: Floats, masses: Masses
) -> tuple[float, int]:
    """Subtract the masses of the 1-D `missing` entries from `class_totals` (class_count,).

    Returns the remaining mass and usable row count of `node`.
    """
    usable_count, total_mass = node.usable_count, 0.0
    for entry in missing:
        class_totals[int(y[entry & POSITION_MASK])] -= get_weight(masses, entry & POSITION_MASK)
        usable_count -= get_weight(masses, entry & POSITION_MASK) > 0
    for mass in class_totals:
        total_mass += mass
    return total_mass, usable_count


@compile_inline
def _compute_class_term(mass: float, xlogx_table: Floats | None) -> float:
    """Return a class's term in a group's purity: ``mass**2``, or for entropy ``mass * log(mass)``.

    `xlogx_table` has shape (row_count + 1,) and holds the latter for integers.
    """
    if xlogx_table is None:
        return mass * mass
    if mass == int(mass) and 0 <= mass < len(xlogx_table):
        return xlogx_table[int(mass) & POSITION_MASK]
    return mass * np.log(mass) if mass > 0 else 0.0


@compile_inline
def _compute_purity(term_sum: float, mass: float, xlogx_table: Floats | None) -> float:
    """Return a group's negated impurity, up to a term whose sum over groups is constant."""
    if xlogx_table is None:
        return term_sum / mass
    return term_sum - _compute_class_term(mass, xlogx_table)


@compile_inline
def _compute_split_purity(
    low_sum: float, low_mass: float, high_sum: float, high_mass: float, xlogx_table: Floats | None
) -> tuple[float, float]:
    """Return the total purity of two groups as (numerator, denominator), to avoid a division."""
    if xlogx_table is None:
        return low_sum * high_mass + high_sum * low_mass, low_mass * high_mass
    return (
        _compute_purity(low_sum, low_mass, xlogx_table)
        + _compute_purity(high_sum, high_mass, xlogx_table),
        1.0,
    )


@compile_inline
def _compute_term_increase(mass: float, added_mass: float, xlogx_table: Floats | None) -> float:
    """Return the increase of a class's term when `added_mass` is added to its `mass`."""
    if xlogx_table is None:
        return added_mass * (mass + mass + added_mass)
    return _compute_class_term(mass + added_mass, xlogx_table) - _compute_class_term(
        mass, xlogx_table
    )


@compile_subroutine
def prefilter_by_impurity(
    candidates: Records,
    variables: Ints,
    frontier: Ints,
    nodes: Records,
    entries: Ints,
    y: Floats,
    masses: Masses,
    min_leaf_size: int,
    costs: Floats,
    top_scores: Floats,
    class_counts: Floats,
    class_scales: Floats,
    xlogx_table: Floats | None,
    mass_scratch: NDArray[Any],
    increments: Ints,
    class_codes: NDArray[np.uint8],
) -> None:
    """Estimate the improvement and window of each numeric candidate by Gini index or entropy.

    The cost per row is independent of the class count. `mass_scratch` holds integers if the masses
    do, which halves the store-to-load latency in a run of one class. `class_codes` is scratch space
    of shape at least (position_count,). See `state` for the other shapes.
    """
    class_totals, low_totals = mass_scratch[0, : len(class_scales)], mass_scratch[1]
    for node_slot in range(len(frontier)):
        node, node_counts = nodes[frontier[node_slot]], class_counts[frontier[node_slot]]
        summary = summarize_classes(node_counts)
        if masses is None:
            for position in range(node.start, node.start + node.row_count):
                class_codes[position & POSITION_MASK] = y[position & POSITION_MASK]
        reset_top_scores(top_scores)
        for variable in variables:
            candidate, node = candidates[variable, node_slot], nodes[frontier[node_slot]]
            if not _reset_window(candidate, node):
                continue
            non_missing = entries[
                variable, node.start : find_missing_start(entries, variable, node)
            ]
            margin, cost = node.error_margin, costs[candidate.variable]
            min_improvement = top_scores[-1] * cost - 2 * margin
            if (
                masses is None
                and xlogx_table is None
                and len(non_missing) == node.row_count
                and not may_reach_improvement(
                    non_missing, class_codes, node_counts, summary, min_improvement, increments
                )
            ):
                candidate.improve = SKIPPED
                continue
            for k in range(len(class_totals)):
                class_totals[k] = node_counts[k] * class_scales[k]
                low_totals[k] = 0
            missing = entries[variable, node.start + len(non_missing) : node.start + node.row_count]
            total_mass, usable_count = _subtract_missing(class_totals, node, missing, y, masses)
            low_sum = high_sum = _compute_class_term(low_totals[0], xlogx_table)
            for mass in class_totals:
                high_sum += _compute_class_term(mass, xlogx_table)
            node_purity = _compute_purity(high_sum, total_mass, xlogx_table)
            max_low_size, threshold = usable_count - min_leaf_size, node_purity + min_improvement
            best_score, first, last = node_purity - 1 - 2 * margin, 0, 0
            low_mass, low_size, previous_entry = 0.0, 0, 0
            for i in range(len(non_missing)):
                entry = non_missing[i]
                mass = get_weight(masses, entry & POSITION_MASK)
                if mass == 0:
                    continue
                numerator, denominator = _compute_split_purity(
                    low_sum, low_mass, high_sum, total_mass - low_mass, xlogx_table
                )
                if numerator >= threshold * abs(denominator):
                    is_valid_cut = (
                        ((entry ^ previous_entry) >> RANK_SHIFT != 0)
                        & (low_size >= min_leaf_size)
                        & (low_size <= max_low_size)
                    )
                    score = numerator / denominator if is_valid_cut else -np.inf
                    best_score, first, last = _update_window(
                        best_score, first, last, score, i, margin
                    )
                    threshold = max(threshold, best_score - margin)
                k = int(y[entry & POSITION_MASK]) & POSITION_MASK
                low_total, high_total = low_totals[k], class_totals[k] - low_totals[k]
                low_totals[k] = low_total + mass
                low_sum += _compute_term_increase(low_total, mass, xlogx_table)
                high_sum -= _compute_term_increase(high_total - mass, mass, xlogx_table)
                low_mass, low_size, previous_entry = low_mass + mass, low_size + 1, entry
            candidate.improve = best_score - node_purity if last else SKIPPED
            candidate.window_first, candidate.window_last = first, last
            insert_top_score(top_scores, (candidate.improve - margin) / cost)


@compile_subroutine
def discard_candidates(
    candidates: Records, frontier: Ints, nodes: Records, costs: Floats, top_scores: Floats
) -> None:
    """Mark as `SKIPPED` the candidates that cannot be among a node's ``len(top_scores)`` best.

    See `state` for the array shapes.
    """
    for node_slot in range(len(frontier)):
        margin = nodes[frontier[node_slot]].error_margin
        reset_top_scores(top_scores)
        for candidate in candidates[:, node_slot]:
            insert_top_score(top_scores, (candidate.improve - margin) / costs[candidate.variable])
        for candidate in candidates[:, node_slot]:
            if (candidate.improve + margin) / costs[candidate.variable] < top_scores[-1]:
                candidate.improve = SKIPPED


@compile_inline
def bound_relative_error(row_count: int, total_mass: float, min_mass: float) -> float:
    """Return a conservative bound on the relative rounding error of running sums over a node."""
    error = 1e-9 + 1e-15 * np.sqrt(row_count) * total_mass / min_mass
    return error if error < 0.01 else np.inf
