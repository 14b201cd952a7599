"""rpart's cross-validation of the nested subtrees of a tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.errors import TidytreeValueError
from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.runtime.threads import map_threads
from tidytree.tree.cart.builder import BuildConfig, grow_tree
from tidytree.tree.cart.conversion import convert_tree
from tidytree.tree.cart.criteria import Criterion
from tidytree.tree.cart.kernels.records import LEFT, RIGHT, Sides
from tidytree.tree.cart.node_arrays import NodeArrays
from tidytree.tree.cart.pruning import PrunedTree, prune_to_limits
from tidytree.tree.cart.sorted_data import SortedData


class _Fold(NamedTuple):
    """A fold's assessment rows, and the complexity limits scaled to its analysis weight."""

    assessment_mask: Bools
    alpha: float
    thresholds: Floats


def draw_folds(
    xval: int | Sequence[int], design: Design, stream: RandomStream, caller: str
) -> Ints | None:
    """Return the fold index of each row of `design`, or None if `xval` is 0.

    `xval` is either a number of folds, which are drawn from `stream` as rpart draws them, or one
    fold label for each row. Copies of one input row are always in one fold.
    """
    row_count = len(design.outcome)
    if not isinstance(xval, int):
        labels, fold_indices = np.unique(np.asarray(xval), return_inverse=True)
        if fold_indices.shape != (row_count,) or len(labels) < 2:
            raise TidytreeValueError(
                f"{caller} needs xval to be a number of folds, or a fold label for each of the "
                f"{row_count:,} rows with at least 2 distinct labels; it has {fold_indices.size:,} "
                f"labels, {len(labels):,} distinct."
            )
    elif xval:
        permutation = stream.sample_without_replacement(row_count)
        fold_indices = permutation % xval
    else:
        return None
    if design.source_rows is None:
        return fold_indices
    _, first_copies, sources = np.unique(design.source_rows, return_index=True, return_inverse=True)
    if isinstance(xval, int):
        # Ranking gives each fold the same number of input rows.
        return permutation[first_copies].argsort().argsort()[sources] % xval
    return fold_indices[first_copies[sources]]


def explain_invalid_folds(design: Design, fold_indices: Ints) -> str | None:
    """Return why `fold_indices` cannot give a valid error estimate for `design`, or None."""
    if design.source_rows is not None and (design.source_rows < 0).any():
        return "synthetic rows are derived from rows in other folds"
    if np.count_nonzero(np.bincount(fold_indices, design.weights)) < 2:
        return "one fold has all the case weight"
    return None


def cross_validate(
    data: SortedData,
    config: BuildConfig,
    fold_indices: Ints,
    complexities: Floats,
    alpha: float,
    max_improvement: float,
) -> tuple[Floats, Floats]:
    """Return the total cross-validated error of each subtree, and its standard error.

    Parameters
    ----------
    data, config
        The inputs from which the full tree was built.
    fold_indices : shape (row_count,)
        The fold in which each row is assessed.
    complexities : shape (subtree_count,)
        From `compute_cp_table`. Both results have this shape, and are in units of risk.
    alpha, max_improvement
        The values for the full tree; see `prune_to_limits`.
    """
    weights = np.ones(len(fold_indices)) if data.weights is None else data.weights
    thresholds = np.concatenate(
        [10 * complexities[:1], np.sqrt(complexities[:-1] * complexities[1:])]
    )
    folds, previous_weight = [], weights.sum()
    for fold_index in np.unique(fold_indices):
        # rpart's rounding requires scaling from the previous fold, not from the full data.
        analysis_weight = np.cumsum(weights[fold_indices != fold_index])[-1]
        scale = analysis_weight / previous_weight
        alpha, thresholds = alpha * scale, thresholds * scale
        folds.append(_Fold(fold_indices == fold_index, alpha, thresholds))
        previous_weight = analysis_weight

    controls = evolve(config.controls, maxcompete=0)
    fold_config = evolve(config, controls=controls, may_be_missing=data.has_missing)

    def grow_fold_tree(fold: _Fold) -> NodeArrays:
        analysis_data = data.resample_rows(1 - fold.assessment_mask.astype(np.int64))
        return grow_tree(analysis_data, evolve(fold_config, alpha=fold.alpha))

    sums = np.zeros((2, len(complexities)))
    # Unlike its `predict`, rpart's cross-validation treats an ordered factor as a number.
    ordered_mask = np.zeros(len(data.x), dtype=bool)
    for fold, unpruned in zip(folds, map_threads(grow_fold_tree, folds), strict=True):
        tree = prune_to_limits(unpruned, fold.alpha, controls.maxdepth, max_improvement)
        max_improvement, row_mask = tree.max_improvement, fold.assessment_mask
        majority_sides = _get_majority_sides(tree.node_arrays, controls.maxsurrogate)
        arrays = convert_tree(
            tree.node_arrays, None, ordered_mask, controls.usesurrogate, majority_sides
        ).arrays
        leaf_indices = arrays.route_matrix(data.x[:, row_mask]).astype(np.int64)
        sums += _sum_errors(
            tree,
            config.criterion,
            leaf_indices,
            data.y[row_mask],
            weights[row_mask],
            fold.thresholds,
        )
    errors, squared_errors = sums
    return errors, np.sqrt(np.maximum(squared_errors - errors * errors / weights.sum(), 0))


def _get_majority_sides(node_arrays: NodeArrays, maxsurrogate: int) -> Sides:
    """Return each node's side with more weight; right on a tie, or if `maxsurrogate` is 0."""
    nodes = node_arrays.nodes
    left_mask = (nodes["left_weight"] > nodes["right_weight"]) & (maxsurrogate > 0)
    return np.where(left_mask, LEFT, RIGHT).astype(np.uint8)


def _sum_errors(
    tree: PrunedTree,
    criterion: Criterion,
    node_indices: Ints,
    y: Floats,
    weights: Floats,
    thresholds: Floats,
) -> Floats:
    """Return the weighted sums of errors and of squared errors, with shape (2, threshold_count).

    `node_indices` holds the leaves of the rows with outcomes `y` and `weights`. Each node on a
    row's path makes the prediction for one range of the descending `thresholds`, so its error
    is added to a difference array at the start of that range and subtracted at the end.
    """
    nodes, bin_count = tree.node_arrays.nodes, len(thresholds) + 1
    range_starts = np.searchsorted(-thresholds, -tree.complexity[nodes["parent"]], side="right")
    range_starts[0] = 0
    differences, stops = np.zeros((2, bin_count)), np.full(len(node_indices), bin_count - 1)
    while len(node_indices):
        errors = criterion.compute_errors(y, nodes["value"][node_indices])
        starts = range_starts[node_indices]
        for difference, values in zip(differences, (errors, errors * errors), strict=True):
            terms = values * weights * (starts < stops)
            start_sums = np.bincount(starts, terms, bin_count)
            difference += start_sums - np.bincount(stops, terms, bin_count)
        non_root_mask = node_indices > 0
        node_indices, stops = nodes["parent"][node_indices[non_root_mask]], starts[non_root_mask]
        y, weights = y[non_root_mask], weights[non_root_mask]
    return np.cumsum(differences, axis=1)[:, :-1]
