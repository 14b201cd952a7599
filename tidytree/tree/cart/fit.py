"""Fit one CART tree."""

from collections.abc import Mapping

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Floats
from tidytree.core.columns import ColumnType
from tidytree.core.errors import emit_warning, format_count
from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.table import Table
from tidytree.tree.cart.builder import grow_tree
from tidytree.tree.cart.controls import Controls
from tidytree.tree.cart.conversion import convert_tree
from tidytree.tree.cart.criteria import Criterion, Impurity
from tidytree.tree.cart.cross_validation import cross_validate, draw_folds, explain_invalid_folds
from tidytree.tree.cart.node_arrays import NodeArrays
from tidytree.tree.cart.preparation import prepare_build
from tidytree.tree.cart.pruning import PrunedTree, prune_to_limits
from tidytree.tree.complexity import compute_cp_table, normalize_risks
from tidytree.tree.predictor_matrix import get_ordered_mask
from tidytree.tree.tree_data import NodeStatistics, SplitStatistics, TreeData

# Testing the first rows rejects most non-integer columns without a full scan.
_INTEGER_PRECHECK_ROW_COUNT = 64


def fit_cart(
    design: Design, controls: Controls, stream: RandomStream, dropped_row_count: int, caller: str
) -> TreeData:
    """Grow, prune and optionally cross-validate rpart's tree on the validated `design`.

    `stream` draws the folds. `dropped_row_count` is the number of rows that validation removed.
    """
    data, config = prepare_build(design, controls, caller)
    row_count = len(data.y)
    fold_indices = draw_folds(controls.xval, design, stream, caller)
    # Growing reorders `entries` in place, and cross-validation needs the original order.
    unpruned = grow_tree(
        data if fold_indices is None else evolve(data, entries=data.entries.copy()), config
    )
    root = unpruned.nodes[0]
    alpha = controls.cp * root["risk"]
    pruned = prune_to_limits(unpruned, alpha, controls.maxdepth)
    node_arrays = pruned.node_arrays
    nodes, splits = node_arrays.nodes, node_arrays.splits

    children = nodes["left"][:, None] + (0, 1)
    complexities, cp_table = compute_cp_table(children, nodes["risk"], pruned.complexity, alpha)
    if fold_indices is not None:
        errors = np.zeros((2, 1))
        if len(nodes) > 1 and (reason := explain_invalid_folds(design, fold_indices)):
            errors = np.full((2, len(complexities)), np.nan)
            emit_warning(
                f"{caller} left xerror and xstd missing because {reason}. "
                "Choose cost_complexity with tune_grid() instead."
            )
        elif len(nodes) > 1:
            errors = np.array(
                cross_validate(
                    data, config, fold_indices, complexities, alpha, pruned.max_improvement
                )
            )
        cp_table["xerror"], cp_table["xstd"] = normalize_risks(errors, root["risk"])

    if row_count < controls.minsplit <= root["weight"] and root["risk"] > 0:
        emit_warning(
            f"{caller} made no split because min_n (minsplit) counts rows, not weight: it is "
            f"{controls.minsplit:,}, but the row count is {row_count:,}. "
            "Lower min_n, or repeat rows instead of weighting them."
        )
    schema, outcome_type = design.predictors.schema, design.outcome.type
    probabilities = compute_node_probabilities(node_arrays, config.criterion, outcome_type)
    arrays, unused_splits, source_indices = convert_tree(
        node_arrays, probabilities, get_ordered_mask(schema), controls.usesurrogate
    )
    return TreeData(
        arrays=arrays,
        unused_splits=unused_splits,
        node_statistics=NodeStatistics(
            nodes["row_count"].copy(),
            nodes["risk"].copy(),
            normalize_risks(pruned.complexity, root["risk"]),
            nodes["value"].copy(),
            node_arrays.class_counts,
        ),
        split_statistics=SplitStatistics._make(
            splits[name][source_indices]
            for name in ("kind", "count", "improve", "gain", "below", "above")
        ),
        cp_table=frozendict(cp_table),
        schema=schema,
        outcome_type=outcome_type,
        outcome_name=design.outcome_name,
        dropped_row_count=dropped_row_count,
        integer_ranges=_compute_integer_ranges(design.predictors, data.x, node_arrays),
        no_split_reason=_explain_no_split(unpruned, pruned, controls),
    )


def compute_node_probabilities(
    node_arrays: NodeArrays, criterion: Criterion, outcome_type: ColumnType
) -> Floats | None:
    """Return class probabilities of shape (node_count, level_count), or None in regression."""
    if not isinstance(criterion, Impurity):
        return None
    probabilities = np.zeros((len(node_arrays.nodes), len(outcome_type.levels)))
    class_weights = node_arrays.class_counts * criterion.probability_factors
    # R sums in extended precision, which affects how printed values such as 0.125 round.
    totals = class_weights.sum(axis=1, keepdims=True, dtype=np.longdouble).astype(np.float64)
    probabilities[:, : criterion.class_count] = class_weights / totals
    return probabilities


def _compute_integer_ranges(
    predictors: Table, x: Floats, node_arrays: NodeArrays
) -> Mapping[str, tuple[float, float]]:
    """Return the range of each primary split variable that has only integers in `predictors`.

    `x` is their matrix.
    """
    names = list(predictors.columns)
    primary_indices = node_arrays.nodes["primary"][node_arrays.internal_mask]
    indices = np.unique(node_arrays.splits["variable"][primary_indices])
    first_values = x[indices, :_INTEGER_PRECHECK_ROW_COUNT]
    indices = indices[~(np.floor(first_values) < first_values).any(axis=1)]
    return frozendict(
        (names[index], (float(np.fmin.reduce(column.values)), float(np.fmax.reduce(column.values))))
        for index in indices.tolist()
        if not (column := predictors[names[index]]).type.is_factor and column.is_integer_valued()
    )


def _explain_no_split(unpruned: NodeArrays, pruned: PrunedTree, controls: Controls) -> str | None:
    """Return the reason why the root of `pruned` is a leaf, or None if it is not."""
    root = unpruned.nodes[0]
    if pruned.node_arrays.internal_mask[0]:
        return None
    if root["risk"] == 0:
        return "every row has the same outcome"
    if root["row_count"] < controls.minsplit:
        row_count_text = format_count(root["row_count"], "row")
        return f"{row_count_text} is fewer than min_n (minsplit), {controls.minsplit}"
    if root["is_splittable"] and not unpruned.internal_mask[0]:
        return (
            "no predictor separates the outcome and leaves "
            f"{format_count(controls.minbucket, 'row')} (minbucket) on each side"
        )
    if root["is_splittable"] and pruned.complexity[0] <= 0:
        return "the best split would make the same prediction on both sides"
    return f"no split removes more than cost_complexity (cp), {controls.cp:g}, of the error"
