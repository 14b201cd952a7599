"""Nearest-neighbor prediction by Gower distance, for mixed column types with missing values."""

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.core.runtime.threads import map_threads, partition_rows

_MAX_COMPARISONS_PER_TASK = 20_000_000
# Distances within this fraction of each other differ only by rounding.
_RELATIVE_TIE_TOLERANCE = 1e-10


def predict_from_gower_neighbors(
    queries: Floats,
    reference: Floats,
    ranges: Floats,
    outcomes: Floats,
    level_count: int,
    neighbor_count: int,
) -> Floats:
    """Return the mean of `outcomes` in the `neighbor_count` nearest `reference` rows of `queries`.

    If `level_count` is positive, `outcomes` has level codes, and the result is the lowest mode.
    Rows that are tied with the last neighbor share the remaining ranks equally.

    The distance is a mean over the columns that are missing in neither row. `ranges`, of shape
    (column_count, 2), has each column's minimum and maximum, or NaN for a categorical column. A
    query value outside the range extends it for that query.
    """
    reference_columns, queries = np.ascontiguousarray(reference.T), np.ascontiguousarray(queries)
    predictions = np.empty(len(queries))
    max_block_size = max(_MAX_COMPARISONS_PER_TASK // reference.size, 1)

    def predict_block(block: slice) -> None:
        _predict_queries(
            queries[block],
            reference_columns,
            ranges,
            outcomes,
            predictions[block],
            np.empty(len(reference)),
            np.empty(len(reference)),
            np.empty(min(neighbor_count, len(reference))),
            np.zeros(level_count),
        )

    map_threads(predict_block, partition_rows(len(queries), max_block_size))
    return predictions


@compile_kernel
def _predict_queries(
    queries: Floats,
    reference_columns: Floats,
    ranges: Floats,
    outcomes: Floats,
    predictions: Floats,
    distance_sums: Floats,
    term_counts: Floats,
    top_distances: Floats,
    votes: Floats,
) -> None:
    """Fill `predictions`, of shape (query_count,).

    `queries` has shape (query_count, column_count) and `reference_columns` (column_count,
    row_count). The scratch arrays are `distance_sums` and `term_counts`, of shape (row_count,),
    `top_distances` (neighbor_count,), and `votes` (level_count,), which is all zeros.
    """
    for query_index in range(len(queries)):
        for row in range(len(distance_sums)):
            distance_sums[row] = term_counts[row] = 0.0
        for column in range(len(reference_columns)):
            query_value, values = queries[query_index, column], reference_columns[column]
            is_categorical = np.isnan(ranges[column, 0])
            width = max(ranges[column, 1], query_value) - min(ranges[column, 0], query_value)
            if np.isnan(query_value) or not (is_categorical or width > 0):
                continue
            for row in range(len(distance_sums)):
                difference = abs(values[row] - query_value)
                is_observed = difference == difference
                term = min(difference, 1.0) if is_categorical else difference / width
                distance_sums[row] += term if is_observed else 0.0
                term_counts[row] += is_observed
        # The candidates overwrite the entries that have been read.
        distances, values, candidate_count = distance_sums, term_counts, 0
        last_rank = len(top_distances) - 1
        for row in range(len(distance_sums)):
            distance = distance_sums[row] / term_counts[row] if term_counts[row] else np.inf
            if row > last_rank and distance > top_distances[last_rank] * (
                1 + _RELATIVE_TIE_TOLERANCE
            ):
                continue
            distances[candidate_count], values[candidate_count] = distance, outcomes[row]
            candidate_count += 1
            if row <= last_rank or distance < top_distances[last_rank]:
                # Insertion sort.
                rank = min(row, last_rank)
                while rank and distance < top_distances[rank - 1]:
                    top_distances[rank], rank = top_distances[rank - 1], rank - 1
                top_distances[rank] = distance
        predictions[query_index] = _aggregate_candidates(
            distances[:candidate_count], values, top_distances, votes
        )


@compile_inline
def _aggregate_candidates(
    distances: Floats, values: Floats, top_distances: Floats, votes: Floats
) -> float:
    """Return the mean, or the mode if there are `votes`, of `values` at the `top_distances`."""
    min_tied = top_distances[-1] * (1 - _RELATIVE_TIE_TOLERANCE)
    max_tied = top_distances[-1] * (1 + _RELATIVE_TIE_TOLERANCE)
    nearer_count = tied_count = 0
    for distance in distances:
        nearer_count += distance < min_tied
        tied_count += min_tied <= distance <= max_tied
    # The weights are integers, so tied votes are exactly equal.
    tied_weight, total, mode = len(top_distances) - nearer_count, 0.0, 0
    for i in range(len(distances)):
        if distances[i] <= max_tied:
            weight = tied_count if distances[i] < min_tied else tied_weight
            total += weight * values[i]
            if len(votes):
                code = int(values[i])
                votes[code] += weight
                if votes[code] > votes[mode] or (votes[code] == votes[mode] and code < mode):
                    mode = code
    if not len(votes):
        return total / (tied_count * len(top_distances))
    for i in range(len(distances)):
        votes[int(values[i])] = 0.0
    return float(mode)
