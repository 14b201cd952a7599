"""Bagging: growing rpart's tree on each of many bootstrap samples of rows that are sorted once."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Bools, Floats
from tidytree.core.preprocessor import Design
from tidytree.core.runtime.threads import get_thread_limit, map_threads
from tidytree.tree.cart.allocation import Workspace
from tidytree.tree.cart.builder import grow_tree
from tidytree.tree.cart.controls import Controls
from tidytree.tree.cart.conversion import convert_tree
from tidytree.tree.cart.fit import compute_node_probabilities
from tidytree.tree.cart.node_arrays import NodeArrays
from tidytree.tree.cart.preparation import prepare_build
from tidytree.tree.cart.pruning import prune_to_limits
from tidytree.tree.predictor_matrix import get_ordered_mask
from tidytree.tree.tree_arrays import TreeArrays

# Limits the memory of a caller that discards each tree.
_MAX_PENDING_TREES_PER_THREAD = 16


class BaggedTree(NamedTuple):
    """One tree with its training statistics.

    Attributes
    ----------
    risks : shape (node_count,)
    split_bounds : shape (split_count, 2)
        The training values just below and above each threshold.
    out_of_bag_mask : shape (row_count,)
        The rows that are not in the tree's sample.
    importances : shape (variable_count,)
        The reduction in impurity by the primary splits on each variable.
    """

    arrays: TreeArrays
    risks: Floats
    split_bounds: Floats
    out_of_bag_mask: Bools
    importances: Floats


def grow_bagged_trees(
    design: Design, controls: Controls, tree_count: int, seed: int, caller: str
) -> Iterator[BaggedTree]:
    """Yield `tree_count` trees on bootstrap samples of `design`, in order.

    Each tree has its own random generator, so the trees do not depend on the number of threads.
    Case weights are the rows' sampling probabilities.
    """
    data, config = prepare_build(
        evolve(design, weights=None), controls, caller, rounds_as_rpart=False
    )
    config = evolve(config, may_be_missing=data.has_missing, handles_absent_levels=False)
    (variable_count, row_count), outcome_type = data.x.shape, design.outcome.type
    row_probabilities = None if design.weights is None else design.weights / design.weights.sum()
    ordered_mask, workspace = get_ordered_mask(design.predictors.schema), Workspace()

    def grow_bagged_tree(tree_index: int) -> BaggedTree:
        rng = np.random.default_rng([seed, tree_index])
        row_indices = rng.choice(row_count, row_count, p=row_probabilities)
        sample_counts = np.bincount(row_indices, minlength=row_count)
        unpruned = grow_tree(data.resample_rows(sample_counts), config, workspace)
        alpha = controls.cp * unpruned.nodes["risk"][0]
        node_arrays = prune_to_limits(unpruned, alpha, controls.maxdepth).node_arrays
        probabilities = compute_node_probabilities(node_arrays, config.criterion, outcome_type)
        arrays, _, source_indices = convert_tree(
            node_arrays, probabilities, ordered_mask, controls.usesurrogate
        )
        splits = node_arrays.splits
        split_bounds = np.column_stack([splits["below"], splits["above"]])
        return BaggedTree(
            arrays,
            node_arrays.nodes["risk"].copy(),
            split_bounds.take(source_indices[: len(arrays.splits)], axis=0),
            sample_counts == 0,
            _compute_importances(node_arrays, variable_count, outcome_type.is_factor),
        )

    max_pending_count = _MAX_PENDING_TREES_PER_THREAD * get_thread_limit()
    for tree_indices in batched(range(tree_count), max_pending_count, strict=False):
        yield from map_threads(grow_bagged_tree, tree_indices)


def _compute_importances(
    node_arrays: NodeArrays, variable_count: int, is_classification: bool
) -> Floats:
    """Return `BaggedTree.importances`."""
    nodes, splits, internal_mask = node_arrays.nodes, node_arrays.splits, node_arrays.internal_mask
    primary_indices = nodes["primary"][internal_mask]
    # In regression, a gain is a fraction of the node's risk.
    scales = 1 if is_classification else nodes["risk"][internal_mask]
    reductions = splits["gain"][primary_indices] * scales
    totals = np.bincount(splits["variable"][primary_indices], reductions, variable_count)
    return totals.astype(np.float64)
