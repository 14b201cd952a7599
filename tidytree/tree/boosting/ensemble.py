"""`Ensemble`: boosted trees in the shared tree format."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.storable import require, require_shape, storable
from tidytree.tree.boosting.binning import BinnedData
from tidytree.tree.boosting.kernels.state import BELOW_RANGE_CODE, Floats32, Records
from tidytree.tree.boosting.objectives import Objective
from tidytree.tree.ensemble_sums import RowBlock
from tidytree.tree.kernels.routing import HIGH, LOW, MISSING, ROUTING_SPLIT_DTYPE, SPLIT_OFFSET
from tidytree.tree.tree_arrays import TreeArrays


@storable("boosted_ensemble")
@frozen(eq=False)
class Ensemble:
    """Trees whose values add up to a margin, such as the log-odds, for each output.

    Attributes
    ----------
    objective
        The loss, which also converts margins to predictions.
    base_margins : shape (output_count,)
        The margins before the first round.
    trees
        For each output, its tree of every round. The cover of a node is its hessian sum, and `LOW`
        leads to its left child.
    split_statistics
        For each output, an array of shape (split_count, 3): the gain of each split, and the
        training values below and above its threshold.
    feature_gains : shape (feature_count,)
        The total gain of each feature. As in R, it includes any rounds after the best one.
    """

    objective: Objective
    base_margins: Floats
    trees: tuple[TreeArrays, ...]
    split_statistics: tuple[Floats, ...]
    feature_gains: Floats

    def _validate_stored(self) -> None:
        output_count = self.objective.output_count
        require_shape(self.base_margins, (output_count,), "base_margins")
        require_shape(self.feature_gains, (None,), "feature_gains")
        require(len(self.trees) == output_count, "each output must have trees")
        require(len(set(map(len, self.trees))) == 1, "each output must have a tree per round")
        for trees, statistics in zip(self.trees, self.split_statistics, strict=True):
            trees.validate_dimensions(np.zeros(len(self.feature_gains), np.int64), 1)
            require_shape(statistics, (len(trees.splits), 3), "split_statistics")

    def compute_margins(self, x: Floats, round_counts: Sequence[int]) -> Floats:
        """Return the margins of `x`, of shape (feature_count, row_count), after `round_counts`.

        The result has shape (len(round_counts), output_count, row_count).
        """
        row_count, block = x.shape[1], RowBlock(x, len(self.trees) * max(round_counts))
        margins = np.empty((len(round_counts), len(self.trees), row_count))
        for output, trees in enumerate(self.trees):
            totals, start = np.full((row_count, 1), self.base_margins[output]), 0
            for index in np.argsort(round_counts):
                block.add_values([trees.slice_trees(start, round_counts[index])], totals)
                start = round_counts[index]
                margins[index, output] = totals[:, 0]
        return margins

    def extract_tree(self, index: int) -> tuple[TreeArrays, Floats]:
        """Return the tree at `index`, counting the outputs of each round, and its statistics."""
        round_index, output = divmod(index, len(self.trees))
        trees = self.trees[output]
        start, stop = trees.offsets[round_index : round_index + 2, SPLIT_OFFSET]
        return trees.extract_tree(round_index), self.split_statistics[output][start:stop]


def build_ensemble(
    nodes: Records,
    round_count: int,
    data: BinnedData,
    objective: Objective,
    base_margins: Floats32,
    learn_rate: float,
) -> Ensemble:
    """Return the `Ensemble` of the first `round_count` rounds of the builder's `nodes`."""
    output_count, gains = objective.output_count, nodes["gain"] * (nodes["left_child"] > 0)
    feature_gains = np.bincount(nodes["feature"], gains, len(data.edge_offsets)).astype(float)
    tree_starts = np.append(np.flatnonzero(nodes["depth"] == 0), len(nodes))
    node_counts = np.diff(tree_starts[: round_count * output_count + 1])
    nodes = nodes[: node_counts.sum()]
    node_outputs = np.repeat(np.arange(len(node_counts)) % output_count, node_counts)
    trees, statistics = [], []
    for output in range(output_count):
        output_nodes = nodes.compress(node_outputs == output) if output_count > 1 else nodes
        parents = output_nodes.compress(output_nodes["left_child"] > 0)
        edge_indices = data.edge_offsets[parents["feature"]] + parents["max_left_code"]
        edges = data.edges.take(edge_indices - BELOW_RANGE_CODE, axis=0)
        offsets, splits = _link_splits(output_nodes, node_counts[output::output_count], parents)
        splits["threshold"], splits["variable"] = edges[:, 0], parents["feature"]
        with np.errstate(over="ignore"):
            steps = output_nodes["weight"] * np.float32(learn_rate)
        values = steps.astype(float) * objective.scale
        covers, no_levels = output_nodes["hessian"].copy(), np.empty(0, np.uint32)
        trees.append(TreeArrays(offsets, covers, values[:, None], splits, no_levels))
        edges[:, 0] = parents["gain"].astype(float) * objective.gradient_scale**2
        statistics.append(edges)
    margins = base_margins.astype(float) * objective.scale + objective.offset
    return Ensemble(objective, margins, tuple(trees), tuple(statistics), feature_gains)


def _link_splits(nodes: Records, node_counts: Ints, parents: Records) -> tuple[Ints, Records]:
    """Return `TreeArrays.offsets`, and the splits of `parents` with their nodes and children."""
    offsets = np.zeros((len(node_counts) + 1, 3), np.int64)
    offsets[1:, 0], offsets[1:, 1] = np.cumsum(node_counts), np.cumsum(node_counts // 2)
    node_starts, split_starts = np.repeat(offsets[:-1, :2].T, node_counts, axis=1)
    split_mask, node_indices = nodes["left_child"] > 0, np.arange(len(nodes)) - node_starts
    # The element of `children` that leads to each node.
    links = np.where(split_mask, np.cumsum(split_mask) - 1 - split_starts, ~node_indices)
    left_children = parents["left_child"] + node_starts[split_mask]
    splits = np.zeros(len(parents), ROUTING_SPLIT_DTYPE)
    splits["node"], children = node_indices[split_mask], splits["children"]
    children[:, LOW], children[:, HIGH] = links[left_children], links[left_children + 1]
    children[:, MISSING] = links[left_children + 1 - parents["is_missing_left"]]
    return offsets, splits
