"""Bootstrap confidence limits for one statistic.

`estimates` has shape (bootstrap samples,), and `probabilities` is ``[alpha / 2, 1 - alpha / 2]``.
Each function returns ``[lower, upper]``.
"""

import numpy as np
lazy from scipy.special import ndtr, ndtri

from tidytree.core.arrays import Floats


def compute_percentile_limits(estimates: Floats, probabilities: Floats) -> Floats:
    """Return the quantiles of `estimates` at `probabilities`."""
    return np.quantile(estimates, probabilities)


def compute_studentized_limits(
    estimates: Floats,
    standard_errors: Floats,
    apparent_estimate: float,
    apparent_standard_error: float,
    probabilities: Floats,
) -> Floats:
    """Return limits from the bootstrap distribution of the t statistic; NaN if it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = (estimates - apparent_estimate) / standard_errors
        if np.isnan(t).all():
            return np.full(2, np.nan)
        return apparent_estimate - np.nanquantile(t, probabilities[::-1]) * apparent_standard_error


def compute_bca_limits(
    estimates: Floats, apparent_estimate: float, jackknife_estimates: Floats, probabilities: Floats
) -> Floats:
    """Return quantiles adjusted for bias and skewness; NaN if either cannot be estimated."""
    with np.errstate(divide="ignore", invalid="ignore"):
        bias = ndtri(np.mean(estimates <= apparent_estimate))
        # Sorting makes the rounding of the sums independent of the random jackknife order.
        sorted_estimates = np.sort(jackknife_estimates)
        influence = sorted_estimates.sum() / len(sorted_estimates) - sorted_estimates
        acceleration = np.sum(influence**3) / (6 * np.sum(influence**2) ** 1.5)
        z = bias + ndtri(probabilities)
        adjusted_probabilities = ndtr(bias + z / (1 - acceleration * z))
    if np.isnan(adjusted_probabilities).any():
        return np.full(2, np.nan)
    return compute_percentile_limits(estimates, adjusted_probabilities)
