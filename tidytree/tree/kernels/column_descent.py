"""A kernel that routes rows through one tree by reading the predictors' own arrays.

Copying the predictors to a matrix would take longer than the descent. The rows of a *tile* descend
together so that their loads overlap, while the values of a later tile are prefetched.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tidytree.core.arrays import Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.core.runtime.prefetch import prefetch_element
from tidytree.tree.kernels.dtypes import Records
from tidytree.tree.kernels.routing import MISSING

ROWS_PER_TILE = 8
# A step is a split, or a node at which rows stop, whose `children` are the step itself. `address`
# is that of the first value of a variable, and `node` is -1 for a split.
STEP_DTYPE = np.dtype(
    [("threshold", "f8"), ("address", "i8"), ("children", "u4", 3), ("node", "i4")]
)

_PREFETCH_DISTANCE_ROWS = 4 * ROWS_PER_TILE


@intrinsic  # type: ignore[untyped-decorator]
def _view_float(typing_context: Any, address: Any) -> Any:
    """Return an array of the one float64 at `address`, without reading it."""
    array_type = types.Array(types.float64, 1, "C")

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        data = builder.inttoptr(arguments[0], array.data.type)
        length, size = cgutils.intp_t(1), cgutils.intp_t(8)
        context.populate_array(
            array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return array_type(types.int64), generate_code


@compile_kernel
def descend_columns(
    steps: Records,
    prefetch_addresses: Ints,
    row_stride: int,
    min_step_count: int,
    start: int,
    stop: int,
    node_indices: Ints,
) -> None:
    """Write the node at which each row from `start` to `stop` stops to `node_indices`.

    Parameters
    ----------
    steps
        `STEP_DTYPE` records. A row starts at the first.
    prefetch_addresses
        The addresses of the variables that most tiles read.
    row_stride
        The distance in bytes between consecutive values of a variable.
    min_step_count
        The number of steps before the first test of whether a tile's rows have stopped.
    start, stop
        They differ by at least `ROWS_PER_TILE`.
    node_indices : shape (row_count,)
    """
    for tile_start in range(start, stop, ROWS_PER_TILE):
        row = min(tile_start, stop - ROWS_PER_TILE)
        for address in prefetch_addresses:
            later_address = address + (row + _PREFETCH_DISTANCE_ROWS) * row_stride
            prefetch_element(_view_float(later_address), 0)
        low = row * row_stride
        high = low + 4 * row_stride
        a = b = c = d = e = f = g = h = np.uint32(0)
        step_count = min_step_count
        while step_count:
            for _ in range(step_count):
                a, b, c, d = _advance_rows(steps, a, b, c, d, low, row_stride)
                e, f, g, h = _advance_rows(steps, e, f, g, h, high, row_stride)
            sign_bits = np.int32(0)
            for lane, index in enumerate((a, b, c, d, e, f, g, h)):
                node_indices[np.uint64(row + lane)] = node = steps[index].node
                sign_bits |= node
            step_count = 2 if sign_bits < 0 else 0


@compile_inline
def _advance_rows(steps: Records, a: Any, b: Any, c: Any, d: Any, offset: int, stride: int) -> Any:
    """Return the steps after `a` to `d` for four rows, the first at the byte `offset`."""
    return (
        _advance_row(steps[a], offset),
        _advance_row(steps[b], offset + stride),
        _advance_row(steps[c], offset + 2 * stride),
        _advance_row(steps[d], offset + 3 * stride),
    )


@compile_inline
def _advance_row(step: Any, offset: int) -> Any:
    value = _view_float(step.address + offset)[0]
    return step.children[np.uint64(MISSING if value != value else value >= step.threshold)]
