"""Kernels that sum the gradient and hessian pairs of a node's rows by bin code.

The rows' codes are first gathered into one sequence per group. The additions then read
little besides the histogram, which stays in the L1 cache.
"""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import UNSIGNED_INDEX_MASK, compile_inline, compile_subroutine
from tidytree.core.runtime.prefetch import prefetch_element
from tidytree.tree.boosting.kernels.state import GROUP_SIZE, VALUES_PER_CODE, Floats32, Indices
from tidytree.tree.kernels.intrinsics import view_array
from tidytree.tree.kernels.vectors import (
    LANE_COUNT,
    broadcast_value,
    load_pair,
    load_vector,
    multiply_add,
    store_vector,
)

# This many words fill a cache line.
MAX_WORDS_PER_GATHER = 16
_PREFETCH_DISTANCE_ROWS = 24


@compile_subroutine
def gather_pairs(rows: Indices, gradients: Floats32, pairs: Floats) -> None:
    """Write the gradient and hessian of each of `rows` to `pairs`."""
    for i in range(len(rows)):
        store_vector(pairs, 2 * i, load_pair(gradients, 2 * rows[i]))


@compile_subroutine
def gather_words(
    rows: Indices, row_words: Indices, first_word: int, word_count: int, out: Indices, stride: int
) -> None:
    """Apply ``out[i + stride * j] = row_words[rows[i], first_word + j]`` for `word_count` words."""
    for i in range(len(rows)):
        later_row = rows[min(i + _PREFETCH_DISTANCE_ROWS, len(rows) - 1) & UNSIGNED_INDEX_MASK]
        prefetch_element(row_words, later_row * row_words.shape[1] + first_word)
        prefetch_element(row_words, later_row * row_words.shape[1] + first_word + word_count - 1)
        row, index = rows[i], i
        # With the `break`, LLVM does not optimize this short loop as a long one.
        for j in range(MAX_WORDS_PER_GATHER):
            out[np.uint64(index)] = row_words[row, np.uint64(first_word + j)]
            index += stride
            if j + 1 == word_count:
                break


@compile_inline
def _spread_bytes(word: int) -> int:
    """Move the bytes 0, 2, 1 and 3 of `word` to four 16-bit fields."""
    return int((np.int64(word) | np.int64(word) << 24) & 0x00FF00FF00FF00FF)


@compile_subroutine
def accumulate_group(
    words: Indices,
    high_words: Indices,
    base: int,
    pairs: Floats,
    offsets: Ints,
    histogram: Floats,
) -> None:
    """Add the gathered `pairs` to the `histogram` of a group with the gathered `words`.

    `high_words` is empty unless the data is wide, `base` is from `State.group_bases`, and `offsets`
    is scratch space.
    """
    fields = view_array(offsets, np.uint16)
    for start in range(0, len(words), len(offsets)):
        low, high = words[start : start + len(offsets)], high_words[start : start + len(offsets)]
        for i in range(len(low)):
            offsets[i] = _spread_bytes(low[i]) * VALUES_PER_CODE + base
        for i in range(len(high)):
            offsets[i] += _spread_bytes(high[i]) * (256 * VALUES_PER_CODE)
        for i in range(len(low)):
            pair = load_pair(pairs, 2 * (start + i))
            for lane in range(GROUP_SIZE):
                offset = fields[np.uint64(GROUP_SIZE * i + lane)]
                store_vector(histogram, offset, load_pair(histogram, offset) + pair)


@compile_subroutine
def clear_histogram(histogram: Floats) -> None:
    """Set `histogram` to 0."""
    for i in range(len(histogram)):
        histogram[i] = 0.0


@compile_subroutine
def add_histogram(target: Floats, sign: float, source: Floats) -> None:
    """Apply ``target += sign * source``."""
    signs = broadcast_value(sign)
    for i in range(0, len(target), LANE_COUNT):
        store_vector(target, i, multiply_add(signs, load_vector(source, i), load_vector(target, i)))
