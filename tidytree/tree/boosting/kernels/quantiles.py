"""The leaf values of quantile regression."""

import numpy as np

from tidytree.core.arrays import Ints
from tidytree.core.runtime.jit import compile_kernel
from tidytree.tree.boosting.kernels.state import Floats32, Indices


@compile_kernel
def find_leaf_quantiles(
    residuals: Floats32,
    order: Ints,
    leaf_indices: Indices,
    weights: Floats32,
    quantile: float,
    is_weighted: bool,
    totals: Floats32,
    out: Floats32,
) -> None:
    """Write the `quantile` of the `residuals` of each leaf to `out`.

    `order` lists the rows to use, by ascending residual. `totals` is zeros of shape (2, len(out)).
    Without weights, the result is R's quantile of type 6. With them, it is the first residual whose
    cumulative weight exceeds that proportion of the total.
    """
    for row in order:
        totals[0, leaf_indices[row]] += weights[row]
    for row in order:
        leaf = leaf_indices[row]
        total, preceding = totals[0, leaf], totals[1, leaf]
        totals[1, leaf] += weights[row]
        rank = quantile * (total + 1.0)
        if is_weighted:
            if preceding <= np.float32(total * quantile):
                out[leaf] = residuals[row]
        elif preceding == 0 or preceding + 1 <= rank:
            out[leaf] = residuals[row]
        elif preceding < rank:
            out[leaf] += (rank - preceding) * (residuals[row] - out[leaf])
