"""Statistics of one column. They ignore missing values, and are NaN if no value remains.

Means and standard deviations have R's rounding, because the last bit of a scaled value decides its
side of a split at a midpoint. They are NaN if a value is infinite.
"""

import math

import numpy as np

from tidytree.core.arrays import Floats
lazy from tidytree.numerics import extended_precision

# Rounding error in the mean of a constant column gives a standard deviation up to this fraction
# of the mean.
_MAX_RELATIVE_ROUNDING_ERROR = 1e-12


def drop_missing(x: Floats, weights: Floats | None = None) -> tuple[Floats, Floats | None]:
    """Return `x` and `weights` without the rows that are missing or have zero weight."""
    drop_mask = np.isnan(x) if weights is None else np.isnan(x) | (weights == 0)
    if not drop_mask.any():
        return x, weights
    return x[~drop_mask], None if weights is None else weights[~drop_mask]


def compute_mean(x: Floats, weights: Floats | None = None) -> float:
    """Return the weighted mean of `x`."""
    if weights is None:
        return extended_precision.compute_column_mean(x)
    x, proportions = _normalize_weights(x, weights)
    return extended_precision.compute_sum(proportions * x) if len(x) else math.nan


def compute_mean_and_std_dev(x: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """Return the mean and sample standard deviation of `x`, weighted as in R's ``cov.wt``."""
    if weights is None:
        mean, variance = extended_precision.compute_column_mean_and_variance(x)
    else:
        x, proportions = _normalize_weights(x, weights)
        mean, variance = _compute_weighted_moments(x, proportions)
    std_dev = math.sqrt(variance)
    if std_dev <= _MAX_RELATIVE_ROUNDING_ERROR * abs(mean):
        minimum, maximum = compute_range(x)
        if minimum == maximum:
            return minimum, 0.0
    return mean, std_dev


def compute_trimmed_mean(x: Floats, weights: Floats | None, trim: float) -> float:
    """Return the weighted mean of `x` without the fraction `trim` of the rows in each tail."""
    if trim == 0:
        return compute_mean(x, weights)
    if trim >= 0.5:
        return compute_median(x, weights)
    x, weights = drop_missing(x, weights)
    if tail_count := math.floor(len(x) * trim):
        indices = np.argsort(x, kind="stable")[tail_count:-tail_count]
        x, weights = x[indices], None if weights is None else weights[indices]
    return compute_mean(x, weights)


def compute_median(x: Floats, weights: Floats | None = None) -> float:
    """Return the median of `x`; with `weights`, the first value past half of the total weight."""
    x, weights = drop_missing(x, weights)
    if not len(x):
        return math.nan
    if weights is None:
        middle_index = len(x) // 2
        partitioned = np.partition(x, middle_index)
        if len(x) % 2:
            return float(partitioned[middle_index])
        return float((partitioned[:middle_index].max() + partitioned[middle_index]) / 2)
    order = np.argsort(x)
    return float(x[order][np.argmax(np.cumsum(weights[order]) > weights.sum() / 2)])


def compute_range(x: Floats) -> tuple[float, float]:
    """Return the minimum and the maximum of `x`."""
    return float(np.fmin.reduce(x, initial=np.nan)), float(np.fmax.reduce(x, initial=np.nan))


def _normalize_weights(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the values that `drop_missing` retains, and their proportions of the weight."""
    x, retained_weights = drop_missing(x, weights)
    assert retained_weights is not None
    return x, retained_weights / extended_precision.compute_sum(retained_weights)


def _compute_weighted_moments(x: Floats, proportions: Floats) -> tuple[float, float]:
    """Return the mean and the variance of the non-missing values `x`."""
    mean = extended_precision.compute_sum(proportions * x) if len(x) else math.nan
    if len(x) < 2 or math.isnan(mean):
        return mean, math.nan
    # R's BLAS computes this sum. The reference BLAS adds sequentially, in double precision.
    sum_of_squares = np.square(np.sqrt(proportions) * (x - mean)).cumsum()[-1]
    return mean, sum_of_squares / (1 - extended_precision.compute_sum(proportions * proportions))
