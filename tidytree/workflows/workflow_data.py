"""A workflow's input columns, and the preprocessing of one resample of them."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column
from tidytree.core.dataframes.training_validation import validate_design_subset
from tidytree.core.errors import TidytreeError, capture_warnings
from tidytree.core.formula.formula import Formula
from tidytree.core.preprocessor import Design, Preprocessor
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.table import Table
from tidytree.core.truth import Truth, compute_truth
from tidytree.models.spec import ModelSpec
from tidytree.models.trained_model import TrainingInput, prepare_training_input
from tidytree.postprocessing.tailors import Tailor
from tidytree.tuning.protocol import AssessmentSet
from tidytree.workflows.text_levels import drop_unused_text_levels, replace_unseen_levels

# An engine's work on a subset is proportional to all rows, and is faster only within the cache.
_MIN_SUBSET_DIVISOR, _MAX_SUBSET_ROWS, _MAX_SUBSET_CELLS = 4, 2**16, 2**22


class CalibrationRows(NamedTuple):
    """The predictors, the truth on the model's scale, and the weights of calibration rows."""

    predictors: Table
    truth: Column
    weights: Floats | None


@frozen(eq=False)
class WorkflowData:
    """A workflow's components, and the columns that they read from one data set.

    Attributes
    ----------
    has_frequency_weights
        Whether recipe steps and metrics use `weights`, in addition to the model.
    original_scale
        Whether held-out rows are scored on the scale of the user's outcome column.
    """

    preprocessor: Preprocessor
    spec: ModelSpec
    tailor: Tailor | None
    table: Table
    weights: Floats | None
    has_frequency_weights: bool
    caller: str
    original_scale: bool = False

    @property
    def needs_calibration(self) -> bool:
        """Whether `tailor` is trained on rows that the model is not fitted to."""
        return self.tailor is not None and self.tailor._needs_data

    def take_metric_weights(self, row_indices: Ints) -> Floats | None:
        """Return the weights with which held-out rows are scored or calibrated, if any."""
        weights = self.weights if self.has_frequency_weights else None
        return None if weights is None else weights[row_indices]

    def take_rows(self, row_indices: Ints | None) -> tuple[Table, Floats | None]:
        """Return the rows at `row_indices`, or all rows if it is None, and their weights."""
        if row_indices is None:
            return self.table, self.weights
        weights = None if self.weights is None else self.weights[row_indices]
        outcome_name = self.preprocessor._get_untransformed_outcome()
        return drop_unused_text_levels(self.table.take_rows(row_indices), outcome_name), weights

    def create_assessment_set(self, row_indices: Ints, truth: Truth) -> AssessmentSet:
        """Return the rows at `row_indices`, with their `truth` and the weights that metrics use."""
        weights = self.take_metric_weights(row_indices)
        return AssessmentSet(row_indices, truth.name, truth.column, weights, truth.step_labels)

    def prepare_calibration(
        self, training: TrainingInput, table: Table, weights: Floats | None
    ) -> CalibrationRows:
        """Preprocess the calibration rows `table`, which have `weights`, after `training`."""
        (trained, design, _), caller, engine = training, self.caller, self.spec.engine
        path, outcome_type = trained._outcome_path, design.outcome.type
        truth = compute_truth(path, design.outcome_name, outcome_type, table, False, caller)
        predictors = trained._compute_predictors(table, caller)
        predictors = replace_unseen_levels(
            predictors, design.predictors, engine.takes_missing, caller
        )
        return CalibrationRows(predictors, truth.column, weights)

    def prepare_training(
        self, preprocessor: Preprocessor, table: Table, weights: Floats | None, stream: RandomStream
    ) -> TrainingInput:
        """Call `prepare_training_input` for the workflow's model."""
        return prepare_training_input(
            self.spec,
            preprocessor,
            table,
            weights,
            stream,
            self.caller,
            weighted_steps=self.has_frequency_weights,
            has_workflow_formula=isinstance(preprocessor, Formula),
        )

    @cached_property
    def sliceable_training_input(self) -> TrainingInput | None:
        """The training input of all rows, if that of any resample is a subset of its rows.

        That holds if the preprocessor estimates nothing, and validation neither warns nor fails.
        """
        if self.preprocessor._is_selection_only(list(self.table.columns), self.caller):
            with capture_warnings() as captured_warnings, suppress(TidytreeError):
                training = self.prepare_training(
                    self.preprocessor, self.table, self.weights, RandomStream(0)
                )
                return None if captured_warnings else training
        return None

    def take_plain_subset(self, row_indices: Ints) -> Design | None:
        """Return the `subset` argument of a `SubsetPredictor`, if those rows can be one.

        They cannot if their design needs other levels than `sliceable_training_input`.
        """
        design = self._non_numeric_design
        if design is None or _MIN_SUBSET_DIVISOR * len(row_indices) < len(self.table):
            return None
        subset = design.take_rows(row_indices)
        if drop_unused_text_levels(subset.predictors) is not subset.predictors:
            return None
        return subset

    @cached_property
    def _non_numeric_design(self) -> Design | None:
        """The part of `sliceable_training_input` that a subset's validation reads."""
        row_count = len(self.table)
        is_small = (
            row_count <= _MAX_SUBSET_ROWS
            and row_count * len(self.table.columns) <= _MAX_SUBSET_CELLS
        )
        if not is_small or (training := self.sliceable_training_input) is None:
            return None
        columns = training.design.predictors.get_non_numeric_columns()
        return evolve(training.design, predictors=Table(columns, np.arange(row_count)))


class PreprocessedResample(NamedTuple):
    """The analysis rows as a training input, and the assessment rows' predictors and truth."""

    training: TrainingInput
    predictors: Table
    assessment: AssessmentSet
    truth: Truth
    calibration: CalibrationRows | None


@frozen(eq=False)
class ResampleData:
    """One resample of a workflow's data, which several preprocessors may be applied to.

    Attributes
    ----------
    allows_slicing
        Whether `WorkflowData.sliceable_training_input` may replace preprocessing. It may not if
        users get the fitted workflows, because its preprocessor was trained on all rows.
    """

    data: WorkflowData
    analysis_indices: Ints
    assessment_indices: Ints
    allows_slicing: bool
    calibration_indices: Ints | None = None

    def apply_preprocessor(
        self, preprocessor: Preprocessor, stream: RandomStream
    ) -> PreprocessedResample:
        """Train `preprocessor` on the analysis rows, and apply it to the assessment rows.

        Recipe steps draw from `stream`, which is also the stream of the result's context.
        """
        data, caller = self.data, self.data.caller
        is_sliceable = self.allows_slicing and len(self.analysis_indices)
        full_input = data.sliceable_training_input if is_sliceable else None
        if full_input is None:
            training = data.prepare_training(preprocessor, *self._analysis, stream)
            trained, design, _ = training
            table = self._assessment_table
            path, outcome_type = trained._outcome_path, design.outcome.type
            truth = compute_truth(
                path, design.outcome_name, outcome_type, table, data.original_scale, caller
            )
            predictors = trained._compute_predictors(table, caller)
        else:
            design = full_input.design.take_rows(self.analysis_indices)
            if (recoded := drop_unused_text_levels(design.predictors)) is not design.predictors:
                design = evolve(design, predictors=recoded)
            design = validate_design_subset(design, caller)
            context = evolve(
                full_input.context,
                stream=stream,
                input_row_count=len(design.outcome),
                cache={},
            )
            training = TrainingInput(full_input.preprocessor, design, context)
            assessment_design = full_input.design.take_rows(self.assessment_indices)
            truth = Truth(design.outcome_name, assessment_design.outcome)
            predictors = assessment_design.predictors.reset_row_indices()
        takes_missing = data.spec.engine.takes_missing
        predictors = replace_unseen_levels(predictors, design.predictors, takes_missing, caller)
        assessment = data.create_assessment_set(self.assessment_indices, truth)
        calibration = None
        if (row_indices := self.calibration_indices) is not None:
            table = data.table.take_rows(row_indices).reset_row_indices()
            weights = data.take_metric_weights(row_indices)
            calibration = data.prepare_calibration(training, table, weights)
        return PreprocessedResample(training, predictors, assessment, truth, calibration)

    @cached_property
    def _analysis(self) -> tuple[Table, Floats | None]:
        return self.data.take_rows(self.analysis_indices)

    @cached_property
    def _assessment_table(self) -> Table:
        return self.data.table.take_rows(self.assessment_indices).reset_row_indices()
