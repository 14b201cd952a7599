"""Kernels that predict each tree's out-of-bag rows, and measure permutation importance."""

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.runtime.jit import compile_inline, compile_kernel
from tidytree.tree.forest.kernels.random import Generator, shuffle_indices
from tidytree.tree.forest.kernels.sampling import draw_sample
from tidytree.tree.forest.kernels.state import GrowthRules
from tidytree.tree.kernels.dtypes import UINT32_MASK, Records
from tidytree.tree.kernels.routing import (
    HIGH,
    LOW,
    FlatMatrix,
    Indices,
    add_tree_values,
    route_rows,
)


@compile_kernel
def add_out_of_bag_values(
    trees: tuple[Ints, Records, Indices, Floats],
    out_of_bag_mask: Bools,
    first_row: int,
    x: FlatMatrix,
    totals: Floats,
    counts: Ints,
    buffers: tuple[Indices, Indices, NDArray[np.int32]],
) -> int:
    """Add each tree's values for its out-of-bag rows to `totals`, and count them in `counts`.

    Parameters
    ----------
    trees
        The first four arguments of `add_tree_values`, whose result this returns.
    out_of_bag_mask : shape (tree_count, row_count)
    first_row, x, totals, counts
        A block of rows: the index of the first, and their predictors, sums and tree counts.
    buffers
        Scratch space: an element for each row of the block, and the buffers of `route_rows`.
    """
    (offsets, splits, level_branches, values), (rows, node_indices, batch) = trees, buffers
    checksum = 0
    for tree_index in range(len(offsets) - 1):
        row_mask, row_count = out_of_bag_mask[tree_index, first_row:], 0
        for row in range(len(counts)):
            rows[row_count & UINT32_MASK] = row
            row_count += row_mask[row]
            counts[row] += row_mask[row]
        tree_offsets, tree_rows = offsets[tree_index : tree_index + 2], rows[:row_count]
        checksum |= add_tree_values(
            tree_offsets, splits, level_branches, values, x, tree_rows, totals, node_indices, batch
        )
    return checksum


@compile_kernel
def list_out_of_bag_rows(
    generator: Generator,
    rules: GrowthRules,
    cumulative_weights: Floats,
    tree_index: int,
    rows: Indices,
    draw_counts: Indices,
) -> int:
    """Call `draw_sample` from Python."""
    return draw_sample(generator, rules, cumulative_weights, tree_index, rows, draw_counts)


@compile_kernel
def mark_path_variables(splits: Records, node_masks: Ints) -> None:
    """For each node, set bit ``variable % 64`` of `node_masks` for the variables on its path."""
    node_masks[0] = 0
    for split in splits:
        mask = node_masks[split.node] | 1 << (np.int64(split.variable) & 63)
        for branch in (LOW, HIGH):
            child = split.children[branch]
            node_masks[splits[child].node if child >= 0 else ~child] = mask


@compile_kernel
def compute_permuted_accuracies(
    tree: tuple[Records, Indices, Floats],
    node_masks: Ints,
    generator: Generator,
    x: Floats,
    y: Floats,
    node_indices: Indices,
    permutation: Indices,
    variables: Ints,
    accuracies: Floats,
    buffers: tuple[Indices, Indices, NDArray[np.int32], Floats],
) -> int:
    """Compute a tree's accuracy on its out-of-bag rows with each of `variables` permuted.

    Parameters
    ----------
    tree
        Its `splits`, `level_branches` and `values`.
    node_masks
        The result of `mark_path_variables`.
    generator, permutation
        The tree's generator, and the order of the rows, which each variable shuffles again.
    x, y, node_indices : shape (variable_count, row_count), (row_count,) and (row_count,)
        The rows, and the node at which each stops. `x` is modified and restored.
    variables, accuracies : shape (n,)
        The variables, of which -1 permutes nothing; and the output.
    buffers
        Scratch space: an index for each row, the buffers of `route_rows`, and a float for each row.

    Returns
    -------
    int
        The result of `route_rows`.
    """
    (splits, level_branches, values), (rows, permuted_indices, batch, column) = tree, buffers
    flat_x, checksum = FlatMatrix(x.reshape(-1), len(y), 1), 0
    for index in range(len(variables)):
        variable, row_count = variables[index], 0
        for row in range(len(y)):
            permuted_indices[row] = node_indices[row]
        if variable >= 0:
            shuffle_indices(generator, permutation)
            for row in range(len(y)):
                column[row], rows[row_count & UINT32_MASK] = x[variable, row], row
                # Only a row whose path tests the variable can stop at another node.
                row_count += node_masks[node_indices[row]] >> (variable & 63) & 1
            for row in range(len(y)):
                x[variable, row] = column[permutation[row]]
            checksum |= route_rows(
                splits, level_branches, flat_x, rows[:row_count], permuted_indices, batch
            )
            for row in range(len(y)):
                x[variable, row] = column[row]
        accuracies[index] = _compute_accuracy(values, permuted_indices, y)
    return checksum


@compile_inline
def _compute_accuracy(values: Floats, node_indices: Indices, y: Floats) -> float:
    """Return 1 minus the mean squared error of the outcome, or of the true class's probability."""
    total = 0.0
    for row in range(len(y)):
        value = values[node_indices[row]]
        error = 1 - value[np.uint32(y[row])] if len(value) > 1 else value[0] - y[row]
        total += error * error
    return 1 - total / len(y)
