"""Evaluation of a function on each group of a GroupBy, and assembly of the result table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from tidytree.core.dataframes.construction import build_frame
from tidytree.core.errors import TidytreeValueError, capture_warnings, emit_warning, format_list
from tidytree.scoring.input_conversion import FrameOrGroupBy
from tidytree.scoring.metric_input import MetricInput

# Lists or arrays of equal length, by column name.
type ResultColumns = Mapping[str, Any]


def call_with_unique_warnings[T](function: Callable[[], T]) -> T:
    """Return ``function()``, emitting each tidytree warning once and no numpy 0/0 warnings.

    As a context manager, this would attribute the warnings to contextlib instead of the user.
    """
    with capture_warnings() as messages, np.errstate(all="ignore"):
        result = function()
    for message in dict.fromkeys(messages):
        emit_warning(message)
    return result


def compute_by_group(
    data: FrameOrGroupBy,
    inputs: MetricInput,
    compute_columns: Callable[[MetricInput], ResultColumns],
    frame_type: type[pd.DataFrame] = pd.DataFrame,
) -> pd.DataFrame:
    """Apply `compute_columns` to the `inputs` of each group of `data`.

    Return a `frame_type` with the group keys followed by the concatenated results.
    """
    keys, groups = _split_groups(data, inputs)
    # With zero groups, the empty input still determines the column names.
    results = call_with_unique_warnings(lambda: list(map(compute_columns, groups or [inputs])))
    if keys is None:
        return build_frame(frame_type, results[0])
    if name_conflicts := [name for name in results[0] if name in keys.columns]:
        raise TidytreeValueError(
            f"The group keys {format_list(name_conflicts)} conflict with result columns.\n"
            "Rename them before grouping."
        )
    row_counts = [count_result_rows(result) for result in results[: len(keys)]]
    keys = keys.take(np.arange(len(keys)).repeat(row_counts)).reset_index(drop=True)
    columns = {name: values[: len(keys)] for name, values in concatenate_results(results).items()}
    return frame_type(keys.assign(**columns))


def count_result_rows(result: ResultColumns) -> int:
    """Return the length of the columns of `result`."""
    return len(next(iter(result.values())))


def concatenate_results(results: Sequence[ResultColumns]) -> ResultColumns:
    """Concatenate the rows of `results`, which have the same columns."""
    return {name: _concatenate_values([result[name] for result in results]) for name in results[0]}


def _concatenate_values(chunks: list[Any]) -> Any:
    """Concatenate `chunks`, either lists or arrays, into one object of the same type."""
    if isinstance(chunks[0], list):
        return [value for chunk in chunks for value in chunk]
    return np.concatenate(chunks)


def _split_groups(
    data: FrameOrGroupBy, inputs: MetricInput
) -> tuple[pd.DataFrame | None, list[MetricInput]]:
    """Return the group keys (None if ungrouped) and the `inputs` of each group of `data`.

    As in R, rows with a missing key form a group.
    """
    if not isinstance(data, DataFrameGroupBy):
        return None, [inputs]
    groups = data.obj.groupby(data.keys, level=data.level, sort=data.sort, dropna=False)
    row_counts = groups.size()
    order = groups.ngroup().to_numpy().argsort(kind="stable")
    group_indices = np.split(order, row_counts.to_numpy().cumsum())[:-1]
    keys = row_counts.index.to_frame(index=False)
    return keys, [inputs.take_rows(row_indices) for row_indices in group_indices]
