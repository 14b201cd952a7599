"""Kernels that sort each variable once; every node inherits that order.

numpy's integer sort is several times faster than its argsort, so each *key* stores the row index in
the low bits of the value. `convert_sorted_keys` reorders the few values that differ only in those
bits. `bits` is the predictor matrix viewed as int64. `row_index_mask` extracts a key's row index.
"""

import numpy as np

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel, compile_subroutine
from tidytree.tree.cart.kernels.entries import MISSING_RANK, POSITION_MASK, RANK_SHIFT
from tidytree.tree.cart.kernels.quicksort import PADDING, STACK_SIZE, quicksort_entries
from tidytree.tree.cart.kernels.records import Positions
from tidytree.tree.kernels.intrinsics import view_array

_MAGNITUDE_MASK = 0x7FFF_FFFF_FFFF_FFFF
_INFINITY_BITS = 0x7FF0_0000_0000_0000
# With at least one tie per this many values, loading every value costs less than branching on ties.
_MAX_VALUES_PER_TIE = 32
EXTRA_SCRATCH_SIZE = STACK_SIZE + 2 * PADDING


@compile_inline
def _is_nan(bits: int) -> bool:
    """Return whether the float64 with these `bits` is NaN."""
    return bits & _MAGNITUDE_MASK > _INFINITY_BITS


@compile_inline
def _to_sortable(bits: int) -> int:
    """Return an integer that sorts like the float64 with these `bits`. rpart sorts NaN as 0."""
    magnitude = 0 if _is_nan(bits) else bits & _MAGNITUDE_MASK
    return -magnitude if bits < 0 else magnitude


@compile_kernel
def pack_keys(
    x: Floats,
    level_counts: Ints,
    row_index_mask: int,
    entries: Ints,
    has_missing: Bools,
    is_lossless: Bools,
) -> None:
    """Write each number's sort key to `entries`, and the final entries of unordered factors.

    Parameters
    ----------
    x, entries : shape (variable_count, row_count)
    level_counts : shape (variable_count,)
    has_missing : shape (variable_count,)
        Output.
    is_lossless : shape (variable_count,)
        Output: whether the row indices overwrite only zero bits, as for small integers.
    """
    for variable in range(len(x)):
        values, keys, missing_code = x[variable], entries[variable], level_counts[variable]
        missing_count, used_bits = 0, 0
        if missing_code:
            for row in range(len(values)):
                keys[row] = (
                    int(values[row] if values[row] >= 0 else missing_code) << RANK_SHIFT | row
                )
                missing_count += values[row] != values[row]
        else:
            bits = view_array(values, np.int64)
            for row in range(len(bits)):
                keys[row] = _to_sortable(bits[row]) & ~row_index_mask | row
                missing_count += _is_nan(bits[row])
                used_bits |= _to_sortable(bits[row])
        has_missing[variable], is_lossless[variable] = (
            missing_count > 0,
            used_bits & row_index_mask == 0,
        )


@compile_kernel
def sort_keys_by_rank(
    ranks: Positions, row_indices: Ints, level_counts: Ints, entries: Ints, scratch: Ints
) -> None:
    """Write the sorted keys of the rows at `row_indices` to `entries`, with a counting sort.

    The keys are lossless, and their `row_index_mask` is `POSITION_MASK`.

    Parameters
    ----------
    ranks : shape (variable_count, row_count)
        The rank of each value among all rows, or the code of an unordered factor.
    row_indices : shape (position_count,)
    level_counts : shape (variable_count,)
    entries : shape (variable_count, position_count)
    scratch : shape at least (row_count + position_count,)
    """
    offsets, keys = scratch[: ranks.shape[1]], scratch[ranks.shape[1] :]
    for variable in range(len(ranks)):
        row_ranks, output = ranks[variable], entries[variable]
        if level_counts[variable]:
            for i in range(len(output)):
                output[i] = np.int64(row_ranks[row_indices[i] & POSITION_MASK]) << RANK_SHIFT | i
            continue
        for rank in range(len(offsets)):
            offsets[rank] = 0
        max_rank = 0
        for i in range(len(output)):
            keys[i] = rank = int(np.int64(row_ranks[row_indices[i] & POSITION_MASK]))
            offsets[rank] += 1
            max_rank = max(max_rank, rank)
        total = 0
        for rank in range(max_rank + 1):
            offsets[rank], total = total, total + offsets[rank]
        for i in range(len(output)):
            rank = keys[i] & POSITION_MASK
            offset = offsets[rank]
            output[offset & POSITION_MASK], offsets[rank] = rank << RANK_SHIFT | i, offset + 1


@compile_kernel
def convert_sorted_keys(
    bits: Ints,
    row_indices: Ints,
    level_counts: Ints,
    row_index_mask: int,
    entries: Ints,
    has_missing: Bools,
    is_lossless: Bools,
    uses_rpart_tie_order: bool,
    order: Positions,
    scratch: Ints,
) -> None:
    """Convert the keys of `pack_keys`, once they are sorted, to entries in place.

    Parameters
    ----------
    bits : shape (variable_count, row_count)
    row_indices : shape (position_count,)
        The row of `bits` at each position. Unless the keys are lossless, it is 0, 1, 2 and so on.
    level_counts, row_index_mask, entries, has_missing, is_lossless
        As in `pack_keys`.
    order : shape (position_count,) or (0,)
        Output: the rows in the order of the first variable, with missing values sorted as 0.
    scratch : shape at least (2 * position_count + EXTRA_SCRATCH_SIZE,)
    """
    stack, scratch = scratch[:STACK_SIZE], scratch[STACK_SIZE:]
    for variable in range(len(entries)):
        keys, values, is_numeric = entries[variable], bits[variable], not level_counts[variable]
        if is_numeric:
            rank_count = _rank_keys(
                keys, values, row_index_mask, is_lossless[variable], scratch, stack
            )
            if uses_rpart_tie_order and rank_count < len(keys):
                _reorder_ties(keys, scratch, stack)
        for i in range(0 if variable else len(order)):
            order[i] = keys[i] & POSITION_MASK
        if is_numeric and has_missing[variable]:
            _move_missing_last(keys, values, row_indices, scratch)


@compile_subroutine
def _rank_keys(
    keys: Ints, bits: Ints, row_index_mask: int, is_lossless: bool, scratch: Ints, stack: Ints
) -> int:
    """Convert the sorted 1-D `keys` of the values `bits` to entries; return the number of ranks."""
    start, rank = 0, 0
    if is_lossless or _has_no_collisions(keys, bits, row_index_mask):
        previous_key = keys[0]
        for i in range(len(keys)):
            rank += (keys[i] ^ previous_key) & ~row_index_mask != 0
            previous_key = keys[i]
            keys[i] = rank << RANK_SHIFT | previous_key & row_index_mask
        return rank + 1
    while start < len(keys):
        key, end = keys[start & POSITION_MASK], start + 1
        while end < len(keys) and (keys[end & POSITION_MASK] ^ key) & ~row_index_mask == 0:
            end += 1
        if end == start + 1:
            keys[start & POSITION_MASK] = rank << RANK_SHIFT | key & row_index_mask
            rank += 1
        else:
            rank = _rank_run(keys[start:end], bits, row_index_mask, rank, scratch, stack)
        start = end
    return rank


@compile_inline
def _has_no_collisions(keys: Ints, bits: Ints, row_index_mask: int) -> bool:
    """Return whether `keys` with equal high bits have equal values. Both arrays are (row_count,).

    If such keys are rare, it returns False without checking them, which would not save time.
    """
    tie_count, collision_count, previous_value = 0, 0, _to_sortable(bits[keys[0] & row_index_mask])
    for i in range(len(keys) - 1):
        tie_count += (keys[i] ^ keys[i + 1]) & ~row_index_mask == 0
    if tie_count * _MAX_VALUES_PER_TIE < len(keys):
        return tie_count == 0
    for key in keys:
        value = _to_sortable(bits[key & row_index_mask & POSITION_MASK])
        collision_count += (value != previous_value) & (
            (value ^ previous_value) & ~row_index_mask == 0
        )
        previous_value = value
    return collision_count == 0


@compile_subroutine
def _rank_run(
    run: Ints, bits: Ints, row_index_mask: int, rank: int, scratch: Ints, stack: Ints
) -> int:
    """Rank a `run` of keys with equal high bits by their values' low bits; return the next rank.

    `run` has shape (run_length,) and `bits` (row_count,).
    """
    entries, varying_bits = scratch[PADDING : PADDING + len(run)], 0
    for i in range(len(run)):
        row = run[i] & row_index_mask
        entries[i] = (_to_sortable(bits[row]) & row_index_mask) << RANK_SHIFT | row
        varying_bits |= entries[i] ^ entries[0]
    if varying_bits >> RANK_SHIFT:
        quicksort_entries(entries, entries[:0], stack)
    previous_low_bits = entries[0] >> RANK_SHIFT
    for i in range(len(run)):
        rank += entries[i] >> RANK_SHIFT != previous_low_bits
        previous_low_bits = entries[i] >> RANK_SHIFT
        run[i] = rank << RANK_SHIFT | entries[i] & POSITION_MASK
    return rank + 1


@compile_subroutine
def _reorder_ties(sorted_entries: Ints, scratch: Ints, stack: Ints) -> None:
    """Put equal values in the order of rpart's quicksort, which determines how its sums round."""
    row_count = len(sorted_entries)
    permuted, rank_offsets = scratch[PADDING : PADDING + row_count], scratch[-row_count:]
    for i in range(row_count):
        entry = sorted_entries[row_count - 1 - i & POSITION_MASK]
        permuted[entry & POSITION_MASK] = entry
        rank_offsets[entry >> RANK_SHIFT & POSITION_MASK] = row_count - 1 - i
    quicksort_entries(permuted, sorted_entries, stack)
    # A stable counting sort completes the segments that the quicksort skipped.
    for i in range(row_count):
        entry = permuted[i]
        rank = entry >> RANK_SHIFT & POSITION_MASK
        offset = rank_offsets[rank]
        sorted_entries[offset & POSITION_MASK], rank_offsets[rank] = entry, offset + 1


@compile_inline
def _move_missing_last(entries: Ints, bits: Ints, row_indices: Ints, scratch: Ints) -> None:
    """Give the 1-D `entries` of missing values `MISSING_RANK`, and stably move them to the end."""
    non_missing_count, missing_count = 0, 0
    for entry in entries:
        is_missing = _is_nan(bits[row_indices[entry & POSITION_MASK]])
        # Each entry is written to both outputs, which avoids a branch.
        entries[non_missing_count & POSITION_MASK] = entry
        scratch[missing_count & POSITION_MASK] = entry
        non_missing_count = non_missing_count + 1 - is_missing
        missing_count = missing_count + is_missing
    for i in range(missing_count):
        entries[non_missing_count + i] = MISSING_RANK << RANK_SHIFT | scratch[i] & POSITION_MASK
