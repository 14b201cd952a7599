"""Evaluate expressions for every row at every grid point, without repeating any work.

A value has the shape of what it depends on: () for a constant, (row_count, 1) for the rows,
(1, point_count) for the grid, or (row_count, point_count) for both.
"""

from collections.abc import Callable, Container, Mapping, Sequence, Set
from functools import partial
from typing import Any

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column
from tidytree.core.expressions import (
    FUNCTIONS,
    ColumnReference,
    Expression,
    FunctionCall,
    LinearCombination,
    Validation,
    sort_nodes,
)
from tidytree.core.expressions.operands import get_numbers
from tidytree.core.prediction_expressions import NoExpressionError
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.core.table import Table
from tidytree.tree.tree_sum import TreeSum
lazy from tidytree.tree.ensemble_sums import add_ensemble_values
lazy from tidytree.tree.kernels.grid_descent import add_grid_values
lazy from tidytree.tree.tree_arrays import MAX_PATHS_PER_CALL

# A descent with a grid costs about as much as this many without one.
_PATHS_PER_GRID_DESCENT = 8
# For fewer points, such as the levels of most factors, predicting at each one is faster.
_MIN_POINTS_FOR_GRID_DESCENT = 6
_MAX_CACHED_VALUE_COUNT = 2**23
_ROWS, _GRID = 1, 2


class GridEvaluator:
    """The prediction columns `output_names` of `outputs`, for rows of `table` and for any grid.

    A row that any of `outputs` would reject has missing predictions.
    """

    def __init__(
        self, outputs: Mapping[str, Expression], output_names: Sequence[str], table: Table
    ) -> None:
        validations = [
            node
            for node in sort_nodes(outputs.values())
            if isinstance(node, Validation) and node.severity == "error"
        ]
        conditions = [node.operands[1] for node in validations]
        # The operands of a disjunction are tested separately, because they are mostly smaller.
        operands = [
            operand
            for condition in conditions
            for operand in (condition.children if _is_call(condition, "or") else [condition])
        ]
        roots = _remove_nodes([*map(outputs.__getitem__, output_names), *operands], validations)
        self._outputs, self._conditions = roots[: len(output_names)], roots[len(output_names) :]
        self._nodes, self._table = sort_nodes(roots), table
        self._last_readers = {child: node for node in self._nodes for child in node.children}
        for root in roots:
            self._last_readers.pop(root, None)
        # The values of nodes for all rows of `table`, without a grid.
        self._row_values: dict[Expression, Column] = {}

    def bind_grid(self, grid: Table) -> Callable[[Ints], Floats]:
        """Return a function of row indices, whose result has shape (outputs, rows, len(grid)).

        Raise a `NoExpressionError` if a tree reads a value that depends on both a row and `grid`.
        """
        dependencies: dict[Expression, int] = {}
        for node in self._nodes:
            flags = 0
            for child in node.children:
                flags |= dependencies[child]
            if type(node) is ColumnReference:
                flags = _GRID if node.name in grid.columns else _ROWS
            elif type(node) is TreeSum:
                if _ROWS | _GRID in map(dependencies.__getitem__, node.children):
                    raise NoExpressionError("a tree on a function of the grid and other columns")
                flags = _ROWS | _GRID
            dependencies[node] = flags
        grid_nodes = {node for node, flags in dependencies.items() if flags & _GRID}
        return partial(self._predict_grid, grid, grid_nodes)

    def _predict_grid(self, grid: Table, grid_nodes: Set[Expression], row_indices: Ints) -> Floats:
        rows, shape = self._table.take_rows(row_indices), (len(row_indices), len(grid))
        # Otherwise, profiles of all columns would each compute the nodes of all other columns.
        uses_cache = len(rows) * len(self._nodes) <= _MAX_CACHED_VALUE_COUNT and np.array_equal(
            row_indices, np.arange(len(self._table))
        )
        cache = self._row_values if uses_cache else {}
        values = {node: column for node, column in cache.items() if node not in grid_nodes}
        tree_sums: dict[tuple[Any, ...], Floats] = {}
        with np.errstate(all="ignore"):
            for node in [node for node in self._nodes if node not in values]:
                operands = [values[child] for child in node.children]
                # An instance check on these abstract classes would cost more than most nodes.
                if type(node) is ColumnReference:
                    is_grid = node.name in grid.columns
                    column = (grid if is_grid else rows)[node.name]
                    axis_shape = (1, -1) if is_grid else (-1, 1)
                    values[node] = Column(column.values.reshape(axis_shape), column.type)
                elif type(node) is TreeSum:
                    # One descent gives every output of the trees.
                    key = (*node.chunks, *node.variables, node.initial)
                    if key not in tree_sums:
                        tree_sums[key] = _sum_trees(node, operands, shape)
                    values[node] = Column(tree_sums[key][node.output_index])
                else:
                    values[node] = _compute_node(node, operands)
                if uses_cache and node not in grid_nodes:
                    cache[node] = values[node]
                for child in node.children:
                    if self._last_readers.get(child) is node:
                        values.pop(child, None)
        predictions = np.empty((len(self._outputs), *shape))
        for result, output in zip(predictions, self._outputs, strict=True):
            result[:] = values[output].values
        for condition in self._conditions:
            if (invalid_mask := np.abs(values[condition].values) > 0).any():
                np.copyto(predictions, np.nan, where=invalid_mask)
        return predictions


def _is_call(node: Expression, function: str) -> bool:
    return isinstance(node, FunctionCall) and node.function == function


def _remove_nodes(roots: Sequence[Expression], removed: Container[Expression]) -> list[Expression]:
    """Return `roots` with each of the `removed` nodes replaced by its first child."""
    results: dict[Expression, Expression] = {}
    for node in sort_nodes(roots):
        children = tuple(map(results.__getitem__, node.children))
        results[node] = children[0] if node in removed else node.replace_children(children)
    return list(map(results.__getitem__, roots))


def _compute_node(node: Expression, operands: Sequence[Column]) -> Column:
    """Return the value of `node`, with the broadcast shape of `operands`."""
    if type(node) is LinearCombination:
        sums: dict[tuple[int, ...], Any] = {(): np.float64(node.intercept)}
        for weight, numbers in zip(node.weights, map(get_numbers, operands), strict=True):
            sums[numbers.shape] = sums.get(numbers.shape, 0.0) + weight * numbers
        return Column(np.asarray(sum(sorted(sums.values(), key=np.size))))
    if not operands or (type(node) is FunctionCall and FUNCTIONS[node.function].ufunc):
        return node.compute(*operands)
    shape = np.broadcast_shapes(*(column.values.shape for column in operands))
    result = node.compute(
        *(
            Column(np.broadcast_to(x.values, shape).ravel(), x.type) if x.values.ndim else x
            for x in operands
        )
    )
    return Column(result.values.reshape(shape), result.type) if result.values.ndim else result


def _sum_trees(node: TreeSum, operands: Sequence[Column], shape: tuple[int, int]) -> Floats:
    """Return every output of `node`, with shape (output_count, *shape)."""
    row_count, point_count = shape
    x, grid_slots = np.empty((row_count, len(operands))), np.full(len(operands), -1)
    grid_rows: list[Floats] = []
    for index, column in enumerate(operands):
        if column.values.ndim and column.values.shape[1] > 1:
            grid_slots[index] = len(grid_rows)
            grid_rows.append(column.values[0])
        else:
            x[:, index] = column.values.ravel()
    grid = np.array(grid_rows, np.float64).reshape(-1, point_count)
    totals = np.full((node.chunks[0].values.shape[1], *shape), node.initial)
    if point_count < _MIN_POINTS_FOR_GRID_DESCENT:
        for index, point in enumerate(grid.T):
            x[:, grid_slots >= 0] = point
            sums = np.full((row_count, len(totals)), node.initial)
            add_ensemble_values(node.chunks, x.T, sums)
            totals[:, :, index] = sums.T
        return totals
    stack = np.empty((point_count, 2), np.int64)
    step = MAX_PATHS_PER_CALL // (_PATHS_PER_GRID_DESCENT * row_count) + 1
    for trees in node.chunks:
        arrays = trees.splits, trees.level_branches, trees.values
        for start in range(0, len(trees), step):
            raise_if_cancelled()
            offsets = trees.offsets[start : start + step + 1]
            add_grid_values(offsets, *arrays, x, grid_slots, grid, totals, stack)
    return totals
