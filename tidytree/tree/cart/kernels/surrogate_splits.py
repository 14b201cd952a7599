"""The search for surrogate splits, which route rows whose primary variable is missing.

*Complete rows* have a positive weight and values of both variables. A surrogate's *agreement* is
the weight of the complete rows that it sends to the same side as the primary split.
"""

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.cart.kernels.entries import (
    BLOCK_SIZE,
    POSITION_MASK,
    RANK_SHIFT,
    find_missing_start,
    get_weight,
    prefetch_entries,
    set_cut,
)
from tidytree.tree.cart.kernels.level_lists import list_node_levels, store_candidate_levels
from tidytree.tree.cart.kernels.records import LEFT, RIGHT, UNASSIGNED, Sides
from tidytree.tree.cart.kernels.state import ROUNDING_TOLERANCE
from tidytree.tree.cart.kernels.top_scores import insert_top_score, reset_top_scores
from tidytree.tree.kernels.dtypes import Record, Records
from tidytree.tree.kernels.routing import Indices


@compile_inline
def _reset_surrogate(candidate: Record, node: Record, splits: Records) -> bool:
    """Set the improvement of `candidate` to 0; return whether to search it for a surrogate."""
    candidate.improve = 0.0
    if not (node.needs_surrogates and candidate.is_searched):
        return False
    return splits[node.primary].variable != candidate.variable


@compile_inline
def _get_side_weights(
    row_sides: Sides, weights: Floats | None, entry: int
) -> tuple[float, float, bool]:
    """Return the weight that the row of `entry` adds to each side, and whether it is complete.

    `row_sides` and `weights` have shape (position_count,).
    """
    side, weight = row_sides[entry & POSITION_MASK], get_weight(weights, entry & POSITION_MASK)
    return weight * (side == LEFT), weight * (side == RIGHT), (side <= RIGHT) & (weight > 0)


@compile_inline
def _count_block_sides(
    non_missing: Ints, start: int, row_sides: Sides, has_two_sides: bool
) -> tuple[int, int]:
    """Count the rows of ``non_missing[start:][:BLOCK_SIZE]`` that go left and that go right.

    `has_two_sides` means that every row of the node goes to one of these sides.
    """
    if has_two_sides:
        right_count = 0
        for i in range(BLOCK_SIZE):
            right_count += row_sides[non_missing[(start & POSITION_MASK) + i] & POSITION_MASK]
        return BLOCK_SIZE - right_count, right_count
    packed_counts = 0  # one byte per side
    for i in range(BLOCK_SIZE):
        packed_counts += (
            1 << 8 * row_sides[non_missing[(start + i) & POSITION_MASK] & POSITION_MASK]
        )
    return packed_counts >> 8 * LEFT & 255, packed_counts >> 8 * RIGHT & 255


@compile_inline
def _score_surrogate(
    candidate: Record,
    node: Record,
    agreement: float,
    left_weight: float,
    right_weight: float,
    uses_complete_rows: bool,
) -> None:
    """Set the scores of `candidate`; `improve` is 0 unless it outperforms the majority rule.

    `left_weight` and `right_weight` are sums over the complete rows.
    """
    if not uses_complete_rows:
        left_weight, right_weight = node.left_weight, node.right_weight
    agreement_rate = agreement / (left_weight + right_weight)
    majority_rate = max(left_weight, right_weight) / (left_weight + right_weight)
    candidate.gain, candidate.count = (agreement_rate - majority_rate) / (1 - majority_rate), 0
    candidate.improve = agreement_rate if candidate.gain > ROUNDING_TOLERANCE else 0.0


@compile_subroutine
def find_surrogate_cuts(
    candidates: Records,
    variables: Ints,
    frontier: Ints,
    nodes: Records,
    entries: Ints,
    splits: Records,
    row_sides: Sides,
    weights: Floats | None,
    uses_complete_rows: bool,
    x: Floats,
    row_indices: Ints,
    top_agreements: Floats,
) -> None:
    """Find the cut of each numeric candidate with the highest agreement, if it can be retained.

    Each side of the cut needs at least two complete rows. See `state` for the array shapes.
    """
    for node_slot in range(len(frontier)):
        reset_top_scores(top_agreements)
        for variable in variables:
            candidate, node = candidates[variable, node_slot], nodes[frontier[node_slot]]
            if candidate.level_count or not _reset_surrogate(candidate, node, splits):
                continue
            non_missing = entries[
                variable, node.start : find_missing_start(entries, variable, node)
            ]
            left_weight, right_weight = node.left_weight, node.right_weight
            complete_count = splits[node.primary].count
            if weights is not None or len(non_missing) < node.row_count:
                left_weight, right_weight, complete_count = 0.0, 0.0, 0
                for i in range(len(non_missing) - 1, -1, -1):
                    row_left, row_right, is_complete = _get_side_weights(
                        row_sides, weights, non_missing[i]
                    )
                    left_weight, right_weight = left_weight + row_left, right_weight + row_right
                    complete_count = complete_count + is_complete
            best_agreement, best_index, low_side = max(left_weight, right_weight), 0, LEFT
            if weights is None and not uses_complete_rows:
                # A tie is resolved in favor of the earlier variable.
                best_agreement = max(best_agreement, top_agreements[-1])
            # Weights by the side of the cut (low, high) and of the primary split (left, right).
            low_left, low_right, high_left, high_right = 0.0, 0.0, left_weight, right_weight
            low_size, previous_rank = 0, 0
            has_two_sides = node.left_weight + node.right_weight == node.row_count
            for start in range(0, len(non_missing), BLOCK_SIZE):
                prefetch_entries(non_missing, start)
                if (
                    weights is None
                    and max(low_left, low_right) + high_left + high_right <= best_agreement
                ):
                    break
                if weights is None and start + BLOCK_SIZE <= len(non_missing):
                    left_count, right_count = _count_block_sides(
                        non_missing, start, row_sides, has_two_sides
                    )
                    if (
                        max(low_left + high_right + left_count, low_right + high_left + right_count)
                        <= best_agreement
                    ):
                        low_left, high_left = low_left + left_count, high_left - left_count
                        low_right, high_right = low_right + right_count, high_right - right_count
                        low_size = low_size + left_count + right_count
                        previous_rank = non_missing[start + BLOCK_SIZE - 1] >> RANK_SHIFT
                        continue
                for i in range(start, min(start + BLOCK_SIZE, len(non_missing))):
                    direct_agreement = low_left + high_right
                    reversed_agreement = low_right + high_left
                    agreement = max(direct_agreement, reversed_agreement)
                    entry = non_missing[i & POSITION_MASK]
                    if (
                        (agreement > best_agreement)
                        & (entry >> RANK_SHIFT != previous_rank)
                        & (2 <= low_size <= complete_count - 2)
                    ):
                        best_agreement, best_index = agreement, i
                        low_side = LEFT if direct_agreement > reversed_agreement else RIGHT
                    row_left, row_right, is_complete = _get_side_weights(row_sides, weights, entry)
                    low_left, high_left = low_left + row_left, high_left - row_left
                    low_right, high_right = low_right + row_right, high_right - row_right
                    low_size, previous_rank = low_size + is_complete, entry >> RANK_SHIFT
            if best_index:
                candidate.low_side = low_side
                set_cut(
                    candidate,
                    x[variable],
                    row_indices,
                    non_missing[best_index - 1],
                    non_missing[best_index],
                )
                _score_surrogate(
                    candidate, node, best_agreement, left_weight, right_weight, uses_complete_rows
                )
                if candidate.improve > 0:
                    insert_top_score(top_agreements, best_agreement)


@compile_subroutine
def find_surrogate_subsets(
    candidates: Records,
    variables: Ints,
    frontier: Ints,
    nodes: Records,
    entries: Ints,
    splits: Records,
    row_sides: Sides,
    weights: Floats | None,
    uses_complete_rows: bool,
    candidate_levels: Indices,
    node_levels: Ints,
    level_sides: Sides,
    scratch: Floats,
) -> None:
    """Assign each level of each factor candidate to the majority side of its complete rows.

    As in rpart, at least two complete rows must agree with the primary split, and two disagree.
    See `state` for the array shapes.
    """
    # Incomplete rows are summed into elements that are never read, which avoids a branch.
    needs_row_counts = weights is not None
    side_weights, side_counts = scratch[:4], scratch[4 * needs_row_counts :]
    for node_slot in range(len(frontier)):
        for variable in variables:
            candidate, node = candidates[variable, node_slot], nodes[frontier[node_slot]]
            if not candidate.level_count or not _reset_surrogate(candidate, node, splits):
                continue
            node_entries = entries[variable, node.start : node.start + node.row_count]
            levels = node_levels[
                : list_node_levels(node_entries, candidate.level_count, node_levels, scratch[0])
            ]
            for i in range(len(levels)):
                level = levels[i] & POSITION_MASK
                for side in range(2):
                    side_weights[side, level], side_counts[side, level] = 0.0, 0.0
            for entry in node_entries:
                side = row_sides[entry & POSITION_MASK]
                weight = get_weight(weights, entry & POSITION_MASK)
                side_weights[side, entry >> RANK_SHIFT & POSITION_MASK] += weight
                if needs_row_counts:
                    side_counts[side, entry >> RANK_SHIFT & POSITION_MASK] += weight > 0
            left_weight, right_weight = 0.0, 0.0
            for i in range(len(levels)):
                level = levels[i] & POSITION_MASK
                left_weight = left_weight + side_weights[LEFT, level]
                right_weight = right_weight + side_weights[RIGHT, level]
            agreement, agree_count, disagree_count = 0.0, 0.0, 0.0
            for i in range(len(levels)):
                level = levels[i] & POSITION_MASK
                difference = side_weights[LEFT, level] - side_weights[RIGHT, level]
                majority_side = (
                    LEFT
                    if difference > 0 or (difference == 0 and left_weight > right_weight)
                    else RIGHT
                )
                level_sides[level] = (
                    majority_side if side_counts[majority_side, level] else UNASSIGNED
                )
                agreement += side_weights[majority_side, level]
                agree_count = agree_count + side_counts[majority_side, level]
                disagree_count = disagree_count + side_counts[1 - majority_side, level]
            if agree_count >= 2 and disagree_count >= 2:
                _score_surrogate(
                    candidate, node, agreement, left_weight, right_weight, uses_complete_rows
                )
                store_candidate_levels(candidate, levels, level_sides, candidate_levels)
