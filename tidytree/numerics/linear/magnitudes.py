"""Protection against overflow and underflow for data of extreme magnitude, such as 1e170."""

import math

import numpy as np

from tidytree.core.arrays import Floats

# Within this range, sums of fourth powers neither overflow nor underflow.
MIN_SAFE_MAGNITUDE, MAX_SAFE_MAGNITUDE = 1e-50, 1e50


class CoefficientRangeError(Exception):
    """A coefficient is outside the range of float64 in the units of the data."""


def compute_unit(values: Floats, min_magnitude: float = MIN_SAFE_MAGNITUDE) -> float:
    """Return a power of two near the largest magnitude in `values`, which divides them exactly.

    Returns 1 if that magnitude is 0, or from `min_magnitude` to `MAX_SAFE_MAGNITUDE`.
    """
    magnitude = max(values.max(), -values.min())
    if not magnitude or min_magnitude <= magnitude <= MAX_SAFE_MAGNITUDE:
        return 1.0
    return math.ldexp(0.5, math.frexp(magnitude)[1])


@np.errstate(all="ignore")
def scale_coefficients(coefficients: Floats, factors: Floats | float) -> Floats:
    """Return ``coefficients * factors``, or raise `CoefficientRangeError`."""
    scaled = np.where(coefficients == 0, 0.0, coefficients * factors)
    if not np.isfinite(scaled).all() or np.count_nonzero(scaled) < np.count_nonzero(coefficients):
        raise CoefficientRangeError
    return scaled
