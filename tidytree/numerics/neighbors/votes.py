"""Weighted votes of the nearest rows, in which tied rows share the weights of their ranks equally.

A *point* is a distinct row of predictors, and a *tie group* is a run of equidistant points. A group
may extend past the last weighted rank, so no result depends on the order of the training rows.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.numerics.neighbors.search import NeighborIndex, find_nearest_rows

# Distances within this fraction of each other are tied.
RELATIVE_TIE_TOLERANCE = 1e-10

# So are distances that differ by the rounding error of the query's own values.
_VALUE_ROUNDING_ERROR = 2.0**-50
_MAX_NEIGHBORS_PER_BLOCK = 2**19
_SEARCH_GROWTH_FACTOR = 4


class PointOutcomes(NamedTuple):
    """The outcomes of each point, as entries: one per class that it has, or one mean.

    Attributes
    ----------
    level_count
        The number of levels; 0 in regression.
    row_count
        The number of training rows.
    values
        (entry_count,) The level code or the mean outcome.
    row_counts, entry_starts
        (entry_count,) The number of rows, and (point_count + 1,) each point's first entry. Both
        are empty if each point is one row.
    """

    level_count: int
    row_count: int
    values: Floats
    row_counts: Ints
    entry_starts: Ints


class Votes(NamedTuple):
    """The result of one weighting, as arrays of shape (query_count, level_count).

    Attributes
    ----------
    totals
        The weight of each level. In regression, one column has the weighted mean.
    last_ranks
        The first rank of the farthest tie group in which each level has a vote.
    """

    totals: Floats
    last_ranks: Ints


def collapse_duplicate_rows(
    x: Floats, scales: Floats, y: Floats | Ints, level_count: int
) -> tuple[Floats, PointOutcomes]:
    """Return the points of `x`, of shape (row_count, column_count), and their outcomes from `y`.

    This bounds the size of a tie group, and changes no vote. Rare duplicates may remain, and
    `scales`, of shape (column_count,), only helps to find them.
    """
    row_count, rng = len(x), np.random.default_rng(0)
    coefficients = scales * (1 + rng.random(len(scales)))
    # If the typical row has m duplicates, this sample is expected to have 8 * m equal pairs.
    sample = x[rng.choice(row_count, min(4 * math.isqrt(row_count), row_count), replace=False)]
    if np.diff(np.sort(np.einsum("ij,j", sample, coefficients))).all():
        no_entries = np.empty(0, dtype=np.int64)
        return x, PointOutcomes(level_count, row_count, y.astype(float), no_entries, no_entries)
    point_indices, keys = pd.factorize(np.einsum("ij,j", x, coefficients), use_na_sentinel=False)
    example_rows = np.empty(len(keys), dtype=np.int64)
    example_rows[point_indices] = np.arange(row_count)
    collision_mask = np.zeros(row_count, dtype=bool)
    for column in x.T:
        collision_mask |= column != column[example_rows][point_indices]
    collision_rows = np.flatnonzero(collision_mask)
    point_indices[collision_rows] = len(keys) + np.arange(len(collision_rows))
    points = x[np.concatenate([example_rows, collision_rows])]
    if level_count:
        entries, row_counts = np.unique(point_indices * level_count + y, return_counts=True)
        values = (entries % level_count).astype(float)
        entry_starts = entries.searchsorted(level_count * np.arange(len(points) + 1))
    else:
        row_counts, entry_starts = np.bincount(point_indices), np.arange(len(points) + 1)
        values = np.bincount(point_indices, y) / row_counts
    return points, PointOutcomes(level_count, row_count, values, row_counts, entry_starts)


def compute_votes(
    index: NeighborIndex,
    outcomes: PointOutcomes,
    queries: Floats,
    max_neighbor_count: int,
    weight_functions: Sequence[Callable[[Floats], Floats]],
) -> list[Votes]:
    """Return the votes on `queries` for each of `weight_functions`, from one search of `index`.

    A weight function maps the power sums of the nearest ``max_neighbor_count + 1`` rows, of shape
    (query_count, rank_count), to the weights of at most `max_neighbor_count` ranks.
    """
    shape = len(queries), max(outcomes.level_count, 1)
    results = [Votes(np.zeros(shape), np.zeros(shape, dtype=np.int64)) for _ in weight_functions]
    point_count, metric = len(index.points), index.metric
    rank_count = min(max_neighbor_count + 1, outcomes.row_count)
    rounding_errors = np.einsum("ij,j", np.abs(queries), _VALUE_ROUNDING_ERROR * metric.scales)

    def vote_on_block(query_indices: Ints, search_count: int) -> Ints:
        """Add the votes on `query_indices`; return those that need a larger `search_count`."""
        points, power_sums = find_nearest_rows(index, queries[query_indices], search_count)
        group_start_mask = np.empty(points.shape, dtype=bool)
        rank_sums = np.empty((len(points), rank_count))
        complete_mask = np.empty(len(points), dtype=bool)
        _find_tie_groups(
            points,
            power_sums,
            outcomes,
            metric.power,
            rounding_errors[query_indices],
            max_neighbor_count,
            group_start_mask,
            rank_sums,
            complete_mask,
        )
        complete_mask |= search_count == point_count
        arrays = query_indices, points, group_start_mask, rank_sums
        if not complete_mask.all():
            arrays = tuple(array[complete_mask] for array in arrays)  # type: ignore[assignment]
        for compute_weights, votes in zip(weight_functions, results, strict=True):
            weights = np.array(compute_weights(arrays[3]), order="C")
            _add_votes(*arrays[:3], weights, outcomes, votes, np.zeros(shape[1]))
        return query_indices[~complete_mask]

    pending_indices, search_count = np.arange(len(queries)), min(rank_count, point_count)
    while len(pending_indices):
        block_size = max(_MAX_NEIGHBORS_PER_BLOCK // max(search_count, rank_count), 1)
        pending_indices = np.concatenate(
            [
                vote_on_block(pending_indices[start : start + block_size], search_count)
                for start in range(0, len(pending_indices), block_size)
            ]
        )
        search_count = min(_SEARCH_GROWTH_FACTOR * search_count, point_count)
    return results


@compile_inline
def _get_entry_range(outcomes: PointOutcomes, point: int) -> tuple[int, int]:
    """Return the start and the stop of the entries of `point`."""
    if len(outcomes.entry_starts):
        return outcomes.entry_starts[point], outcomes.entry_starts[point + 1]
    return point, point + 1


@compile_inline
def _get_row_count(outcomes: PointOutcomes, entry: int) -> int:
    """Return the number of training rows in `entry`."""
    return int(outcomes.row_counts[entry]) if len(outcomes.row_counts) else 1


@compile_kernel
def _find_tie_groups(
    points: Ints,
    power_sums: Floats,
    outcomes: PointOutcomes,
    power: float,
    rounding_errors: Floats,
    neighbor_count: int,
    group_start_mask: Bools,
    rank_sums: Floats,
    complete_mask: Bools,
) -> None:
    """Group the sorted `points` of each query, of shape (query_count, search_count), by distance.

    `group_start_mask` marks the first point of each group. `rank_sums`, of shape (query_count,
    rank_count), gets the power sum of the group at each rank. `complete_mask` is true for a query
    if a further group follows those of its first `neighbor_count` rows.
    """
    for query_index in range(len(points)):
        rank, max_tied_distance, group_sum, is_complete = 0, -1.0, 0.0, False
        for i in range(points.shape[1]):
            # For a power of at most 1, the power sum is itself a metric.
            distance = power_sum = power_sums[query_index, i]
            if power > 1:
                distance = np.sqrt(power_sum) if power == 2 else power_sum ** (1 / power)
            group_start_mask[query_index, i] = is_start = distance > max_tied_distance
            if is_start:
                group_sum, is_complete = power_sum, rank >= neighbor_count
            max_tied_distance = distance * (1 + RELATIVE_TIE_TOLERANCE)
            max_tied_distance += rounding_errors[query_index]
            start, stop = _get_entry_range(outcomes, points[query_index, i])
            for entry in range(start, stop):
                next_rank = min(rank + _get_row_count(outcomes, entry), rank_sums.shape[1])
                while rank < next_rank:
                    rank_sums[query_index, rank], rank = group_sum, rank + 1
            if is_complete:
                break
        complete_mask[query_index] = is_complete


@compile_kernel
def _add_votes(
    query_indices: Ints,
    points: Ints,
    group_start_mask: Bools,
    weights: Floats,
    outcomes: PointOutcomes,
    votes: Votes,
    level_row_counts: Floats,
) -> None:
    """Fill the rows `query_indices` of `votes`, given the `weights` (query_count, neighbor_count).

    `points` and `group_start_mask` are as in `_find_tie_groups`. `level_row_counts` is a scratch
    vector of zeros: counts are exact, so equal votes are equal for any order of a group's rows.
    """
    for i in range(len(points)):
        totals, last_ranks = votes.totals[query_indices[i]], votes.last_ranks[query_indices[i]]
        rank, group_stop, weight_sum = 0, 0, 0.0
        while rank < weights.shape[1]:
            group_start, group_size, outcome_sum = group_stop, 0, 0.0
            group_stop += 1
            while group_stop < points.shape[1] and not group_start_mask[i, group_stop]:
                group_stop += 1
            for point in points[i, group_start:group_stop]:
                start, stop = _get_entry_range(outcomes, point)
                for entry in range(start, stop):
                    row_count = _get_row_count(outcomes, entry)
                    group_size += row_count
                    if outcomes.level_count:
                        level_row_counts[int(outcomes.values[entry])] += row_count
                    else:
                        outcome_sum += row_count * outcomes.values[entry]
            group_weight = 0.0
            for weight in weights[i, rank : rank + group_size]:
                group_weight += weight
            if outcomes.level_count:
                for point in points[i, group_start:group_stop]:
                    start, stop = _get_entry_range(outcomes, point)
                    for entry in range(start, stop):
                        code = int(outcomes.values[entry])
                        totals[code] += group_weight * (level_row_counts[code] / group_size)
                        level_row_counts[code], last_ranks[code] = 0.0, rank
            else:
                totals[0] += group_weight * (outcome_sum / group_size)
            rank, weight_sum = rank + group_size, weight_sum + group_weight
        if not outcomes.level_count:
            totals[0] /= weight_sum
