"""Routing of a table's rows through one tree, by the fastest kernel that applies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.threads import map_threads, partition_rows
from tidytree.core.table import Table
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.predictor_matrix import as_matrix
from tidytree.tree.row_blocks import map_row_blocks
from tidytree.tree.tree_arrays import TreeArrays
lazy from tidytree.tree.kernels.column_descent import STEP_DTYPE, descend_columns

# For fewer rows, building the steps takes longer than they save.
_MIN_ROWS_FOR_COLUMN_DESCENT, _MIN_ROWS_PER_SPLIT_FOR_COLUMN_DESCENT = 2**14, 8
_MAX_ROWS_PER_CALL = 2**16
# Prefetching a variable pays if at least this fraction of the rows read it.
_MIN_ROW_FRACTION_FOR_PREFETCH = 0.02


def route_table(tree: TreeArrays, predictors: Table) -> NDArray[np.integer]:
    """Return the index of the node of `tree` at which each row of `predictors` stops."""
    row_count = len(predictors)
    if (
        row_count >= _MIN_ROWS_FOR_COLUMN_DESCENT
        and 0 < len(tree.splits) <= row_count / _MIN_ROWS_PER_SPLIT_FOR_COLUMN_DESCENT
        and not np.isnan(tree.splits["threshold"]).any()
    ):
        return route_columns(tree, predictors)
    return map_row_blocks(
        lambda block: tree.route_matrix(as_matrix(block)), predictors, tree_count=1
    )


@np.errstate(all="ignore")
def route_columns(tree: TreeArrays, predictors: Table) -> Ints:
    """Return `route_table` for a `tree` with splits, none of them on an unordered factor.

    `predictors` has at least `ROWS_PER_TILE` rows.
    """
    variables, variable_indices = np.unique(tree.splits["variable"], return_inverse=True)
    columns = _read_variables(predictors, variables)
    addresses = np.array([values.ctypes.data for values in columns], np.int64)
    nodes = tree.splits["node"]
    surrogate_mask = np.diff(nodes, prepend=-1) == 0
    steps = _build_steps(tree, addresses[variable_indices], surrogate_mask)

    # The training data estimates how often a row reads each variable. It affects only the speed.
    read_counts = np.bincount(
        variable_indices, tree.covers[nodes] / tree.covers[0] * ~surrogate_mask
    )
    prefetch_addresses = addresses[read_counts >= _MIN_ROW_FRACTION_FOR_PREFETCH]
    mean_depth = int(np.nan_to_num(read_counts.sum()).clip(0, len(nodes)))

    row_stride, node_indices = columns[0].strides[0], np.empty(len(predictors), np.int64)
    arguments = steps, prefetch_addresses, row_stride, mean_depth + 1
    map_threads(
        lambda rows: descend_columns(*arguments, rows.start, rows.stop, node_indices),
        partition_rows(len(predictors), _MAX_ROWS_PER_CALL),
    )
    return node_indices


def _read_variables(predictors: Table, variables: NDArray[Any]) -> list[Floats]:
    """Return the values of the columns at `variables` as aligned arrays with equal strides."""
    names, columns = list(predictors.columns), []
    for name in map(names.__getitem__, variables):
        column = predictors[name]
        is_factor = column.type.is_factor
        values = as_matrix(predictors.select_columns([name]))[0] if is_factor else column.values
        columns.append(np.require(values, np.float64, "A"))
    if len({values.strides for values in columns}) > 1:
        return list(map(np.ascontiguousarray, columns))
    return columns


def _build_steps(tree: TreeArrays, addresses: Ints, surrogate_mask: NDArray[np.bool]) -> Records:
    """Return a step for each split of `tree`, reading at `addresses`, and then for each node."""
    split_count, node_count = len(tree.splits), len(tree.covers)
    # Few rows reach a surrogate, so the primary splits are adjacent, to share cache lines.
    order = surrogate_mask.argsort(kind="stable")
    stop_indices = np.arange(split_count, split_count + node_count)
    # A child is the index of a split, or the complement of a node's, which counts from the end.
    step_indices = np.concatenate([order.argsort(kind="stable"), stop_indices[::-1]])

    steps = np.zeros(split_count + node_count, STEP_DTYPE)
    split_steps, stop_steps = steps[:split_count], steps[split_count:]
    split_steps["threshold"] = tree.splits["threshold"][order]
    split_steps["children"] = step_indices[tree.splits["children"][order]]
    split_steps["address"], split_steps["node"] = addresses[order], -1
    stop_steps["children"] = stop_indices[:, None]
    stop_steps["address"], stop_steps["node"] = addresses[0], np.arange(node_count)
    return steps
