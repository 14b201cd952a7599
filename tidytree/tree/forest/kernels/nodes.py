"""Kernels that summarize the entries of a node, and compute its prediction."""

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_inline
from tidytree.tree.forest.kernels.random import peek_index
from tidytree.tree.forest.kernels.state import (
    CLASS_WEIGHT,
    NODE_TOTAL,
    GrowthRules,
    Node,
    RankedData,
    Workspace,
)
from tidytree.tree.kernels.dtypes import UINT32_MASK
from tidytree.tree.kernels.routing import Indices
from tidytree.tree.kernels.vectors import load_pair, store_vector


@compile_inline
def load_regression_node(work: Workspace, y: Floats, rows: Indices) -> tuple[Node, float, bool]:
    """Load the entries `rows`; return the node, its risk, and whether its outcome is constant."""
    first_value, total, shifted_squares = y[rows[0]], 0.0, 0.0
    for i in range(len(rows)):
        # The weight of every entry is 1 from the start.
        work.pairs[2 * i + 1] = value = y[rows[i]]
        total += value
        shifted_squares += (value - first_value) * (value - first_value)
    is_constant = shifted_squares == 0
    # The squares of tiny differences underflow.
    for i in range(len(rows) * is_constant):
        is_constant &= work.pairs[2 * i + 1] == first_value
    risk = max(shifted_squares - (total - len(rows) * first_value) ** 2 / len(rows), 0.0)
    return Node(len(rows), float(len(rows)), total, 0, False), risk, is_constant


@compile_inline
def load_classification_node(
    work: Workspace, data: RankedData, rules: GrowthRules, rows: Indices
) -> Node:
    """Load the entries `rows`, and list the classes that occur among them."""
    pairs, totals, row_pairs = work.pairs, work.class_sums[NODE_TOTAL], work.row_pairs
    sums = load_pair(row_pairs, 2 * len(data.y))
    for i in range(len(rows)):
        pair = load_pair(row_pairs, 2 * rows[i])
        store_vector(pairs, 2 * i, pair)
        sums = sums + pair
    store_vector(totals, 0, sums)
    weight, has_class_bins = totals[0], len(data.class_codes) > 2 or rules.has_class_weights
    totals[0] = weight - totals[1]
    if has_class_bins:
        totals.fill(0.0)
        for i in range(len(rows)):
            work.classes[i] = class_index = np.uint32(np.int32(data.y[rows[i]]))
            totals[class_index] += pairs[2 * i]
    class_count = 0
    for k in range(len(data.class_codes)):
        index, class_total = np.uint64(class_count), totals[k]
        totals[index], work.node_classes[index], work.class_indices[k] = class_total, k, index
        work.class_sums[CLASS_WEIGHT, index] = rules.class_weights[k]
        class_count += class_total > 0
    if has_class_bins and 1 < class_count < len(data.class_codes):
        for i in range(len(rows)):
            work.classes[i] = class_index = work.class_indices[work.classes[i]]
            pairs[2 * i + 1] = pairs[2 * i] * class_index
    totals[class_count & UINT32_MASK] = 0
    has_class_bins = class_count > 2 or rules.has_class_weights
    return Node(len(rows), weight, totals[1], class_count, has_class_bins)


@compile_inline
def write_class_values(
    work: Workspace, data: RankedData, rules: GrowthRules, node: Node, values: Floats
) -> None:
    """Write the class proportions of `node`, or its vote, to `values` (level_count,)."""
    for k in range(len(values)):
        values[k] = 0.0
    if rules.outputs_votes:
        values[data.class_codes[_select_class(work, node)]] = 1.0
        return
    for k in range(node.class_count):
        values[np.uint64(data.class_codes[work.node_classes[k]])] = (
            work.class_sums[NODE_TOTAL, k] / node.weight
        )


@compile_inline
def _select_class(work: Workspace, node: Node) -> int:
    """Return the class with the largest weight in `node`, or a random one of several."""
    tied_classes, tie_count, max_weight = work.class_indices, 0, -1.0
    for k in range(node.class_count):
        weight = work.class_sums[CLASS_WEIGHT, k] * work.class_sums[NODE_TOTAL, k]
        if weight > max_weight:
            tie_count, max_weight = 0, weight
        if weight == max_weight:
            tied_classes[tie_count] = work.node_classes[k]
            tie_count += 1
    return int(tied_classes[peek_index(work.generator, tie_count) if tie_count > 1 else 0])
