"""Kernels that map the ranks of a node's entries to few histogram bins, in the same order.

Equal ranks share a bin, and bins may be empty. Unlike a comparison sort, no method has a branch
that depends on the data.
"""

import numpy as np

from tidytree.core.arrays import Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.kernels.intrinsics import count_set_bits
from tidytree.tree.kernels.routing import Indices
from tidytree.tree.kernels.vectors import (
    INTEGER_LANE_COUNT,
    broadcast_value,
    load_integers,
    select_if_less,
    store_vector,
)

# Up to this many entries, comparing all pairs is faster than a bitset.
MAX_PAIRWISE_SIZE = 80
_WORD_SHIFT = 6
_BIT_MASK = 2**_WORD_SHIFT - 1


@compile_inline
def assign_bins(
    ranks: Indices, size: int, rank_count: int, bins: Indices, bitset: Ints, word_offsets: Indices
) -> tuple[Indices, int]:
    """Return the bin of each of ``ranks[:size]``, which are below `rank_count`, and the bin count.

    The result is `bins`, or `ranks` itself if there are few.
    """
    if rank_count <= 2 * size:
        return ranks, rank_count
    if size <= MAX_PAIRWISE_SIZE:
        # An entry's bin is the number of entries with a lower rank.
        for start in range(0, size, INTEGER_LANE_COUNT):
            lanes, counts = load_integers(ranks, start), broadcast_value(0)
            for i in range(size):
                incremented = counts + broadcast_value(1)
                counts = select_if_less(broadcast_value(ranks[i]), lanes, incremented, counts)
            store_vector(bins, start, counts)
        return bins, size
    return bins, compress_ranks(ranks[:size], rank_count, bins, bitset, word_offsets)


@compile_subroutine
def compress_ranks(
    ranks: Indices, rank_count: int, bins: Indices, bitset: Ints, word_offsets: Indices
) -> int:
    """Number the distinct `ranks` from 0 in `bins`, and return their count.

    `bitset` has `rank_count` bits that are 0, and `word_offsets` has an element for each word.
    """
    keys, key_count = ranks, rank_count
    if rank_count >> _WORD_SHIFT > 4 * len(ranks):
        # Most words of the bitset would be empty, so first remove those.
        keys = bins[: len(ranks)]
        for i in range(len(keys)):
            keys[i] = ranks[i] >> _WORD_SHIFT
        word_count = _number_keys(keys, (rank_count >> _WORD_SHIFT) + 1, bins, bitset, word_offsets)
        for i in range(len(keys)):
            keys[i] = keys[i] << _WORD_SHIFT | ranks[i] & _BIT_MASK
        key_count = word_count << _WORD_SHIFT
    return _number_keys(keys, key_count, bins, bitset, word_offsets)


@compile_inline
def _number_keys(
    keys: Indices, key_count: int, numbers: Indices, bitset: Ints, word_offsets: Indices
) -> int:
    """Set ``numbers[i]`` to the number of distinct `keys` below ``keys[i]``; return their total."""
    for i in range(len(keys)):
        key = np.int64(keys[i])
        bitset[key >> _WORD_SHIFT] |= 1 << (key & _BIT_MASK)
    word_count, total = (key_count + _BIT_MASK) >> _WORD_SHIFT, 0
    for word_index in range(word_count):
        word_offsets[word_index] = total
        total += count_set_bits(bitset[word_index])
    for i in range(len(keys)):
        key = np.int64(keys[i])
        lower_bits = bitset[key >> _WORD_SHIFT] & (1 << (key & _BIT_MASK)) - 1
        numbers[i] = word_offsets[key >> _WORD_SHIFT] + count_set_bits(lower_bits)
    for word_index in range(word_count):
        bitset[word_index] = 0
    return total
