"""Fit a `Forest` of bagged CART trees, or predict with several sizes of one."""

from collections.abc import Sequence

import numpy as np

from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.table import Table
from tidytree.tree.cart.bagging import grow_bagged_trees
from tidytree.tree.cart.controls import Controls
from tidytree.tree.forest.encoding import VariableEncoder
from tidytree.tree.forest.forest import Forest, build_ensemble_predictions
from tidytree.tree.forest.out_of_bag import predict_out_of_bag, score_out_of_bag
from tidytree.tree.forest.tree_chunk import TreeChunk
from tidytree.tree.predictor_matrix import as_matrix


def fit_bagged_forest(
    design: Design, controls: Controls, tree_count: int, seed: int, caller: str
) -> Forest:
    """Return the trees of `grow_bagged_trees` with their out-of-bag results."""
    trees = list(grow_bagged_trees(design, controls, tree_count, seed, caller))
    predictors = design.predictors
    masked_trees = [(tree.arrays, tree.out_of_bag_mask[None]) for tree in trees]
    out_of_bag_means = predict_out_of_bag(design, predictors, masked_trees, len(predictors))
    return Forest(
        chunks=tuple(TreeChunk(tree.arrays, tree.risks, tree.split_bounds) for tree in trees),
        encoder=VariableEncoder(predictors.schema),
        schema=predictors.schema,
        outcome_type=design.outcome.type,
        outcome_name=design.outcome_name,
        importance_scores=np.mean([tree.importances for tree in trees], axis=0),
        out_of_bag=score_out_of_bag(design, out_of_bag_means),
        out_of_bag_means=out_of_bag_means,
        row_indices=predictors.row_indices,
        fallback_rule="majority",
    )


def predict_bagged_sizes(
    design: Design,
    controls: Controls,
    tree_counts: Sequence[int],
    seed: int,
    predictors: Table,
    with_probabilities: bool,
    caller: str,
) -> list[Predictions]:
    """Grow one ensemble on `design`; predict `predictors` with its first `tree_counts` trees."""
    x, outcome_type = as_matrix(predictors), design.outcome.type
    totals, means_by_count = np.zeros((len(predictors), len(outcome_type.levels) or 1)), {}
    trees = grow_bagged_trees(design, controls, max(tree_counts), seed, caller)
    for tree_count, tree in enumerate(trees, 1):
        tree.arrays.add_values(x, totals)
        if tree_count in tree_counts:
            means_by_count[tree_count] = totals / tree_count
    return [
        build_ensemble_predictions(means_by_count[count], outcome_type, with_probabilities)
        for count in tree_counts
    ]
