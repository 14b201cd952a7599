"""`GridPredictor`: the predictions of any fitted model for rows at the points of a grid."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Protocol

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column, ColumnType
from tidytree.core.errors import capture_warnings
from tidytree.core.expressions import Expression
from tidytree.core.prediction_expressions import NoExpressionError
from tidytree.core.predictions import Predictions, get_probability_names
from tidytree.core.query_plan import QueryPlan
from tidytree.core.runtime.threads import partition_rows
from tidytree.core.table import Table
from tidytree.core.truth import OutcomeInverse
from tidytree.inspection.contributions import Explainer
from tidytree.inspection.profiles.grid_evaluation import GridEvaluator
from tidytree.inspection.protocol import InspectableModel

# In rows times grid points times predictors.
_MAX_VALUES_PER_PREDICTION = 2**22


class ProfiledModel(InspectableModel, Protocol):
    """A fitted model or workflow."""

    def _get_input_schema(self) -> Mapping[str, ColumnType | None]:
        """Return the training type, if known, of each raw predictor."""

    def _build_query_plan(self, caller: str) -> QueryPlan:
        """Return the predictions as expressions, or raise a `NoExpressionError`."""

    def _build_inverse(self, original_scale: bool, caller: str) -> OutcomeInverse:
        """Return the map from the model's predictions to the requested scale."""

    def _create_explainer(self, caller: str) -> Explainer:
        """Return the parts of this object that explanations need, such as the default event."""

    def _trace_predictors(self) -> Mapping[str, Expression]:
        """Return each predictor as an expression of the raw columns, with `Opaque` nodes."""


@frozen(eq=False)
class GridPredictor:
    """Predicts the rows of `table`, which has the raw predictors of `fitted` in training types.

    Attributes
    ----------
    is_row_wise
        False if a prediction depends on earlier rows, as after a lag.
    """

    fitted: ProfiledModel
    table: Table
    inverse: OutcomeInverse
    is_row_wise: bool
    caller: str

    @cached_property
    def observed(self) -> Floats:
        """The predictions of the unchanged rows, with shape (output_count, row_count)."""
        return self._predict_rows(self.table)

    @property
    def output_names(self) -> list[str]:
        """The names of the prediction columns."""
        outcome_type = self.fitted._model.outcome
        return get_probability_names(outcome_type) if outcome_type.is_factor else [".pred"]

    def bind_grid(self, grid: Table) -> Callable[[Ints], Floats]:
        """Return a function of row indices, whose result has shape (outputs, rows, len(grid))."""
        evaluate_grid = None
        if self._evaluator is not None:
            with suppress(NoExpressionError):
                evaluate_grid = self._evaluator.bind_grid(grid)
        if evaluate_grid is None:
            return lambda row_indices: self._predict_copies(row_indices, grid)
        # This raises the error of predict() for an invalid grid point.
        self._predict_copies(np.zeros(1, np.int64), grid)

        def predict_grid(row_indices: Ints) -> Floats:
            with capture_warnings():
                values = evaluate_grid(row_indices)
            return self.inverse.invert_predictions(Predictions(Column(values))).estimate.values

        return predict_grid

    @cached_property
    def _evaluator(self) -> GridEvaluator | None:
        try:
            outputs = self.fitted._build_query_plan(self.caller).resolve_outputs()
        except NoExpressionError:
            return None
        if not set(self.output_names).issubset(outputs):
            return None
        return GridEvaluator(outputs, self.output_names, self.table)

    def _predict_copies(self, row_indices: Ints, grid: Table) -> Floats:
        """Predict a copy of the rows for each point of `grid`."""
        source_indices = row_indices if self.is_row_wise else np.arange(len(self.table))
        width = max(len(self.table.columns), len(self.fitted._model.schema))
        step = _MAX_VALUES_PER_PREDICTION // (len(source_indices) * width) * self.is_row_wise or 1
        results = []
        for points in partition_rows(len(grid), step, 1):
            point_indices = np.arange(len(grid))[points]
            copies = self.table.take_rows(np.tile(source_indices, len(point_indices)))
            grid_rows = grid.take_rows(point_indices.repeat(len(source_indices)))
            # `observed` has emitted the same warnings.
            with capture_warnings():
                values = self._predict_rows(copies.assign_columns(grid_rows.columns))
            values = values.reshape(len(values), len(point_indices), -1)
            results.append(values if self.is_row_wise else values[:, :, row_indices])
        return np.concatenate(results, axis=1).transpose(0, 2, 1)

    def _predict_rows(self, table: Table) -> Floats:
        predictions = self.fitted._predict_table(table.reset_row_indices(), True, self.caller)
        if not predictions.estimate.type.is_factor:
            return self.inverse.invert_predictions(predictions).estimate.values[None]
        if predictions.probabilities is not None:
            return predictions.probabilities.T
        codes = predictions.estimate.values
        return np.where(codes < 0, np.nan, codes == np.arange(len(self.output_names))[:, None])
