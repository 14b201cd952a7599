"""The sorted representation of the training rows, and inline functions that read it.

A tree is built one depth level at a time. The active rows are numbered so that each node has a
contiguous range of *positions*. Over that same range, ``entries[variable]`` lists the node's
positions in ascending order of the variable.

An *entry* packs the rank of a value above its position, so a scan detects ties without reading the
values. Missing numeric values come last. An unordered factor stays in data order and uses the
level code as the rank; its missing values have the code ``level_count``.

Kernels loop over variables inside the loop over nodes, so that a node's outcomes stay in the cache.
"""

from typing import Any

from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline
from tidytree.core.runtime.prefetch import prefetch_element
from tidytree.tree.kernels.dtypes import UINT32_MASK, Record

# Bits 0-31 of an entry. Kernels also apply this mask to other indices, to omit wraparound checks.
POSITION_MASK = UINT32_MASK
# Bit 32 is the row's class if `store_class_bits` has run. The higher bits are the rank.
CLASS_BIT, RANK_SHIFT = 32, 33
MISSING_RANK = 0x3FFF_FFFF

# A scan skips a block of this many entries if its sums show that it cannot contain the best cut.
BLOCK_SIZE = 16
PREFETCH_DISTANCE_ENTRIES = 512


@compile_inline
def get_weight(weights: NDArray[Any] | None, position: int) -> Any:
    """Return ``weights[position]``, or the integer 1 for None, so that sums compile to counts."""
    if weights is None:
        return 1
    return weights[position]


@compile_inline
def prefetch_entries(variable_entries: Ints, index: int) -> None:
    """Prefetch the block of the 1-D `variable_entries` that a scan at `index` will soon read."""
    prefetch_element(variable_entries, index + PREFETCH_DISTANCE_ENTRIES)
    prefetch_element(variable_entries, index + PREFETCH_DISTANCE_ENTRIES + BLOCK_SIZE // 2)


@compile_inline
def find_missing_start(entries: Ints, variable: int, node: Record) -> int:
    """Return the index in ``entries[variable]`` at which the missing values of `node` start."""
    end = node.start + node.row_count
    while end > node.start and entries[variable, end - 1] >> RANK_SHIFT == MISSING_RANK:
        end -= 1
    return end


@compile_inline
def has_multiple_levels(node_entries: Ints, missing_code: int) -> bool:
    """Return whether the 1-D `node_entries` of a factor have at least two non-missing levels.

    Callers skip a constant factor, which is the slowest to sum: each addition depends on the last.
    """
    min_level, max_level = missing_code, -1
    for i in range(len(node_entries)):
        level = node_entries[i] >> RANK_SHIFT
        min_level = min(min_level, level)
        max_level = max(max_level, level if level < missing_code else -1)
        if min_level < max_level:
            return True
    return False


@compile_inline
def set_cut(
    split: Record, values: Floats, row_indices: Ints, lower_entry: int, upper_entry: int
) -> None:
    """Set the cut of `split` to the midpoint of the values of two entries.

    `values` has shape (row_count,), and `row_indices` (position_count,).
    """
    split.below = values[row_indices[lower_entry & POSITION_MASK]]
    split.above = values[row_indices[upper_entry & POSITION_MASK]]
    split.cut = (split.below + split.above) / 2
