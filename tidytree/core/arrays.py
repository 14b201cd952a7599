"""Array type aliases, and grouping of indices by code."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]


def group_indices_by_code(codes: Ints) -> list[Ints]:
    """Return the ascending indices of each distinct value in `codes`, in order of the values.

    `codes` has shape (n,) and no negative element.
    """
    counts = np.bincount(codes)
    # numpy uses a linear-time radix sort for narrow integers.
    order = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")
    return np.split(order, np.cumsum(counts[counts > 0])[:-1])
