"""The kernel that converts the builder's split records to the format of `TreeArrays`."""

import numpy as np

from tidytree.core.arrays import Bools, Ints
from tidytree.core.runtime.jit import compile_kernel
from tidytree.tree.cart.kernels.records import UNASSIGNED, Sides
from tidytree.tree.kernels.dtypes import COMPETITOR, PRIMARY, Records
from tidytree.tree.kernels.routing import BRANCH_BITS, MISSING, Indices


@compile_kernel
def order_splits(
    nodes: Records,
    splits: Records,
    uses_surrogates: bool,
    source_indices: Ints,
    node_children: Ints,
) -> tuple[int, int]:
    """List the splits that route rows, by node, and then the other splits of internal nodes.

    Returns the number of routing splits, and the total number.

    Parameters
    ----------
    nodes : shape (node_count,)
    splits : shape (split_count,)
    uses_surrogates
        Whether surrogate splits route rows.
    source_indices : shape (split_count,)
        Output: the indices in `splits`, in the new order.
    node_children : shape (node_count,)
        Output: the element of ``children`` that refers to each node.
    """
    count = 0
    for node_index in range(len(nodes)):
        node = nodes[node_index]
        node_children[node_index] = count if node.left >= 0 else ~node_index
        if node.left >= 0:
            source_indices[count] = node.primary
            count += 1
            for rank in range(node.surrogate_count * uses_surrogates):
                source_indices[count] = node.first_surrogate + rank
                count += 1
    routing_count = count
    for index in range(len(splits)):
        kind = splits[index].kind
        is_unused = kind == COMPETITOR or (kind != PRIMARY and not uses_surrogates)
        if is_unused and nodes[splits[index].node].left >= 0:
            source_indices[count] = index
            count += 1
    return routing_count, count


@compile_kernel
def convert_splits(
    nodes: Records,
    splits: Records,
    level_branches: Indices,
    source_indices: Ints,
    routing_count: int,
    node_children: Ints,
    fallback_sides: Sides,
    ordered_mask: Bools,
    output_splits: Records,
    output_levels: Indices,
) -> int:
    """Convert the splits at `source_indices`; return the used length of `output_levels`.

    Parameters
    ----------
    nodes, splits, level_branches
        Those of `NodeArrays`.
    source_indices, routing_count, node_children
        From `order_splits`.
    fallback_sides : shape (node_count,)
        The side for rows that no split of the node assigns; `UNASSIGNED` stops them at the node.
    ordered_mask : shape (variable_count,)
        Whether each variable is an ordered factor.
    output_splits, output_levels
        Output: `TreeArrays.splits`, one for each of `source_indices`, and their level lists.
    """
    level_end = 0
    for index in range(len(source_indices)):
        split, output = splits[source_indices[index]], output_splits[index]
        left_index, fallback_side = nodes[split.node].left, fallback_sides[split.node]
        output.node, output.variable, output.level_offset = split.node, split.variable, 0
        output.threshold, low_side = split.cut, split.low_side
        if split.level_count:
            output.threshold, output.level_offset, low_side = np.nan, level_end, 0
            for i in range(1 + (level_branches[split.level_offset] >> BRANCH_BITS)):
                output_levels[level_end] = level_branches[split.level_offset + i]
                level_end += 1
        elif ordered_mask[split.variable]:
            # A level whose code equals the cut goes to the low side, as in R's `predict`.
            output.threshold = np.floor(split.cut) + 0.5
        for branch in range(MISSING):
            output.children[branch] = node_children[left_index + (branch ^ low_side)]
        if index + 1 < routing_count and splits[source_indices[index + 1]].node == split.node:
            output.children[MISSING] = index + 1
        elif fallback_side == UNASSIGNED:
            output.children[MISSING] = ~split.node
        else:
            output.children[MISSING] = node_children[left_index + fallback_side]
    return level_end
