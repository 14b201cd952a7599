"""Sums, means and variances with the rounding of R on x86, on every platform.

R accumulates sequentially in 80-bit floats, which have a 64-bit significand. `numpy.longdouble` is
that type only on some platforms, so an extended value is here a pair of floats whose exact sum is
the value, and each operation rounds the pair to 64 bits.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import (
    UNSIGNED_INDEX_MASK,
    compile_inline,
    compile_kernel,
    compile_subroutine,
)

type _Extended = tuple[float, float]

_VALUES_PER_BLOCK = 256
_EXPONENT_MASK = 0x7FF << 52
# Adding `1.5 * 2**52 * unit` rounds a small float to a multiple of `unit`, with ties to even. These
# are that constant for the units 2**-63 and 2**-40, relative to the power of two below a value.
_FINE_SHIFT, _COARSE_SHIFT = 1.5 * 2.0**-11, 1.5 * 2.0**12
# An upper bound on the fine part of a block's total, relative to the same power of two.
_MAX_FINE_TOTAL = _VALUES_PER_BLOCK * 2.0**-39


def compute_sum(x: Floats) -> float:
    """Return R's ``sum(x, na.rm = TRUE)``. An infinite value gives NaN."""
    return _run_passes(x, 1)[0]


def compute_column_mean(x: Floats) -> float:
    """Return R's ``colMeans(x, na.rm = TRUE)`` of one column. An infinite value gives NaN."""
    return _run_passes(x, 1)[1]


def compute_column_mean_and_variance(x: Floats) -> tuple[float, float]:
    """Return `compute_column_mean` and R's ``var(x, na.rm = TRUE)``."""
    return _run_passes(x, 3)[1:]


def _run_passes(x: Floats, pass_count: int) -> tuple[float, float, float]:
    # Every input is contiguous and read-only, so that the kernel has one specialization.
    values = np.ascontiguousarray(x, dtype=np.float64).view()
    values.setflags(write=False)
    return _compute_moments(values, pass_count, np.empty((2, _VALUES_PER_BLOCK)))


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c`` with one rounding."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate_code


@compile_inline
def _add_exactly(a: float, b: float) -> _Extended:
    """Return the rounded sum of `a` and `b`, and its rounding error."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


@compile_inline
def _floor_to_power_of_two(high: float, low: float) -> float:
    """Return the largest power of two up to ``abs(high + low)``, for a normalized pair."""
    is_below_high = (low != 0) & ((low < 0) != (high < 0))
    bits = np.float64(high).view(np.int64) - is_below_high
    return float(np.int64(bits & _EXPONENT_MASK).view(np.float64))


@compile_inline
def _round_pair(high: float, low: float) -> _Extended:
    """Round ``high + low`` to 64 bits. `high` is 0, or its exponent is at least that of `low`."""
    total = high + low
    low -= total - high
    shift = _FINE_SHIFT * _floor_to_power_of_two(total, low)
    return total, (low + shift) - shift


@compile_inline
def _add(a: _Extended, b: _Extended) -> _Extended:
    total, error = _add_exactly(a[0], b[0])
    return _round_pair(total, error + (a[1] + b[1]))


@compile_inline
def _square(a: _Extended) -> _Extended:
    high, low = a
    product = high * high
    return _round_pair(product, _multiply_add(high, high, -product) + low * (2 * high + low))


@compile_inline
def _divide(a: _Extended, divisor: float) -> _Extended:
    quotient = a[0] / divisor
    return _round_pair(quotient, (_multiply_add(-quotient, divisor, a[0]) + a[1]) / divisor)


@compile_subroutine
def _accumulate(total: _Extended, highs: Floats, lows: Floats, count: int) -> _Extended:
    """Add the first `count` pairs of `highs` and `lows` to `total`, rounding after each."""
    index = 0
    while index < count:
        # While the exponent of the total is constant, so is its rounding unit. The coarse parts of
        # the terms then add exactly, and a float addition rounds the fine parts to that unit.
        power = _floor_to_power_of_two(total[0], total[1])
        lower, upper = power * (1 + _MAX_FINE_TOTAL), power * (2 - _MAX_FINE_TOTAL)
        coarse_shift, fine_shift = _COARSE_SHIFT * power, _FINE_SHIFT * power
        coarse = (total[0] + coarse_shift) - coarse_shift
        fine = ((total[0] - coarse) + total[1]) + fine_shift
        while index < count:
            high = highs[index & UNSIGNED_INDEX_MASK]
            coarse_part = (high + coarse_shift) - coarse_shift
            if not lower < abs(coarse + coarse_part) < upper:
                break
            coarse += coarse_part
            fine += (high - coarse_part) + lows[index & UNSIGNED_INDEX_MASK]
            index += 1
        total = _add_exactly(coarse, fine - fine_shift)
        if index < count:
            total = _add(total, (highs[index], lows[index]))
            index += 1
            # In a sparse column, the total can be 0 or a power of two for many rows.
            while index < count and highs[index] == 0:
                index += 1
    return total


@compile_subroutine
def _sum_deviations(x: Floats, center: _Extended, is_squared: bool, buffer: Floats) -> _Extended:
    """Return the sum of ``x - center``, or of its squares, without the missing values."""
    total, highs, lows = (0.0, 0.0), buffer[0], buffer[1]
    negated_center = -center[0], -center[1]
    for start in range(0, len(x), _VALUES_PER_BLOCK):
        block = x[start : start + _VALUES_PER_BLOCK]
        # The terms are computed in separate loops, which LLVM vectorizes.
        if center[0] == 0:
            for index in range(len(block)):
                highs[index], lows[index] = 0.0 if np.isnan(block[index]) else block[index], 0.0
        else:
            for index in range(len(block)):
                high, low = _add((block[index], -0.0), negated_center)
                is_missing = np.isnan(block[index])
                highs[index], lows[index] = 0.0 if is_missing else high, 0.0 if is_missing else low
        if is_squared:
            for index in range(len(block)):
                highs[index], lows[index] = _square((highs[index], lows[index]))
        total = _accumulate(total, highs, lows, len(block))
    return total


@compile_kernel
def _compute_moments(x: Floats, pass_count: int, buffer: Floats) -> tuple[float, float, float]:
    """Return the sum, the mean and the variance of `x`; the variance needs a `pass_count` of 3.

    `buffer` is scratch, of shape (2, _VALUES_PER_BLOCK).
    """
    count = 0
    for index in range(len(x)):
        count += x[index] == x[index]
    total = mean = center = (0.0, 0.0)
    variance = np.nan
    for pass_index in range(pass_count):
        result = _sum_deviations(x, center, pass_index == 2, buffer)
        if pass_index == 0:
            total = result
            center = mean = _divide(total, float(count))
        elif pass_index == 1:
            high, low = _add(mean, _divide(result, float(count)))
            center = high + low, 0.0
        elif count > 1:
            high, low = _divide(result, count - 1.0)
            variance = high + low
    return total[0] + total[1], mean[0] + mean[1], variance
