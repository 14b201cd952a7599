"""Kernels that route rows from the root of a tree to its leaves. See `TreeArrays` for the format.

They read the predictors as `FlatMatrix`, so that one compilation serves both memory layouts.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import (
    UNSIGNED_INDEX_MASK,
    compile_inline,
    compile_kernel,
    compile_subroutine,
)
from tidytree.core.runtime.prefetch import CACHE_LINE_BYTES, prefetch_element
from tidytree.tree.kernels.dtypes import UINT32_MASK, Records
from tidytree.tree.kernels.intrinsics import view_array

type Indices = NDArray[np.uint32]

# A split is 32 bytes, so that a large tree fits in the cache.
ROUTING_SPLIT_DTYPE = np.dtype(
    [
        ("threshold", "f8"),
        ("variable", "u4"),
        ("level_offset", "u4"),
        ("node", "i4"),
        ("children", "i4", 3),
    ]
)
# The branches of a split, which index its `children`.
LOW, HIGH, MISSING = range(3)
# An element of `level_branches` is ``number << BRANCH_BITS | branch``.
BRANCH_BITS = 2
BRANCH_MASK = 2**BRANCH_BITS - 1
# The columns of `TreeArrays.offsets`.
NODE_OFFSET, SPLIT_OFFSET, LEVEL_OFFSET = range(3)
ROWS_PER_BATCH = 256

# Adding this to an integer-valued float puts the integer in the low bits of the mantissa.
_MANTISSA_OFFSET = 2.0**52
# A sequential read of a cache line costs about a quarter of a cache miss.
_PRELOAD_BYTES_PER_MISS = 4 * CACHE_LINE_BYTES
_PREFETCH_DISTANCE_ROWS = 48


class FlatMatrix(NamedTuple):
    """The predictors: ``values[variable * variable_stride + row * row_stride]``."""

    values: Floats
    variable_stride: int
    row_stride: int


@compile_subroutine
def route_rows(
    splits: Records,
    level_branches: Indices,
    x: FlatMatrix,
    row_indices: Indices,
    node_indices: Indices,
    batch: NDArray[np.int32],
) -> int:
    """Find the node of one tree at which each of `row_indices` stops.

    A batch of rows descends in lockstep, so that their memory loads overlap and no branch is
    unpredictable. The calling kernel must return the result, which only keeps the compiler from
    eliminating the reads that load the cache.

    Parameters
    ----------
    splits, level_branches
        Those of the tree.
    x
    row_indices : shape (n,)
    node_indices : shape (row_count,)
        Output, written at `row_indices`.
    batch : shape (2, ROWS_PER_BATCH)
        Scratch space for the child and the row index of each row in the batch.
    """
    if not len(splits):
        for row_index in row_indices:
            node_indices[row_index] = 0
        return 0
    checksum = _preload_array(splits, len(row_indices))
    checksum |= _preload_array(level_branches, len(row_indices))
    children, rows = batch[0], batch[1]
    for start in range(0, len(row_indices), ROWS_PER_BATCH):
        active_count = min(ROWS_PER_BATCH, len(row_indices) - start)
        for i in range(active_count):
            children[i], rows[i] = 0, row_indices[start + i & UINT32_MASK]
        if x.variable_stride == 1:
            checksum |= _preload_rows(x, rows[:active_count])
        while active_count:
            active = children[:active_count]
            if (
                _advance_batch(active, rows, splits, level_branches, x, True)
                if len(level_branches)
                else _advance_batch(active, rows, splits, level_branches, x, False)
            ):
                active_count = 0
                for i in range(len(active)):
                    child, row_index = children[i], rows[i]
                    node_indices[np.uint32(row_index)] = ~child
                    children[active_count & UNSIGNED_INDEX_MASK] = child
                    rows[active_count & UNSIGNED_INDEX_MASK] = row_index
                    active_count += child >= 0
    return checksum


@compile_inline
def _advance_batch(
    children: NDArray[np.int32],
    rows: NDArray[np.int32],
    splits: Records,
    level_branches: Indices,
    x: FlatMatrix,
    has_factors: bool,
) -> bool:
    """Move each of `rows` from its split in `children` to the next; return whether any stopped.

    A branch on the variable's type would be unpredictable, so if the tree `has_factors`, every
    split does both a comparison and a level lookup, and discards one.
    """
    sign_bits = np.int32(0)
    for i in range(len(children)):
        split = splits[np.uint32(children[i])]
        offset = split.variable * x.variable_stride + np.uint32(rows[i]) * x.row_stride
        value = x.values[offset & UNSIGNED_INDEX_MASK]
        branch = np.int64(value >= split.threshold)
        if has_factors:
            # A missing value gives an arbitrary code, whose branch is not used.
            factor_mask = UINT32_MASK * (split.threshold != split.threshold)
            code = np.float64(value + _MANTISSA_OFFSET).view(np.int64) & factor_mask
            level_count = np.int64(level_branches[split.level_offset]) >> BRANCH_BITS
            probe = split.level_offset + min(code + 1, level_count)
            element = np.int64(level_branches[probe & UNSIGNED_INDEX_MASK])
            if (element >> BRANCH_BITS ^ code) & factor_mask:
                element = search_level(level_branches, np.int64(split.level_offset), code)  # type: ignore[assignment, arg-type]
            branch += element & BRANCH_MASK & factor_mask
        children[i] = child = split.children[np.uint64(MISSING if value != value else branch)]
        sign_bits |= child
    return bool(sign_bits < 0)


@compile_inline
def search_level(level_branches: Indices, offset: int, code: int) -> int:
    """Return the element for `code` in the list at `offset`, or else the list's header."""
    header = np.int64(level_branches[offset])
    index, length = offset + 1, header >> BRANCH_BITS
    while length > 1:
        half = length >> 1
        element = np.int64(level_branches[index + half & UNSIGNED_INDEX_MASK])
        index, length = index + half * (element >> BRANCH_BITS <= code), length - half  # type: ignore[assignment]
    element = np.int64(level_branches[index & UNSIGNED_INDEX_MASK])
    return int(element if element >> BRANCH_BITS == code else header)


@compile_inline
def _preload_array(array: NDArray[Any], access_count: int) -> int:
    """Read a contiguous `array` into the cache, if that costs less than `access_count` misses."""
    checksum, raw_bytes = 0, view_array(array, np.uint8)
    if len(raw_bytes) < _PRELOAD_BYTES_PER_MISS * access_count:
        for offset in range(0, len(raw_bytes), CACHE_LINE_BYTES):
            checksum |= raw_bytes[offset & UNSIGNED_INDEX_MASK]
    return checksum


@compile_inline
def _preload_rows(x: FlatMatrix, rows: NDArray[np.int32]) -> int:
    """Read the contiguous `rows` of `x` into the cache. The CPU would drop some prefetches."""
    checksum = 0
    for row_index in rows:
        for variable in range(0, x.row_stride, CACHE_LINE_BYTES // 8):
            checksum |= x.values[row_index * x.row_stride + variable & UNSIGNED_INDEX_MASK] > 0
    return checksum


@compile_kernel
def find_nodes(
    splits: Records,
    level_branches: Indices,
    x: FlatMatrix,
    row_indices: Indices,
    node_indices: Indices,
    batch: NDArray[np.int32],
) -> int:
    """Call `route_rows` from Python."""
    return route_rows(splits, level_branches, x, row_indices, node_indices, batch)


@compile_kernel
def add_tree_values(
    offsets: Ints,
    splits: Records,
    level_branches: Indices,
    values: NDArray[Any],
    x: FlatMatrix,
    row_indices: Indices,
    totals: NDArray[Any],
    node_indices: Indices,
    batch: NDArray[np.int32],
) -> int:
    """Add the values of the nodes at which each of `row_indices` stops to `totals`, in tree order.

    The first four arrays are those of `TreeArrays`, and `totals` has shape (row_count,
    output_count). See `route_rows` for the other parameters and the result.
    """
    checksum = 0
    for tree_index in range(len(offsets) - 1):
        start, stop = offsets[tree_index], offsets[tree_index + 1]
        checksum |= route_rows(
            splits[start[SPLIT_OFFSET] : stop[SPLIT_OFFSET]],
            level_branches[start[LEVEL_OFFSET] : stop[LEVEL_OFFSET]],
            x,
            row_indices,
            node_indices,
            batch,
        )
        _add_node_values(values[start[NODE_OFFSET] :], row_indices, node_indices, totals)
    return checksum


@compile_inline
def _add_node_values(
    values: NDArray[Any], row_indices: Indices, node_indices: Indices, totals: NDArray[Any]
) -> None:
    """Apply ``totals[row_indices] += values[node_indices[row_indices]]``."""
    output_count = totals.shape[1]
    for i in range(len(row_indices)):
        later_row = row_indices[
            min(i + _PREFETCH_DISTANCE_ROWS, len(row_indices) - 1) & UINT32_MASK
        ]
        prefetch_element(values, node_indices[later_row] * output_count)
        value, total = values[node_indices[row_indices[i]]], totals[row_indices[i]]
        # Unrolled in pairs: LLVM would otherwise optimize this short loop as a long one.
        for pair_index in range(output_count // 2):
            j, k = 2 * pair_index & UINT32_MASK, 2 * pair_index + 1 & UINT32_MASK
            total[j], total[k] = total[j] + value[j], total[k] + value[k]
        if output_count % 2:
            total[-1] += value[-1]
