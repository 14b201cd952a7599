"""`NodeArrays`: the builder's records of one tree, before conversion to `TreeArrays`."""

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.tree.cart.kernels.records import LEFT, RIGHT, UNASSIGNED, Sides
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import Indices

# Indexed by the sign of the left child's row count minus the right child's: 0, 1 or -1.
_SIDE_BY_SIGN = np.array([UNASSIGNED, LEFT, RIGHT], dtype=np.uint8)


@frozen(eq=False)
class NodeArrays:
    """One tree, with its nodes in breadth-first order.

    Attributes
    ----------
    nodes : shape (node_count,)
        `NODE_DTYPE` records.
    class_counts : shape (node_count, class_count)
        The weight of each class in each node. It has no columns in regression.
    splits : shape (split_count,)
        `SPLIT_DTYPE` records: primary, competitor and surrogate splits.
    level_branches : shape (element_count,)
        The level lists of the splits on unordered factors, as in `TreeArrays`.
    """

    nodes: Records
    class_counts: Floats
    splits: Records
    level_branches: Indices

    @property
    def internal_mask(self) -> Bools:
        """Whether each node has children."""
        return self.nodes["left"] >= 0

    def extract_subtree(self, internal_mask: Bools, dropped_split_mask: Bools) -> NodeArrays:
        """Return a subtree with the same root.

        Parameters
        ----------
        internal_mask : shape (node_count,)
            The internal nodes of the subtree, which must be connected to its root.
        dropped_split_mask : shape (split_count,)
            Competitor splits to omit even though their node stays internal.
        """
        node_mask = internal_mask[self.nodes["parent"]]
        node_mask[0] = True
        split_mask = internal_mask[self.splits["node"]] & ~dropped_split_mask
        new_node_indices = np.cumsum(node_mask) - 1
        new_split_indices = np.concatenate([[0], np.cumsum(split_mask)])
        nodes, splits = self.nodes.compress(node_mask), self.splits.compress(split_mask)
        internal_mask = internal_mask[node_mask]
        nodes["parent"][1:] = new_node_indices[nodes["parent"][1:]]
        nodes["left"] = np.where(internal_mask, new_node_indices[nodes["left"]], -1)
        nodes["primary"] = np.where(internal_mask, new_split_indices[nodes["primary"]], -1)
        nodes["first_surrogate"] = new_split_indices[nodes["first_surrogate"]]
        nodes["surrogate_count"] *= internal_mask
        splits["node"] = new_node_indices[splits["node"]]
        return NodeArrays(nodes, self.class_counts[node_mask], splits, self.level_branches)

    def get_fallback_sides(self, usesurrogate: int) -> Sides:
        """Return, for each node, the side for a row that none of its splits assigns.

        If `usesurrogate` is 2, that is the child with more rows. Otherwise, and on a tie, it is
        `UNASSIGNED`, and the row stops at the node.
        """
        row_counts, left_indices = self.nodes["row_count"], self.nodes["left"]
        signs: Ints = np.sign(row_counts[left_indices] - row_counts[left_indices + 1])
        return _SIDE_BY_SIGN[signs * (usesurrogate == 2)]
