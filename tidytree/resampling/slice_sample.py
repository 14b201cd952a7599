"""Random row sampling that matches dplyr."""

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from tidytree.core.arrays import group_indices_by_code
from tidytree.core.dataframes.conversion import as_frame
from tidytree.core.errors import TidytreeValueError, format_count
from tidytree.core.rcompat.random import resolve_stream
from tidytree.core.validation import validate_choice, validate_integer, validate_number

_MAX_CELL_COUNT = 10**9


def slice_sample(
    # DataFrameGroupBy is generic only in the type stubs.
    data: pd.DataFrame | DataFrameGroupBy,  # type: ignore[type-arg]
    *,
    n: int | None = None,
    prop: float | None = None,
    replace: bool = False,
    seed: int | None = None,
) -> pd.DataFrame:
    """Sample the same rows as dplyr's ``slice_sample()``.

    Parameters
    ----------
    data
        A DataFrame, or a GroupBy to sample from each group. Rows with a missing key form a group.
    n, prop
        The number or the proportion of rows; the default is one row. A negative value is the
        amount to exclude. Without `replace`, the sample is limited to the number of rows.
    replace
        Whether to sample with replacement.
    seed
        As in `initial_split`.

    Returns
    -------
    pandas.DataFrame
        The rows in sample order, with their index labels.
    """
    caller = "slice_sample()"
    if n is not None and prop is not None:
        raise TidytreeValueError(f"{caller} takes n or prop, not both.")
    n = validate_integer(1 if n is None else n, "n", caller)
    prop = None if prop is None else validate_number(prop, "prop", caller)
    validate_choice(replace, "replace", caller, (True, False))
    if isinstance(data, DataFrameGroupBy):
        frame = as_frame(data.obj, caller)
        group_codes = np.asarray(data.ngroup().fillna(data.ngroups), dtype=np.int64)
        group_rows = group_indices_by_code(group_codes)
    else:
        frame = as_frame(data, caller)
        group_rows = [np.arange(len(frame))]
    sample_sizes = [
        _resolve_sample_size(n if prop is None else len(rows) * prop, len(rows))
        for rows in group_rows
    ]
    if replace and sum(sample_sizes) * frame.shape[1] >= max(_MAX_CELL_COUNT, frame.size + 1):
        raise TidytreeValueError(
            f"{caller} would create {sum(sample_sizes):,} rows of "
            f"{format_count(frame.shape[1], 'column')}; a sample larger than the data must have "
            f"fewer than {_MAX_CELL_COUNT:,} values.\nReduce n or prop."
        )
    stream, samples = resolve_stream(seed, caller), []
    for rows, size in zip(group_rows, sample_sizes, strict=True):
        if replace and len(rows):
            samples.append(rows[stream.sample_with_replacement(len(rows), size)])
        else:
            samples.append(rows[stream.sample_without_replacement(len(rows), min(size, len(rows)))])
    return frame.take(np.concatenate(samples))


def _resolve_sample_size(requested_size: float, row_count: int) -> int:
    """Truncate `requested_size` toward 0, and subtract it from `row_count` if it is negative."""
    if requested_size >= 0:
        return int(requested_size)
    return max(int(np.ceil(row_count + requested_size)), 0)
