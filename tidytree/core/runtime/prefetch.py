"""A software prefetch intrinsic for kernels. It is a hint to the CPU, and changes no result."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE_BYTES = 64


@intrinsic  # type: ignore[untyped-decorator]
def prefetch_element(typing_context: Any, array: Any, index: Any) -> Any:
    """Prefetch the element at flat `index` of the contiguous `array`, even if out of bounds."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        read_access, max_locality, data_cache = map(cgutils.int32_t, (0, 3, 1))
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *3 * [cgutils.int32_t]])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        builder.call(prefetch, [address, read_access, max_locality, data_cache])

    return types.void(array, types.int64), generate_code
