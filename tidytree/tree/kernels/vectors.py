"""Explicit SIMD vectors of float64 or int32, for loops that LLVM does not vectorize by itself.

Only kernels can call these functions. LLVM splits a vector to fit the registers of any CPU.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tidytree.core.arrays import Floats

LANE_COUNT, INTEGER_LANE_COUNT = 8, 16

_define_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, lane_count: int, is_float: bool = True) -> None:
        self.lane_count, self.is_float = lane_count, is_float
        self.element = types.float64 if is_float else types.int32
        super().__init__(f"{self.element}x{lane_count}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element_type = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element_type, vector.lane_count))


_FLOATS, _INTEGERS = _Vector(LANE_COUNT), _Vector(INTEGER_LANE_COUNT, is_float=False)


def allocate_aligned(count: int, length: int) -> Floats:
    """Return an array of shape (count, length) that starts at a cache line. Call it from Python."""
    buffer = np.empty(count * length + LANE_COUNT)
    start = -(buffer.ctypes.data // buffer.itemsize) % LANE_COUNT
    return buffer[start : start + count * length].reshape(count, length)


def _get_pointer(
    context: Any, builder: Any, signature: Any, arguments: Any, lane_count: int
) -> Any:
    """Return a vector pointer to the element ``arguments[1]`` of the array ``arguments[0]``."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    vector_type = ir.VectorType(context.get_data_type(signature.args[0].dtype), lane_count)
    return builder.bitcast(builder.gep(data, [arguments[1]]), vector_type.as_pointer())


def _define_load(vector: _Vector) -> Any:
    def load(typing_context: Any, array: Any, index: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = _get_pointer(context, builder, signature, arguments, vector.lane_count)
            return builder.fpext(builder.load(pointer, align=4), context.get_value_type(vector))

        return vector(array, types.int64), generate_code

    return intrinsic(load)


# `load(array, index)` reads from a flat `index` of a contiguous `array`: of float32 or float64 for
# the first two, and of 32-bit integers below 2**31 for the last.
load_pair, load_vector, load_integers = map(_define_load, (_Vector(2), _FLOATS, _INTEGERS))


@_define_intrinsic
def gather_integers(typing_context: Any, array: Any, indices: Any) -> Any:
    """Return the elements of the contiguous `array` of 32-bit integers at the vector `indices`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointers = builder.gep(data, [arguments[1]], source_etype=ir.IntType(32))
        pointers.type = ir.VectorType(data.type, INTEGER_LANE_COUNT)
        all_lanes = ir.VectorType(ir.IntType(1), INTEGER_LANE_COUNT)([1] * INTEGER_LANE_COUNT)
        operands = pointers, ir.IntType(32)(4), all_lanes, arguments[1].type(None)
        return _call_llvm(builder, "masked.gather.v16i32.v16p0", arguments[1].type, operands)

    return _INTEGERS(array, _INTEGERS), generate_code


def _call_llvm(builder: Any, name: str, return_type: Any, operands: Sequence[Any]) -> Any:
    function_type = ir.FunctionType(return_type, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, operands)


@_define_intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a pair or `vector` at the flat `index` of a contiguous `array` of its element type."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments, vector.lane_count)
        builder.store(arguments[2], pointer, align=4)

    return types.void(array, types.int64, vector), generate_code


def _shuffle_lanes(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _broadcast_lane(builder: Any, value: Any, lane_count: int) -> Any:
    zeros = ir.VectorType(value.type, lane_count)(None)
    first_lane = builder.insert_element(zeros, value, ir.IntType(32)(0))
    return _shuffle_lanes(builder, first_lane, zeros, [0] * lane_count)


@_define_intrinsic
def broadcast_value(typing_context: Any, value: Any) -> Any:
    """Return a vector with the float or integer `value` in every lane."""
    vector = _FLOATS if isinstance(value, types.Float) else _INTEGERS

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast_lane(builder, arguments[0], vector.lane_count)

    return vector(vector.element), generate_code


@_define_intrinsic
def number_lanes(typing_context: Any, vector: Any) -> Any:
    """Return a vector of the type of `vector` that holds 0, 1, 2 and so on."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(vector)(list(range(vector.lane_count)))

    return vector(vector), generate_code


@_define_intrinsic
def join_pairs(typing_context: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return the vector of the four pairs `a`, `b`, `c` and `d`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low = _shuffle_lanes(builder, arguments[0], arguments[1], list(range(4)))
        high = _shuffle_lanes(builder, arguments[2], arguments[3], list(range(4)))
        return _shuffle_lanes(builder, low, high, list(range(LANE_COUNT)))

    return _FLOATS(a, b, c, d), generate_code


@_define_intrinsic
def reduce_max(typing_context: Any, vector: Any) -> Any:
    """Return the largest lane of `vector`, which has no NaN."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        maxima, lanes = arguments[0], range(vector.lane_count)
        for shift in reversed(range(vector.lane_count.bit_length() - 1)):
            others = _shuffle_lanes(builder, maxima, maxima, [lane ^ 1 << shift for lane in lanes])
            maxima = builder.select(_compare_less(builder, vector, maxima, others), others, maxima)
        return builder.extract_element(maxima, ir.IntType(32)(0))

    return vector.element(vector), generate_code


def _compare_less(builder: Any, vector: _Vector, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if vector.is_float else builder.icmp_signed)("<", a, b)


@_define_intrinsic
def transpose_pairs(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the vectors ``a[0], b[0], a[2], b[2], ...`` and ``a[1], b[1], a[3], b[3], ...``."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        even_lanes = [lane // 2 * 2 + lane % 2 * LANE_COUNT for lane in range(LANE_COUNT)]
        lane_lists = even_lanes, [lane + 1 for lane in even_lanes]
        vectors = [
            _shuffle_lanes(builder, arguments[0], arguments[1], lanes) for lanes in lane_lists
        ]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(a, 2)(a, b), generate_code


@_define_intrinsic
def select_if_less(typing_context: Any, a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    """Return ``if_true if a < b else if_false`` for each lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_compare_less(builder, a, *arguments[:2]), *arguments[2:])

    return a(a, b, if_true, if_false), generate_code


@_define_intrinsic
def clear_bits(
    typing_context: Any, bits: Any, values: Any, threshold: Any, includes_nan: Any, mask: Any
) -> Any:
    """Clear the integer `mask` in the lanes of `bits` whose `values` are at least `threshold`.

    `bits` holds 64-bit patterns, not numbers. NaN counts as at least `threshold` if `includes_nan`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bit_lanes, value_lanes, threshold, includes_nan, mask = arguments
        operands = value_lanes, _broadcast_lane(builder, threshold, LANE_COUNT)
        is_cleared = builder.select(
            includes_nan,
            builder.fcmp_unordered(">=", *operands),
            builder.fcmp_ordered(">=", *operands),
        )
        retained = _broadcast_lane(builder, builder.not_(mask), LANE_COUNT)
        old = builder.bitcast(bit_lanes, retained.type)
        new = builder.select(is_cleared, builder.and_(old, retained), old)
        return builder.bitcast(new, bit_lanes.type)

    return bits(bits, values, types.float64, types.boolean, types.int64), generate_code


@_define_intrinsic
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``. Unlike the operators, it rounds only once on some CPUs."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call_llvm(builder, f"fmuladd.v{a.lane_count}f64", arguments[0].type, arguments)

    return a(a, b, c), generate_code


def _define_operator(python_operator: Any, instruction: str) -> None:
    # With `overload`, numba would compile a function for each operator and vector type.
    def type_operands(a: Any, b: Any) -> Any:
        return a if isinstance(a, _Vector) and a == b else None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, "f" * signature.return_type.is_float + instruction)(*arguments)

    type_callable(python_operator)(lambda typing_context: type_operands)
    lower_builtin(python_operator, _Vector, _Vector)(generate_code)


_define_operator(operator.add, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.truediv, "div")
