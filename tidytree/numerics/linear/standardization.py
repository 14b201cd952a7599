"""In-place weighted centering and scaling of the columns of a model matrix."""

import math
from typing import NamedTuple

import numpy as np

from tidytree.core.arrays import Bools, Floats
from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.core.runtime.threads import map_threads, partition_rows
from tidytree.numerics.linear.magnitudes import MAX_SAFE_MAGNITUDE, MIN_SAFE_MAGNITUDE
from tidytree.numerics.simd import compute_dot, sum_weighted_squares

_CELLS_PER_TASK = 2**20


class Standardization(NamedTuple):
    """The transformation of each column. Every array has shape (column_count,).

    Attributes
    ----------
    centers, scales
        The values that were subtracted and divided by; 0 and 1 for a constant column.
    non_constant_mask
        False for the intercept and for other constant columns, which are left unchanged.
    column_norms
        The weighted root mean square after the transformation; 0 for a constant column.
    """

    centers: Floats
    scales: Floats
    non_constant_mask: Bools
    column_norms: Floats


def standardize_columns(
    x: Floats, weights: Floats, center: bool, scale: bool, start: int = 1
) -> Standardization:
    """Optionally `center` and `scale` the columns of `x` in place, with `weights` that sum to 1.

    `x` has shape (column_count, row_count). Columns before `start` are left unchanged.
    """
    result = Standardization(
        np.zeros(len(x)), np.ones(len(x)), np.zeros(len(x), dtype=bool), np.zeros(len(x))
    )

    def standardize_block(block: slice) -> None:
        _standardize_range(
            x, block.start + start, block.stop + start, weights, center, scale, *result
        )

    map_threads(
        standardize_block, partition_rows(len(x) - start, _CELLS_PER_TASK // len(weights) + 1)
    )
    return result


@compile_kernel
def _standardize_range(
    x: Floats,
    start: int,
    stop: int,
    weights: Floats,
    center: bool,
    scale: bool,
    centers: Floats,
    scales: Floats,
    non_constant_mask: Bools,
    column_norms: Floats,
) -> None:
    """Standardize ``x[start:stop]``, and fill that range of the `Standardization` arrays."""
    for column in range(start, stop):
        values = x[column]
        for value in values:
            if value != values[0]:
                non_constant_mask[column] = True
                break
        if not non_constant_mask[column]:
            continue
        mean = compute_dot(values, weights)
        for i in range(len(values)):
            values[i] -= mean
        centers[column] = mean if center else 0.0
        std_dev = math.sqrt(sum_weighted_squares(values, weights))
        if not MIN_SAFE_MAGNITUDE < std_dev < MAX_SAFE_MAGNITUDE:
            std_dev = _compute_norm_without_overflow(values, weights)
        scales[column] = std_dev if scale else 1.0
        retained_mean, factor = mean - centers[column], 1 / scales[column]
        column_norms[column] = math.hypot(std_dev, retained_mean) * factor
        for i in range(len(values)):
            values[i] = (values[i] + retained_mean) * factor


@compile_inline
def _compute_norm_without_overflow(values: Floats, weights: Floats) -> float:
    """Return ``sqrt(sum(weights * values**2))``, even if the squares overflow or underflow."""
    norm = 0.0
    for i in range(len(values)):
        norm = math.hypot(norm, math.sqrt(weights[i]) * values[i])
    return norm
