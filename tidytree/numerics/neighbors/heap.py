"""The exact distance and the per-query max-heap of neighbors, shared by both search algorithms.

A heap is a pair of arrays of shape (neighbor_count,), `heap_sums` and `heap_rows`, with the
farthest neighbor at index 0. Rows are ranked by power sum and then by row index, so the result does
not depend on the order in which a search visits them.
"""

from typing import NamedTuple

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel, compile_subroutine


class Minkowski(NamedTuple):
    """The metric with the power sum ``sum(weights * abs(scales * difference) ** power)``.

    `scales` and `weights` have shape (column_count,). Scaling the differences instead of the values
    preserves ties between equidistant integers.
    """

    scales: Floats
    weights: Floats
    power: float


@compile_inline
def compute_distance_term(difference: float, column: int, metric: Minkowski) -> float:
    """Return the term of the power sum of `metric` for a `difference` in `column`."""
    term: float = abs(difference) * metric.scales[column]
    if metric.power == 2:
        term *= term
    elif metric.power != 1 and term > 0:
        term **= metric.power
    return term * float(metric.weights[column])


@compile_inline
def is_ranked_after(key: float, row: int, other_key: float, other_row: int) -> bool:
    """Return ``(key, row) > (other_key, other_row)``, without a branch."""
    return (key > other_key) | ((key == other_key) & (row > other_row))


@compile_inline
def push_if_nearer(
    point: Floats, row: int, query: Floats, metric: Minkowski, heap_sums: Floats, heap_rows: Ints
) -> None:
    """Replace the farthest neighbor in the heap of `query` by `row`, if its `point` is nearer.

    `point` and `query` have shape (column_count,).
    """
    power_sum = 0.0
    if metric.power == 2:
        # The same sum as below, without a call to pow() that would spill the registers.
        for column in range(len(query)):
            difference = (point[column] - query[column]) * metric.scales[column]
            power_sum += difference * difference * metric.weights[column]
    else:
        for column in range(len(query)):
            power_sum += compute_distance_term(point[column] - query[column], column, metric)
    if is_ranked_after(heap_sums[0], heap_rows[0], power_sum, row):
        _replace_root(power_sum, row, heap_sums, heap_rows, len(heap_sums))


@compile_subroutine
def _replace_root(
    power_sum: float, row: int, heap_sums: Floats, heap_rows: Ints, heap_size: int
) -> None:
    """Replace the root by ``(power_sum, row)``, and sift it down the first `heap_size` entries."""
    parent, child = 0, 1
    while child < heap_size:
        if child + 1 < heap_size:
            child += is_ranked_after(
                heap_sums[child + 1], heap_rows[child + 1], heap_sums[child], heap_rows[child]
            )
        if is_ranked_after(power_sum, row, heap_sums[child], heap_rows[child]):
            break
        heap_sums[parent], heap_rows[parent] = heap_sums[child], heap_rows[child]
        parent, child = child, 2 * child + 1
    heap_sums[parent], heap_rows[parent] = power_sum, row


@compile_kernel
def sort_heaps(power_sums: Floats, neighbor_rows: Ints) -> None:
    """Sort every heap in place, nearest first. Both arrays are (query_count, neighbor_count)."""
    for query_index in range(len(power_sums)):
        heap_sums, heap_rows = power_sums[query_index], neighbor_rows[query_index]
        for last_index in range(len(heap_sums) - 1, 0, -1):
            power_sum, row = heap_sums[last_index], heap_rows[last_index]
            heap_sums[last_index], heap_rows[last_index] = heap_sums[0], heap_rows[0]
            _replace_root(power_sum, row, heap_sums, heap_rows, last_index)
