"""Atomic operations on an element of an int64 array, for threads that cooperate in a kernel."""

import sys
from typing import Any

from numba import types
from numba.extending import intrinsic

# Lets another thread run on this core.
yield_processor = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def load_atomic(typing_context: Any, array: Any, index: Any) -> Any:
    """Return ``array[index]``, and make visible all writes that preceded its last change."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments)
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(array, types.int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def add_atomic(typing_context: Any, array: Any, index: Any, increment: Any) -> Any:
    """Apply ``array[index] += increment``, and return the previous value."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments)
        return builder.atomic_rmw("add", pointer, arguments[2], "acq_rel")

    return types.int64(array, types.int64, types.int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def compare_and_swap(typing_context: Any, array: Any, index: Any, expected: Any, new: Any) -> Any:
    """Set ``array[index]`` to `new` if it equals `expected`, and return whether it did."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments)
        result = builder.cmpxchg(pointer, arguments[2], arguments[3], "acq_rel", "acquire")
        return builder.extract_value(result, 1)

    return types.boolean(array, types.int64, types.int64, types.int64), generate_code
