"""Scalar functions and vector loops, written so that LLVM compiles them to SIMD instructions.

Only kernels can call these functions. A loop runs over its first vector argument, and the other
vectors may be longer.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine

# log(2) in two parts. An exponent times the high part is exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
# Taylor coefficients, highest power first.
_EXP_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ARTANH_COEFFICIENTS = tuple(1 / power for power in range(21, 0, -2))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic  # type: ignore[untyped-decorator]
def add_product(typing_context: Any, total: Any, a: Any, b: Any) -> Any:
    """Return ``total + a * b``, and let LLVM fuse the operations and reorder the sum.

    Unlike ``fastmath``, this relaxes no other arithmetic in the kernel.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract", "reassoc", "nsz"))

    return total(total, total, total), generate_code


def _generate_bitcast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@intrinsic  # type: ignore[untyped-decorator]
def _bitcast_to_float(typing_context: Any, bits: Any) -> Any:
    return types.float64(types.int64), _generate_bitcast


@intrinsic  # type: ignore[untyped-decorator]
def _bitcast_to_int(typing_context: Any, value: Any) -> Any:
    return types.int64(types.float64), _generate_bitcast


@compile_inline
def compute_exp(value: float) -> float:
    """Return the exponential of a `value` in [-700, 700]. A libm call prevents vectorization."""
    exponent = np.floor(value * (1 / math.log(2)) + 0.5)
    remainder = (value - exponent * _LN2_HIGH) - exponent * _LN2_LOW
    series = 0.0
    for coefficient in _EXP_COEFFICIENTS:
        series = series * remainder + coefficient
    return float(series * _bitcast_to_float((np.int32(exponent) + 1023) << 52))


@compile_inline
def compute_log(value: float) -> float:
    """Return the natural logarithm of a positive, finite `value` that is not subnormal."""
    bits = _bitcast_to_int(value)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _bitcast_to_float(bits - (exponent << 52))
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _ARTANH_COEFFICIENTS:
        series = series * (ratio * ratio) + coefficient
    return float(np.int32(exponent) * math.log(2) + 2 * ratio * series)


@compile_subroutine
def compute_dot(a: Floats, b: Floats) -> float:
    """Return the dot product of the vectors `a` and `b`."""
    total = 0.0
    for i in range(len(a)):
        total = add_product(total, a[i], b[i])
    return total


@compile_subroutine
def update_max_abs_dots(x: NDArray[Any], columns: Ints, vector: Floats, maxima: Floats) -> None:
    """Set ``maxima[j] = max(maxima[j], abs(x[j] @ vector))`` for every ``j`` in `columns`.

    `x` has shape (column_count, n), `vector` (n,) and `maxima` (column_count,). Four columns are
    processed together, so that each element of `vector` is loaded once for all four.
    """
    last_index = len(columns) - 1
    for index in range(0, len(columns), 4):
        batch = (
            columns[index],
            columns[min(index + 1, last_index)],
            columns[min(index + 2, last_index)],
            columns[min(index + 3, last_index)],
        )
        x0, x1, x2, x3 = x[batch[0]], x[batch[1]], x[batch[2]], x[batch[3]]
        p0 = p1 = p2 = p3 = 0.0
        for i in range(len(vector)):
            p0, p1 = add_product(p0, vector[i], x0[i]), add_product(p1, vector[i], x1[i])
            p2, p3 = add_product(p2, vector[i], x2[i]), add_product(p3, vector[i], x3[i])
        for column, product in zip(batch, (p0, p1, p2, p3)):  # noqa: B905
            maxima[column] = max(maxima[column], abs(product))


@compile_subroutine
def subtract_and_compute_dot(
    target: Floats, factor: float, a: Floats, b: Floats, c: Floats
) -> float:
    """Apply ``target -= factor * a * b`` and return ``target @ c``, in one pass."""
    total = 0.0
    for i in range(len(target)):
        target[i] = value = target[i] - factor * a[i] * b[i]
        total = add_product(total, value, c[i])
    return total


@compile_subroutine
def sum_weighted_squares(values: Floats, weights: Floats) -> float:
    """Return ``sum(weights * values**2)``."""
    total = 0.0
    for i in range(len(values)):
        total = add_product(total, values[i] * weights[i], values[i])
    return total


@compile_subroutine
def add_scaled_vector(target: Floats, factor: float, vector: Floats) -> None:
    """Apply ``target += factor * vector``."""
    for i in range(len(target)):
        target[i] += factor * vector[i]
