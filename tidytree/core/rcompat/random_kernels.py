"""The parts of R's random number generation that cannot be vectorized."""

from typing import Any

from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import UNSIGNED_INDEX_MASK, compile_kernel


@compile_kernel
def draw_from_pool(
    words: Ints, pool: NDArray[Any], sample: NDArray[Any], drawn_count: int
) -> tuple[int, int]:
    """Draw from `pool` without replacement until `sample` is full or `words` is exhausted.

    `words` has shape (word_count,) and contains 32-bit random words. `pool` has shape (n,) and is
    overwritten. `sample` has shape (size,), and its first `drawn_count` elements are already
    drawn. Returns the new `drawn_count` and the number of words consumed.
    """
    consumed_count, bit_count = 0, 62
    pool_size, final_pool_size = len(pool) - drawn_count, len(pool) - len(sample)
    while pool_size > final_pool_size:
        while bit_count and pool_size - 1 < 1 << (bit_count - 1):
            bit_count -= 1
        words_per_index, bit_mask = bit_count // 16 + 1, (1 << bit_count) - 1
        # This many attempts cannot shrink the pool enough to change `bit_count`.
        attempt_count = min(
            pool_size - max((bit_mask + 1) >> 1, final_pool_size),
            (len(words) - consumed_count) // words_per_index,
        )
        if not attempt_count:
            break
        for _ in range(attempt_count):
            index = words[consumed_count & UNSIGNED_INDEX_MASK] >> 16
            for offset in range(1, words_per_index):
                index = index << 16 | words[(consumed_count + offset) & UNSIGNED_INDEX_MASK] >> 16
            index, consumed_count = index & bit_mask, consumed_count + words_per_index
            # A rejected index copies the last element to itself, avoiding an unpredictable branch.
            clamped_index = min(index, pool_size - 1) & UNSIGNED_INDEX_MASK
            sample[(len(pool) - pool_size) & UNSIGNED_INDEX_MASK] = pool[clamped_index]
            pool[clamped_index] = pool[(pool_size - 1) & UNSIGNED_INDEX_MASK]
            pool_size -= index < pool_size
    return len(pool) - pool_size, consumed_count


@compile_kernel
def generate_lecuyer_uniforms(
    a0: int, a1: int, a2: int, b0: int, b1: int, b2: int, uniforms: Floats
) -> tuple[int, int, int, int, int, int]:
    """Fill `uniforms` from the MRG32k3a state `a0` to `b2`, and return the new state."""
    for index in range(len(uniforms)):
        a0, a1, a2 = a1, a2, (1403580 * a1 - 810728 * a0) % 4294967087
        b0, b1, b2 = b1, b2, (527612 * b2 - 1370589 * b0) % 4294944443
        uniforms[index] = (a2 - b2 + (4294967087 if a2 <= b2 else 0)) * 2.328306549295727688e-10
    return a0, a1, a2, b0, b1, b2


@compile_kernel
def sort_descending(weights: Floats, order: Ints) -> None:
    """Sort the indices `order` by descending `weights`. It is a heapsort, to break ties like R."""
    heap_size, parent_count = len(order), len(order) // 2
    while heap_size > 1:
        if parent_count:
            parent_count -= 1
        else:
            heap_size -= 1
            order[0], order[heap_size] = order[heap_size], order[0]
        parent = parent_count
        while 2 * parent + 1 < heap_size:
            child = 2 * parent + 1
            if child + 1 < heap_size and weights[order[child + 1]] < weights[order[child]]:
                child += 1
            if not weights[order[child]] < weights[order[parent]]:
                break
            order[parent], order[child] = order[child], order[parent]
            parent = child
