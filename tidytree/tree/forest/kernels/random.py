"""ranger's random numbers: C++'s ``mt19937_64``, and the standard library's distributions.

A generator is an array of `GENERATOR_LENGTH` unsigned integers: the state, the position in the
state, and whether to draw as libc++ (macOS) does instead of libstdc++ (Linux and Windows).
"""

import numpy as np
from numpy.typing import NDArray

from tidytree.core.runtime.jit import compile_inline, compile_kernel, compile_subroutine
from tidytree.tree.kernels.dtypes import UINT32_MASK
from tidytree.tree.kernels.intrinsics import multiply_high
from tidytree.tree.kernels.routing import Indices

type Generator = NDArray[np.uint64]

_STATE_LENGTH, _RECURRENCE_OFFSET = 312, 156
_POSITION, _USES_LIBCXX, GENERATOR_LENGTH = range(_STATE_LENGTH, _STATE_LENGTH + 3)
_SEED_MULTIPLIER = np.uint64(6364136223846793005)
_TWIST_CONSTANT = np.uint64(0xB502_6F5A_A966_19E9)
_LOW_BITS = np.uint64(2**31 - 1)
_TEMPERING_MASKS = tuple(
    map(np.uint64, (0x5555_5555_5555_5555, 0x71D6_7FFF_EDA6_0000, 0xFFF7_EEE0_0000_0000))
)
_MAX_UNIFORM = 1 - 2.0**-53
_ONE = np.uint64(1)


@compile_subroutine
def seed_generator(generator: Generator, seed: int, uses_libcxx: bool) -> None:
    """Initialize `generator` with the low 32 bits of `seed`."""
    word = np.uint64(seed & UINT32_MASK)
    for i in range(_STATE_LENGTH):
        generator[i] = word
        word = _SEED_MULTIPLIER * (word ^ word >> np.uint64(62)) + np.uint64(i + 1)
    generator[_POSITION], generator[_USES_LIBCXX] = _STATE_LENGTH, uses_libcxx


@compile_inline
def _twist_word(generator: Generator, index: int, next_index: int, offset_index: int) -> None:
    mixed = generator[index] & ~_LOW_BITS | generator[next_index] & _LOW_BITS
    generator[index] = generator[offset_index] ^ mixed >> _ONE ^ -(mixed & _ONE) & _TWIST_CONSTANT


@compile_subroutine
def _twist_state(generator: Generator) -> None:
    """Replace the state with the next one. No index wraps within a loop, so both vectorize."""
    for i in range(_RECURRENCE_OFFSET):
        _twist_word(generator, i, i + 1, i + _RECURRENCE_OFFSET)
    for i in range(_RECURRENCE_OFFSET - 1):
        _twist_word(generator, i + _RECURRENCE_OFFSET, i + _RECURRENCE_OFFSET + 1, i)
    _twist_word(generator, _STATE_LENGTH - 1, 0, _RECURRENCE_OFFSET - 1)


@compile_inline
def skip_words(generator: Generator, word_count: int) -> None:
    """Advance `generator` by `word_count` words. The position may pass the end of the state."""
    generator[_POSITION] += np.uint64(word_count)


@compile_inline
def _draw_word(generator: Generator) -> np.uint64:
    position = generator[_POSITION]
    while position >= np.uint64(_STATE_LENGTH):
        _twist_state(generator)
        position -= np.uint64(_STATE_LENGTH)
    word: np.uint64 = generator[position]
    generator[_POSITION] = position + _ONE
    word ^= word >> np.uint64(29) & _TEMPERING_MASKS[0]
    word ^= word << np.uint64(17) & _TEMPERING_MASKS[1]
    word ^= word << np.uint64(37) & _TEMPERING_MASKS[2]
    return word ^ word >> np.uint64(43)


@compile_inline
def draw_uniform(generator: Generator) -> float:
    """Draw a number that is at least 0 and below 1. It takes one word."""
    return min(float(_draw_word(generator)) * 2.0**-64, _MAX_UNIFORM)


@compile_inline
def draw_index(generator: Generator, count: int) -> int:
    """Draw an integer that is at least 0 and below `count`."""
    limit, mask = np.uint64(count), np.uint64(count - 1)
    if generator[_USES_LIBCXX]:
        if count == 1:
            return 0
        for shift in range(6):
            mask |= mask >> np.uint64(1 << shift)
    while True:
        word = _draw_word(generator)
        if generator[_USES_LIBCXX]:
            if word & mask < limit:
                return int(np.int64(word & mask))
        elif word * limit >= limit or word * limit >= -limit % limit:
            return int(multiply_high(word, limit))


@compile_subroutine
def shuffle_indices(generator: Generator, indices: Indices) -> None:
    """Shuffle `indices` in place, as C++'s ``std::shuffle`` does."""
    count = len(indices)
    if generator[_USES_LIBCXX]:
        for i in range(count - 1):
            swap_elements(indices, i, i + draw_index(generator, count - i))
        return
    if count and count % 2 == 0:
        swap_elements(indices, 1, draw_index(generator, 2))
    # libstdc++ takes two indices from each draw.
    for i in range(2 - count % 2, count, 2):
        pair, divisor = np.uint64(draw_index(generator, (i + 1) * (i + 2))), np.uint64(i + 2)
        swap_elements(indices, i, int(np.int64(pair // divisor)))
        swap_elements(indices, i + 1, int(np.int64(pair % divisor)))


@compile_inline
def swap_elements(indices: Indices, i: int, j: int) -> None:
    """Exchange ``indices[i]`` and ``indices[j]``."""
    i, j = i & UINT32_MASK, j & UINT32_MASK
    indices[i], indices[j] = indices[j], indices[i]


@compile_kernel
def shuffle_with_seed(generator: Generator, seed: int, uses_libcxx: bool, indices: Indices) -> None:
    """Seed `generator` with `seed`, and shuffle `indices` in place."""
    seed_generator(generator, seed, uses_libcxx)
    shuffle_indices(generator, indices)


@compile_subroutine
def peek_index(generator: Generator, count: int) -> int:
    """Return an integer below `count` from the next word, without advancing `generator`."""
    word = _draw_word(generator)
    generator[_POSITION] -= _ONE
    if generator[_USES_LIBCXX]:
        return int(np.int64(word % np.uint64(count)))
    return int(multiply_high(word, np.uint64(count)))
