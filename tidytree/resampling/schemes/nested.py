"""Nested cross-validation: resampling within each split of another scheme."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from attrs import evolve

from tidytree.core.arrays import Ints
from tidytree.core.dataframes.conversion import snapshot_frame
from tidytree.core.errors import (
    TidytreeTypeError,
    TidytreeValueError,
    capture_warnings,
    emit_warning,
)
from tidytree.core.rcompat.random import resolve_stream, use_stream
from tidytree.resampling.resamples import Resamples, RowIndexGetter
from tidytree.resampling.size_limits import validate_split_count
from tidytree.resampling.splits import Split

_CALLER = "nested_cv()"


def nested_cv(
    data: pd.DataFrame,
    outside: Resamples | Callable[[pd.DataFrame], Resamples],
    inside: Callable[[pd.DataFrame], Resamples],
    *,
    seed: int | None = None,
) -> Resamples:
    """Resample the analysis rows of each outer split, to tune without using its assessment rows.

    Parameters
    ----------
    data
        The rows to resample.
    outside
        Resamples of `data`, or a scheme without data, such as ``vfold_cv(v=5)``.
    inside
        A scheme without data, or any function that maps a DataFrame to resamples of it. It
        receives each distinct analysis row once; duplicates of a row are put in the same set.
    seed
        As in `initial_split`.

    Returns
    -------
    Resamples
        The outer splits, each with `inner_resamples`.

    Examples
    --------
    >>> nested = nested_cv(load_data("iris"), outside=vfold_cv(v=5), inside=bootstraps(times=10))
    >>> len(nested[0].inner_resamples)
    10
    """
    data = snapshot_frame(data, _CALLER)
    with use_stream(resolve_stream(seed, _CALLER)), capture_warnings() as messages:
        outer = (
            outside if isinstance(outside, Resamples) else _apply_scheme(outside, data, "outside")
        )
        if outer._source_row_indices is not None or outer._is_nested:
            raise TidytreeValueError(
                f"{_CALLER} supports one level of nesting, but outside is already nested."
            )
        splits = iter(outer)
        # The first inner set gives the total size, which is validated before creating the others.
        first_inner = _resample_split(next(splits), inside)
        split_count = len(outer) * len(first_inner)
        validate_split_count(split_count, len(data), "the splits of either scheme", _CALLER)
        inner_resamples = (first_inner, *(_resample_split(split, inside) for split in splits))
    for message in dict.fromkeys(messages):
        emit_warning(message)
    description = f"{outer.description}\nInside each split: {first_inner.description}"
    return evolve(outer, description=description, inner_resamples=inner_resamples)


def _apply_scheme(scheme: object, data: pd.DataFrame, argument: str) -> Resamples:
    """Return ``scheme(data)``, or raise an error about `argument` if that is not `Resamples`."""
    resamples = scheme(data) if callable(scheme) else None
    if not isinstance(resamples, Resamples):
        raise TidytreeTypeError(
            f"{_CALLER} needs {argument} to be a scheme without its data, such as vfold_cv(v=5), "
            "or a function from a DataFrame to resamples."
        )
    return resamples


def _resample_split(outer: Split, inside: Callable[[pd.DataFrame], Resamples]) -> Resamples:
    """Apply `inside` to the analysis rows of `outer`. The result indexes ``outer.data``."""
    codes, unique_rows = pd.factorize(outer.analysis_rows)
    frame = outer.data.take(unique_rows)
    inner = _apply_scheme(inside, frame, "inside")
    if inner._is_nested or not inner.data.equals(frame):
        raise TidytreeValueError(
            f"{_CALLER} needs inside to return non-nested resamples of its unmodified input.\n"
            "Sort, filter or add columns before the call."
        )
    multiplicities = np.bincount(codes) if len(unique_rows) < len(codes) else None
    return evolve(
        inner,
        data=outer.data,
        get_row_indices=partial(
            _get_outer_row_indices, inner._get_row_indices, unique_rows, multiplicities
        ),
        source_row_indices=outer.analysis_rows,
    )


def _get_outer_row_indices(
    get_inner_rows: RowIndexGetter, unique_rows: Ints, multiplicities: Ints | None, index: int
) -> tuple[Ints, Ints]:
    """Map the rows of the inner split `index` to `unique_rows`, repeated by `multiplicities`."""
    analysis_rows, assessment_rows = (
        unique_rows[rows if multiplicities is None else rows.repeat(multiplicities[rows])]
        for rows in get_inner_rows(index)
    )
    return analysis_rows, assessment_rows
