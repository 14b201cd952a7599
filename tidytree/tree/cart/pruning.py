"""Pruning of a built tree to the tree that rpart returns for a complexity and a depth limit."""

from typing import NamedTuple

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.tree.cart.kernels.pruning import PRUNE_STATE_DTYPE, prune_nodes
from tidytree.tree.cart.kernels.state import ROUNDING_TOLERANCE
from tidytree.tree.cart.node_arrays import NodeArrays
from tidytree.tree.kernels.dtypes import COMPETITOR


class PrunedTree(NamedTuple):
    """The result of `prune_to_limits`.

    Attributes
    ----------
    complexity : shape (node_count,)
        The `alpha` at which each node's split is pruned, in units of risk.
    max_improvement
        The largest improvement of any candidate split so far in the fit.
    """

    node_arrays: NodeArrays
    complexity: Floats
    max_improvement: float


def prune_to_limits(
    node_arrays: NodeArrays, alpha: float, max_depth: int, max_improvement: float = 0.0
) -> PrunedTree:
    """Return the subtree of `node_arrays` that rpart retains for `alpha` and `max_depth`.

    `alpha` is ``cp`` times the root's risk. `max_improvement` is that of the previous tree of the
    same fit: rpart measures rounding error against a maximum that carries over to each fold.
    """
    nodes, splits = node_arrays.nodes, node_arrays.splits
    states = np.zeros(len(nodes), PRUNE_STATE_DTYPE)
    leaf_indices = np.empty((1, len(nodes)), dtype=np.int64)
    limits = np.array([alpha]), np.array([max_depth])
    max_improvement = prune_nodes(nodes, splits, *limits, max_improvement, states, leaf_indices)
    node_mask = leaf_indices[0] == np.arange(len(nodes))
    noise_thresholds = ROUNDING_TOLERANCE * states["max_improvement"][splits["node"]]
    noise_mask = (splits["kind"] == COMPETITOR) & (splits["gain"] <= noise_thresholds)
    subtree = node_arrays.extract_subtree(node_mask & (states["split_count"] > 0), noise_mask)
    return PrunedTree(subtree, states["complexity"][node_mask], max_improvement)


def map_to_pruned_leaves(node_arrays: NodeArrays, alphas: Floats, max_depths: Ints) -> Ints:
    """Map each node to itself or, if pruning removes it, to the leaf that replaces it.

    `alphas` and `max_depths` have shape (limit_count,), and the result (limit_count, node_count).
    """
    nodes = node_arrays.nodes
    leaf_indices = np.empty((len(alphas), len(nodes)), dtype=np.int64)
    states = np.zeros(len(nodes), PRUNE_STATE_DTYPE)
    prune_nodes(nodes, node_arrays.splits, alphas, max_depths, 0.0, states, leaf_indices)
    return leaf_indices
