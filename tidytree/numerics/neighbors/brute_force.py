"""Exact nearest-neighbor search that scans all rows, for data with many columns.

A float32 prefilter selects a few candidates per query, and only those get an exact distance.
"""

from typing import NamedTuple, Self

import numpy as np
from attrs import frozen
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel, compile_subroutine
from tidytree.numerics.neighbors.float32_prefilter import (
    MAX_BIT_PATTERN_ERROR,
    QUERIES_PER_TILE,
    ROWS_PER_TILE,
    filter_euclidean_tile,
    filter_manhattan_tile,
    filter_minkowski_tile,
)
from tidytree.numerics.neighbors.heap import Minkowski, push_if_nearer

type _Float32s = NDArray[np.float32]

# Four times the unit roundoff of float32.
_RELATIVE_ERROR = 2.0**-22
# The square of a smaller difference may underflow in float32.
_ABSOLUTE_ERROR = 2.0**-60
# A larger power sum may have overflowed in float32.
_MAX_RELIABLE_SUM = 2.0**100
# A block of row tiles of this size stays in the cache while all queries scan it.
_CELLS_PER_BLOCK = 2**16
_MAX_BISECTION_STEPS = 12


class _Candidates(NamedTuple):
    """For each query, the rows that may be among its nearest neighbors.

    Attributes
    ----------
    rows, approximate_sums
        (query_count, capacity) The row indices and their float32 power sums.
    counts
        (query_count,) The number of entries in use.
    cutoffs
        (padded_query_count,) A row with a larger approximate sum cannot be a neighbor.
    query_errors
        (padded_query_count,) The error in a distance from rounding the query to float32.
    """

    rows: Ints
    approximate_sums: _Float32s
    counts: Ints
    cutoffs: _Float32s
    query_errors: Floats


@frozen(eq=False)
class BruteForceIndex:
    """The rows to search, and a centered and scaled float32 copy for the prefilter.

    Attributes
    ----------
    points
        (row_count, column_count) The rows.
    metric
        The distance function.
    center
        (column_count,) The column means.
    row_tiles
        (tile_count, column_count, ROWS_PER_TILE) The float32 copy, padded with zeros.
    """

    points: Floats
    metric: Minkowski
    center: Floats
    row_tiles: _Float32s

    @classmethod
    def from_points(cls, points: Floats, metric: Minkowski) -> Self:
        """Build an index for `metric` on the finite `points`."""
        center = points.mean(axis=0)
        points = np.ascontiguousarray(points)
        return cls(points, metric, center, _build_tiles(points, center, metric, ROWS_PER_TILE))

    def fill_heaps(self, queries: Floats, power_sums: Floats, neighbor_rows: Ints) -> None:
        """Push the nearest rows of `queries` onto the heaps in `power_sums` and `neighbor_rows`."""
        query_tiles = _build_tiles(queries, self.center, self.metric, QUERIES_PER_TILE)
        power = self.metric.power
        with np.errstate(over="ignore"):
            value_errors = _RELATIVE_ERROR * np.abs(query_tiles, dtype=float) + _ABSOLUTE_ERROR
            error_sums = (value_errors**power).sum(axis=1).ravel()
        shape = len(queries), 2 * power_sums.shape[1] + 2 * ROWS_PER_TILE
        candidates = _Candidates(
            rows=np.empty(shape, dtype=np.int64),
            approximate_sums=np.empty(shape, dtype=np.float32),
            counts=np.zeros(len(queries), dtype=np.int64),
            cutoffs=np.full(len(error_sums), np.inf, dtype=np.float32),
            query_errors=error_sums ** (1 / max(power, 1)),
        )
        _scan_tiles(
            self.points,
            queries,
            self.metric,
            power_sums,
            neighbor_rows,
            self.row_tiles,
            query_tiles,
            candidates,
            np.empty(QUERIES_PER_TILE, dtype=np.uint16),
            np.empty((QUERIES_PER_TILE, ROWS_PER_TILE), dtype=np.float32),
        )


def _build_tiles(values: Floats, center: Floats, metric: Minkowski, tile_size: int) -> _Float32s:
    """Return ``values - center``, scaled for `metric`, as (tile_count, column_count, tile_size)."""
    tiles = np.zeros((-(-len(values) // tile_size), values.shape[1], tile_size), dtype=np.float32)
    _write_tiles(values, center, metric.scales * metric.weights ** (1 / metric.power), tiles)
    return tiles


@compile_kernel
def _write_tiles(values: Floats, center: Floats, scales: Floats, tiles: _Float32s) -> None:
    """Write ``(values - center) * scales``, of shape (row_count, column_count), to `tiles`."""
    for row in range(len(values)):
        tile_index, lane = divmod(row, tiles.shape[2])
        for column in range(len(center)):
            difference = values[row, column] - center[column]
            tiles[tile_index, column, lane] = difference * scales[column]


@compile_inline
def _add_error_bound(
    power_sum: float, query_error: float, power: float, column_count: int
) -> float:
    """Return an upper bound on the approximate sum for an exact `power_sum`, or the reverse.

    The rounding error of a difference has a part relative to the difference and a part relative to
    the query's value. By the triangle inequality, the second part adds at most `query_error` to the
    distance. The sum is then rounded once for each of `column_count` columns.
    """
    error_factor = 1 + (column_count + 16 * power + 64) * _RELATIVE_ERROR
    if not power_sum < _MAX_RELIABLE_SUM:
        return np.inf
    if power == 2:
        return float((np.sqrt(power_sum) + query_error) ** 2 * error_factor)
    if power == 1:
        return (power_sum + query_error) * error_factor
    exponent = max(power, 1.0)
    distance = (power_sum + _ABSOLUTE_ERROR) ** (1 / exponent) + query_error
    return float(distance**exponent * error_factor * MAX_BIT_PATTERN_ERROR**exponent)


@compile_inline
def _bound_order_statistic(values: _Float32s, rank: int) -> float:
    """Return a tight upper bound on the `rank` smallest of the vector `values`, by bisection."""
    low, high = np.float32(0), np.float32(0)
    for value in values:
        high = max(high, value) if value == value else np.float32(np.inf)
    for _ in range(_MAX_BISECTION_STEPS):
        middle, below_count = np.float32(0.5) * (low + high), 0
        for i in range(len(values)):
            below_count += values[i] <= middle
        low, high = (middle, high) if below_count < rank else (low, middle)
        if rank <= below_count <= rank + rank // 8:
            break
    return float(high)


@compile_subroutine
def _prune_candidates(
    points: Floats,
    query: Floats,
    metric: Minkowski,
    heap_sums: Floats,
    heap_rows: Ints,
    candidates: _Candidates,
    query_index: int,
    is_final: bool,
) -> None:
    """Lower the cutoff of the `query` at `query_index`, and drop the `candidates` above it.

    If `is_final`, or if ties leave too many candidates, push the remaining ones onto the heap
    (`heap_sums`, `heap_rows`) with their exact distances.
    """
    rows, sums = candidates.rows[query_index], candidates.approximate_sums[query_index]
    candidate_count, cutoffs = candidates.counts[query_index], candidates.cutoffs
    error_model = candidates.query_errors[query_index], metric.power, len(query)
    if candidate_count > len(heap_sums):
        # Convert the bound from approximate to exact sums, and back.
        bound = _bound_order_statistic(sums[:candidate_count], len(heap_sums))
        new_cutoff = _add_error_bound(_add_error_bound(bound, *error_model), *error_model)
        cutoffs[query_index] = min(cutoffs[query_index], new_cutoff)
    retained_count, cutoff = 0, cutoffs[query_index]
    for i in range(candidate_count):
        power_sum = sums[i]
        rows[retained_count], sums[retained_count] = rows[i], power_sum
        retained_count += not power_sum > cutoff
    if is_final or retained_count > len(heap_sums) * 3 // 2 + ROWS_PER_TILE // 2:
        for i in range(retained_count):
            push_if_nearer(points[rows[i]], rows[i], query, metric, heap_sums, heap_rows)
        cutoffs[query_index] = min(cutoff, _add_error_bound(heap_sums[0], *error_model))
        retained_count = 0
    candidates.counts[query_index] = retained_count


@compile_inline
def _create_lane_mask(remaining_count: int, lane_count: int) -> int:
    """Return a bitmask of the lanes that are not padding: `remaining_count`, or all of them."""
    return (1 << min(remaining_count, lane_count)) - 1


@compile_kernel
def _scan_tiles(
    points: Floats,
    queries: Floats,
    metric: Minkowski,
    power_sums: Floats,
    neighbor_rows: Ints,
    row_tiles: _Float32s,
    query_tiles: _Float32s,
    candidates: _Candidates,
    row_bitmasks: NDArray[np.uint16],
    tile_sums: _Float32s,
) -> None:
    """Fill each query's heap by prefiltering every pair of `row_tiles` and `query_tiles`.

    `points` has shape (row_count, column_count), `queries` (query_count, column_count), and the
    heaps `power_sums` and `neighbor_rows` (query_count, neighbor_count). `row_bitmasks` and
    `tile_sums` are the scratch arrays of the prefilter.
    """
    power, block_size = metric.power, max(_CELLS_PER_BLOCK // (ROWS_PER_TILE * points.shape[1]), 1)
    for block_start in range(0, len(row_tiles), block_size):
        for query_tile_index in range(len(query_tiles)):
            query_tile = query_tiles[query_tile_index]
            first_query = query_tile_index * QUERIES_PER_TILE
            cutoffs = candidates.cutoffs[first_query : first_query + QUERIES_PER_TILE]
            for row_tile_index in range(block_start, min(block_start + block_size, len(row_tiles))):
                row_tile, first_row = row_tiles[row_tile_index], row_tile_index * ROWS_PER_TILE
                if power == 2:
                    query_bitmask = filter_euclidean_tile(
                        row_tile, query_tile, cutoffs, power, row_bitmasks, tile_sums
                    )
                elif power == 1:
                    query_bitmask = filter_manhattan_tile(
                        row_tile, query_tile, cutoffs, power, row_bitmasks, tile_sums
                    )
                else:
                    query_bitmask = filter_minkowski_tile(
                        row_tile, query_tile, cutoffs, power, row_bitmasks, tile_sums
                    )
                query_bitmask &= _create_lane_mask(len(queries) - first_query, QUERIES_PER_TILE)
                while query_bitmask:
                    query_lane = trailing_zeros(query_bitmask)
                    query_bitmask &= query_bitmask - 1
                    i = first_query + query_lane
                    lane_mask = _create_lane_mask(len(points) - first_row, ROWS_PER_TILE)
                    row_bitmask = row_bitmasks[query_lane] & lane_mask
                    candidate_count = candidates.counts[i]
                    while row_bitmask:
                        row_lane = trailing_zeros(row_bitmask)
                        row_bitmask &= row_bitmask - 1
                        power_sum = tile_sums[query_lane, row_lane]
                        candidates.rows[i, candidate_count] = first_row + row_lane
                        candidates.approximate_sums[i, candidate_count] = power_sum
                        candidate_count += 1
                    candidates.counts[i] = candidate_count
                    if candidate_count > candidates.rows.shape[1] - ROWS_PER_TILE:
                        heap = power_sums[i], neighbor_rows[i]
                        _prune_candidates(points, queries[i], metric, *heap, candidates, i, False)
    for i in range(len(queries)):
        heap = power_sums[i], neighbor_rows[i]
        _prune_candidates(points, queries[i], metric, *heap, candidates, i, True)
