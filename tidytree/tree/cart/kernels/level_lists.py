"""Kernels that list the levels of a factor in a node, and store the side of each one.

Their time and space are proportional to the node's size, however many levels the factor has. An
*element* is ``code << BRANCH_BITS | side``. A candidate stores an element for each level that has a
side, and a split stores a level list in the format of `TreeArrays`.
"""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline
from tidytree.tree.cart.kernels.category_order import sort_levels
from tidytree.tree.cart.kernels.entries import POSITION_MASK, RANK_SHIFT
from tidytree.tree.cart.kernels.records import UNASSIGNED, Sides
from tidytree.tree.kernels.dtypes import Record
from tidytree.tree.kernels.routing import BRANCH_BITS, BRANCH_MASK, Indices, search_level

# A list of all levels needs no sorting and no search, so it is used unless it would be too long.
_MAX_LEVELS_PER_ITEM = 4
_MAX_EXTRA_LEVELS = 64


@compile_inline
def get_max_list_length(item_count: int, list_count: int) -> int:
    """Return the maximum total length of `list_count` lists for `item_count` rows or levels."""
    return _MAX_LEVELS_PER_ITEM * item_count + _MAX_EXTRA_LEVELS * list_count


@compile_inline
def list_node_levels(node_entries: Ints, level_count: int, levels: Ints, keys: Floats) -> int:
    """Write ascending codes that include those of `node_entries` to `levels`; return their number.

    `levels` has shape at least (level_count,); `keys` is scratch space with one more element.
    """
    if level_count <= get_max_list_length(len(node_entries), 1):
        for level in range(level_count):
            levels[level] = level
        return level_count
    code_count, distinct_count = 0, 0
    for entry in node_entries:
        level = entry >> RANK_SHIFT
        levels[code_count], keys[level] = level, 0.0
        code_count += level < level_count
    sort_levels(levels[:code_count], keys)
    for level in levels[:code_count]:
        if not distinct_count or level != levels[distinct_count - 1]:
            levels[distinct_count] = level
            distinct_count += 1
    return distinct_count


@compile_inline
def store_candidate_levels(
    candidate: Record, levels: Ints, level_sides: Sides, candidate_levels: Indices
) -> None:
    """Write an element for each of `levels` that has a side to the range of `candidate`."""
    end = candidate.level_offset
    for level in levels:
        side = np.int64(level_sides[level & POSITION_MASK])
        if side != UNASSIGNED:
            candidate_levels[end] = level << BRANCH_BITS | side
            end += 1
    candidate.assigned_count = end - candidate.level_offset


@compile_inline
def append_level_list(
    candidate: Record, candidate_levels: Indices, level_branches: Indices, start: int
) -> int:
    """Write the level list of `candidate` at `start` in `level_branches`; return its end."""
    is_complete = candidate.level_count <= get_max_list_length(candidate.assigned_count, 1)
    length = candidate.level_count if is_complete else candidate.assigned_count
    level_branches[start] = length << BRANCH_BITS | UNASSIGNED
    elements = level_branches[start + 1 : start + 1 + length]
    for level in range(len(elements)):
        elements[level] = level << BRANCH_BITS | UNASSIGNED
    for i in range(candidate.assigned_count):
        element = np.int64(candidate_levels[candidate.level_offset + i])
        elements[(element >> BRANCH_BITS if is_complete else i) & POSITION_MASK] = element
    return start + 1 + len(elements)


@compile_inline
def get_level_side(level_branches: Indices, offset: int, level_count: int, code: int) -> int:
    """Return the side of `code` in the list at `offset`, for a factor with `level_count` levels."""
    if level_branches[offset & POSITION_MASK] >> BRANCH_BITS == level_count:
        return int(np.int64(level_branches[(offset + 1 + code) & POSITION_MASK]) & BRANCH_MASK)
    return search_level(level_branches, offset, code) & BRANCH_MASK


@compile_inline
def get_split_side(split: Record, value: float, level_branches: Indices) -> int:
    """Return the side of `split` for `value`: `UNASSIGNED` if it is NaN or an absent level."""
    if value != value:
        return UNASSIGNED
    if split.level_count:
        return get_level_side(level_branches, split.level_offset, split.level_count, int(value))
    return split.low_side ^ (value >= split.cut)
