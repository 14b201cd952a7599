"""Kernels that order a factor's levels, so that a subset search reduces to a search for a cut."""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_subroutine

_POWER_ITERATION_COUNT = 100


@compile_subroutine
def sort_levels(levels: Ints, keys: Floats) -> None:
    """Shell sort the codes `levels` in place by ``keys[level]``, with ties in level order.

    `levels` has shape (present_count,), and `keys` at least (level_count,).
    """
    stride = 1
    while stride < len(levels) // 3:
        stride = 3 * stride + 1
    while stride:
        for i in range(stride, len(levels)):
            level, j = levels[i], i
            while j >= stride:
                other = levels[j - stride]
                if keys[other] < keys[level] or (keys[other] == keys[level] and other <= level):
                    break
                levels[j] = other
                j -= stride
            levels[j] = level
        stride //= 3


@compile_subroutine
def compute_principal_scores(
    levels: Ints,
    level_class_counts: Floats,
    level_masses: Floats,
    class_masses: Floats,
    scores: Floats,
    scratch: Floats,
) -> None:
    """Project each level's class proportions on their first principal component.

    Parameters
    ----------
    levels : shape (present_count,)
        The codes of the levels that occur in the node.
    level_class_counts : shape at least (level_count, class_count)
    level_masses : shape at least (level_count,)
    class_masses : shape (class_count,)
    scores : shape at least (level_count,)
        Output, by level code.
    scratch : shape at least (3, class_count)
    """
    class_totals, component, product = scratch[0], scratch[1], scratch[2]
    class_count, total_mass = len(class_masses), 0.0
    for k in range(class_count):
        class_totals[k], component[k] = 0.0, np.sin(k + 1.0)
    for level in levels:
        total_mass += level_masses[level]
        for k in range(class_count):
            class_totals[k] += class_masses[k] * level_class_counts[level, k]
    for _ in range(_POWER_ITERATION_COUNT):
        for k in range(class_count):
            product[k] = 0.0
        for level in levels:
            scores[level] = 0.0
            for k in range(class_count):
                proportion = class_masses[k] * level_class_counts[level, k] / level_masses[level]
                scores[level] += (proportion - class_totals[k] / total_mass) * component[k]
            for k in range(class_count):
                product[k] += scores[level] * class_masses[k] * level_class_counts[level, k]
        norm = 0.0
        for k in range(class_count):
            norm = max(norm, abs(product[k]))
        if norm == 0:
            return
        for k in range(class_count):
            component[k] = product[k] / norm
