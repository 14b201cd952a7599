"""Out-of-bag predictions and scores, for random forests and bagged trees."""

from collections.abc import Mapping, Sequence

import numpy as np

from tidytree.core.arrays import Bools, Floats
from tidytree.core.preprocessor import Design
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.core.table import Table
from tidytree.tree.forest.kernels.out_of_bag import add_out_of_bag_values
from tidytree.tree.predictor_matrix import as_matrix, optimize_memory_layout
from tidytree.tree.row_blocks import map_row_blocks
from tidytree.tree.tree_arrays import TreeArrays, allocate_routing_buffers, flatten_matrix

# Out-of-bag rows do not represent the data if more than `_MAX_HIDDEN_WEIGHT_FRACTION` of the case
# weight is on rows that are out of bag with less than this probability.
_MIN_OUT_OF_BAG_PROBABILITY = 0.01
_MAX_HIDDEN_WEIGHT_FRACTION = 0.1


def has_representative_out_of_bag_rows(weights: Floats | None, sample_size: int) -> bool:
    """Return whether case `weights` leave the rows that matter out of some samples."""
    if weights is None:
        return True
    probabilities = weights / weights.sum()
    hidden_mask = np.exp(-sample_size * probabilities) < _MIN_OUT_OF_BAG_PROBABILITY
    return bool(probabilities[hidden_mask].sum() <= _MAX_HIDDEN_WEIGHT_FRACTION)


def predict_out_of_bag(
    design: Design, variables: Table, chunks: Sequence[tuple[TreeArrays, Bools]], sample_size: int
) -> Floats:
    """Return each row's mean values over the trees that did not sample it; NaN if there are none.

    All are NaN if they would give a misleading error: if a tree can have seen a copy of an
    out-of-bag row, or if the rows with large weights are always sampled.

    Parameters
    ----------
    design, variables
        The training data, and the variables of the trees.
    chunks
        Trees in order, each with an out-of-bag mask of shape (tree_count, row_count).
    sample_size
        The number of rows that each tree drew.
    """
    output_count = chunks[0][0].values.shape[1]
    if design.source_rows is not None or not has_representative_out_of_bag_rows(
        design.weights, sample_size
    ):
        return np.full((len(variables), output_count), np.nan)

    tree_count = sum(len(mask) for _, mask in chunks)

    def average_values(block: Table) -> Floats:
        row_count, start = len(block), block.row_indices[0]
        flat_x = flatten_matrix(optimize_memory_layout(as_matrix(block), tree_count))
        totals, counts = np.zeros((row_count, output_count)), np.zeros(row_count, np.int64)
        buffers = np.empty(row_count, np.uint32), *allocate_routing_buffers(row_count)
        for arrays, mask in chunks:
            raise_if_cancelled()
            trees = arrays.offsets, arrays.splits, arrays.level_branches, arrays.values
            add_out_of_bag_values(trees, mask, start, flat_x, totals, counts, buffers)
        return totals / np.where(counts, counts, np.nan)[:, None]

    return map_row_blocks(average_values, variables.reset_row_indices(), tree_count)


def score_out_of_bag(design: Design, means: Floats) -> Mapping[str, float]:
    """Score the result of `predict_out_of_bag` on the rows that have a prediction and a weight."""
    weighted_mask = np.ones(len(means), bool) if design.weights is None else design.weights > 0
    row_mask, y = weighted_mask & ~np.isnan(means[:, 0]), design.outcome.values
    means, truth = means[row_mask], y[row_mask]
    if design.outcome.type.is_factor:
        brier = _average_in_order((1 - means[np.arange(len(truth)), truth]) ** 2)
        return frozendict(error=_average_in_order(means.argmax(axis=1) != truth), brier=brier)
    mse = _average_in_order((means[:, 0] - truth) ** 2)
    variance = float(y[weighted_mask].var(ddof=1)) if weighted_mask.sum() > 1 else 0.0
    return frozendict(mse=mse, rsq=1 - mse / variance if variance else np.nan)


def _average_in_order(losses: Floats | Bools) -> float:
    """Return the mean of `losses` with ranger's rounding; NaN if there are none."""
    return float(np.cumsum(losses)[-1] / len(losses)) if len(losses) else np.nan
