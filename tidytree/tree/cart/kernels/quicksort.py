"""A quicksort of entries that leaves equal ranks in the order of rpart's sort."""

from tidytree.core.arrays import Ints
from tidytree.core.runtime.jit import UNSIGNED_INDEX_MASK, compile_inline, compile_subroutine
from tidytree.tree.cart.kernels.entries import RANK_SHIFT
from tidytree.tree.kernels.intrinsics import (
    WINDOW_SIZE,
    compare_window,
    count_leading_zeros,
    count_trailing_zeros,
)

_MAX_ENTRIES_FOR_INSERTION_SORT = 11
STACK_SIZE = 128
# A comparison reads up to this many elements before and after the entries.
PADDING = 2 * WINDOW_SIZE


@compile_subroutine
def quicksort_entries(entries: Ints, sorted_entries: Ints, stack: Ints) -> None:
    """Quicksort `entries` in place by rank, with a median-of-three pivot.

    Parameters
    ----------
    entries : shape (entry_count,)
        A slice with `PADDING` readable elements on each side.
    sorted_entries : shape (entry_count,) or (0,)
        The same entries, sorted. If not empty, segments that are short or have no ties are left
        unsorted, because a final stable sort gives them the same order.
    stack : shape (STACK_SIZE,)
    """
    stack[0], stack[1] = 0, len(entries)
    top, min_length = 2, _MAX_ENTRIES_FOR_INSERTION_SORT if len(sorted_entries) else 1
    while top:
        top = top - 2 & UNSIGNED_INDEX_MASK
        start, end = stack[top] & UNSIGNED_INDEX_MASK, stack[top + 1]
        last = end - 1 & UNSIGNED_INDEX_MASK
        if end - start <= _MAX_ENTRIES_FOR_INSERTION_SORT:
            _sort_by_insertion(entries[start:end])
            continue
        if (
            len(sorted_entries)
            and (sorted_entries[last] >> RANK_SHIFT) - (sorted_entries[start] >> RANK_SHIFT)
            == last - start
        ):
            continue
        low_end, high_start = _partition_segment(entries, start, last)
        # The shorter part is popped first, so the stack depth is logarithmic.
        parts = start, low_end, high_start, end
        if low_end - start < end - high_start:
            parts = high_start, end, start, low_end
        stack[top], stack[top + 1] = parts[0], parts[1]
        top = top + 2 * (parts[1] - parts[0] > min_length) & UNSIGNED_INDEX_MASK
        stack[top], stack[top + 1] = parts[2], parts[3]
        top += 2 * (parts[3] - parts[2] > min_length)


@compile_inline
def _partition_segment(entries: Ints, start: int, last: int) -> tuple[int, int]:
    """Swap pairs of ``entries[start : last + 1]`` across the pivot.

    Returns where the lower ranks end and where the higher ones start.
    """
    first_rank, last_rank = entries[start] >> RANK_SHIFT, entries[last] >> RANK_SHIFT
    middle_rank = entries[start + last >> 1 & UNSIGNED_INDEX_MASK] >> RANK_SHIFT
    pivot = max(min(first_rank, middle_rank), min(max(first_rank, middle_rank), last_rank))
    low_limit, high_limit = pivot << RANK_SHIFT, pivot + 1 << RANK_SHIFT
    # Each side lists the entries to swap as the bits of a window, which avoids a branch per entry.
    left, right, left_bits, right_bits = start - WINDOW_SIZE, last + 1, 0, 0
    low_end, high_start = start, last + 1
    while True:
        while not left_bits:
            left += WINDOW_SIZE
            left_bits = compare_window(entries, left, low_limit) ^ (1 << WINDOW_SIZE) - 1
            left_bits |= left > last
        while not right_bits:
            right -= WINDOW_SIZE
            right_bits = compare_window(entries, right, high_limit)
            right_bits |= right + WINDOW_SIZE <= start
        right_bit = 63 - count_leading_zeros(right_bits)
        i, j = left + count_trailing_zeros(left_bits), right + right_bit
        if i >= j:
            break
        i, j = i & UNSIGNED_INDEX_MASK, j & UNSIGNED_INDEX_MASK
        # An XOR swap, which is suppressed if the ranks are equal.
        swap_bits = entries[i] ^ entries[j]
        swap_bits *= swap_bits >> RANK_SHIFT != 0
        entries[i], entries[j] = entries[i] ^ swap_bits, entries[j] ^ swap_bits
        low_end, high_start = i + 1, j
        left_bits, right_bits = left_bits & left_bits - 1, right_bits ^ 1 << right_bit
    low_end, high_start = max(low_end, j + 1), min(high_start, i)
    while low_end > start and entries[low_end - 1 & UNSIGNED_INDEX_MASK] >= low_limit:
        low_end -= 1
    while high_start <= last and entries[high_start & UNSIGNED_INDEX_MASK] < high_limit:
        high_start += 1
    return low_end, high_start


@compile_inline
def _sort_by_insertion(segment: Ints) -> None:
    """Stably sort the 1-D `segment` in place by rank."""
    for i in range(1, len(segment)):
        entry, j = segment[i], i
        while j > 0 and segment[j - 1] >> RANK_SHIFT > entry >> RANK_SHIFT:
            segment[j] = segment[j - 1]
            j -= 1
        segment[j] = entry
