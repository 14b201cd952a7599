"""Boosted trees that a library fitted, in tidytree's own format.

The libraries' parsers can abort the process on damaged input, so a model file never holds theirs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from attrs import frozen
lazy from scipy.special import expit

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.expressions import ColumnReference, Expression, call_function
from tidytree.core.prediction_expressions import PredictionExpressions, build_softmax
from tidytree.core.runtime.threads import map_threads, partition_rows
from tidytree.core.storable import require, require_shape
from tidytree.core.table import Schema, Table
from tidytree.models.engines.common.boosting import BoostedTrees
from tidytree.models.engines.common.probabilities import compute_softmax
from tidytree.tree.tree_sum import TreeSum
lazy from tidytree.tree.ensemble_sums import RowBlock
lazy from tidytree.tree.kernels import routing
lazy from tidytree.tree.tree_arrays import TreeArrays

type InverseLink = Literal["identity", "exp", "logistic", "softplus", "step", "softmax"]

# Larger values are clipped, so that a threshold above this separates only missing values.
MAX_PREDICTOR_VALUE = 1e300
_MAX_BLOCK_ROWS = 2**12
_LINKS = frozendict(identity="identity", exp="log", logistic="logit")
# Each inverse link of one output, for arrays and for expressions.
_INVERSE_LINKS: frozendict[
    str, tuple[Callable[[Floats], Floats], Callable[[Expression], Expression]]
] = frozendict(
    identity=(np.asarray, lambda x: x),
    exp=(np.exp, lambda x: call_function("exp", x)),
    logistic=(lambda x: expit(x), lambda x: call_function("logistic", x)),
    softplus=(
        lambda x: np.log1p(np.exp(x)),
        lambda x: call_function("log1p", call_function("exp", x)),
    ),
    step=(lambda x: (x > 0).astype(float), lambda x: 1.0 * (x > 0)),
)


@frozen(eq=False, repr=False)
class ConvertedTrees(BoostedTrees):
    """Boosted trees on the columns of the model matrix, which predict without their library."""

    # For each output, its trees in order. Quoted because attrs would import numba.
    _outputs: "tuple[TreeArrays, ...]"  # noqa: UP037
    _trees_per_round: int
    _base_margins: Floats
    _inverse_link: InverseLink
    _column_gains: Floats

    def _validate_stored(self) -> None:
        super()._validate_stored()
        class_count, column_count = self._encoder.class_count, len(self.column_names)
        output_count = class_count if class_count > 2 else 1
        require(class_count != 1 and column_count, "the fit must have an outcome and a column")
        require(len(self._outputs) == output_count, "outputs must match the classes")
        require(self._inverse_link != "softmax" or output_count > 1, "softmax must have classes")
        require(self._trees_per_round > 0, "trees_per_round must be positive")
        require_shape(self._base_margins, (output_count,), "base_margins")
        require_shape(self._column_gains, (column_count,), "column_gains")
        level_counts = np.zeros(column_count, np.int64)
        for index in range(
            column_count if any(t.level_branches.size for t in self._outputs) else 0
        ):
            _, values = self._model_matrix.find_source(index)
            if values is not None and np.array_equal(values, np.arange(len(values))):
                level_counts[index] = len(values)
        for trees in self._outputs:
            trees.validate_dimensions(level_counts, 1)

    def _build_margins(self, schema: Schema) -> list[Expression]:
        columns = self._model_matrix.build_expressions(schema)
        return [
            TreeSum(columns, [self._slice_rounds(trees, 0, self.trees)], 0, margin)
            for trees, margin in zip(self._outputs, self._base_margins, strict=True)
        ]

    def _build_score(self, schema: Schema, level_code: int, /) -> AdditiveScore:
        link = _LINKS.get(self._inverse_link, "margin")
        return self._select_score(self._build_margins(schema), link, level_code)

    def _build_expressions(self, schema: Schema) -> PredictionExpressions:
        outputs = self._build_margins(schema)
        for name in self._model_matrix.offsets:
            outputs[0] += ColumnReference(name)
        if self._inverse_link == "softmax":
            return self._encoder.decode_expressions(build_softmax(outputs))
        outputs = list(map(_INVERSE_LINKS[self._inverse_link][1], outputs))
        if len(outputs) > 1:
            total = call_function("add", *outputs)
            outputs = [output / total for output in outputs]
        elif self._encoder.is_classification:
            outputs.insert(1 - self.event, 1 - outputs[0])
        return self._encoder.decode_expressions(outputs)

    def _compute_outputs(self, predictors: Table, round_counts: list[int]) -> Iterator[Floats]:
        x = self._model_matrix.build_matrix(predictors, "predict()").T
        margins = np.empty((len(round_counts), len(predictors), len(self._outputs)))

        def compute_block(rows: slice) -> None:
            values = np.minimum(x[:, rows], MAX_PREDICTOR_VALUE, order="C")
            block = RowBlock(values, len(self._outputs) * max(round_counts))
            for output, trees in enumerate(self._outputs):
                totals, start = np.zeros((values.shape[1], 1)), 0
                for index in np.argsort(round_counts):
                    chunk = self._slice_rounds(trees, start, start := round_counts[index])
                    block.add_values([chunk], totals)
                    margins[index, rows, output] = totals[:, 0] + self._base_margins[output]

        map_threads(compute_block, partition_rows(len(predictors), _MAX_BLOCK_ROWS))
        return (apply_inverse_link(self._inverse_link, values) for values in margins)

    def _get_column_gains(self) -> Floats:
        return self._column_gains

    def _slice_rounds(self, trees: TreeArrays, start: int, stop: int) -> TreeArrays:
        # LightGBM adds no more trees once it finds no split.
        return trees.slice_trees(
            *(min(index * self._trees_per_round, len(trees)) for index in (start, stop))
        )


@np.errstate(over="ignore")
def apply_inverse_link(inverse_link: InverseLink, margins: Floats) -> Floats:
    """Convert `margins` (rows, outputs) to the result of `BoostedTrees._compute_outputs`."""
    if inverse_link == "softmax":
        return compute_softmax(margins)
    return _INVERSE_LINKS[inverse_link][0](margins if margins.shape[1] > 1 else margins[:, 0])


class LibraryNodes(NamedTuple):
    """The nodes of one tree in a library's order, with the root first.

    Attributes
    ----------
    low_children, high_children
        The index of each node's children; negative in a leaf.
    thresholds
        Smaller values lead to the low child. NaN marks a split on level codes.
    low_codes
        By node index, the ascending codes that lead to the low child of such a split.
    """

    low_children: Ints
    high_children: Ints
    variables: Ints
    thresholds: Floats
    missing_low_mask: Bools
    covers: Floats
    values: Floats
    low_codes: Mapping[int, Ints] = frozendict()


def convert_trees(trees: Sequence[LibraryNodes]) -> TreeArrays:
    """Return `trees` with their nodes in breadth-first order, without unreachable nodes."""
    sizes = np.array([len(tree.values) for tree in trees])
    roots, tree_indices = np.cumsum(sizes) - sizes, np.arange(len(trees)).repeat(sizes)
    arrays: list[Any] = [*map(np.concatenate, zip(*(tree[:-1] for tree in trees), strict=True))]
    nodes = LibraryNodes(*arrays)
    split_mask = nodes.low_children >= 0
    children = (
        np.column_stack([nodes.low_children, nodes.high_children]) + roots[tree_indices, None]
    )
    depth_levels = [roots]
    while len(level := depth_levels[-1]):
        depth_levels.append(children[level[split_mask[level]]].ravel())
    order = np.concatenate(depth_levels)
    order = order[np.argsort(tree_indices[order], kind="stable")]
    parents = order[split_mask[order]]

    offsets = np.zeros((len(trees) + 1, 3), np.int64)
    new_indices, links = np.empty((2, len(split_mask)), np.int64)
    for column, (selected, indices) in enumerate([(order, new_indices), (parents, links)]):
        offsets[:, column] = tree_indices[selected].searchsorted(np.arange(len(trees) + 1))
        indices[selected] = np.arange(len(selected)) - offsets[tree_indices[selected], column]
    low, high = np.where(split_mask, links, ~new_indices)[children[parents].T]
    splits = np.zeros(len(parents), routing.ROUTING_SPLIT_DTYPE)
    splits["threshold"], splits["variable"] = nodes.thresholds[parents], nodes.variables[parents]
    splits["node"] = new_indices[parents]
    splits["children"] = np.column_stack(
        [low, high, np.where(nodes.missing_low_mask[parents], low, high)]
    )

    level_branches: list[int] = []
    for tree_index, tree in enumerate(trees):
        node_start, (_, split_start, level_start) = roots[tree_index], offsets[tree_index]
        for node, codes in tree.low_codes.items():
            splits["level_offset"][split_start + links[node_start + node]] = (
                len(level_branches) - level_start
            )
            level_branches.append(len(codes) << routing.BRANCH_BITS | routing.HIGH)
            level_branches.extend(codes << routing.BRANCH_BITS | routing.LOW)
        offsets[tree_index + 1, routing.LEVEL_OFFSET] = len(level_branches)
    values = np.where(split_mask, 0.0, nodes.values)[order, None]
    return TreeArrays(
        offsets, nodes.covers[order], values, splits, np.array(level_branches, np.uint32)
    )
