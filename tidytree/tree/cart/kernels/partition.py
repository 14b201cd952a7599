"""Kernels that move rows to child nodes and preserve their sorted order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.runtime.jit import compile_kernel, compile_subroutine
from tidytree.core.runtime.prefetch import prefetch_element
from tidytree.tree.cart.kernels.entries import (
    POSITION_MASK,
    PREFETCH_DISTANCE_ENTRIES,
    RANK_SHIFT,
    find_missing_start,
    get_weight,
)
from tidytree.tree.cart.kernels.level_lists import get_level_side, get_split_side
from tidytree.tree.cart.kernels.records import (
    LEFT,
    RIGHT,
    STOPPED,
    UNASSIGNED,
    Positions,
    Shifts,
    Sides,
)
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import Indices

# The new position of a row that enters neither child.
_DROPPED_POSITION = 2**31 - 1
_MAX_PREFETCHED_ROWS = 16


@compile_subroutine
def apply_primary_splits(
    frontier: Ints,
    nodes: Records,
    entries: Ints,
    splits: Records,
    level_branches: Indices,
    x: Floats,
    row_indices: Ints,
    weights: Floats | None,
    may_be_missing: Bools,
    handles_absent_levels: bool,
    row_sides: Sides,
) -> int:
    """Set `row_sides` by each node's primary split; return how many nodes need surrogates.

    A node needs them if one of its rows misses the primary variable, if that variable
    `may_be_missing` in new data, or if `handles_absent_levels` and one of its levels is absent.
    See `state` for the array shapes.
    """
    surrogate_node_count = 0
    for node_index in frontier:
        node = nodes[node_index]
        node.needs_surrogates = False
        if node.primary < 0:
            continue
        split = splits[node.primary]
        variable, level_count = split.variable, split.level_count
        non_missing = entries[variable, node.start : find_missing_start(entries, variable, node)]
        needs_surrogates = may_be_missing[variable] or len(non_missing) < node.row_count
        if level_count:
            needs_surrogates |= handles_absent_levels and split.assigned_count < level_count
        cut_index = split.window_first if split.level_offset < 0 else 0
        while (
            cut_index
            and x[variable, row_indices[non_missing[cut_index - 1] & POSITION_MASK]] >= split.cut
        ):
            cut_index -= 1
        left_weight, right_weight, level_offset, low_side = 0, 0, split.level_offset, split.low_side
        last_level = level_count - 1
        for i in range(len(non_missing)):
            prefetch_element(non_missing, i + PREFETCH_DISTANCE_ENTRIES)
            position, level = non_missing[i] & POSITION_MASK, non_missing[i] >> RANK_SHIFT
            if level_offset < 0:
                side = low_side ^ (i >= cut_index)
            else:
                side = get_level_side(
                    level_branches, level_offset, level_count, min(level, last_level)
                )
                side = STOPPED if side == UNASSIGNED else side
                side = UNASSIGNED if level > last_level else side
                needs_surrogates |= level > last_level
            row_sides[position] = side
            left_weight += get_weight(weights, position) * (side == LEFT)
            right_weight += get_weight(weights, position) * (side == RIGHT)
        for i in range(node.start + len(non_missing), node.start + node.row_count):
            row_sides[entries[variable, i] & POSITION_MASK] = UNASSIGNED
        node.left_weight, node.right_weight = left_weight, right_weight
        if left_weight == 0 or right_weight == 0:
            # The values at the cut are adjacent floats, so their midpoint does not separate them.
            node.primary = -1
        elif needs_surrogates:
            node.needs_surrogates = True
            surrogate_node_count += 1
    return surrogate_node_count


@compile_subroutine
def route_missing_rows(
    frontier: Ints,
    nodes: Records,
    splits: Records,
    level_branches: Indices,
    x: Floats,
    row_indices: Ints,
    uses_majority: bool,
    row_sides: Sides,
    unassigned_positions: Ints,
) -> None:
    """Set `row_sides` where the primary variable is missing: by surrogates, then by majority.

    `unassigned_positions` is scratch space of shape at least (position_count,). See `state` for
    the other shapes.
    """
    for node_index in frontier:
        node = nodes[node_index]
        if node.primary < 0 or not node.needs_surrogates:
            continue
        unassigned_count, majority_side = 0, STOPPED
        if uses_majority and node.left_weight != node.right_weight:
            majority_side = LEFT if node.left_weight > node.right_weight else RIGHT
        for position in range(node.start, node.start + node.row_count):
            unassigned_positions[unassigned_count & POSITION_MASK] = position
            unassigned_count += row_sides[position & POSITION_MASK] == UNASSIGNED
        surrogates = splits[node.first_surrogate : node.first_surrogate + node.surrogate_count]
        for position in unassigned_positions[: min(unassigned_count, _MAX_PREFETCHED_ROWS)]:
            for split in surrogates:
                prefetch_element(x[split.variable], row_indices[position])
        for split in surrogates:
            remaining_count, values = 0, x[split.variable]
            for position in unassigned_positions[:unassigned_count]:
                row_sides[position] = side = get_split_side(
                    split, values[row_indices[position]], level_branches
                )
                unassigned_positions[remaining_count & POSITION_MASK] = position
                remaining_count += side == UNASSIGNED
            split.count, unassigned_count = unassigned_count - remaining_count, remaining_count
        for position in unassigned_positions[:unassigned_count]:
            row_sides[position] = majority_side


@compile_subroutine
def add_children(
    frontier: Ints,
    nodes: Records,
    node_count: int,
    alpha: float,
    row_sides: Sides,
    order: Positions,
    position_shifts: Shifts,
    old_positions: Ints,
) -> tuple[int, int]:
    """Append two children for each node that splits, and assign their rows new positions from 0.

    Rows are numbered in `order`, which is the identity below the root. Returns the new numbers of
    nodes and of positions. See `state` for the array shapes.
    """
    start = 0
    for node_index in frontier:
        node = nodes[node_index]
        if node.primary < 0:
            continue
        left_count, right_count = 0, 0
        node_sides = row_sides[node.start : node.start + node.row_count]
        for i in range(len(node_sides)):
            left_count = left_count + (node_sides[i] == LEFT)
            right_count = right_count + (node_sides[i] == RIGHT)
        node.left = node_count
        for side in range(2):
            nodes[node_count + side] = node
            child = nodes[node_count + side]
            child.left_weight, child.right_weight, child.needs_surrogates = 0.0, 0.0, False
            child.parent, child.depth = node_index, node.depth + 1
            child.start, child.row_count = (
                start + side * left_count,
                right_count if side else left_count,
            )
            child.complexity_bound -= alpha
        next_left, next_right = start, start + left_count
        for position in order[node.start : node.start + node.row_count]:
            side = row_sides[position]
            if side > RIGHT:
                position_shifts[position] = _DROPPED_POSITION - position
                continue
            new_position = (next_left + (next_right - next_left) * side) & POSITION_MASK
            position_shifts[position], old_positions[new_position] = (
                new_position - position,
                position,
            )
            next_left, next_right = next_left + 1 - side, next_right + side
        start += left_count + right_count
        node_count += 2
    for position in range(start if nodes[frontier[0]].depth == 0 else 0):
        order[position] = position
    return node_count, start


@compile_subroutine
def permute_rows(values: NDArray[Any], old_positions: Ints, buffer: NDArray[Any]) -> None:
    """Set ``values[i] = values[old_positions[i]]`` for all i at once.

    `old_positions` has shape (active_count,); `values` and `buffer` are 1-D and at least as long.
    """
    for position in range(len(old_positions)):
        buffer[position] = values[old_positions[position] & POSITION_MASK]
    for position in range(len(old_positions)):
        values[position] = buffer[position]


@compile_subroutine
def partition_entries(
    variables: Ints,
    parent_indices: Ints,
    nodes: Records,
    entries: Ints,
    position_shifts: Shifts,
    int_buffer: Ints,
) -> None:
    """Stably partition each parent's `entries` between its children, in place.

    `parent_indices` is the previous frontier, of shape (parent_count,). See `state` for the other
    shapes.
    """
    for node_index in parent_indices:
        node = nodes[node_index]
        if node.left < 0 or not (
            nodes[node.left].is_splittable or nodes[node.left + 1].is_splittable
        ):
            continue
        for variable in variables:
            left_child, right_child = nodes[node.left], nodes[node.left + 1]
            node_entries = entries[variable, node.start :][: node.row_count]
            left_entries = entries[variable, left_child.start :]
            right_start, left_count = np.uint32(right_child.start), np.uint64(0)
            # Each entry is written to both outputs: a branch on its side would be unpredictable.
            for i in range(len(node_entries)):
                prefetch_element(node_entries, i + PREFETCH_DISTANCE_ENTRIES)
                entry = node_entries[i] + position_shifts[node_entries[i] & POSITION_MASK]
                left_entries[left_count] = int_buffer[np.uint64(i) - left_count] = entry
                left_count += np.uint64(np.uint32(entry) < right_start)
            if left_child.row_count + right_child.row_count < node.row_count:
                right_count = 0
                for i in range(node.row_count - left_child.row_count):
                    int_buffer[right_count & POSITION_MASK] = entry = int_buffer[i]
                    right_count += entry & POSITION_MASK != _DROPPED_POSITION
            right_entries = entries[variable, right_child.start :][: right_child.row_count]
            for i in range(len(right_entries)):
                right_entries[i] = int_buffer[i]


@compile_kernel
def repeat_entries(
    entries: Ints, repeat_counts: Ints, first_positions: Ints, repeated_entries: Ints
) -> None:
    """Write the sorted entries of a resample.

    Parameters
    ----------
    entries : shape (variable_count, row_count)
    repeat_counts : shape (row_count,)
        The number of copies of each row.
    first_positions : shape (row_count,)
        The position of each row's first copy. Its other copies have the next positions.
    repeated_entries : shape (variable_count, repeat_counts.sum())
        Output.
    """
    for variable in range(len(entries)):
        output, output_count = repeated_entries[variable], 0
        for entry in entries[variable]:
            position = entry & POSITION_MASK
            repeat_count = repeat_counts[position]
            first_entry = entry & ~POSITION_MASK | first_positions[position]
            # Extra copies, which the next entry overwrites, make the loop length predictable.
            for i in range(max(repeat_count, min(3, len(output) - output_count))):
                output[(output_count + i) & POSITION_MASK] = first_entry + i
            output_count += repeat_count
