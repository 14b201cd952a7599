"""Export the nodes, splits and variable importances of a tree as pandas objects."""

from typing import Any

import numpy as np
import pandas as pd

from tidytree.core.columns import Column
from tidytree.tree.export.nodes import build_nodes
from tidytree.tree.export.text import format_rpart_condition
from tidytree.tree.kernels.dtypes import COMPETITOR, PRIMARY
from tidytree.tree.topology import LEFT
from tidytree.tree.tree_data import TreeData

# pd.Series is not subscriptable at run time. The alias keeps signatures safe to introspect.
type ImportanceSeries = pd.Series[float]


def build_node_table(tree: TreeData) -> pd.DataFrame:
    """Return R's ``frame`` for `tree`."""
    topology, statistics = tree.topology, tree.node_statistics
    node_order = topology.compute_depth_first_order()
    # A leaf's primary split index is -1, which selects the appended entries.
    variable_indices = np.append(tree.arrays.splits["variable"], -1)[topology.primary_indices]
    predictions: Any = statistics.estimates[node_order]
    if tree.outcome_type.is_factor:
        predictions = Column(predictions.astype(np.int64), tree.outcome_type).to_pandas()
    return pd.DataFrame(
        {
            "node": topology.numbers[node_order],
            "var": np.array([*tree.schema, "<leaf>"])[variable_indices[node_order]],
            "n": statistics.row_counts[node_order],
            "wt": tree.arrays.covers[node_order],
            "dev": statistics.risks[node_order],
            "yval": predictions,
            "complexity": statistics.complexities[node_order],
        }
    )


def build_split_table(tree: TreeData) -> pd.DataFrame:
    """Return R's ``splits`` for `tree`, with the node number and kind of each split."""
    rows = [
        (
            node.number,
            split.kind,
            split.variable,
            split.improvement,
            split.threshold,
            split.row_count,
            split.adjusted_agreement,
            format_rpart_condition(split, LEFT),
        )
        for node in build_nodes(tree).values()
        for split in node.splits
    ]
    columns = ["node", "kind", "var", "improve", "threshold", "count", "adj", "left"]
    return pd.DataFrame(rows, columns=columns)


def compute_variable_importance(tree: TreeData) -> ImportanceSeries:
    """Return R's ``variable.importance`` for `tree`.

    A surrogate contributes the primary split's improvement times its own adjusted agreement.
    """
    splits, statistics = tree.splits, tree.split_statistics
    node_indices, kinds = splits["node"], statistics.kinds
    improvements = statistics.improvements[tree.topology.primary_indices[node_indices]]
    if not tree.outcome_type.is_factor:
        improvements = improvements * tree.node_statistics.risks[node_indices]
    # The surrogates of an ensemble's tree have no recorded agreement.
    factors = np.where(kinds == PRIMARY, 1.0, np.nan_to_num(statistics.adjusted_agreements))
    contributions = np.where(kinds == COMPETITOR, 0.0, improvements * factors)
    # Rounding decides the order of tied variables, so the order of summation is fixed.
    order = np.lexsort((node_indices, kinds, tree.topology.depths[node_indices]))
    totals = pd.Series(
        np.bincount(splits["variable"][order], contributions[order], len(tree.schema)),
        index=list(tree.schema),
        dtype=float,
        name="importance",
    )
    return totals[totals > 0].sort_values(ascending=False, kind="stable")
