"""Kernels that draw a tree's rows and a node's candidate variables."""

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_inline, compile_subroutine
from tidytree.tree.forest.kernels.random import (
    Generator,
    draw_index,
    draw_uniform,
    seed_generator,
    shuffle_indices,
    skip_words,
    swap_elements,
)
from tidytree.tree.forest.kernels.state import GrowthRules
from tidytree.tree.kernels.dtypes import UINT32_MASK
from tidytree.tree.kernels.intrinsics import select
from tidytree.tree.kernels.routing import Indices

# With fewer candidates than one in this many variables, ranger draws them by rejection.
_VARIABLES_PER_REJECTION_CANDIDATE = 10
# Marks a drawn variable in the pool.
_DRAWN_FLAG = 2**31


@compile_subroutine
def draw_sample(
    generator: Generator,
    rules: GrowthRules,
    cumulative_weights: Floats,
    tree_index: int,
    rows: Indices,
    draw_counts: Indices,
) -> int:
    """Seed `generator` for a tree, and draw its sample.

    Parameters
    ----------
    rows : shape (sample_size + row_count,)
        Output: the sample in the order drawn, followed by the out-of-bag rows.
    draw_counts : shape (row_count,)
        Output: how often each row was drawn.

    Returns
    -------
    int
        The number of out-of-bag rows.
    """
    row_count, sample_size = len(draw_counts), rules.sample_size
    seed = (tree_index + 1) * rules.seed
    seed_generator(generator, seed, rules.uses_libcxx)
    draw_counts.fill(0)
    if not rules.replace and not len(cumulative_weights):
        for row in range(row_count):
            rows[row] = row
        shuffle_indices(generator, rows[:row_count])
        for i in range(sample_size):
            draw_counts[rows[i]] = 1
        # ranger shuffles with a copy of the generator.
        seed_generator(generator, seed, rules.uses_libcxx)
        return row_count - sample_size
    length = 0
    while length < sample_size:
        if len(cumulative_weights):
            row = _search_sorted(cumulative_weights, draw_uniform(generator)) & UINT32_MASK
        else:
            row = draw_index(generator, row_count) & UINT32_MASK
        if rules.replace or not draw_counts[row]:
            rows[length & UINT32_MASK] = row
            draw_counts[row] += 1
            length += 1
    for row in range(row_count):
        rows[length & UINT32_MASK] = row
        length += draw_counts[row] == 0
    return length - sample_size


@compile_inline
def _search_sorted(values: Floats, target: float) -> int:
    """Return the index of the first of the ascending `values` that is at least `target`."""
    index, length = 0, len(values)
    while length > 1:
        half = length >> 1
        index = select(values[index + half - 1 & UINT32_MASK] < target, index + half, index)
        length -= half
    return index


@compile_inline
def draw_candidates(
    generator: Generator, variable_pool: Indices, candidates: Indices, is_needed: bool
) -> None:
    """Fill `candidates` with distinct variables. Unless `is_needed`, only advance `generator`.

    `variable_pool` is the identity permutation before and after the call.
    """
    variable_count, mtry = len(variable_pool), len(candidates)
    if mtry < variable_count // _VARIABLES_PER_REJECTION_CANDIDATE:
        drawn_count = 0
        while drawn_count < mtry:
            variable = draw_index(generator, variable_count) & UINT32_MASK
            candidates[drawn_count & UINT32_MASK] = variable
            drawn_count += variable_pool[variable] < _DRAWN_FLAG
            variable_pool[variable] = _DRAWN_FLAG
    elif is_needed:
        for i in range(mtry):
            index = int(np.int64(i + draw_uniform(generator) * (variable_count - i)))
            swap_elements(variable_pool, i, min(index, variable_count - 1))
            candidates[i] = variable_pool[i]
    else:
        skip_words(generator, mtry)
        return
    # A position from `mtry` on was changed only if its variable was drawn.
    for i in range(mtry):
        variable_pool[i], variable_pool[candidates[i]] = i, candidates[i]
