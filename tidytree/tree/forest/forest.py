"""`Forest`: the ensemble of trees that a random forest or bagging produces."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
from attrs import evolve, frozen

from tidytree.core.additive_score import AdditiveScore
from tidytree.core.arrays import Floats, Ints, group_indices_by_code
from tidytree.core.columns import Column, ColumnType
from tidytree.core.errors import TidytreeValueError, format_count
from tidytree.core.prediction_expressions import PredictionExpressions
from tidytree.core.predictions import Predictions
from tidytree.core.savable import create_trial_table
from tidytree.core.storable import require, require_shape, storable
from tidytree.core.table import Schema, Table, require_same_schema
from tidytree.core.validation import validate_integer
from tidytree.inspection.importance_methods import ImportanceMethods
from tidytree.tree.ensemble_tree import build_ensemble_tree
from tidytree.tree.forest.encoding import VariableEncoder
from tidytree.tree.forest.tree_chunk import TreeChunk
from tidytree.tree.predictor_matrix import as_matrix
from tidytree.tree.row_blocks import map_row_blocks
from tidytree.tree.tree import Tree
from tidytree.tree.tree_data import FallbackRule
from tidytree.tree.tree_sum import TreeSum, encode_variables
lazy from tidytree.tree.ensemble_sums import add_ensemble_values
lazy from tidytree.tree.forest.quantiles import predict_quantiles
lazy from tidytree.tree.tree_arrays import TreeArrays
lazy from tidytree.tree.tree_validation import count_unordered_levels

# Validating a chunk takes a few times its memory.
_NODES_PER_STORED_CHUNK = 2**18


@storable("forest")
@frozen(eq=False, repr=False, kw_only=True)
class Forest(ImportanceMethods):
    """The trees of a fitted `rand_forest` or `bag_tree` model. It stores no training rows.

    Attributes
    ----------
    out_of_bag
        The scores of predicting each training row with the trees that did not sample it:
        ``error`` (the misclassification rate) and ``brier``, or ``mse`` and ``rsq``. They are
        missing if a recipe upsampled the rows, or if the rows with large case weights are in nearly
        every sample, because they would then be optimistic.
    """

    _chunks: Sequence[TreeChunk]
    _encoder: VariableEncoder
    # The variables of the trees, which `_encoder` computes.
    _schema: Schema
    _outcome_type: ColumnType
    _outcome_name: str
    # By variable. None if permutation importance has no out-of-bag rows to use.
    _importance_scores: Floats | None
    out_of_bag: Mapping[str, float]
    # The result of `predict_out_of_bag`, and the position of its rows in the training data.
    _out_of_bag_means: Floats
    _row_indices: Ints
    _mtry: int | None = None
    _fallback_rule: FallbackRule = "default"
    # The result of `sample_leaf_values`. Quoted because attrs would otherwise import numba.
    _quantile_trees: "Sequence[TreeArrays]" = ()  # noqa: UP037

    def __len__(self) -> int:
        return sum(len(chunk.arrays) for chunk in self._chunks)

    def __repr__(self) -> str:
        mtry = f", {self._mtry} sampled at each split" if self._mtry else ""
        scores = ", ".join(f"{name} {value:.4g}" for name, value in self.out_of_bag.items())
        if np.isnan(list(self.out_of_bag.values())).all():
            scores = "not estimated"
        predictors = format_count(len(self._schema), "predictor")
        return (
            f"Forest of {format_count(len(self), 'tree')} on {predictors}{mtry}\n"
            f"Out of bag: {scores}"
        )

    def tree(self, index: int) -> Tree:
        """Extract one tree, for example to print it, plot it or list its rules.

        Parameters
        ----------
        index
            The zero-based index of the tree in the forest.
        """
        index = validate_integer(index, "index", "tree()", 0, len(self) - 1)
        for chunk in self._chunks:
            if index < len(chunk.arrays):
                break
            index -= len(chunk.arrays)
        node_range, split_range, _ = (
            slice(*pair) for pair in chunk.arrays.offsets[index : index + 2].T
        )
        arrays = chunk.arrays.extract_tree(index)
        splits, schema = self._encoder.decode_booleans(arrays.splits, self._schema)
        return build_ensemble_tree(
            evolve(arrays, splits=splits),
            schema,
            self._outcome_type,
            self._outcome_name,
            risks=None if chunk.risks is None else chunk.risks[node_range],
            values_below=chunk.split_bounds[split_range, 0],
            values_above=chunk.split_bounds[split_range, 1],
            fallback_rule=self._fallback_rule,
        )

    def glance(self) -> pd.DataFrame:
        """Return one row with the tree count and the out-of-bag scores."""
        scores = {f"oob_{name}": value for name, value in self.out_of_bag.items()}
        return pd.DataFrame([{"trees": len(self), **scores}])

    @property
    def out_of_bag_predictions(self) -> pd.DataFrame:
        """The predictions behind `out_of_bag`, indexed by ``.row``, the training row's position."""
        predictions = build_ensemble_predictions(self._out_of_bag_means, self._outcome_type, True)
        if self._outcome_type.is_factor:
            predictions.estimate.values[np.isnan(self._out_of_bag_means[:, 0])] = -1
        return pd.DataFrame(predictions.to_columns(), pd.Index(self._row_indices, name=".row"))

    @property
    def _interval_types(self) -> tuple[str, ...]:
        """The values of ``type`` for which ``predict`` gives quantiles; they need ``quantreg``."""
        return ("conf_int", "pred_int") if self._quantile_trees else ()

    def _predict_interval(self, predictors: Table, type: str, level: float, /) -> dict[str, Floats]:
        """Return the quantiles that enclose the central fraction `level`, for either `type`."""
        probabilities = (1 - level) / 2, 1 - (1 - level) / 2
        variables = self._encoder.encode_table(predictors)
        lower, upper = predict_quantiles(self._quantile_trees, variables, probabilities).T
        return {".pred_lower": lower, ".pred_upper": upper}

    def _to_stored(self) -> Self:
        """Merge small chunks, because each costs a kernel call per prediction."""
        node_counts = [len(chunk.arrays.covers) for chunk in self._chunks]
        group_codes = np.cumsum(node_counts) // _NODES_PER_STORED_CHUNK
        chunks, quantile_trees = [], []
        for indices in group_indices_by_code(group_codes):
            group = slice(indices[0], indices[-1] + 1)
            chunks.append(TreeChunk.concatenate(self._chunks[group]))
            if self._quantile_trees:
                values = np.concatenate([arrays.values for arrays in self._quantile_trees[group]])
                quantile_trees.append(evolve(chunks[-1].arrays, values=values))
        return evolve(self, chunks=tuple(chunks), quantile_trees=tuple(quantile_trees))

    def _validate_stored(self) -> None:
        variables = self._encoder.encode_table(create_trial_table(self._encoder.predictor_schema))
        require_same_schema(variables.schema, self._schema)
        require(self._chunks and self._schema, "there must be a tree and a predictor")
        level_counts = count_unordered_levels(self._schema)
        output_count = len(self._outcome_type.levels) or 1
        for chunk in self._chunks:
            chunk.arrays.validate_dimensions(level_counts, output_count)
        for arrays in self._quantile_trees:
            arrays.validate_dimensions(level_counts, 1)
        if self._importance_scores is not None:
            require_shape(self._importance_scores, level_counts.shape, "importance_scores")
        require_shape(self._row_indices, (None,), "row_indices")
        shape = len(self._row_indices), output_count
        require_shape(self._out_of_bag_means, shape, "out_of_bag_means")

    def _validate_stored_schema(self, predictors: Schema, outcome: ColumnType) -> None:
        require_same_schema(self._encoder.predictor_schema, predictors)
        require(self._outcome_type.levels == outcome.levels, "the classes must match")

    def _build_importance_table(self) -> pd.DataFrame:
        if self._importance_scores is None:
            raise TidytreeValueError(
                "vi() cannot measure this forest's permutation importance, because the sampling "
                "options or case weights put rows in nearly every tree's sample.\n"
                "Use vi(method='permute', data=) with held-out data, or importance='impurity'."
            )
        return pd.DataFrame({"Variable": list(self._schema), "Importance": self._importance_scores})

    def _build_sums(self) -> list[TreeSum]:
        """Return the sum of the trees for each output."""
        variables = encode_variables(self._schema, self._encoder.build_matrix_expressions())
        chunks = [chunk.arrays for chunk in self._chunks]
        outputs = range(len(self._outcome_type.levels) or 1)
        return [TreeSum(variables, chunks, index) for index in outputs]

    def _build_score(self, schema: Schema, level_code: int, /) -> AdditiveScore:
        return AdditiveScore.from_terms(self._build_sums()[level_code], weight=1 / len(self))

    def _build_expressions(self, schema: Schema, /) -> PredictionExpressions:
        means = [total / len(self) for total in self._build_sums()]
        if self._outcome_type.is_factor:
            return PredictionExpressions.from_probabilities(means)
        return PredictionExpressions(means[0])

    def _predict_table(self, predictors: Table, with_probabilities: bool) -> Predictions:
        """Predict each row of the validated `predictors`."""
        variables = self._encoder.encode_table(predictors)
        means = average_tree_values([chunk.arrays for chunk in self._chunks], variables)
        return build_ensemble_predictions(means, self._outcome_type, with_probabilities)


def average_tree_values(chunks: Sequence[TreeArrays], variables: Table) -> Floats:
    """Return the mean of the trees' values for each row of `variables`, summed in tree order."""
    tree_count = sum(map(len, chunks))

    def sum_values(block: Table) -> Floats:
        totals = np.zeros((len(block), chunks[0].values.shape[1]))
        add_ensemble_values(chunks, as_matrix(block), totals)
        return totals

    return map_row_blocks(sum_values, variables, tree_count) / tree_count


def build_ensemble_predictions(
    mean_values: Floats, outcome_type: ColumnType, with_probabilities: bool
) -> Predictions:
    """Convert `mean_values`, of shape (row_count, class_count or 1), to predictions."""
    if not outcome_type.is_factor:
        return Predictions(Column(mean_values[:, 0]))
    classes = Column(mean_values.argmax(axis=1), outcome_type)
    return Predictions(classes, mean_values if with_probabilities else None)
