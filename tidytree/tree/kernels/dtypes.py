"""Types and constants that the kernels of every builder share."""

from typing import Any

from numpy.typing import NDArray

type Records = NDArray[Any]
type Record = Any

# `index & UINT32_MASK` is provably non-negative, so LLVM omits the wraparound check.
UINT32_MASK = 0xFFFF_FFFF

# The kinds of split.
PRIMARY, COMPETITOR, SURROGATE = range(3)
