"""The sequence of steps that builds one depth level of a tree.

A small tree runs all its steps in one call, so that threads that build other trees never wait for
the GIL. A large tree runs one step per call, and divides the variables of the
`PARALLEL_STEPS` among threads.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.tree.cart.kernels.classification_splits import (
    compute_class_statistics,
    find_class_cuts,
    find_class_subsets,
)
from tidytree.tree.cart.kernels.level_lists import get_max_list_length
from tidytree.tree.cart.kernels.partition import (
    add_children,
    apply_primary_splits,
    partition_entries,
    permute_rows,
    route_missing_rows,
)
from tidytree.tree.cart.kernels.regression_splits import (
    compute_regression_statistics,
    find_regression_cuts,
    find_regression_subsets,
)
from tidytree.tree.cart.kernels.split_prefilter import (
    discard_candidates,
    prefilter_by_impurity,
    prefilter_by_moments,
    store_class_bits,
)
from tidytree.tree.cart.kernels.split_selection import (
    append_best_splits,
    apply_costs,
    reset_candidates,
)
from tidytree.tree.cart.kernels.state import (
    BuildArrays,
    BuildOptions,
    ClassConstants,
    RowArrays,
    ThreadBuffers,
)
from tidytree.tree.cart.kernels.surrogate_splits import find_surrogate_cuts, find_surrogate_subsets
from tidytree.tree.kernels.dtypes import Record, Records
from tidytree.tree.kernels.intrinsics import view_array

(
    INITIALIZE_NODES,
    RESET_CANDIDATES,
    SCAN_VARIABLES,
    DISCARD_CANDIDATES,
    FIND_CUTS,
    SELECT_SPLITS,
    FIND_SURROGATES,
    ADD_CHILDREN,
    PERMUTE_ROWS,
    DONE,
) = range(10)
PARALLEL_STEPS = (SCAN_VARIABLES, FIND_CUTS, FIND_SURROGATES, PERMUTE_ROWS)


# One argument per line would obscure the sequence of steps.
# fmt: off
@compile_kernel
def run_steps(
    step: int,
    run_until_done: bool,
    progress_array: Records,
    options: BuildOptions,
    row_arrays: RowArrays,
    build_arrays: BuildArrays,
    buffers: ThreadBuffers,
    has_factors: Literal[True] | None,
    weights: Floats | None,
    masses: NDArray[Any] | None,
    is_regression: Literal[True] | None,
    class_constants: ClassConstants | None,
    prefilters_by_moments: Literal[True] | None,
    class_scales: Floats | None,
    xlogx_table: Floats | None,
) -> int:
    """Run `step`, and return the next step.

    Parameters
    ----------
    run_until_done
        Whether to continue until the tree is complete or `build_arrays` needs more capacity.
    progress_array : shape (1,)
        A `PROGRESS_DTYPE` record, updated in place.
    options, row_arrays, build_arrays, buffers
        See `state` for the shapes of their arrays.
    has_factors
        None omits the kernels for unordered factors from compilation.
    weights, masses, ..., xlogx_table
        The fields of `CriterionArrays`.
    """
    progress, min_leaf_size = progress_array[0], options.min_leaf_size
    top_score_count = len(buffers.top_scores)
    (x, entries, level_counts, row_indices, y, order, row_sides, position_shifts,
     old_positions) = row_arrays
    (nodes, class_counts, splits, level_branches, splittable_indices, candidates,
     candidate_levels) = build_arrays
    (variables, is_first, is_last, node_levels, level_order, level_sides, level_class_counts,
     level_accumulators, scratch, mass_scratch) = buffers[:10]
    top_scores = buffers.top_scores
    int_buffer, float_buffer = buffers.int_buffer, buffers.float_buffer
    while True:
        frontier = splittable_indices[progress.frontier_start : progress.frontier_end]
        # numba would compile `append_best_splits` twice for the literals True and False.
        as_surrogates = step == ADD_CHILDREN

        if step == INITIALIZE_NODES:
            children = nodes[progress.first_child : progress.node_count]
            if is_regression is not None:
                compute_regression_statistics(children, y, weights)
            if class_constants is not None:
                compute_class_statistics(
                    children, y, weights, class_counts[progress.first_child :],
                    class_constants.class_masses, class_constants.prior_ratios,
                    class_constants.loss, class_constants.can_prefilter)
            if not _update_frontier(progress, options, nodes, splittable_indices):
                return DONE
            run_until_done &= _check_capacity(
                progress, options, build_arrays, top_score_count, len(level_order), len(y))

        elif step == RESET_CANDIDATES:
            reset_candidates(candidates, frontier, nodes, level_counts, len(y))

        elif step == SCAN_VARIABLES:
            parent_indices = splittable_indices[progress.parents_start : progress.frontier_start]
            partition_entries(
                variables, parent_indices, nodes, entries, position_shifts, int_buffer)
            if prefilters_by_moments is not None:
                has_class_bits = class_constants is not None and masses is None
                if has_class_bits and not len(parent_indices):
                    store_class_bits(variables, entries, y, view_array(int_buffer, np.uint8))
                prefilter_by_moments(
                    candidates, variables, frontier, nodes, entries, y, masses, min_leaf_size,
                    options.costs, top_scores, has_class_bits, buffers.block_summaries)
            if class_scales is not None:
                prefilter_by_impurity(
                    candidates, variables, frontier, nodes, entries, y, masses, min_leaf_size,
                    options.costs, top_scores, class_counts, class_scales, xlogx_table,
                    mass_scratch, buffers.increments, view_array(int_buffer, np.uint8))
            if has_factors is not None:
                if is_regression is not None:
                    find_regression_subsets(
                        candidates, variables, frontier, nodes, entries, y, weights,
                        min_leaf_size, candidate_levels, node_levels, level_sides, level_order,
                        scratch)
                if class_constants is not None:
                    find_class_subsets(
                        candidates, variables, frontier, nodes, entries, y, weights,
                        min_leaf_size, candidate_levels, node_levels, level_sides, level_order,
                        scratch, level_class_counts, level_accumulators,
                        class_constants.class_masses, class_constants.uses_entropy,
                        class_constants.has_exact_sums)

        elif step == DISCARD_CANDIDATES:
            discard_candidates(candidates, frontier, nodes, options.costs, top_scores)

        elif step == FIND_CUTS:
            if is_regression is not None:
                find_regression_cuts(
                    candidates, variables, frontier, nodes, entries, y, weights, min_leaf_size,
                    x, row_indices)
            if class_constants is not None:
                find_class_cuts(
                    candidates, variables, frontier, nodes, entries, y, weights, min_leaf_size,
                    x, row_indices, class_counts, class_constants.class_masses,
                    class_constants.uses_entropy, class_constants.has_exact_sums, scratch)

        elif step == SELECT_SPLITS:
            apply_costs(candidates, frontier, nodes, options.costs)
            append_best_splits(
                candidates, frontier, nodes, top_score_count, as_surrogates, candidate_levels,
                splits, level_branches, progress)
            surrogate_node_count = apply_primary_splits(
                frontier, nodes, entries, splits, level_branches, x, row_indices, weights,
                options.may_be_missing, options.handles_absent_levels, row_sides)
            progress.needs_surrogates = surrogate_node_count * options.max_surrogates > 0

        elif step == FIND_SURROGATES and progress.needs_surrogates:
            find_surrogate_cuts(
                candidates, variables, frontier, nodes, entries, splits, row_sides, weights,
                options.uses_complete_rows, x, row_indices, buffers.top_agreements)
            if has_factors is not None:
                find_surrogate_subsets(
                    candidates, variables, frontier, nodes, entries, splits, row_sides, weights,
                    options.uses_complete_rows, candidate_levels, node_levels, level_sides, scratch)

        elif step == ADD_CHILDREN:
            if progress.needs_surrogates:
                append_best_splits(
                    candidates, frontier, nodes, options.max_surrogates, as_surrogates,
                    candidate_levels, splits, level_branches, progress)
            if options.routes_missing:
                route_missing_rows(
                    frontier, nodes, splits, level_branches, x, row_indices, options.uses_majority,
                    row_sides, int_buffer)
            progress.first_child = progress.node_count
            progress.node_count, progress.position_count = add_children(
                frontier, nodes, progress.node_count, progress.alpha, row_sides, order,
                position_shifts, old_positions)

        elif step == PERMUTE_ROWS:
            source_positions = old_positions[: progress.position_count]
            if is_first:
                permute_rows(row_indices, source_positions, int_buffer)
                if weights is not None:
                    permute_rows(weights, source_positions, float_buffer)
            if is_last:
                permute_rows(y, source_positions, float_buffer)
                if masses is not None:
                    permute_rows(masses, source_positions, float_buffer)

        step = (step + 1) % DONE
        if not run_until_done:
            return step
# fmt: on


@compile_inline
def _update_frontier(
    progress: Record, options: BuildOptions, nodes: Records, splittable_indices: Ints
) -> bool:
    """List the newest nodes whose complexity can exceed `alpha`; return whether there are any."""
    if np.isnan(progress.alpha):
        progress.alpha = options.cp * nodes[0].risk
    progress.parents_start, progress.frontier_start = progress.frontier_start, progress.frontier_end
    for node_index in range(progress.first_child, progress.node_count):
        node = nodes[node_index]
        node.left, node.primary, node.first_surrogate, node.surrogate_count = -1, -1, 0, 0
        node.complexity_bound, node.max_improvement = min(node.risk, node.complexity_bound), 0.0
        is_within_limits = (
            node.row_count >= options.min_split_size and node.depth < options.max_depth
        )
        node.is_splittable = is_within_limits and node.complexity_bound > progress.alpha
        splittable_indices[progress.frontier_end] = node_index
        progress.frontier_end += node.is_splittable
    return progress.frontier_end > progress.frontier_start


@compile_inline
def _check_capacity(
    progress: Record,
    options: BuildOptions,
    build_arrays: BuildArrays,
    top_score_count: int,
    max_level_count: int,
    position_count: int,
) -> bool:
    """Set ``progress.required_capacities``, and return whether `build_arrays` has them."""
    required = progress.required_capacities
    splits_per_node = top_score_count + options.max_surrogates
    frontier_size = progress.frontier_end - progress.frontier_start
    required[0], required[1], required[2] = (
        frontier_size,
        progress.node_count + 2 * frontier_size,
        progress.split_count + splits_per_node * frontier_size,
    )
    level_list_length = frontier_size + min(
        frontier_size * max_level_count, get_max_list_length(position_count, frontier_size)
    )
    # A factor is a competitor, a surrogate or both.
    lists_per_node = min(splits_per_node, 2 * options.factor_count)
    required[3] = progress.element_count + lists_per_node * level_list_length
    return (
        required[0] <= build_arrays.candidates.shape[1]
        and required[1] <= len(build_arrays.nodes)
        and required[2] <= len(build_arrays.splits)
        and required[3] <= len(build_arrays.level_branches)
    )
