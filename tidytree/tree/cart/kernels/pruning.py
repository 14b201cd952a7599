"""rpart's approximation of weakest-link pruning, applied to a tree that is already built.

A node's split depends on neither the complexity parameter nor the maximum depth, so one tree
yields rpart's tree for every stricter pair of these limits.
"""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.tree.cart.kernels.state import ROUNDING_TOLERANCE
from tidytree.tree.kernels.dtypes import Record, Records

PRUNE_STATE_DTYPE = np.dtype(
    [
        ("complexity", "f8"),
        ("complexity_bound", "f8"),
        ("risk", "f8"),  # the risk and the number of splits attributed to the node's subtree
        ("split_count", "i8"),
        ("max_improvement", "f8"),  # over the nodes before this one, in depth-first order
    ]
)


@compile_kernel
def prune_nodes(
    nodes: Records,
    splits: Records,
    alphas: Floats,
    max_depths: Ints,
    initial_max_improvement: float,
    states: Records,
    leaf_indices: Ints,
) -> float:
    """Prune one tree for each pair of limits; return the last pair's maximum improvement.

    Parameters
    ----------
    nodes : shape (node_count,)
    splits : shape (split_count,)
    alphas, max_depths : shape (limit_count,)
        The complexity that a split must exceed, in units of risk, and the maximum depth.
    initial_max_improvement
        The maximum over earlier trees of the same fit, which scales the noise tolerance.
    states : shape (node_count,)
        Output: `PRUNE_STATE_DTYPE` records for the last pair of limits.
    leaf_indices : shape (limit_count, node_count)
        Output: the node's own index if it remains, or else that of the leaf that replaces it.
    """
    max_improvement = initial_max_improvement
    for limit_index in range(len(alphas)):
        alpha, max_improvement = alphas[limit_index], initial_max_improvement
        states[0].complexity_bound = nodes[0].risk
        # Depth-first traversal without a stack: `previous_index` identifies the kind of visit.
        node_index, previous_index = 0, -1
        while node_index >= 0:
            node, state = nodes[node_index], states[node_index]
            next_index = node.parent
            if previous_index == node.parent:
                state.complexity, state.risk, state.split_count = alpha, node.risk, 0
                state.max_improvement, bound = (
                    max_improvement,
                    min(node.risk, state.complexity_bound),
                )
                if bound > alpha and node.depth < max_depths[limit_index]:
                    max_improvement = max(max_improvement, node.max_improvement)
                    if (
                        node.left >= 0
                        and splits[node.primary].gain > ROUNDING_TOLERANCE * state.max_improvement
                    ):
                        next_index = node.left
                        states[next_index].complexity_bound = bound - alpha
            elif previous_index == node.left:
                left_state, next_index = states[node.left], node.left + 1
                estimate = (node.risk - left_state.risk) / (left_state.split_count + 1)
                bound = min(
                    state.complexity_bound, max(estimate, node.risk - nodes[node.left].risk)
                )
                states[next_index].complexity_bound = bound - alpha
            else:
                _compute_complexity(node, state, nodes, states, alpha)
            node_index, previous_index = next_index, node_index

        leaf_indices[limit_index, 0] = 0
        for node_index in range(1, len(nodes)):
            parent = nodes[node_index].parent
            if leaf_indices[limit_index, parent] == parent and states[parent].split_count:
                leaf_indices[limit_index, node_index] = node_index
                state = states[node_index]
                state.complexity = min(state.complexity, states[parent].complexity)
            else:
                leaf_indices[limit_index, node_index] = leaf_indices[limit_index, parent]
    return max_improvement


@compile_inline
def _compute_complexity(
    node: Record, state: Record, nodes: Records, states: Records, alpha: float
) -> None:
    """Set the `state` of `node` from its children's; a child of lower complexity counts as a leaf.

    `nodes` and `states` have shape (node_count,).
    """
    left, right = states[node.left], states[node.left + 1]
    first_side = 0 if left.complexity < right.complexity else 1
    risks, split_counts = (left.risk, right.risk), (left.split_count, right.split_count)
    for i in range(2):
        child_index = node.left + (first_side ^ i)
        complexity = (node.risk - (risks[0] + risks[1])) / (split_counts[0] + split_counts[1] + 1)
        if complexity <= states[child_index].complexity:
            break
        if child_index == node.left:
            risks, split_counts = (nodes[child_index].risk, risks[1]), (0, split_counts[1])
        else:
            risks, split_counts = (risks[0], nodes[child_index].risk), (split_counts[0], 0)
    risk, split_count = risks[0] + risks[1], split_counts[0] + split_counts[1] + 1
    state.complexity = (node.risk - risk) / split_count
    if state.complexity > alpha:
        state.risk, state.split_count = risk, split_count
