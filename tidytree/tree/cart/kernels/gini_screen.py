"""An integer test that rejects most variables of an unweighted node without estimating their cuts.

A cut's *purity* is ``low_sum / low_size + high_sum / high_size``, where each sum is that of the
squared class counts of a group. Without fractions, it reaches a threshold if

    size * low_sum >= low_size * (threshold * high_size + low_sum - high_sum)

Moving a row to the low group changes the left side and the last factor by one addition each.

Only cuts near the ends need that test if one class dominates. With `s` rows on its smaller side, a
cut reduces the Gini index by at most ``spread * (1 / s - 1 / size)``. The *spread* is the sum of
the squared counts of the other classes, plus the square of their total.
"""

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import UNSIGNED_INDEX_MASK, compile_inline
from tidytree.tree.cart.kernels.entries import POSITION_MASK

# The threshold is in fixed point. Both sides are below 4 * size**3 * _SCALE, and must fit an int64.
_SCALE, _MAX_SIZE = 2**10, 2**16
_MAX_CLASS_COUNT = 256
INCREMENT_COUNT = 2 * _MAX_CLASS_COUNT


@compile_inline
def summarize_classes(class_counts: Floats) -> tuple[int, float]:
    """Return the sum of squares of the 1-D `class_counts`, and their spread."""
    size, square_sum, max_count = 0.0, 0.0, 0.0
    for k in range(len(class_counts)):
        size, square_sum = size + class_counts[k], square_sum + class_counts[k] * class_counts[k]
        max_count = max(max_count, class_counts[k])
    return int(square_sum), square_sum + size * (size - 2 * max_count)


@compile_inline
def may_reach_improvement(
    entries: Ints,
    class_codes: NDArray[np.uint8],
    class_counts: Floats,
    summary: tuple[int, float],
    improvement: float,
    increments: Ints,
) -> bool:
    """Return False only if no cut of the 1-D `entries` reduces the Gini index by `improvement`.

    `class_counts` (class_count,) are those of `entries`, and `summary` is from `summarize_classes`.
    `class_codes` has shape at least (position_count,), and the scratch space `increments`
    (INCREMENT_COUNT,).
    """
    size, (square_sum, spread) = len(entries), summary
    if size > _MAX_SIZE or len(class_counts) > _MAX_CLASS_COUNT or not 0 < improvement < size:
        return True
    threshold = int((square_sum / size + improvement) * _SCALE) - 1
    unit, signs = size * _SCALE, 0
    cut_count, end_count = int(spread * size / (improvement * size + spread)) + 1, 2
    if 2 * cut_count >= size:
        cut_count, end_count = size - 1, 1
    for end in range(end_count):
        for k in range(len(class_counts)):
            increments[k] = unit
            increments[_MAX_CLASS_COUNT + k] = 2 * _SCALE * int(class_counts[k]) - threshold
        left, factor = 1, threshold * size - _SCALE * square_sum
        first, step = end * (size - 1), 1 - 2 * end
        # An early exit, or a test for tied values, would double the cost of a row.
        for i in range(cut_count):
            k = class_codes[entries[first + step * i & UNSIGNED_INDEX_MASK] & POSITION_MASK]
            left, factor = left + increments[k], factor + increments[_MAX_CLASS_COUNT + k]
            increments[k] += 2 * unit
            signs |= (i + 1) * factor - left
    return signs < 0
