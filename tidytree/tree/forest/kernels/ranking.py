"""The kernel that converts variables to dense ranks."""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_kernel
from tidytree.tree.kernels.dtypes import UINT32_MASK, Records
from tidytree.tree.kernels.routing import Indices


@compile_kernel
def assign_ranks(
    x: Floats, order: Ints, ranks: Indices, values: Floats, variables: Records
) -> None:
    """Fill `ranks`, `values` and `variables` for `RankedData`.

    `x`, its argsort `order` and `ranks` have shape (variable_count, row_count). In `x`, a missing
    value is infinity, which numpy sorts faster than NaN.
    """
    for j in range(len(x)):
        variable = variables[j]
        distinct_values, rank, previous = values[variable.value_offset :], 0, np.nan
        distinct_values[0] = np.nan
        for row in order[j]:
            value = x[j, row & UINT32_MASK]
            if value == np.inf:
                ranks[j, row & UINT32_MASK] = 0
            else:
                rank += value != previous
                ranks[j, row & UINT32_MASK] = rank
                distinct_values[rank & UINT32_MASK] = previous = value
        variable.rank_count, variable.has_missing = rank + 1, value == np.inf
