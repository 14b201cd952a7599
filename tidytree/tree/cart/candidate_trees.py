"""The predictions of tuning candidates that are prunings of one tree."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.columns import ColumnType
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design
from tidytree.core.table import Table
from tidytree.tree.cart.allocation import Workspace
from tidytree.tree.cart.builder import BuildConfig, grow_tree
from tidytree.tree.cart.controls import Controls
from tidytree.tree.cart.conversion import convert_tree
from tidytree.tree.cart.fit import compute_node_probabilities
from tidytree.tree.cart.node_arrays import NodeArrays
from tidytree.tree.cart.preparation import build_criterion, prepare_build, validate_predictors
from tidytree.tree.cart.pruning import map_to_pruned_leaves
from tidytree.tree.cart.ranked_data import RankedData
from tidytree.tree.predictor_matrix import as_matrix, get_ordered_mask
from tidytree.tree.tree_data import gather_predictions


class Prunings(NamedTuple):
    """The `controls` of the largest tree, and each candidate's `cps` and `max_depths`."""

    controls: Controls
    cps: Floats
    max_depths: Ints

    @classmethod
    def from_candidates(cls, candidates: Sequence[Controls]) -> Self:
        """Combine `candidates`, which differ only in `cp` and `maxdepth`."""
        cps = [candidate.cp for candidate in candidates]
        max_depths = [candidate.maxdepth for candidate in candidates]
        controls = evolve(candidates[0], cp=min(cps), maxdepth=max(max_depths), maxcompete=0)
        return cls(controls, np.array(cps), np.array(max_depths))


class _NewData(NamedTuple):
    """The matrix `x` to predict, with its ordered factors and the type of the outcome."""

    x: Floats
    ordered_mask: Bools
    outcome_type: ColumnType


def predict_pruned_trees(
    design: Design, prunings: Prunings, predictors: Table, with_probabilities: bool, caller: str
) -> Iterator[Predictions]:
    """Grow a tree on `design`, and yield the predictions of its `prunings` for `predictors`."""
    data, config = prepare_build(design, prunings.controls, caller)
    x = as_matrix(predictors)
    np.logical_or.reduce(np.isnan(x), axis=1, out=config.may_be_missing)
    new_data = _NewData(x, get_ordered_mask(predictors.schema), design.outcome.type)
    return _predict_prunings(
        grow_tree(data, config), config, prunings, new_data, with_probabilities
    )


class SubsetTrees:
    """Grows trees on subsets of the rows of `design`, which it ranks once for all of them."""

    def __init__(self, design: Design, caller: str) -> None:
        self._design, self._caller, self._workspace = design, caller, Workspace()
        self._ranked = RankedData.from_table(design.predictors)
        self._ordered_mask = get_ordered_mask(design.predictors.schema)

    def predict_pruned_trees(
        self, subset: Design, prunings: Prunings, new_rows: Ints, with_probabilities: bool
    ) -> Iterator[Predictions]:
        """Return `predict_pruned_trees` for the rows of `subset`, and those at `new_rows`.

        `subset` is from `Design.take_rows`, and needs none of the predictor columns.
        """
        ranked, controls, weights = self._ranked, prunings.controls, subset.weights
        costs = validate_predictors(self._design, controls, self._caller)
        criterion = build_criterion(subset, controls, self._caller)
        y, rows = subset.outcome.values.astype(np.float64), subset.predictors.row_indices
        data = ranked.sort_rows(rows, y, weights, not criterion.has_exact_sums(weights))
        config = BuildConfig(criterion, controls, costs, ranked.has_missing)
        unpruned = grow_tree(data, config, self._workspace)
        new_data = _NewData(ranked.x.take(new_rows, 1), self._ordered_mask, subset.outcome.type)
        return _predict_prunings(unpruned, config, prunings, new_data, with_probabilities)


def _predict_prunings(
    unpruned: NodeArrays,
    config: BuildConfig,
    prunings: Prunings,
    new_data: _NewData,
    with_probabilities: bool,
) -> Iterator[Predictions]:
    """Return the predictions of each of `prunings`; they do not refer to `unpruned`."""
    (controls, cps, max_depths), (x, ordered_mask, outcome_type) = prunings, new_data
    leaf_maps = map_to_pruned_leaves(unpruned, cps * unpruned.nodes["risk"][0], max_depths)
    # Stop routing at splits that every candidate prunes.
    left_children = unpruned.nodes["left"]
    left_children[np.maximum.reduce(leaf_maps).take(left_children) != left_children] = -1
    arrays = convert_tree(unpruned, None, ordered_mask, controls.usesurrogate).arrays
    node_indices, estimates = arrays.route_matrix(x).astype(np.int64), arrays.values[:, 0]
    probabilities = None
    if with_probabilities:
        probabilities = compute_node_probabilities(unpruned, config.criterion, outcome_type)
    return (
        gather_predictions(estimates, probabilities, outcome_type, leaf_map.take(node_indices))
        for leaf_map in leaf_maps
    )
