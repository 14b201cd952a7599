"""Steps that apply user-defined functions of the DataFrame."""

import ast
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen
from pandas.api.types import is_scalar

from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_list
from tidytree.core.expressions import ColumnError
from tidytree.core.storable import storable
from tidytree.core.table import Table
from tidytree.recipes.computations import Computation
from tidytree.recipes.operations import Learned, Operation, RowChange
from tidytree.recipes.training_data import TrainingData
from tidytree.recipes.user_functions import FunctionCallError, train_function


def step_mutate(training: TrainingData, /, **computations: Any) -> Learned:
    """Add or replace columns sequentially, as `pandas.DataFrame.assign` does.

    Training traces each function into a column expression, which can be saved and exported to SQL.
    Captured variables and statistics, such as ``d.x.mean()``, keep their training values. Tracing
    covers operators, numpy's ufuncs, ``np.where``, ``np.select``, ``pd.cut`` and ``pd.qcut``; the
    methods ``astype``, ``between``, ``case_when``, ``clip``, ``fillna``, ``isin``, ``isna``,
    ``map``, ``mask``, ``replace``, ``round`` and ``where``; common ``str`` and ``dt`` methods; and
    sums, means and extremes with ``axis=1``.

    Any other function runs as it is, and must compute each row independently of the others.
    A predictor cannot read the outcome.

    Parameters
    ----------
    **computations
        For each column name, a function of the DataFrame such as ``ratio=lambda d: d.a / d.b``,
        an expression such as ``pd.col("a") / pd.col("b")``, or a constant.
    """
    training.reject_columns(
        (name for name, value in computations.items() if not (callable(value) or is_scalar(value))),
        "needs a function or a constant for {}: an array of values cannot be applied to new data",
        "Compute the values from the columns, as in lambda d: d.a / d.b.",
    )
    column_names = {*training.table.columns, *computations}
    training.reject_columns(
        (name for name, value in computations.items() if _is_code_string(value, column_names)),
        "got a string of code for {}, which would be the same text in every row",
        'Write lambda d: d.a / d.b or pd.col("a") / pd.col("b"). For text, use lambda d: "a".',
    )
    table, frame, operations = training.table, training.table.to_frame(), []
    outcome_names = [name for name in training.roles.outcomes if name in table.columns]
    for name, function in computations.items():
        is_predictor = "predictor" in training.roles.get(name, (training.role,))
        hidden_names = outcome_names if is_predictor else []
        permitted_data = table.drop_columns(hidden_names), frame.drop(columns=hidden_names)
        try:
            input_names, compute, result = train_function(function, name, *permitted_data, training)
        except FunctionCallError:
            # If the function needs the outcome, train_steps() then reports the outcome leakage.
            input_names, compute, result = train_function(function, name, table, frame, training)
        operations.append(Operation(input_names, (name,), compute))
        new_frame = Table({name: result}, table.row_indices).to_frame()
        if name in table.columns:
            frame[name] = new_frame[name]
        else:
            # Inserting many columns would emit a PerformanceWarning.
            frame = pd.concat([frame, new_frame], axis=1)
        table = table.assign_columns({name: result})
    return Learned(operations, {"terms": list(computations)}, is_sequential=True)


def step_filter(training: TrainingData, *conditions: Callable[[pd.DataFrame], Any]) -> Learned:
    """Keep the training rows for which every condition is true.

    Conditions are traced as in `step_mutate`.

    Parameters
    ----------
    *conditions
        Functions of the DataFrame that return booleans, such as ``lambda d: d.age >= 18``, or
        expressions such as ``pd.col("age") >= 18``.
    """
    table, frame, operations = training.table, training.table.to_frame(), []
    for condition in conditions:
        names, compute, result = train_function(condition, "a condition", table, frame, training)
        if result.type.kind != "boolean" and len(result):
            raise TidytreeTypeError(
                f"{training.caller} needs conditions to be functions that return True or False, "
                "such as lambda d: d.x > 0."
            )
        operations.append((names, compute))
    input_names = tuple(dict.fromkeys(name for names, _ in operations for name in names))
    return Learned(row_change=RowChange(input_names, _RowFilter(tuple(operations))))


@storable("recipe_row_filter")
@frozen(eq=False)
class _RowFilter:
    """Keeps the rows that meet all `conditions`, each a computation after its input names."""

    conditions: tuple[tuple[tuple[str, ...], Computation], ...]

    def __call__(self, table: Table) -> Table:
        keep_mask = np.ones(len(table), dtype=bool)
        for names, compute in self.conditions:
            try:
                keep_mask &= compute(*map(table.__getitem__, names))[0].values == 1
            except ColumnError as error:
                raise TidytreeValueError(
                    f"step_filter() found that {format_list(names)} {error.problem}.\n{error.hint}"
                ) from None
        return table.take_rows(keep_mask)


def _is_code_string(value: object, column_names: Collection[str]) -> bool:
    """Return whether `value` is the text of an operation on some of `column_names`."""
    if not isinstance(value, str):
        return False
    try:
        root = ast.parse(value.strip(), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    nodes = list(ast.walk(root))
    functions = {
        child for node in nodes if isinstance(node, ast.Call) for child in ast.walk(node.func)
    }
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
    return not isinstance(root, ast.Name) and bool(names) and names.issubset(column_names)
