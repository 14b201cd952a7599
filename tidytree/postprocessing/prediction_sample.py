"""`PredictionSample`: the input of the ``cal_`` functions, from a table or resampling results."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol, Self, runtime_checkable

import pandas as pd
from attrs import frozen

from tidytree.core.arrays import Floats, Ints, group_indices_by_code
from tidytree.core.columns import Column, RowSelection
from tidytree.core.dataframes.conversion import as_frame, get_column_names, read_table
from tidytree.core.errors import TidytreeValueError, format_count
from tidytree.core.predictions import Predictions
from tidytree.core.selectors import Columns
from tidytree.core.validation import validate_instance
from tidytree.postprocessing.adjustment import CalibrationSet
from tidytree.postprocessing.prediction_columns import PredictionColumns, find_prediction_columns
from tidytree.resampling.resamples import Resamples

type CandidateSelection = pd.DataFrame | Mapping[str, Any] | None

_MAX_GROUP_COUNT = 1000


@runtime_checkable
class Results(Protocol):
    """Resampling or tuning results with saved predictions."""

    @property
    def resamples(self) -> Resamples:
        """The resamples on which the predictions were made."""

    @property
    def _event_level(self) -> str | None:
        """The ``event_level`` of the control."""

    def collect_predictions(
        self, summarize: bool = False, parameters: CandidateSelection = None
    ) -> pd.DataFrame:
        """Return the assessment set predictions."""


@frozen(eq=False)
class PredictionSample:
    """The predictions in the `columns` of `frame`, with their truth and grouping column `by`."""

    frame: pd.DataFrame
    columns: PredictionColumns
    predictions: Predictions
    truth_name: str
    truth: Column
    weights: Floats | None
    by: str | None

    @classmethod
    def from_arguments(
        cls,
        data: pd.DataFrame | Results,
        truth: str | None,
        estimate: Columns | None,
        is_classification: bool | None,
        caller: str,
        parameters: CandidateSelection = None,
        by: str | None = None,
        event_index: int | None = None,
    ) -> Self:
        """Read the arguments of `cal_estimate_logistic`; see `find_prediction_columns`."""
        frame, weights = read_prediction_frame(data, parameters, caller), None
        names = get_column_names(frame)
        if isinstance(data, Results):
            if ".case_weights" in names:
                weights = frame[".case_weights"].to_numpy()
            truth = truth or names[names.index(".row") - 1 - (weights is not None)]
        if by is None and ".config" in names and frame[".config"].nunique() > 1:
            by = ".config"
        truth = validate_instance(truth, str, "truth", caller, "the outcome column's name")
        if by is not None:
            validate_instance(by, str, "by", caller, "one column's name")
        columns, observed = find_prediction_columns(
            frame, truth, estimate, None, is_classification, caller, event_index
        )
        predictions = columns.read_predictions(frame, caller)
        return cls(frame, columns, predictions, truth, observed, weights, by)

    def take_rows(self, row_indices: RowSelection) -> CalibrationSet:
        """Return the predictions, truth and weights of the rows at `row_indices`."""
        return CalibrationSet(
            take_predictions(self.predictions, row_indices),
            self.truth.take_rows(row_indices),
            None if self.weights is None else self.weights[row_indices],
        )


def read_prediction_frame(
    data: pd.DataFrame | Results, parameters: CandidateSelection, caller: str
) -> pd.DataFrame:
    """Return the table `data`, or the predictions of its `parameters`, averaged by row."""
    if isinstance(data, Results):
        return data.collect_predictions(True, parameters)
    if parameters is not None:
        raise TidytreeValueError(
            f"{caller} takes parameters only with tuning results.\nFilter the table instead."
        )
    return as_frame(data, caller)


def group_rows(frame: pd.DataFrame, by: str | None, caller: str) -> dict[Hashable, Ints | slice]:
    """Return the row indices for each value of the column `by`. None is a missing value."""
    if by is None:
        return {None: slice(None)}
    column = read_table(frame, [by], caller)[by].as_factor()
    labels = [*column.type.levels, None]
    if len(labels) > _MAX_GROUP_COUNT + 1:
        raise TidytreeValueError(
            f"{caller} supports up to {_MAX_GROUP_COUNT:,} groups, but {by!r} has "
            f"{format_count(len(labels) - 1, 'value')}."
        )
    codes = column.values % len(labels)
    return {labels[codes[rows[0]]]: rows for rows in group_indices_by_code(codes) if len(rows)}


def take_predictions(predictions: Predictions, row_indices: RowSelection) -> Predictions:
    """Return the `predictions` of the rows at `row_indices`."""
    probabilities = predictions.probabilities
    return Predictions(
        predictions.estimate.take_rows(row_indices),
        None if probabilities is None else probabilities[row_indices],
    )
