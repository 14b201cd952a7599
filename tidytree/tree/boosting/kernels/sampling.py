"""xgboost's random samples of features, from 32-bit Mersenne Twisters.

A generator is an int64 array of the 624 state words, followed by the index of the next one.
"""

import numpy as np

from tidytree.core.arrays import Bools, Ints
from tidytree.core.runtime.jit import compile_inline, compile_subroutine

# The rows of `State.feature_masks` are all features, the tree's sample of those, the level's sample
# of those, and then the sample of each node of the level, if nodes sample.
TREE_MASK, LEVEL_MASK = 1, 2

_WORD_COUNT, _TWIST_OFFSET = 624, 397
_WORD_RANGE = 2**32


@compile_inline
def draw_word(generator: Ints) -> int:
    """Return the next 32-bit word of `generator`."""
    if generator[_WORD_COUNT] == _WORD_COUNT:
        generator[_WORD_COUNT] = 0
        for i in range(_WORD_COUNT):
            bits = generator[i] & 0x80000000 | generator[(i + 1) % _WORD_COUNT] & 0x7FFFFFFF
            twisted = bits >> 1 ^ (bits & 1) * 0x9908B0DF
            generator[i] = generator[(i + _TWIST_OFFSET) % _WORD_COUNT] ^ twisted
    word = generator[generator[_WORD_COUNT]]
    generator[_WORD_COUNT] += 1
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return int(word ^ word >> 18)


@compile_inline
def _draw_below(generator: Ints, bound: int) -> int:
    """Return a uniform integer below `bound`, which is less than 2**32."""
    while True:
        product = draw_word(generator) * bound
        low_bits = product & _WORD_RANGE - 1
        if low_bits >= bound or low_bits >= _WORD_RANGE % bound:
            return product >> 32 & _WORD_RANGE - 1


@compile_subroutine
def sample_features(
    generator: Ints, available_mask: Bools, sample_size: int, scratch: Ints, out: Bools
) -> None:
    """Set `out` to a mask of `sample_size` of the features in `available_mask`.

    The shuffle is that of libstdc++, which takes two swaps from one draw if both fit a word.
    """
    count = 0
    for feature in range(len(out)):
        scratch[count], out[feature] = feature, False
        count += available_mask[feature]
    index = 1 if sample_size < count else count
    while index < count:
        is_paired = (count - index) % 2 == 0 and count * count < _WORD_RANGE
        divisor = index + 2 if is_paired else 1
        draw = _draw_below(generator, (index + 1) * divisor)
        target = np.int64(np.uint32(draw) // np.uint32(divisor))
        scratch[index], scratch[target] = scratch[target], scratch[index]
        if is_paired:
            index, target = index + 1, draw - target * divisor
            scratch[index], scratch[target] = scratch[target], scratch[index]
        index += 1
    for i in range(sample_size):
        out[scratch[i]] = True
