"""Weighted means and moments. Arrays have shape (rows,), and `weights` is None if unweighted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats

type Weights = Floats | None

# Temporary arrays of this length fit in the CPU cache.
_ROWS_PER_BLOCK = 15_000


def average_rowwise(
    function: Callable[..., Floats], *columns: NDArray[Any], weights: Weights
) -> np.float64:
    """Return the mean of ``function(*columns)``, ignoring rows of weight 0 even if they are NaN."""
    row_count, total = len(columns[0]), np.float64(0)
    for start in range(0, row_count, _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        values = function(*[column[block] for column in columns])
        if weights is not None:
            values = np.where(weights[block] > 0, values * weights[block], 0)
        total += np.add.reduce(values)
    return np.float64(total / (row_count if weights is None else weights.sum()))


def compute_mean(values: Floats, weights: Weights) -> np.float64:
    """Return the mean of `values`. Shifting by one element makes it exact for constant input."""
    shift: np.float64 = values[0 if weights is None else weights.argmax()]
    return shift + average_rowwise(lambda x: x - shift, values, weights=weights)


def compute_variance(values: Floats, weights: Weights, mean: float | None = None) -> np.float64:
    """Return the population variance of `values`. Pass `mean` if it is already computed."""
    center = compute_mean(values, weights) if mean is None else mean
    return average_rowwise(lambda x: np.square(x - center), values, weights=weights)


def compute_second_moments(
    x: Floats, y: Floats, weights: Weights
) -> tuple[np.float64, np.float64, np.float64]:
    """Return the population variance of `x`, that of `y`, and their covariance."""
    x_mean, y_mean = compute_mean(x, weights), compute_mean(y, weights)
    covariance = average_rowwise(lambda a, b: (a - x_mean) * (b - y_mean), x, y, weights=weights)
    return compute_variance(x, weights, x_mean), compute_variance(y, weights, y_mean), covariance


def compute_correlation(x: Floats, y: Floats, weights: Weights) -> np.float64:
    """Return the Pearson correlation of `x` and `y`."""
    x_variance, y_variance, covariance = compute_second_moments(x, y, weights)
    return np.float64(covariance / np.sqrt(x_variance) / np.sqrt(y_variance))


def compute_bessel_correction(row_count: int, weights: Weights) -> np.float64:
    """Return n / (n - 1), where n is `row_count` or the effective sample size of `weights`."""
    inverse_size = 1 / row_count if weights is None else weights @ weights / weights.sum() ** 2
    return 1 / np.float64(1 - inverse_size)
