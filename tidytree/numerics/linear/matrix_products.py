"""Cache-blocked kernels for ``X @ coefficients`` and ``X'WX`` on a subset of the columns of X."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel, compile_subroutine
from tidytree.core.runtime.prefetch import CACHE_LINE_BYTES, prefetch_element
from tidytree.numerics.simd import add_product

# With these sizes, an output block or a few dozen packed columns stay in the L1 and L2 caches.
_OUTPUT_BLOCK_ROWS = 4096
_PACKED_COLUMN_BYTES = 4096
_PREFETCH_ROWS = 128
_TILE_WIDTH = 4


@compile_kernel
def add_linear_combination(
    x: Floats, columns: Ints, coefficients: Floats, start_row: int, out: Floats
) -> None:
    """Apply ``out += coefficients @ x[columns, start_row : start_row + len(out)]``.

    `x` has shape (column_count, row_count); `coefficients` has an element for each of `columns`.
    """
    last_index = len(columns) - 1
    for offset in range(0, len(out), _OUTPUT_BLOCK_ROWS):
        block, block_start = out[offset : offset + _OUTPUT_BLOCK_ROWS], start_row + offset
        # Two concurrent streams use more of the memory bandwidth than one.
        for index in range(0, len(columns), 2):
            a, b = coefficients[index], coefficients[index + 1] if index < last_index else 0.0
            if a != 0 or b != 0:
                xa = x[columns[index]][block_start:]
                xb = x[columns[min(index + 1, last_index)]][block_start:]
                for i in range(len(block)):
                    block[i] += a * xa[i] + b * xb[i]


def allocate_packing_buffer(column_count: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return the scratch array of `compute_cross_products` for up to `column_count` columns.

    Each row is aligned to a cache line. The `_TILE_WIDTH` extra rows pad the last tile.
    """
    # The extra cache line maps consecutive rows to different cache sets.
    shape = column_count + _TILE_WIDTH, _PACKED_COLUMN_BYTES + CACHE_LINE_BYTES
    unaligned = np.empty(shape[0] * shape[1] + CACHE_LINE_BYTES, dtype=np.uint8)
    start = -unaligned.ctypes.data % CACHE_LINE_BYTES
    buffer = unaligned[start : start - CACHE_LINE_BYTES].reshape(shape)
    buffer[column_count:] = 0
    return buffer.view(dtype)


@compile_kernel
def compute_cross_products(
    x: Floats,
    columns: Ints,
    weights: Floats,
    response: Floats,
    start_row: int,
    gram: Floats,
    moments: Floats,
    packing_buffer: NDArray[Any],
) -> None:
    """Write ``X'WX`` to ``gram[:k, :k]`` and ``X'response`` to ``moments[:k]``.

    X is ``x[columns, start_row : start_row + n].T``, of shape (n, k). The non-negative `weights`
    and `response` have shape (n,). `gram` is accumulated in the dtype of `packing_buffer`, which
    comes from `allocate_packing_buffer`; `moments` always in float64.
    """
    column_count = len(columns)
    for a in range(column_count):
        moments[a] = 0.0
        for b in range(column_count):
            gram[a, b] = 0.0
    block_size = packing_buffer.shape[1] - CACHE_LINE_BYTES // packing_buffer.itemsize
    for offset in range(0, len(weights), block_size):
        block_weights, block_response = weights[offset : offset + block_size], response[offset:]
        sqrt_weights = packing_buffer[-1]
        for i in range(len(block_weights)):
            sqrt_weights[i] = math.sqrt(block_weights[i])
        for a in range(column_count):
            values = x[columns[a]][start_row + offset :]
            next_column = x[columns[min(a + 1, column_count - 1)]]
            for row in range(0, len(block_weights), _PREFETCH_ROWS):
                # Each column is a new stream, too short for the hardware prefetcher.
                for line_start in range(0, _PREFETCH_ROWS, CACHE_LINE_BYTES // 8):
                    prefetch_element(next_column, start_row + offset + row + line_start)
                segment = values[row:][: min(_PREFETCH_ROWS, len(block_weights) - row)]
                moments[a] += _pack_segment(
                    segment, sqrt_weights[row:], block_response[row:], packing_buffer[a][row:]
                )
        # The 4 columns from `b` stay in the L1 cache during the inner loop.
        for b in range(0, column_count, _TILE_WIDTH):
            for a in range(0, min(b + _TILE_WIDTH, column_count), 3):
                _add_gram_tile(packing_buffer, len(block_weights), column_count - 1, a, b, gram)
    for a in range(column_count):
        for b in range(a):
            gram[a, b] = gram[b, a]


@compile_inline
def _pack_segment(
    values: Floats, sqrt_weights: NDArray[Any], response: Floats, out: NDArray[Any]
) -> float:
    """Write ``values * sqrt_weights`` to the vector `out`, and return ``values @ response``."""
    moment = 0.0
    for i in range(len(values)):
        out[i] = values[i] * sqrt_weights[i]
        moment = add_product(moment, values[i], response[i])
    return moment


@compile_subroutine
def _add_gram_tile(
    packed: NDArray[Any], row_count: int, last_index: int, a: int, b: int, gram: Floats
) -> None:
    """Add the dot products of ``packed[a : a + 3]`` and ``packed[b : b + 4]`` to `gram`.

    The products cover `row_count` elements, and indices above `last_index` are skipped. The 12
    accumulators fill the vector registers, and need only 7 loads per iteration.
    """
    a0, a1, a2 = packed[a], packed[a + 1], packed[a + 2]
    b0, b1, b2, b3 = packed[b], packed[b + 1], packed[b + 2], packed[b + 3]
    p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = packed.dtype.type(0)
    for i in range(row_count):
        p, q, r, c0, c1, c2, c3 = a0[i], a1[i], a2[i], b0[i], b1[i], b2[i], b3[i]
        p0, q0, r0 = add_product(p0, p, c0), add_product(q0, q, c0), add_product(r0, r, c0)
        p1, q1, r1 = add_product(p1, p, c1), add_product(q1, q, c1), add_product(r1, r, c1)
        p2, q2, r2 = add_product(p2, p, c2), add_product(q2, q, c2), add_product(r2, r, c2)
        p3, q3, r3 = add_product(p3, p, c3), add_product(q3, q, c3), add_product(r3, r, c3)
    sums = (p0, p1, p2, p3, q0, q1, q2, q3, r0, r1, r2, r3)
    for index in range(12):
        if a + index // 4 <= last_index and b + index % 4 <= last_index:
            gram[a + index // 4, b + index % 4] += sums[index]
