"""ranger's measures of variable importance."""

from collections.abc import Sequence

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.core.preprocessor import Design
from tidytree.core.runtime.threads import map_threads, partition_rows, raise_if_cancelled
from tidytree.tree.forest.builder import GrownChunk
from tidytree.tree.forest.kernels.out_of_bag import (
    compute_permuted_accuracies,
    list_out_of_bag_rows,
    mark_path_variables,
)
from tidytree.tree.forest.kernels.random import Generator
from tidytree.tree.forest.kernels.state import GrowthRules, RankedData
from tidytree.tree.kernels.routing import Indices
from tidytree.tree.tree_arrays import TreeArrays, allocate_routing_buffers

# In rows times variables; about 0.1 s, after which the kernel returns to check for Ctrl-C.
_MAX_PERMUTED_VALUES_PER_CALL = 2**20


def compute_impurity_importance(chunks: Sequence[GrownChunk], variable_count: int) -> Floats:
    """Return each variable's decrease in impurity per tree, summed in ranger's order."""
    totals = np.zeros(variable_count)
    for chunk in chunks:
        np.add.at(totals, chunk.trees.arrays.splits["variable"], chunk.gains)
    return totals / sum(len(chunk.generators) for chunk in chunks)


def compute_permutation_importance(
    chunks: Sequence[GrownChunk],
    design: Design,
    x: Floats,
    data: RankedData,
    rules: GrowthRules,
    is_scaled: bool,
) -> Floats | None:
    """Return the mean increase in a tree's out-of-bag error when each variable is permuted.

    `x` is the matrix of the variables of `design`. If `is_scaled`, the result is divided by its
    standard error. It is None if no tree has out-of-bag rows.
    """
    y, row_count = design.outcome.values.astype(np.float64), x.shape[1]

    def permute_chunk(chunk: GrownChunk) -> list[tuple[Ints, Floats]]:
        rows = np.empty(rules.sample_size + row_count + 1, np.uint32)
        draw_counts, results = np.empty(row_count, np.uint32), []
        for index, generator in enumerate(chunk.generators):
            # The order of the rows is not stored, because drawing the sample again is cheap.
            tree_index, weights = chunk.first_tree_index + index, data.cumulative_weights
            count = list_out_of_bag_rows(
                generator.copy(), rules, weights, tree_index, rows, draw_counts
            )
            row_indices = rows[rules.sample_size : rules.sample_size + count]
            if design.weights is not None:
                row_indices = row_indices[design.weights[row_indices] > 0]
            if len(row_indices):
                tree = chunk.trees.arrays.extract_tree(index)
                results.append(_permute_variables(tree, generator, x, y, row_indices))
        return results

    results = [result for results in map_threads(permute_chunk, chunks) for result in results]
    if not results:
        return None
    variables, increases = map(np.concatenate, zip(*results, strict=True))
    means = np.bincount(variables, increases, len(x)) / len(results)
    if not is_scaled:
        return means
    mean_squares = np.bincount(variables, increases * increases, len(x)) / len(results)
    standard_errors = np.sqrt(np.maximum(mean_squares - means * means, 0) / len(results))
    return means / np.where(standard_errors > 0, standard_errors, 1)


def _permute_variables(
    tree: TreeArrays, generator: Generator, x: Floats, y: Floats, row_indices: Indices
) -> tuple[Ints, Floats]:
    """Return the variables that `tree` tests, and the increase in its error on `row_indices`."""
    x, y, row_count = x.take(row_indices, axis=1), y.take(row_indices), len(row_indices)
    node_indices, node_masks = tree.route_matrix(x), np.empty(len(tree.covers), np.int64)
    mark_path_variables(tree.splits, node_masks)
    split_counts = np.bincount(tree.splits["variable"], minlength=1)
    # ranger always shuffles for variable 0. The first accuracy is that without a permutation.
    split_counts[0] = 1
    variables = np.concatenate([[-1], np.flatnonzero(split_counts)])
    accuracies, permutation = np.empty(len(variables)), np.arange(row_count, dtype=np.uint32)
    rows, column = np.empty(row_count, np.uint32), np.empty(row_count)
    buffers = rows, *allocate_routing_buffers(row_count), column
    for block in partition_rows(len(variables), _MAX_PERMUTED_VALUES_PER_CALL // row_count + 1):
        raise_if_cancelled()
        compute_permuted_accuracies(
            (tree.splits, tree.level_branches, tree.values),
            node_masks,
            generator,
            x,
            y,
            node_indices,
            permutation,
            variables[block],
            accuracies[block],
            buffers,
        )
    return variables[1:], accuracies[0] - accuracies[1:]
