"""Quantile regression forests, as ranger approximates them.

Each leaf stores the outcome of one random training row that reaches it. A row's quantiles are those
of the values of its leaves.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Floats, Ints
from tidytree.core.preprocessor import Design
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.runtime.threads import partition_rows, raise_if_cancelled
from tidytree.core.table import Table
from tidytree.tree.kernels.routing import NODE_OFFSET
from tidytree.tree.predictor_matrix import as_matrix, optimize_memory_layout
from tidytree.tree.row_blocks import map_row_blocks
from tidytree.tree.tree_arrays import TreeArrays

_MAX_LEAF_VALUES_PER_BLOCK = 2**21


def draw_row_orders(stream: RandomStream, row_count: int, tree_count: int) -> Iterator[Ints]:
    """Yield a permutation of the rows for each tree, with the same draws from `stream` as R."""
    # ranger first predicts the training rows, which draws a seed.
    stream.draw_uniform(1)
    for _ in range(tree_count):
        raise_if_cancelled()
        yield stream.sample_without_replacement(row_count)


def sample_leaf_values(
    chunks: Sequence[TreeArrays], design: Design, variables: Table, stream: RandomStream
) -> tuple[TreeArrays, ...]:
    """Return `chunks` with a random outcome of `design` as the value of each leaf.

    `variables` are those of the trees. A leaf that no row reaches keeps its mean.
    """
    x, y = (
        optimize_memory_layout(as_matrix(variables), sum(map(len, chunks))),
        design.outcome.values,
    )
    row_orders = draw_row_orders(stream, len(y), sum(map(len, chunks)))
    sampled_chunks = tuple(evolve(arrays, values=arrays.values.copy()) for arrays in chunks)
    for arrays in sampled_chunks:
        for index, node_offset in enumerate(arrays.offsets[:-1, NODE_OFFSET]):
            rows = next(row_orders)
            if design.weights is not None:
                rows = rows[design.weights[rows] > 0]
            node_indices = arrays.extract_tree(index).route_matrix(x)
            # Of the rows that reach a leaf, the last one is stored.
            arrays.values[node_offset:, 0][node_indices[rows]] = y[rows]
    return sampled_chunks


def predict_quantiles(
    chunks: Sequence[TreeArrays], variables: Table, probabilities: Sequence[float]
) -> Floats:
    """Return the quantiles at `probabilities` for each row of `variables`, one row each.

    `chunks` is the result of `sample_leaf_values`.
    """
    trees = [arrays.slice_trees(i, i + 1) for arrays in chunks for i in range(len(arrays))]

    def compute_quantiles(table: Table) -> Floats:
        x = as_matrix(table)
        quantiles = np.empty((x.shape[1], len(probabilities)))
        for rows in partition_rows(x.shape[1], _MAX_LEAF_VALUES_PER_BLOCK // len(trees) + 1):
            block = np.asfortranarray(x[:, rows])
            leaf_values = np.zeros((len(trees), block.shape[1], 1))
            for tree, values in zip(trees, leaf_values, strict=True):
                tree.add_values(block, values)
            # Sorting first is several times faster than the selection that `quantile` does.
            sorted_values = np.sort(np.ascontiguousarray(leaf_values[:, :, 0].T))
            positions = np.multiply(probabilities, len(trees) - 1)
            low = sorted_values[:, np.floor(positions).astype(int)]
            high = sorted_values[:, np.ceil(positions).astype(int)]
            quantiles[rows] = low + positions % 1 * (high - low)
        return quantiles

    return map_row_blocks(compute_quantiles, variables, len(trees))
