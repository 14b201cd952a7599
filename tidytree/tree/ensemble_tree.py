"""Build the public `Tree` for one tree of an ensemble."""

from typing import Any

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from tidytree.core.arrays import Floats
from tidytree.core.columns import Column, ColumnType
from tidytree.core.table import Schema
from tidytree.tree.complexity import compute_complexities, compute_cp_table, normalize_risks
from tidytree.tree.kernels.dtypes import PRIMARY, SURROGATE
from tidytree.tree.topology import Topology
from tidytree.tree.tree import Tree
from tidytree.tree.tree_data import FallbackRule, NodeStatistics, SplitStatistics, TreeData
lazy from tidytree.tree.tree_arrays import TreeArrays


def build_ensemble_tree(
    arrays: TreeArrays,
    schema: Schema,
    outcome_type: ColumnType,
    outcome_name: str,
    *,
    row_counts: NDArray[Any] | None = None,
    risks: NDArray[Any] | None = None,
    gains: NDArray[Any] | None = None,
    values_below: NDArray[Any] | None = None,
    values_above: NDArray[Any] | None = None,
    fallback_rule: FallbackRule = "default",
) -> Tree:
    """Return a `Tree` for the single tree in `arrays`, deriving the statistics that are omitted.

    Parameters
    ----------
    arrays
        From `TreeArrays.extract_tree`. Internal nodes also need covers and values.
    schema
        The predictors, in the order of the variable indices.
    outcome_type, outcome_name
        For a factor, ``arrays.values`` are class probabilities. Otherwise they have one column.
    row_counts : shape (node_count,)
        The default is the covers.
    risks : shape (node_count,)
        The default is the misclassified cover or, in regression, the total gain of the subtree.
    gains : shape (split_count,)
        The reduction in impurity, in the units of `risks` in regression. The default is that of
        the Gini index or the sum of squares, from the covers and values.
    values_below, values_above : shape (split_count,)
        The training values adjacent to each threshold, which is printed with the fewest digits
        that separate them. `values_above` defaults to the mirror image of `values_below`, which
        suits a midpoint. Without either, thresholds are printed exactly.
    fallback_rule
        What `Tree.path` calls the direction of missing values.
    """
    arrays = evolve(arrays, covers=arrays.covers.astype(float), values=arrays.values.astype(float))
    covers, values, splits = arrays.covers, arrays.values, arrays.splits
    topology, split_nodes = Topology.from_arrays(arrays), splits["node"]
    primary_mask = topology.primary_indices[split_nodes] == np.arange(len(splits))
    if row_counts is None:
        row_counts = covers.astype(np.int64) if Column(covers).is_integer_valued() else covers
    if gains is None:
        children = topology.children[split_nodes]
        squared_distances = np.square(values[children] - values[split_nodes, None]).sum(axis=2)
        gains = (covers[children] * squared_distances).sum(axis=1)
    improvements = gains.astype(float)
    if outcome_type.is_factor:
        estimates, class_weights = values.argmax(axis=1).astype(float), values * covers[:, None]
        # Rounding restores integer counts, so that a split that corrects no row has complexity 0.
        risks = (covers * (1 - values.max(axis=1))).round(9) if risks is None else risks
    else:
        estimates, class_weights = values[:, 0], values[:, :0]
        risks = _sum_subtree_gains(topology, improvements) if risks is None else risks
        improvements /= np.where(risks[split_nodes] > 0, risks[split_nodes], np.inf)
    risks = risks.astype(float)
    complexities = compute_complexities(topology.children, risks)

    unknown = np.full(len(splits), np.nan)
    values_below = unknown if values_below is None else values_below.astype(float)
    if values_above is None:
        # The margin covers the rounding of the midpoint, so that the true value is never exceeded.
        thresholds = splits["threshold"]
        values_above = 2 * thresholds - values_below - 4 * np.abs(np.spacing(thresholds))
    data = TreeData(
        arrays=arrays,
        unused_splits=splits[:0],
        node_statistics=NodeStatistics(
            row_counts, risks, normalize_risks(complexities, risks[0]), estimates, class_weights
        ),
        split_statistics=SplitStatistics(
            np.where(primary_mask, PRIMARY, SURROGATE).astype(np.uint8),
            row_counts[split_nodes] * primary_mask,
            np.where(primary_mask, improvements, np.nan),
            unknown,
            values_below,
            values_above.astype(float),
        ),
        cp_table=frozendict(compute_cp_table(topology.children, risks, complexities, 0.0)[1]),
        schema=schema,
        outcome_type=outcome_type,
        outcome_name=outcome_name,
        fallback_rule=fallback_rule,
    )
    return Tree(data)


def _sum_subtree_gains(topology: Topology, gains: Floats) -> Floats:
    """Return for each node the sum of the `gains` of the primary splits in its subtree."""
    totals = np.zeros(len(topology.children))
    for index in np.flatnonzero(topology.internal_mask)[::-1]:
        left, right = topology.children[index]
        totals[index] = gains[topology.primary_indices[index]] + totals[left] + totals[right]
    return totals
