"""Operations that numba cannot express or is slow to compile, or that LLVM would branch on."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WINDOW_SIZE = 32

_define_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic


@_define_intrinsic
def select(typing_context: Any, condition: Any, a: Any, b: Any) -> Any:
    """Return ``a if condition else b`` for integers, without a branch."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return types.int64(types.boolean, types.int64, types.int64), generate_code


@_define_intrinsic
def count_set_bits(typing_context: Any, word: Any) -> Any:
    """Return the number of bits of the 64-bit `word` that are 1."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate_code


@_define_intrinsic
def count_trailing_zeros(typing_context: Any, word: Any) -> Any:
    """Return the index of the lowest bit of the 64-bit `word` that is 1."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate_code


@_define_intrinsic
def count_leading_zeros(typing_context: Any, word: Any) -> Any:
    """Return the number of bits of the 64-bit `word` that are above its highest 1."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate_code


@_define_intrinsic
def compare_window(typing_context: Any, array: Any, start: Any, limit: Any) -> Any:
    """Return a word whose bit i, for i below `WINDOW_SIZE`, is ``array[start + i] < limit``.

    `array` is a contiguous array of int64.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(64), WINDOW_SIZE)
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), vector_type.as_pointer())
        first_lane = builder.insert_element(vector_type(None), arguments[2], ir.IntType(32)(0))
        limits = builder.shuffle_vector(
            first_lane, first_lane, ir.VectorType(ir.IntType(32), WINDOW_SIZE)(None)
        )
        bits = builder.icmp_signed("<", builder.load(pointer, align=8), limits)
        return builder.zext(builder.bitcast(bits, ir.IntType(WINDOW_SIZE)), ir.IntType(64))

    return types.int64(array, types.int64, types.int64), generate_code


@_define_intrinsic
def multiply_high(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the high 64 bits of the product of the unsigned `a` and `b`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.int64(types.uint64, types.uint64), generate_code


@_define_intrinsic
def view_array(typing_context: Any, array: Any, dtype: Any) -> Any:
    """Return ``array.view(dtype)`` for a contiguous one-dimensional `array`.

    numba compiles three functions for each use of the method, to handle any shape.
    """
    if (array.ndim, array.layout) != (1, "C"):
        return None
    view_type = array.copy(dtype=dtype.instance_type)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(view_type)(context, builder)
        item_size = source.itemsize.type(view_type.dtype.bitwidth // 8)
        length = builder.udiv(builder.mul(source.nitems, source.itemsize), item_size)
        data = builder.bitcast(source.data, view.data.type)
        context.populate_array(
            view, data=data, shape=[length], strides=[item_size], itemsize=item_size, meminfo=None
        )
        return view._getvalue()

    return view_type(array, dtype), generate_code
