"""Exact nearest-neighbor search by Minkowski distance. Ties go to the lower row index."""

import math

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.threads import map_threads, partition_rows, raise_if_cancelled
from tidytree.numerics.neighbors.brute_force import BruteForceIndex
from tidytree.numerics.neighbors.heap import Minkowski, sort_heaps
from tidytree.numerics.neighbors.kd_tree import KdTree

type NeighborIndex = BruteForceIndex | KdTree

# A k-d tree is faster from about _KD_TREE_BASE_ROWS * _KD_TREE_ROW_FACTOR**column_count rows.
_KD_TREE_BASE_ROWS = 32
_KD_TREE_ROW_FACTOR = 3.3
_MAX_QUERIES_PER_TASK = 512
# This bounds the time in a kernel, which Ctrl-C cannot interrupt.
_MAX_COMPARISONS_PER_TASK = 2**32


def build_neighbor_index(points: Floats, metric: Minkowski) -> NeighborIndex:
    """Build the faster index for `metric` on finite `points` of shape (row_count, column_count).

    Both index types return the same neighbors.
    """
    row_count, column_count = points.shape
    use_kd_tree = column_count <= math.log(row_count / _KD_TREE_BASE_ROWS, _KD_TREE_ROW_FACTOR)
    return (KdTree if use_kd_tree else BruteForceIndex).from_points(points, metric)


def find_nearest_rows(
    index: NeighborIndex, queries: Floats, neighbor_count: int
) -> tuple[Ints, Floats]:
    """Return the row indices and power sums of the nearest rows in `index`, nearest first.

    `queries` is finite, of shape (query_count, column_count). `neighbor_count` is at most the
    number of indexed rows. Both results have shape (query_count, neighbor_count).
    """
    power_sums = np.full((len(queries), neighbor_count), np.inf)
    neighbor_rows = np.full((len(queries), neighbor_count), len(index.points))

    def search_block(block: slice) -> None:
        raise_if_cancelled()
        heaps = power_sums[block], neighbor_rows[block]
        index.fill_heaps(np.array(queries[block], order="C"), *heaps)
        sort_heaps(*heaps)

    max_block_size = min(_MAX_COMPARISONS_PER_TASK // index.points.size + 1, _MAX_QUERIES_PER_TASK)
    map_threads(search_block, partition_rows(len(queries), max_block_size))
    return neighbor_rows, power_sums
