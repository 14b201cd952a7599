"""A user's function of the DataFrame, as an expression if it can be traced and else as it is."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from tidytree.core.columns import Column
from tidytree.core.dataframes.conversion import read_column
from tidytree.core.errors import TidytreeError, TidytreeValueError
from tidytree.core.expressions import list_column_names
from tidytree.core.storable import NotStorableError
from tidytree.core.table import Table
from tidytree.recipes.computations import Computation, ExpressionComputation
from tidytree.recipes.function_copies import copy_function, is_importable
from tidytree.recipes.picklable_function import PicklableFunction
from tidytree.recipes.tracing.tracer import has_equal_values, trace_function
from tidytree.recipes.tracing.values import UntraceableError
from tidytree.recipes.training_data import TrainingData

_RELATIVE_TOLERANCE = 1e-9
_MAX_PROBED_COLUMNS = 3
_MUTABLE_TYPES = (dict, list, set, np.ndarray, pd.Series, pd.DataFrame)


class FunctionCallError(TidytreeValueError):
    """A user's function raised an exception."""


@frozen(eq=False)
class UserFunction:
    """`function` of a DataFrame, or a constant, whose result `label` describes in messages."""

    function: Any
    label: str
    caller: str

    def compute_column(self, frame: pd.DataFrame) -> Column:
        """Return the result for `frame`."""
        index = frame.index
        try:
            values = self.function(frame) if callable(self.function) else self.function
            series = pd.DataFrame(index=index).assign(values=values)["values"]
        except Exception as error:
            raise FunctionCallError(
                f"{self.caller} could not compute {self.label!r}: {type(error).__name__}: {error}"
            ) from error
        return read_column(series, self.label, self.caller)

    def compare_result(self, frame: pd.DataFrame, expected: Column) -> bool | None:
        """Return whether the result for `frame` is `expected`, or None if the function fails."""
        try:
            actual = self.compute_column(frame)
        except TidytreeError:
            return None
        return has_equal_values(actual, expected, _RELATIVE_TOLERANCE)


@frozen(eq=False)
class UntracedComputation(Computation):
    """A call of `function`, which has no expression for the `reason` that completes a message."""

    function: UserFunction
    input_names: tuple[str, ...]
    reason: str

    def __call__(self, *columns: Column) -> Sequence[Column]:
        """Return the result for the input `columns`."""
        table = Table(dict(zip(self.input_names, columns, strict=True)), np.arange(len(columns[0])))
        return [self.function.compute_column(table.to_frame())]

    def _to_stored(self) -> None:
        raise NotStorableError(
            f"the function for {self.function.label!r} cannot be traced, because {self.reason}.\n"
            "Use the operations that step_mutate() lists, or compute the column beforehand"
        )


def train_function(
    function: Any, label: str, table: Table, frame: pd.DataFrame, training: TrainingData
) -> tuple[tuple[str, ...], Computation, Column]:
    """Return the columns of `table` that `function` needs, its computation and its result.

    `frame` is `table` as a DataFrame. Raises an error if `function` can be neither traced nor
    applied to each row separately.
    """
    user_function = UserFunction(function, label, training.caller)
    input_names, result = _find_inputs(user_function, table, frame, training.roles.predictors)
    function = function.__wrapped__ if isinstance(function, PicklableFunction) else function
    try:
        traced = function if callable(function) else lambda _: function
        expression = trace_function(traced, table, frame, result)
    except UntraceableError as error:
        reason = str(error)
    else:
        # A column that only a statistic reads remains an input, so that outcome leakage is found.
        names = {*input_names, *list_column_names([expression])}
        input_names = tuple(filter(names.__contains__, table.columns))
        return input_names, ExpressionComputation(input_names, (expression,)), result
    if not training.skip and not _is_row_wise(
        user_function, table.select_columns(input_names), result
    ):
        raise TidytreeValueError(
            f"{training.caller} computes different values of {label!r} for some rows alone than "
            "within the full data, so results would depend on the other rows of a batch. Its "
            f"training statistics cannot be stored, because {reason}.\n"
            "Compute the column beforehand, or use only the operations that step_mutate() lists."
        )
    if callable(function) and not is_importable(function):
        snapshot = PicklableFunction(copy_function(function, _copy_mutable))
        user_function = UserFunction(snapshot, label, training.caller)
    return input_names, UntracedComputation(user_function, input_names, reason), result


class _RecordingFrame(pd.DataFrame):
    """A DataFrame that records the keys passed to ``__getitem__``."""

    _metadata = ["_accessed_keys"]  # noqa: RUF012
    _accessed_keys: list[Any]

    def __getitem__(self, key: Any) -> Any:
        self._accessed_keys.extend(key if isinstance(key, list) else [key])
        return super().__getitem__(key)


def _find_inputs(
    function: UserFunction, table: Table, frame: pd.DataFrame, predictor_names: Sequence[str]
) -> tuple[tuple[str, ...], Column]:
    """Return the names of the columns of `frame` that `function` reads, and its result."""
    recorder, all_names = _RecordingFrame(frame.copy(deep=False)), tuple(table.columns)
    recorder._accessed_keys = []
    result = function.compute_column(recorder)
    accessed_names = {key for key in recorder._accessed_keys if isinstance(key, str)}
    predictor_names = list(filter(set(all_names).__contains__, predictor_names))
    # An operation needs at least one input for its row count. Methods such as eval() bypass the
    # recording, so a candidate set is accepted only if it reproduces the result.
    candidates = accessed_names or set(predictor_names[:1]), accessed_names.union(predictor_names)
    for candidate_names in candidates:
        input_names = tuple(name for name in all_names if name in candidate_names)
        if input_names and function.compare_result(frame[list(input_names)], result):
            return input_names, result
    return all_names, result


def _is_row_wise(function: UserFunction, table: Table, result: Column) -> bool:
    """Return whether `function` reproduces `result` on subsets of the rows of `table`.

    A failure on a subset is no evidence: it is an error for new data too, not a wrong result.
    """
    if (row_count := len(table)) < 2:
        return True
    # A statistic often affects only the extreme or the missing values.
    row_indices = {0, row_count // 2, row_count - 1}
    for column in list(table.columns.values())[:_MAX_PROBED_COLUMNS]:
        missing_mask, values = column.get_missing_mask(), column.values
        lowest = np.where(missing_mask, np.inf, values).argmin()
        highest = np.where(missing_mask, -np.inf, values).argmax()
        row_indices.update(map(int, (lowest, highest, missing_mask.argmax())))
    subsets = [np.arange(row_count)[::-2], *np.array(sorted(row_indices))[:, None]]
    return all(
        function.compare_result(table.take_rows(rows).to_frame(), result.take_rows(rows))
        is not False
        for rows in subsets
    )


def _copy_mutable(value: Any) -> Any:
    return copy(value) if isinstance(value, _MUTABLE_TYPES) else value
