"""The kernel that grows trees as ranger does: breadth first, one node at a time.

Every node draws its candidate variables, even a leaf, so no other order gives the same trees.
"""

import numpy as np

from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.tree.forest.kernels.binning import assign_bins
from tidytree.tree.forest.kernels.histogram import compute_node_term
from tidytree.tree.forest.kernels.nodes import (
    load_classification_node,
    load_regression_node,
    write_class_values,
)
from tidytree.tree.forest.kernels.ordered_splits import find_ordered_split
from tidytree.tree.forest.kernels.partition import (
    compute_threshold,
    find_adjacent_ranks,
    partition_entries,
    write_level_branches,
)
from tidytree.tree.forest.kernels.random import GENERATOR_LENGTH
from tidytree.tree.forest.kernels.sampling import draw_candidates, draw_sample
from tidytree.tree.forest.kernels.state import (
    MAX_DENSE_LEVEL_COUNT,
    NO_SCORE,
    GrowthRules,
    Node,
    RankedData,
    Split,
    TreeBuffers,
    Workspace,
)
from tidytree.tree.forest.kernels.subset_splits import (
    find_best_subset,
    find_random_subset,
    find_random_threshold,
)
from tidytree.tree.kernels.dtypes import UINT32_MASK
from tidytree.tree.kernels.intrinsics import select
from tidytree.tree.kernels.routing import (
    HIGH,
    LEVEL_OFFSET,
    LOW,
    MISSING,
    NODE_OFFSET,
    SPLIT_OFFSET,
    Indices,
)
from tidytree.tree.kernels.vectors import (
    INTEGER_LANE_COUNT,
    gather_integers,
    load_integers,
    store_vector,
)

# Why `grow_trees` returned.
FINISHED, PAUSED, LEVEL_BUFFER_FULL = range(3)
# About 50 ms of work, in entries times candidate splits or variables.
_MAX_COST_PER_CALL = 2**23


@compile_kernel
def grow_trees(
    data: RankedData, rules: GrowthRules, work: Workspace, out: TreeBuffers, first_tree_index: int
) -> int:
    """Grow a chunk of trees, from where ``work.progress`` indicates, and return why it stopped.

    `first_tree_index` is the index in the forest of the chunk's first tree. Unless the result is
    `FINISHED`, call it again: after checking for Ctrl-C, or with a longer ``out.level_branches``.
    """
    progress, cost = work.progress[0], 0
    while progress.tree_index < len(out.generators):
        if not progress.node_count:
            _start_tree(data, rules, work, out, first_tree_index)
        offsets = out.offsets[progress.tree_index]
        while progress.node_index < progress.node_count:
            if cost > _MAX_COST_PER_CALL:
                return PAUSED
            level_stop = offsets[LEVEL_OFFSET] + progress.level_element_count
            if level_stop + MAX_DENSE_LEVEL_COUNT + len(work.level_ranks) >= len(
                out.level_branches
            ):
                return LEVEL_BUFFER_FULL
            if progress.node_index == progress.depth_stop:
                progress.depth, progress.depth_stop = progress.depth + 1, progress.node_count
            cost += _process_node(data, rules, work, out)
            progress.node_index += 1
        next_offsets = out.offsets[progress.tree_index + 1]
        next_offsets[NODE_OFFSET] = offsets[NODE_OFFSET] + progress.node_count
        next_offsets[SPLIT_OFFSET] = offsets[SPLIT_OFFSET] + progress.node_count // 2
        next_offsets[LEVEL_OFFSET] = offsets[LEVEL_OFFSET] + progress.level_element_count
        for i in range(GENERATOR_LENGTH):
            out.generators[progress.tree_index, i] = work.generator[i]
        progress.tree_index, progress.node_count = progress.tree_index + 1, 0
    return FINISHED


@compile_inline
def _start_tree(
    data: RankedData, rules: GrowthRules, work: Workspace, out: TreeBuffers, first_tree_index: int
) -> None:
    """Draw the sample of the next tree, and create its root."""
    progress, rows, draw_counts = work.progress[0], work.entry_rows, work.draw_counts
    tree_index = first_tree_index + progress.tree_index
    draw_sample(work.generator, rules, data.cumulative_weights, tree_index, rows, draw_counts)
    out_of_bag_mask, entry_count = out.out_of_bag_mask[progress.tree_index], rules.sample_size
    for row in range(len(draw_counts)):
        out_of_bag_mask[row] = draw_counts[row] == 0
    if len(data.class_codes):
        entry_count = 0
        for row in range(len(draw_counts)):
            rows[entry_count & UINT32_MASK] = row
            entry_count += draw_counts[row] > 0
        for row in range(len(draw_counts)):
            work.row_pairs[2 * row] = draw_counts[row]
            work.row_pairs[2 * row + 1] = draw_counts[row] * data.y[row]
    work.node_ranges[0, 0], work.node_ranges[0, 1] = 0, entry_count
    progress.node_index = progress.level_element_count = progress.depth = 0
    progress.node_count = progress.depth_stop = 1


@compile_inline
def _process_node(data: RankedData, rules: GrowthRules, work: Workspace, out: TreeBuffers) -> int:
    """Write the next node, and split it if possible. Return the cost of that."""
    progress = work.progress[0]
    node_range = work.node_ranges[progress.node_index & UINT32_MASK]
    start = np.int64(node_range[0])
    rows = work.entry_rows[start : np.int64(node_range[1])]
    index = np.uint64(out.offsets[progress.tree_index, NODE_OFFSET] + progress.node_index)
    if len(data.class_codes):
        node = load_classification_node(work, data, rules, rows)
        is_constant = node.class_count == 1
    else:
        node, out.risks[index], is_constant = load_regression_node(work, data.y, rows)
    is_too_small = node.weight <= rules.min_node_size or progress.depth == rules.max_depth
    is_splittable = not (is_too_small or is_constant or node.weight < 2 * rules.min_bucket)
    draw_candidates(work.generator, work.variable_pool, work.candidates, is_splittable)
    out.covers[index] = node.weight
    if len(data.class_codes):
        write_class_values(work, data, rules, node, out.values[index])
    else:
        # ranger tests for a constant outcome only after the size, and then does not average.
        is_exact = is_constant and not is_too_small
        mean = work.pairs[1] if is_exact else node.total / node.weight
        out.values[index, 0] = mean + data.y_center
    return (
        _split_node(data, rules, work, out, node, work.entry_rows[start:])
        if is_splittable
        else node.size
    )


@compile_inline
def _split_node(
    data: RankedData,
    rules: GrowthRules,
    work: Workspace,
    out: TreeBuffers,
    node: Node,
    rows: Indices,
) -> int:
    """Apply the first best split on the candidate variables, if any; return the search's cost.

    `rows` starts with the entries of `node`.
    """
    best, best_variable, best_bins = Split(NO_SCORE, 0, False, np.nan, 0), 0, work.bins[0]
    # The arrays of the best variable so far are in the other slot.
    slot, cost = 0, 0
    for candidate_index in range(len(work.candidates)):
        variable_index = int(np.int64(work.candidates[candidate_index]))
        variable, variable_ranks = data.variables[variable_index], data.ranks[variable_index]
        ranks, bins = work.ranks[slot & 1], work.bins[slot & 1]
        for start in range(0, node.size, INTEGER_LANE_COUNT):
            store_vector(ranks, start, gather_integers(variable_ranks, load_integers(rows, start)))
        rank_count, right_ranks = variable.rank_count, work.right_ranks[slot & 1]
        cost += node.size * max(rules.random_split_count, node.class_count, 1)
        if variable.level_count and rules.random_split_count:
            split = find_random_subset(work, rules, node, ranks, rank_count, bins, right_ranks)
        elif variable.level_count:
            split = find_best_subset(work, rules, node, ranks, rank_count, bins, right_ranks)
            cost += 1 << min(rank_count, node.size, rules.max_enumerated_levels)
        elif rules.random_split_count:
            values = data.values[variable.value_offset :]
            split = find_random_threshold(work, rules, node, ranks, values, bins)
        else:
            bins, bin_count = assign_bins(
                ranks, node.size, rank_count, bins, work.bitset, work.word_offsets
            )
            split = find_ordered_split(work, rules, node, variable, ranks, bins, bin_count)
        if split.score > best.score:
            best, best_variable, best_bins, slot = split, variable_index, bins, slot + 1
    if best.score != NO_SCORE:
        low, high = find_adjacent_ranks(work.ranks[slot + 1 & 1], best_bins, node.size, best)
        partition = partition_entries(rows, node.size, best_bins, best.last_left_bin), low, high
        right_ranks = work.right_ranks[slot + 1 & 1, : best.right_level_count]
        _write_split(data, rules, work, out, node, best, best_variable, partition, right_ranks)
    return cost


@compile_inline
def _write_split(
    data: RankedData,
    rules: GrowthRules,
    work: Workspace,
    out: TreeBuffers,
    node: Node,
    split: Split,
    variable_index: int,
    partition: tuple[int, int, int],
    right_ranks: Indices,
) -> None:
    """Write the split of the current node, and create its children.

    `partition` is the size of the left child, and the result of `find_adjacent_ranks`.
    """
    progress, variable = work.progress[0], data.variables[variable_index]
    node_index, left_index = progress.node_index & UINT32_MASK, progress.node_count & UINT32_MASK
    offsets, (left_size, low_rank, high_rank) = out.offsets[progress.tree_index], partition
    # Each split creates two nodes, so a node's index determines the split that leads to it.
    split_index = np.uint64(offsets[SPLIT_OFFSET] + left_index // 2)
    record, values = out.splits[split_index], data.values[variable.value_offset :]
    is_copy = variable_index >= rules.predictor_count
    record.variable, record.node = variable_index - is_copy * rules.predictor_count, node_index
    gain = split.score - compute_node_term(work, node)
    out.gains[split_index], missing_goes_right = (
        -gain if is_copy else gain,
        split.missing_goes_right,
    )
    if variable.level_count:
        record.threshold, record.level_offset = np.nan, progress.level_element_count
        level_branches = out.level_branches[offsets[LEVEL_OFFSET] + progress.level_element_count :]
        progress.level_element_count += write_level_branches(
            right_ranks, values, variable.level_count, level_branches
        )
        missing_goes_right, low, high = right_ranks[0] == 0, np.nan, np.nan
    else:
        low, high = values[low_rank & UINT32_MASK], values[high_rank & UINT32_MASK]
        record.threshold, record.level_offset = compute_threshold(low, high, split.threshold), 0
    out.split_bounds[split_index, 0], out.split_bounds[split_index, 1] = low, high
    record.children[LOW], record.children[HIGH] = ~left_index, ~(left_index + 1)
    record.children[MISSING] = ~(left_index + missing_goes_right)
    if node_index:
        children = out.splits[np.uint64(offsets[SPLIT_OFFSET] + (node_index - 1) // 2)].children
        for branch in range(MISSING + 1):
            children[branch] = select(
                children[branch] == ~node_index, left_index // 2, children[branch]
            )
    start, stop = work.node_ranges[node_index, 0], work.node_ranges[node_index, 1]
    work.node_ranges[left_index, 0], work.node_ranges[left_index + 1, 1] = start, stop
    work.node_ranges[left_index, 1] = work.node_ranges[left_index + 1, 0] = start + left_size
    progress.node_count += 2
