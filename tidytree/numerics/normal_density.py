"""Normal density estimates of one predictor in each class, for naive Bayes."""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import MAX_FINITE_MAGNITUDE
from tidytree.core.runtime.jit import compile_kernel

# This limit keeps the sum of the log densities of all predictors finite.
MAX_SQUARED_Z_SCORE = 1e300

# The square of a smaller deviation may underflow.
_MIN_UNSCALED_STD_DEV = 1e-150


def compute_class_moments(x: Floats, y: Ints, class_count: int) -> tuple[Floats, Floats, Floats]:
    """Return the count, mean and sample standard deviation of the non-missing `x` in each class.

    `y` has the class code of each row. Each result has shape (class_count,).
    """

    def compute_moments(values: Floats, unit: float) -> tuple[Floats, Floats, Floats]:
        counts, means, shifted_sums, squared_deviations = np.zeros((4, class_count))
        _accumulate_class_moments(values, y, counts, means, shifted_sums, squared_deviations)
        return counts, unit * means, unit * np.sqrt(squared_deviations / np.maximum(counts - 1, 1))

    counts, means, std_devs = compute_moments(x, 1.0)
    if std_devs.min() < _MIN_UNSCALED_STD_DEV and (magnitude := np.fmax.reduce(np.abs(x))) > 0:
        unit = 2.0 ** np.floor(np.log2(magnitude))
        return compute_moments(x / unit, unit)
    return counts, means, std_devs


@compile_kernel
def _accumulate_class_moments(
    x: Floats,
    y: Ints,
    counts: Floats,
    means: Floats,
    shifted_sums: Floats,
    squared_deviations: Floats,
) -> None:
    """Fill the four zero-initialized arrays of shape (class_count,) in two passes over `x`."""
    # Sums are relative to the first value of the class, so a constant has a variance of exactly 0.
    for row in range(len(x)):
        if x[row] == x[row]:
            if not counts[y[row]]:
                means[y[row]] = x[row]
            counts[y[row]] += 1
            shifted_sums[y[row]] += x[row] - means[y[row]]
    for class_index in range(len(means)):
        means[class_index] += shifted_sums[class_index] / max(counts[class_index], 1.0)
    for row in range(len(x)):
        if x[row] == x[row]:
            squared_deviations[y[row]] += (x[row] - means[y[row]]) ** 2


@compile_kernel
def add_normal_log_density(x: Floats, means: Floats, std_devs: Floats, scores: Floats) -> None:
    """Add the log densities of `x`, up to a constant, to `scores` of shape (classes, rows).

    `means` and `std_devs` have shape (classes,). Missing and infinite values are skipped.
    """
    for class_index in range(len(means)):
        mean, scale, out = means[class_index], 1 / std_devs[class_index], scores[class_index]
        log_scale = np.log(scale)
        for row in range(len(x)):
            squared_z = min(((x[row] - mean) * scale) ** 2, MAX_SQUARED_Z_SCORE)
            out[row] += log_scale - 0.5 * squared_z if abs(x[row]) <= MAX_FINITE_MAGNITUDE else 0.0
