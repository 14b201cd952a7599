"""Conversion of the builder's records to `TreeArrays`."""

from typing import NamedTuple

import numpy as np

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.tree.cart.kernels.conversion import convert_splits, order_splits
from tidytree.tree.cart.kernels.records import Sides
from tidytree.tree.cart.node_arrays import NodeArrays
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import ROUTING_SPLIT_DTYPE
from tidytree.tree.tree_arrays import TreeArrays


class ConvertedTree(NamedTuple):
    """The result of `convert_tree`.

    Attributes
    ----------
    unused_splits
        As in `TreeData`.
    source_indices
        The index in ``NodeArrays.splits`` of each of ``arrays.splits`` and `unused_splits`.
    """

    arrays: TreeArrays
    unused_splits: Records
    source_indices: Ints


def convert_tree(
    node_arrays: NodeArrays,
    probabilities: Floats | None,
    ordered_mask: Bools,
    usesurrogate: int,
    fallback_sides: Sides | None = None,
) -> ConvertedTree:
    """Return `node_arrays` in the shared format, with rpart's routing for `usesurrogate`.

    Parameters
    ----------
    node_arrays, usesurrogate
    probabilities : shape (node_count, class_count)
        The values of the nodes; None selects their means or class codes.
    ordered_mask : shape (variable_count,)
        The ordered factors, whose thresholds are moved between two codes.
    fallback_sides : shape (node_count,)
        If `usesurrogate` is 2, it overrides `NodeArrays.get_fallback_sides`.
    """
    nodes, splits = node_arrays.nodes, node_arrays.splits
    if fallback_sides is None or usesurrogate < 2:
        fallback_sides = node_arrays.get_fallback_sides(usesurrogate)
    source_indices, node_children = np.empty(len(splits), np.int64), np.empty(len(nodes), np.int64)
    routing_count, split_count = order_splits(
        nodes, splits, usesurrogate > 0, source_indices, node_children
    )
    source_indices = source_indices[:split_count]
    output_splits = np.empty(split_count, ROUTING_SPLIT_DTYPE)
    level_branches = np.empty(len(node_arrays.level_branches), np.uint32)
    element_count = convert_splits(
        nodes,
        splits,
        node_arrays.level_branches,
        source_indices,
        routing_count,
        node_children,
        fallback_sides,
        ordered_mask,
        output_splits,
        level_branches,
    )
    arrays = TreeArrays.from_tree(
        nodes["weight"].copy(),
        nodes["value"][:, None].copy() if probabilities is None else probabilities,
        output_splits[:routing_count],
        level_branches[:element_count].copy(),
    )
    return ConvertedTree(arrays, output_splits[routing_count:], source_indices)
