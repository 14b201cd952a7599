"""The preparation of the training data for the forest kernels."""

import numpy as np
import pandas as pd

from tidytree.core.arrays import Floats
from tidytree.core.columns import Column
from tidytree.core.runtime.threads import map_threads, partition_rows
from tidytree.core.table import Table
from tidytree.tree.forest.kernels.random import GENERATOR_LENGTH, shuffle_with_seed
from tidytree.tree.forest.kernels.ranking import assign_ranks
from tidytree.tree.forest.kernels.state import VARIABLE_DTYPE, RankedData
from tidytree.tree.predictor_matrix import fill_matrix

_MAX_VALUES_PER_BLOCK = 2**17
# ranger squares sums of the outcome, so beyond this ratio of its mean to its standard deviation,
# rounding errors would select the splits.
_MAX_UNCENTERED_MEAN_RATIO = 1e5


def rank_data(variables: Table, outcome: Column, weights: Floats | None) -> RankedData:
    """Convert the encoded `variables`, the `outcome` and the case `weights` for the kernels."""
    names, row_count = list(variables.columns), len(variables)
    ranks = np.empty((len(names), row_count), np.uint32)
    # Memory is committed only for the values that are written.
    values = np.empty(len(names) * (row_count + 1))
    records = np.zeros(len(names), VARIABLE_DTYPE)
    records["value_offset"] = np.arange(len(names)) * (row_count + 1)
    records["level_count"] = [
        len(column_type.levels) * (column_type.kind == "factor")
        for column_type in variables.schema.values()
    ]

    def rank_block(block: slice) -> None:
        x = fill_matrix(variables.select_columns(names[block]), np.empty(ranks[block].shape))
        np.fmin(x, np.inf, out=x)
        assign_ranks(x, x.argsort(axis=1), ranks[block], values, records[block])

    map_threads(rank_block, partition_rows(len(names), _MAX_VALUES_PER_BLOCK // row_count + 1))
    if outcome.type.is_factor:
        class_indices, class_codes = pd.factorize(outcome.values)
        y, center = class_indices.astype(np.float64), 0.0
    else:
        mean, class_codes = outcome.values.mean(), np.empty(0, np.int64)
        center = mean if abs(mean) > _MAX_UNCENTERED_MEAN_RATIO * outcome.values.std() > 0 else 0.0
        y = outcome.values - center
    return RankedData(ranks, values, records, y, center, class_codes, _accumulate_weights(weights))


def _accumulate_weights(weights: Floats | None) -> Floats:
    """Return the cumulative sampling probabilities; none if all rows have the same."""
    if weights is None or (weights == weights[0]).all():
        return np.empty(0)
    # `sum` would add pairwise, and round differently from ranger.
    cumulative_weights = np.cumsum(weights / np.cumsum(weights)[-1])
    cumulative_weights[np.flatnonzero(weights)[-1] :] = 1.0
    return cumulative_weights


def append_shuffled_variables(data: RankedData, seed: int, uses_libcxx: bool) -> RankedData:
    """Return `data` with a copy of each variable, whose rows are in one random order."""
    order = np.arange(len(data.y), dtype=np.uint32)
    shuffle_with_seed(np.empty(GENERATOR_LENGTH, np.uint64), seed, uses_libcxx, order)
    ranks = np.concatenate([data.ranks, data.ranks.take(order, axis=1)])
    return data._replace(ranks=ranks, variables=np.tile(data.variables, 2))
