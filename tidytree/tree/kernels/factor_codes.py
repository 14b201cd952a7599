"""The kernel that copies a factor to the predictor matrix."""

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_kernel


@compile_kernel
def copy_codes(codes: Ints, offset: int, values: Floats) -> None:
    """Write ``codes + offset`` to `values`, or NaN for a negative code.

    Both arrays have shape (row_count,).
    """
    for row in range(len(values)):
        values[row] = codes[row] + offset if codes[row] >= 0 else np.nan
