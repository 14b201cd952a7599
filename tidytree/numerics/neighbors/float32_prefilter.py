"""Approximate float32 power sums between a tile of 8 queries and a tile of 16 rows.

numba cannot keep a tile of accumulators in vector registers, so the loop is generated as LLVM IR.
The sums only exclude rows from the exact computation, and `brute_force` bounds their error.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

QUERIES_PER_TILE = 8
ROWS_PER_TILE = 16
# The error factor of approximating a logarithm by a float's bit pattern, or the reverse.
MAX_BIT_PATTERN_ERROR = 1.062

_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), ROWS_PER_TILE)
_INT_VECTOR = ir.VectorType(ir.IntType(32), ROWS_PER_TILE)
# The float32 bit patterns of 1 and of 2**113, the largest term.
_ONE_BITS, _MAX_TERM_BITS = 127.0 * 2**23, 240.0 * 2**23


def _emit_intrinsic_call(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name` on float32 `vectors`."""
    function_type = ir.FunctionType(_FLOAT_VECTOR, [_FLOAT_VECTOR] * len(vectors))
    symbol = f"llvm.{name}.v{ROWS_PER_TILE}f32"
    function = cgutils.get_or_insert_function(builder.module, function_type, symbol)
    return builder.call(function, vectors)


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    """Emit a vector that has `scalar` in every lane."""
    vector = builder.insert_element(_FLOAT_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _INT_VECTOR(None))


def _emit_vector_pointer(builder: Any, array: Any, offset: Any) -> Any:
    """Emit a pointer to the vector that starts at element `offset` of a float32 `array`."""
    return builder.bitcast(builder.gep(array.data, [offset]), _FLOAT_VECTOR.as_pointer())


def _emit_euclidean_term(builder: Any, total: Any, difference: Any, power: Any) -> Any:
    """Emit ``total + difference**2``."""
    return _emit_intrinsic_call(builder, "fmuladd", difference, difference, total)


def _emit_manhattan_term(builder: Any, total: Any, difference: Any, power: Any) -> Any:
    """Emit ``total + abs(difference)``."""
    return builder.fadd(total, _emit_intrinsic_call(builder, "fabs", difference))


def _emit_minkowski_term(builder: Any, total: Any, difference: Any, power: Any) -> Any:
    """Emit an approximation of ``total + abs(difference) ** power``.

    The bit pattern of a float, read as an integer, is almost linear in the float's logarithm.
    """
    one, low, high = _FLOAT_VECTOR(_ONE_BITS), _FLOAT_VECTOR(0.0), _FLOAT_VECTOR(_MAX_TERM_BITS)
    magnitude = _emit_intrinsic_call(builder, "fabs", difference)
    bits = builder.sitofp(builder.bitcast(magnitude, _INT_VECTOR), _FLOAT_VECTOR)
    bits = _emit_intrinsic_call(builder, "fmuladd", builder.fsub(bits, one), power, one)
    bits = builder.select(builder.fcmp_ordered(">", bits, low), bits, low)
    bits = builder.select(builder.fcmp_ordered("<", bits, high), bits, high)
    return builder.fadd(total, builder.bitcast(builder.fptosi(bits, _INT_VECTOR), _FLOAT_VECTOR))


def _create_tile_filter(emit_term: Callable[[Any, Any, Any, Any], Any]) -> Callable[..., int]:
    """Create an intrinsic that accumulates power sums with `emit_term`.

    Its signature is ``(row_tile, query_tile, cutoffs, power, row_bitmasks, tile_sums)``, and all
    arrays are contiguous. `row_tile` has shape (column_count, 16), `query_tile` (column_count, 8)
    and `cutoffs` (8,). The power sums are written to `tile_sums`, of shape (8, 16). Each query's
    element of `row_bitmasks` gets a bit for every row whose sum is not above the query's cutoff.
    The intrinsic returns a bitmask of the queries that have such a row.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row_tile, query_tile, cutoffs, row_bitmasks, tile_sums = (
            context.make_array(signature.args[index])(context, builder, arguments[index])
            for index in (0, 1, 2, 4, 5)
        )
        power, intp = _emit_broadcast(builder, arguments[3]), cgutils.intp_t
        accumulators = [
            cgutils.alloca_once_value(builder, _FLOAT_VECTOR(0.0)) for _ in range(QUERIES_PER_TILE)
        ]
        with cgutils.for_range(builder, builder.extract_value(row_tile.shape, 0)) as loop:
            row_offset = builder.mul(loop.index, intp(ROWS_PER_TILE))
            rows = builder.load(_emit_vector_pointer(builder, row_tile, row_offset), align=4)
            query_offset = builder.mul(loop.index, intp(QUERIES_PER_TILE))
            queries = builder.gep(query_tile.data, [query_offset])
            for index, accumulator in enumerate(accumulators):
                query = _emit_broadcast(builder, builder.load(builder.gep(queries, [intp(index)])))
                difference = builder.fsub(rows, query)
                total = emit_term(builder, builder.load(accumulator), difference, power)
                builder.store(total, accumulator)
        query_bitmask = intp(0)
        for index, accumulator in enumerate(accumulators):
            cutoff = builder.load(builder.gep(cutoffs.data, [intp(index)]))
            total = builder.load(accumulator)
            comparison = builder.fcmp_unordered("<=", total, _emit_broadcast(builder, cutoff))
            row_bitmask = builder.bitcast(comparison, ir.IntType(ROWS_PER_TILE))
            builder.store(row_bitmask, builder.gep(row_bitmasks.data, [intp(index)]))
            destination = _emit_vector_pointer(builder, tile_sums, intp(index * ROWS_PER_TILE))
            builder.store(total, destination, align=4)
            has_candidates = builder.icmp_unsigned("!=", row_bitmask, row_bitmask.type(0))
            query_bit = builder.select(has_candidates, intp(1 << index), intp(0))
            query_bitmask = builder.or_(query_bitmask, query_bit)
        return query_bitmask

    def filter_tile(
        typing_context: Any,
        row_tile: Any,
        query_tile: Any,
        cutoffs: Any,
        power: Any,
        row_bitmasks: Any,
        tile_sums: Any,
    ) -> Any:
        matrix, vector, bitmasks = types.float32[:, ::1], types.float32[::1], types.uint16[::1]
        return types.intp(matrix, matrix, vector, types.float32, bitmasks, matrix), generate_code

    return cast(Callable[..., int], intrinsic(filter_tile))


filter_euclidean_tile = _create_tile_filter(_emit_euclidean_term)
filter_manhattan_tile = _create_tile_filter(_emit_manhattan_term)
filter_minkowski_tile = _create_tile_filter(_emit_minkowski_term)
