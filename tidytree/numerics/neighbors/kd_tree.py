"""Exact nearest-neighbor search with a k-d tree, for many rows and few columns."""

from typing import Self

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel, compile_subroutine
from tidytree.numerics.neighbors.heap import (
    Minkowski,
    compute_distance_term,
    is_ranked_after,
    push_if_nearer,
)

_TARGET_LEAF_ROWS = 16
_MAX_STACK_DEPTH = 64
# The columns of `KdTree.node_ranges`.
_START, _STOP, _MIN_ROW = range(3)


@frozen(eq=False)
class KdTree:
    """A perfect binary tree in arrays. The root is node 1; node i has children 2i and 2i + 1.

    Attributes
    ----------
    points
        (row_count, column_count) The rows, reordered so that those of a node are contiguous.
    metric
        The distance function.
    row_indices
        (row_count,) The original index of each of `points`.
    bounding_boxes
        (node_count, 2, column_count) The minimum and maximum of each column in each node.
    node_ranges
        (node_count, 3) Each node's start and stop in `points`, and its minimum row index.
    """

    points: Floats
    metric: Minkowski
    row_indices: Ints
    bounding_boxes: Floats
    node_ranges: Ints

    @classmethod
    def from_points(cls, points: Floats, metric: Minkowski) -> Self:
        """Build a tree for `metric` on a copy of the finite `points`."""
        node_count = 2 << ((len(points) - 1) // _TARGET_LEAF_ROWS).bit_length()
        bounding_boxes = np.zeros((node_count, 2, points.shape[1]))
        node_ranges = np.zeros((node_count, 3), dtype=np.int64)
        points, row_indices = np.array(points, order="C"), np.arange(len(points))
        _build_tree(points, metric, row_indices, bounding_boxes, node_ranges)
        return cls(points, metric, row_indices, bounding_boxes, node_ranges)

    def fill_heaps(self, queries: Floats, power_sums: Floats, neighbor_rows: Ints) -> None:
        """Push the nearest rows of `queries` onto the heaps in `power_sums` and `neighbor_rows`."""
        stack = np.empty(_MAX_STACK_DEPTH, dtype=np.int64), np.empty(_MAX_STACK_DEPTH)
        tree = self.row_indices, self.bounding_boxes, self.node_ranges
        _search_tree(self.points, queries, self.metric, power_sums, neighbor_rows, *tree, *stack)


@compile_kernel
def _build_tree(
    points: Floats, metric: Minkowski, row_indices: Ints, bounding_boxes: Floats, node_ranges: Ints
) -> None:
    """Fill the arrays of a `KdTree` in place, splitting each node on its widest column."""
    node_ranges[1, _STOP] = len(points)
    for node in range(1, len(node_ranges)):
        start, stop = node_ranges[node, _START], node_ranges[node, _STOP]
        split_column, max_extent, mean, min_row = 0, -1.0, 0.0, len(points)
        for column in range(points.shape[1]):
            low, high, total = np.inf, -np.inf, 0.0
            for i in range(start, stop):
                value = points[i, column]
                low, high, total = min(low, value), max(high, value), total + value
            bounding_boxes[node, 0, column], bounding_boxes[node, 1, column] = low, high
            extent = compute_distance_term(high - low, column, metric)
            if extent > max_extent:
                split_column, max_extent, mean = column, extent, total / max(stop - start, 1)
        for i in range(start, stop):
            min_row = min(min_row, row_indices[i])
        node_ranges[node, _MIN_ROW] = min_row
        left, right = 2 * node, 2 * node + 1
        if left < len(node_ranges):
            middle = start + _partition_points(
                points[start:stop], row_indices[start:stop], split_column, mean
            )
            node_ranges[left, _START], node_ranges[left, _STOP] = start, middle
            node_ranges[right, _START], node_ranges[right, _STOP] = middle, stop


@compile_subroutine
def _partition_points(points: Floats, row_indices: Ints, column: int, mean: float) -> int:
    """Partition `points` and `row_indices` near the median of `column`; return the lower count.

    This is quickselect with an early exit. The first pivot is `mean`, which is usually balanced
    enough. Ties are ordered by row index, so the first of many duplicates are in the same node.
    """
    row_count = len(row_indices)
    low, high, pivot_value, pivot_row = 0, row_count, mean, -1
    while high - low > 1:
        split_index = low
        for i in range(low, high):
            # An unconditional swap costs less than an unpredictable branch.
            is_below = is_ranked_after(pivot_value, pivot_row, points[i, column], row_indices[i])
            _swap_points(points, row_indices, i, split_index)
            split_index += is_below
        if abs(2 * split_index - row_count) <= row_count // 5 + 1:
            return split_index
        if pivot_row >= 0 and split_index == low:
            # The pivot was the minimum. Exclude it, or it could be selected indefinitely.
            for i in range(low, high):
                if row_indices[i] == pivot_row:
                    _swap_points(points, row_indices, i, low)
            split_index += 1
        low, high = (split_index, high) if 2 * split_index < row_count else (low, split_index)
        # A pseudorandom pivot avoids quadratic time on ordered input.
        offset = (low * 40503 + high * 9973 + 7) % max(high - low, 1)
        pivot_index = min(low + offset, row_count - 1)
        pivot_value, pivot_row = points[pivot_index, column], row_indices[pivot_index]
    return low


@compile_inline
def _swap_points(points: Floats, row_indices: Ints, i: int, j: int) -> None:
    """Swap entries `i` and `j` of both `points` and `row_indices`."""
    row_indices[i], row_indices[j] = row_indices[j], row_indices[i]
    first, second = points[i], points[j]
    for column in range(len(first)):
        first[column], second[column] = second[column], first[column]


@compile_inline
def _compute_lower_bound(box: Floats, query: Floats, metric: Minkowski) -> float:
    """Return the minimum power sum from `query` to a `box` of shape (2, column_count)."""
    power_sum = 0.0
    for column in range(len(query)):
        difference = max(box[0, column] - query[column], query[column] - box[1, column], 0.0)
        power_sum += compute_distance_term(difference, column, metric)
    return power_sum


@compile_kernel
def _search_tree(
    points: Floats,
    queries: Floats,
    metric: Minkowski,
    power_sums: Floats,
    neighbor_rows: Ints,
    row_indices: Ints,
    bounding_boxes: Floats,
    node_ranges: Ints,
    stack_nodes: Ints,
    stack_bounds: Floats,
) -> None:
    """Fill each query's heap by a depth-first search that visits the nearer child first.

    `queries` has shape (query_count, column_count), and the heaps `power_sums` and `neighbor_rows`
    (query_count, neighbor_count). `stack_nodes` and `stack_bounds` are scratch vectors for the
    pending nodes and their lower bounds. The other arguments are the fields of `KdTree`.
    """
    for query_index in range(len(queries)):
        query = queries[query_index]
        heap_sums, heap_rows = power_sums[query_index], neighbor_rows[query_index]
        stack_nodes[0], stack_bounds[0], stack_size = 1, 0.0, 1
        while stack_size:
            stack_size -= 1
            node, bound = stack_nodes[stack_size], stack_bounds[stack_size]
            if is_ranked_after(bound, node_ranges[node, _MIN_ROW], heap_sums[0], heap_rows[0]):
                continue
            left, right = 2 * node, 2 * node + 1
            if left >= len(node_ranges):
                for i in range(node_ranges[node, _START], node_ranges[node, _STOP]):
                    push_if_nearer(points[i], row_indices[i], query, metric, heap_sums, heap_rows)
                continue
            left_bound = _compute_lower_bound(bounding_boxes[left], query, metric)
            right_bound = _compute_lower_bound(bounding_boxes[right], query, metric)
            nearer_child = left + is_ranked_after(
                left_bound, node_ranges[left, _MIN_ROW], right_bound, node_ranges[right, _MIN_ROW]
            )
            stack_nodes[stack_size] = nearer_child ^ 1
            stack_bounds[stack_size] = max(left_bound, right_bound)
            stack_nodes[stack_size + 1] = nearer_child
            stack_bounds[stack_size + 1] = min(left_bound, right_bound)
            stack_size += 2
