"""Kernels that initialize the candidate splits, and select the best ones."""

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_subroutine
from tidytree.tree.cart.kernels.level_lists import append_level_list
from tidytree.tree.cart.kernels.state import ROUNDING_TOLERANCE
from tidytree.tree.kernels.dtypes import COMPETITOR, PRIMARY, SURROGATE, Record, Records
from tidytree.tree.kernels.routing import Indices


@compile_subroutine
def reset_candidates(
    candidates: Records, frontier: Ints, nodes: Records, level_counts: Ints, position_count: int
) -> None:
    """Initialize `candidates`, and give each one on a factor its range of `candidate_levels`.

    See `state` for the array shapes.
    """
    factor_start = 0
    for variable in range(len(level_counts)):
        level_count = level_counts[variable]
        # A node has at most one level per row. If all levels fit, the ranges are more compact.
        has_space_for_all = len(frontier) * level_count <= position_count
        for node_slot in range(len(frontier)):
            candidate = candidates[variable, node_slot]
            candidate.variable, candidate.level_count = variable, level_count
            candidate.level_offset = factor_start + (
                node_slot * level_count if has_space_for_all else nodes[frontier[node_slot]].start
            )
            candidate.improve, candidate.is_searched = 0.0, True
            candidate.below, candidate.above, candidate.cut, candidate.low_side = 0.0, 0.0, 0.0, 0
        factor_start += position_count * (level_count > 0)


@compile_subroutine
def apply_costs(candidates: Records, frontier: Ints, nodes: Records, costs: Floats) -> None:
    """Divide each improvement by its variable's cost, or set it to 0 if it is rounding error.

    See `state` for the array shapes.
    """
    for node_slot in range(len(frontier)):
        max_improvement = 0.0
        for candidate in candidates[:, node_slot]:
            if candidate.improve > 0:
                candidate.gain, max_improvement = (
                    candidate.improve,
                    max(max_improvement, candidate.improve),
                )
                exceeds_noise = candidate.gain > ROUNDING_TOLERANCE * max_improvement
                candidate.improve = (
                    candidate.gain / costs[candidate.variable] if exceeds_noise else 0.0
                )
        nodes[frontier[node_slot]].max_improvement = max_improvement


@compile_subroutine
def append_best_splits(
    candidates: Records,
    frontier: Ints,
    nodes: Records,
    max_split_count: int,
    as_surrogates: bool,
    candidate_levels: Indices,
    splits: Records,
    level_branches: Indices,
    progress: Record,
) -> None:
    """Append up to `max_split_count` candidates per node to `splits`, and update `progress`.

    They are in descending order of improvement, with ties in variable order. See `state` for the
    array shapes.
    """
    split_count, element_count = progress.split_count, progress.element_count
    for node_slot in range(len(frontier)):
        node = nodes[frontier[node_slot]]
        for rank in range(max_split_count):
            best_variable, best_improvement = -1, 0.0
            for variable in range(len(candidates)):
                improvement = candidates[variable, node_slot].improve
                if improvement > best_improvement:
                    best_variable, best_improvement = variable, improvement
            if best_variable < 0:
                break
            candidate, split = candidates[best_variable, node_slot], splits[split_count]
            splits[split_count] = candidate
            candidate.improve = 0.0
            split.node, split.level_offset = frontier[node_slot], -1
            if split.level_count:
                split.level_offset = element_count
                element_count = append_level_list(
                    candidate, candidate_levels, level_branches, element_count
                )
            if as_surrogates:
                split.kind = SURROGATE
                node.first_surrogate, node.surrogate_count = split_count - rank, rank + 1
            else:
                split.kind = COMPETITOR if rank else PRIMARY
                node.primary = split_count - rank
            split_count += 1
    progress.split_count, progress.element_count = split_count, element_count
