"""The sequential steps of the leader thread, between the phases whose `tasks` all threads run.

1. `GRADIENT_PHASE`, once per round, computes the gradients for every output.
2. `ROOT_PHASE` samples the rows of a tree.
3. For each level, `HISTOGRAM_PHASE` accumulates the large nodes, `SEARCH_PHASE` accumulates the
   others and finds the best splits, and `PARTITION_PHASE` divides the rows among the children.
4. `LEAF_PHASE` adds the leaf values to the margins.
"""

from typing import Any

import numpy as np

from tidytree.core.arrays import Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.boosting.kernels.sampling import (
    LEVEL_MASK,
    TREE_MASK,
    draw_word,
    sample_features,
)
from tidytree.tree.boosting.kernels.splits import evaluate_leaf, is_better
from tidytree.tree.boosting.kernels.state import (
    GRADIENT_PHASE,
    HISTOGRAM_PHASE,
    LEAF_PHASE,
    PARTITION_PHASE,
    ROOT_PHASE,
    ROWS_PER_BLOCK,
    SAMPLED,
    SEARCH_PHASE,
    START_PHASE,
    Indices,
    LeaderState,
    Records,
    State,
)

# With fewer searches than this per thread, each is divided by columns to balance the load.
TASKS_PER_THREAD = 2


@compile_subroutine
def plan_next_phase(state: State, leader: LeaderState) -> int:
    """Advance `State.progress` from a finished phase to the next; return its number of tasks.

    The result is -1 if the tree at ``stop_tree_index`` is next, or if `State.nodes` is full.
    """
    settings, progress, masks = state.settings[0], state.progress[0], state.feature_masks
    nodes, shard_count = state.nodes[progress.node_offset :], len(state.shard_totals)
    if progress.phase == START_PHASE:
        if progress.tree_index == progress.stop_tree_index or len(nodes) < len(state.segments):
            return -1
        progress.phase, progress.class_index = (
            GRADIENT_PHASE,
            progress.tree_index % len(state.margins),
        )
        return shard_count if progress.class_index == 0 else 0
    if progress.phase == GRADIENT_PHASE:
        progress.phase, progress.row_seed = ROOT_PHASE, draw_word(leader.generators[0])
        return shard_count
    if progress.phase == HISTOGRAM_PHASE:
        thread_count, group_count = len(state.thread_offsets), len(state.group_offsets) - 1
        chunk_count = -(-TASKS_PER_THREAD * thread_count // max(progress.search_count, 1))
        progress.phase = SEARCH_PHASE
        progress.chunk_count = min(chunk_count, group_count) if thread_count > 1 else 1
        return int(progress.search_count * progress.chunk_count)
    if progress.phase == SEARCH_PHASE:
        _select_splits(progress, nodes, state.searches, state.best_splits)
        _create_children(settings, progress, nodes, state.directions, leader.free_histograms)
        if (
            progress.node_count > progress.level_stop
            and nodes[progress.level_stop].depth < settings.max_depth
        ):
            progress.phase = PARTITION_PHASE
            return int(progress.level_stop - progress.level_start) * shard_count
        progress.phase = LEAF_PHASE
        return shard_count
    if progress.phase == LEAF_PHASE:
        progress.phase, progress.tree_index = START_PHASE, progress.tree_index + 1
        progress.node_offset += progress.node_count
        return 0
    first_mask = LEVEL_MASK
    if progress.phase == ROOT_PHASE:
        gradient = hessian = 0.0
        for shard_index in range(shard_count):
            gradient += state.shard_totals[shard_index, 2]
            hessian += state.shard_totals[shard_index, 3]
        root = nodes[0]
        root.min_weight, root.max_weight, root.depth = -np.inf, np.inf, -1
        _initialize_node(settings, root, gradient, hessian, root)
        progress.level_start, progress.level_stop, progress.node_count = 0, 0, 1
        # xgboost discards one sample before the first tree.
        first_mask = TREE_MASK - (progress.tree_index == 0)
    parent_start = progress.level_start
    progress.level_start, progress.level_stop = progress.level_stop, progress.node_count
    level_size = progress.level_stop - progress.level_start
    for index in range(first_mask, min(LEVEL_MASK + 1 + level_size, len(masks))):
        mask_index = max(index, TREE_MASK)
        source_index = min(mask_index - 1, LEVEL_MASK)
        sample_size = leader.feature_counts[source_index]
        sample_features(
            leader.generators[1],
            masks[source_index],
            sample_size,
            leader.feature_scratch,
            masks[mask_index],
        )
    _plan_searches(
        settings,
        progress,
        nodes,
        parent_start,
        state.segments,
        state.searches,
        leader.free_histograms,
    )
    progress.phase = HISTOGRAM_PHASE
    return int(progress.partial_count) * shard_count


@compile_subroutine
def _initialize_node(
    settings: Any, parent: Any, gradient: float, hessian: float, node: Any
) -> None:
    """Make `node` a leaf below `parent` with the sums `gradient` and `hessian`."""
    node.weight, node.score = evaluate_leaf(settings, parent, gradient, hessian)
    node.min_weight, node.max_weight = parent.min_weight, parent.max_weight
    node.gradient, node.hessian, node.depth = gradient, hessian, parent.depth + 1
    node.histogram, node.left_child, node.gain, node.feature, node.column = -1, 0, 0, 0, 0


@compile_inline
def _release_histogram(node: Any, progress: Any, free_histograms: Ints) -> None:
    if node.histogram >= 0:
        free_histograms[progress.free_histogram_count], node.histogram = node.histogram, -1
        progress.free_histogram_count += 1


@compile_inline
def _is_splittable(settings: Any, node: Any) -> bool:
    return bool(node.row_count > 1 and node.hessian >= 2 * settings.min_child_weight)


@compile_inline
def _needs_histogram(settings: Any, node: Any) -> bool:
    """Return whether subtracting from this histogram would be faster than accumulating a child."""
    return bool(
        node.row_count >= settings.min_retained_rows and node.depth + 1 < settings.max_depth
    )


@compile_inline
def _plan_searches(
    settings: Any,
    progress: Any,
    nodes: Records,
    parent_start: int,
    segments: Indices,
    searches: Records,
    free_histograms: Ints,
) -> None:
    """List the searches of a level, whose parents are from `parent_start`; assign histograms."""
    shard_count = segments.shape[1]
    for node_index in range(progress.level_start, progress.level_stop):
        row_count = np.int64(0)
        for shard_index in range(shard_count):
            segment = segments[node_index, shard_index, SAMPLED]
            row_count += np.int64(segment[1]) - np.int64(segment[0])
        nodes[node_index].row_count = row_count
    for parent_index in range(parent_start, progress.level_start):
        parent = nodes[parent_index]
        if parent.histogram >= 0:
            left = parent.left_child
            larger_child = nodes[left + (nodes[left + 1].row_count > nodes[left].row_count)]
            larger_child.histogram, parent.histogram = parent.histogram, -1
            if not _is_splittable(settings, larger_child):
                _release_histogram(larger_child, progress, free_histograms)
    progress.search_count = progress.partial_count = 0
    for node_index in range(progress.level_start, progress.level_stop):
        # The left child of a pair has an odd index, and the root is its own sibling.
        node, sibling_index = nodes[node_index], max((node_index - 1 ^ 1) + 1, 0)
        is_sibling_derived = nodes[sibling_index].histogram >= 0
        if node.histogram < 0 and (is_sibling_derived or _is_splittable(settings, node)):
            search = searches[progress.search_count]
            is_large = node.row_count > ROWS_PER_BLOCK * shard_count
            search.built_node = node_index
            search.derived_node = sibling_index if is_sibling_derived else -1
            search.partial_index = progress.partial_count if is_large else -1
            progress.search_count += 1
            progress.partial_count += is_large
    for search_index in range(progress.search_count):
        node = nodes[searches[search_index].built_node]
        if _needs_histogram(settings, node) and progress.free_histogram_count:
            progress.free_histogram_count -= 1
            node.histogram = free_histograms[progress.free_histogram_count]


@compile_inline
def _select_splits(progress: Any, nodes: Records, searches: Records, best_splits: Records) -> None:
    """Give each searched node the best split of all chunks."""
    for task_index in range(progress.search_count * progress.chunk_count):
        search = searches[task_index // progress.chunk_count]
        for side in range(1 + (search.derived_node >= 0)):
            node = nodes[search.derived_node if side else search.built_node]
            split = best_splits[task_index, side]
            if is_better(split.gain, split.feature, node):
                node.gain, node.feature, node.column = split.gain, split.feature, split.column
                node.max_left_code, node.is_missing_left = (
                    split.max_left_code,
                    split.is_missing_left,
                )
                node.left_gradient, node.left_hessian = split.left_gradient, split.left_hessian


@compile_inline
def _create_children(
    settings: Any, progress: Any, nodes: Records, directions: Ints, free_histograms: Ints
) -> None:
    """Split the nodes of the level that have enough gain."""
    for node_index in range(progress.level_start, progress.level_stop):
        node = nodes[node_index]
        is_split = node.gain >= settings.min_gain
        if not (is_split and _needs_histogram(settings, node)):
            _release_histogram(node, progress, free_histograms)
        if is_split:
            node.left_child = progress.node_count
            progress.node_count += 2
            left, right = nodes[node.left_child], nodes[node.left_child + 1]
            gradient, hessian = node.left_gradient, node.left_hessian
            _initialize_node(settings, node, gradient, hessian, left)
            _initialize_node(
                settings, node, node.gradient - gradient, node.hessian - hessian, right
            )
            middle = (left.weight + right.weight) / np.float32(2)
            if directions[node.feature] > 0:
                left.max_weight = right.min_weight = middle
            elif directions[node.feature] < 0:
                left.min_weight = right.max_weight = middle
