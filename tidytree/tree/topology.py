"""`Topology`: the parent and child relations that the splits of one tree imply."""

from typing import Any, Self

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from tidytree.core.arrays import Bools, Ints
from tidytree.tree.kernels.dtypes import Records
lazy from tidytree.tree.kernels.routing import MISSING
lazy from tidytree.tree.tree_arrays import TreeArrays

# The child of node t on a side has the number 2t + side.
LEFT, RIGHT = SIDES = (0, 1)
# The greatest depth whose node numbers fit in an int64.
MAX_DEPTH_FOR_INT64 = 62


@frozen(eq=False)
class Topology:
    """The structure of one tree. Indices that do not exist, such as a leaf's children, are -1.

    Attributes
    ----------
    primary_indices : shape (node_count,)
        The index of each node's primary split.
    children : shape (node_count, 2)
        The node indices of the left and the right child.
    fallback_sides : shape (node_count,)
        The side for a row that no split of the node assigns; -1 if it stops at the node.
    depths, numbers : shape (node_count,)
        The numbers are rpart's, as Python integers in a tree deeper than `MAX_DEPTH_FOR_INT64`.
    """

    primary_indices: Ints
    children: Ints
    fallback_sides: Ints
    depths: Ints
    numbers: NDArray[Any]

    @classmethod
    def from_arrays(cls, arrays: TreeArrays) -> Self:
        """Derive the topology of the single tree in `arrays`."""
        node_count, split_nodes = len(arrays.covers), arrays.splits["node"]
        targets = find_target_nodes(arrays.splits)
        internal_indices, first_indices, split_counts = np.unique(
            split_nodes, return_index=True, return_counts=True
        )
        primary_indices, fallback_sides = np.full((2, node_count), -1)
        primary_indices[internal_indices] = first_indices
        children = np.full((node_count, 2), -1)
        children[internal_indices] = np.sort(targets[first_indices, :MISSING])
        fallback_nodes = targets[first_indices + split_counts - 1, MISSING]
        for side in SIDES:
            side_mask = fallback_nodes == children[internal_indices, side]
            fallback_sides[internal_indices[side_mask]] = side

        depths, numbers = np.zeros(node_count, np.int64), np.ones(node_count, np.int64)
        level, depth = np.zeros(1, np.int64), 0
        while len(parents := level[primary_indices[level] >= 0]):
            if depth == MAX_DEPTH_FOR_INT64:
                numbers = numbers.astype(object)
            level, depth = children[parents], depth + 1
            depths[level], numbers[level] = depth, 2 * numbers[parents, None] + SIDES
        return cls(primary_indices, children, fallback_sides, depths, numbers)

    @property
    def internal_mask(self) -> Bools:
        """Whether each node has children."""
        return self.primary_indices >= 0

    def compute_depth_first_order(self) -> Ints:
        """Return the node indices in depth-first order, in which rpart lists nodes."""
        shifts = (self.depths.max() - self.depths).astype(self.numbers.dtype)
        # A node ties with its leftmost descendants, which have greater indices.
        return np.argsort(self.numbers << shifts, kind="stable")


def find_target_nodes(splits: Records) -> Ints:
    """Return the node to which each branch of `splits` leads, with shape (split_count, 3)."""
    children = splits["children"].astype(np.int64)
    return np.where(children < 0, ~children, splits["node"][np.maximum(children, 0)])
