"""Evaluation of candidates on one resample, with no repeated preprocessing or fit."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve, field, frozen

from tidytree.core.arrays import Ints
from tidytree.core.columns import Column
from tidytree.core.dataframes.training_validation import validate_design_subset
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import Design, Preprocessor
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.table import Table
from tidytree.core.truth import Truth
from tidytree.models.engine import SubsetPredictor
from tidytree.models.spec import ModelSpec
from tidytree.models.trained_model import TrainedModel, select_predictable_rows
from tidytree.postprocessing.adjustment import CalibrationSet, TrainingContext
from tidytree.postprocessing.prediction_columns import PredictionColumns
from tidytree.postprocessing.tailors import AdjustmentCache, Tailor
from tidytree.tuning.protocol import CandidateFailure, CandidateResult, EvaluationOptions
from tidytree.workflows.fitted import FittedWorkflow, count_tailor_prediction_types
from tidytree.workflows.workflow_data import PreprocessedResample, ResampleData, WorkflowData


class Submodel(NamedTuple):
    """A finalized spec, and the tailor of each candidate that uses it, by candidate index."""

    spec: ModelSpec
    tailors: dict[int, Tailor | None]


class PreprocessorGroup(NamedTuple):
    """The submodels that use one preprocessor, in groups that need only one fit each.

    A runner evaluates the `fit_groups` at `assigned_indices`. The others belong to other runners.
    """

    preprocessor: Preprocessor
    fit_groups: Sequence[Sequence[Submodel]]
    assigned_indices: range


@frozen(eq=False)
class WorkflowRunner:
    """A workflow's candidates, grouped in R's order, and its data; implements `CandidateRunner`."""

    data: WorkflowData
    groups: Sequence[PreprocessorGroup]
    _subset_predictors: dict[int, SubsetPredictor] = field(factory=dict, init=False)

    def partition_candidates(self, chunk_count: int, /) -> list[WorkflowRunner]:
        """Return at most `chunk_count` runners, splitting a preprocessor group only if needed."""
        stride = -(-chunk_count // len(self.groups))
        parts = [
            (group_index, group.assigned_indices[offset::stride])
            for group_index, group in enumerate(self.groups)
            for offset in range(min(stride, len(group.assigned_indices)))
        ]
        runners = []
        for offset in range(min(chunk_count, len(parts))):
            indices_by_group = dict(parts[offset::chunk_count])
            groups = [
                group._replace(assigned_indices=indices_by_group.get(group_index, range(0)))
                for group_index, group in enumerate(self.groups[: max(indices_by_group) + 1])
            ]
            runners.append(evolve(self, groups=groups))
        return runners

    def list_candidate_indices(self) -> list[int]:
        """Return the indices of the candidates in the assigned fit groups."""
        return [
            candidate_index
            for group in self.groups
            for index in group.assigned_indices
            for submodel in group.fit_groups[index]
            for candidate_index in submodel.tailors
        ]

    def evaluate_resample(
        self,
        analysis_indices: Ints,
        assessment_indices: Ints,
        stream: RandomStream,
        options: EvaluationOptions,
        calibration_indices: Ints | None = None,
        /,
    ) -> Iterator[CandidateResult | CandidateFailure]:
        """Fit each candidate to the analysis rows, and predict the assessment rows.

        Each fit draws from a copy of the stream. A shared stream then advances by the engine's
        declared `Draws`, so no result depends on which other fits run here, or on their failure.
        """
        engine, draws = self.data.spec.engine, self.data.spec.engine.draws
        if self.data.tailor:
            options = options._replace(needs_probabilities=True)
        elif (
            engine.bind_subsets
            and not options.needs_fits
            and len(assessment_indices)
            and (subset := self.data.take_plain_subset(analysis_indices)) is not None
        ):
            yield from self._evaluate_subset(subset, assessment_indices, options)
            return
        shared_stream = stream.copy() if options.shares_stream and draws else None
        resample = ResampleData(
            self.data,
            analysis_indices,
            assessment_indices,
            not options.needs_fits,
            calibration_indices,
        )
        for preprocessor, fit_groups, assigned_indices in self.groups:
            if not assigned_indices and not shared_stream:
                continue
            try:
                preprocessed = resample.apply_preprocessor(
                    preprocessor, shared_stream or stream.copy()
                )
            except Exception as error:
                yield from (_create_failure(fit_groups[index], error) for index in assigned_indices)
                continue
            _, design, context = preprocessed.training
            for index, submodels in enumerate(fit_groups):
                if index in assigned_indices:
                    yield from _evaluate_fit_group(submodels, preprocessed, options)
                if draws and shared_stream:
                    draws.fit(design, submodels[0].spec.settings, context)
                    prediction_count = self._count_predictions(submodels, options)
                    engine._draw_for_predictions(shared_stream, prediction_count)

    def _evaluate_subset(
        self, subset: Design, assessment_indices: Ints, options: EvaluationOptions
    ) -> Iterator[CandidateResult | CandidateFailure]:
        """Evaluate the candidates through `Engine.bind_subsets`."""
        data, ((_, fit_groups, assigned_indices),) = self.data, self.groups
        assert data.sliceable_training_input
        assert data.spec.engine.bind_subsets
        _, design, context = data.sliceable_training_input
        truth = Truth(design.outcome_name, design.outcome.take_rows(assessment_indices))
        assessment = data.create_assessment_set(assessment_indices, truth)
        for index in assigned_indices:
            submodels = fit_groups[index]
            try:
                validate_design_subset(subset, data.caller)
                if (predict := self._subset_predictors.get(index)) is None:
                    settings = [submodel.spec.settings for submodel in submodels]
                    predict = data.spec.engine.bind_subsets(design, settings, context)
                    self._subset_predictors[index] = predict
                results = predict(subset, assessment_indices, options.needs_probabilities)
            except Exception as error:
                yield _create_failure(submodels, error)
                continue
            for submodel, predictions in zip(submodels, results, strict=True):
                for candidate_index in submodel.tailors:
                    yield CandidateResult(candidate_index, assessment, predictions, None)

    def _count_predictions(self, submodels: Sequence[Submodel], options: EvaluationOptions) -> int:
        """Return the number of times that R predicts with the fit of `submodels`."""
        if not self.data.tailor:
            return options.prediction_type_count
        tailor_count = sum(len(submodel.tailors) for submodel in submodels)
        return count_tailor_prediction_types(self.data.spec) * (1 + tailor_count)


def _evaluate_fit_group(
    submodels: Sequence[Submodel], resample: PreprocessedResample, options: EvaluationOptions
) -> Iterator[CandidateResult | CandidateFailure]:
    """Evaluate `submodels` with one fit, unless `options.needs_fits`.

    If that fit fails, each submodel is retried to isolate the error.
    """
    needs_probabilities, needs_fits = options.needs_probabilities, options.needs_fits
    if needs_fits and len(submodels) > 1:
        for submodel in submodels:
            yield from _evaluate_fit_group([submodel], resample, options)
        return
    training, predictors, assessment, _, calibration = resample
    context, row_count = training.context, len(assessment.row_indices)
    training = training._replace(context=evolve(context, stream=context.stream.copy()))
    specs, evaluated_count = [submodel.spec for submodel in submodels], 0
    try:
        if calibration:
            predictors = _append_calibration_rows(resample, specs[0])
            row_count += len(calibration.truth)
        model = training.train_model(specs[0]) if needs_fits else None
        predictions = (
            [model.predict_table(predictors, row_count, needs_probabilities, context.caller)]
            if model
            else training.predict_submodels(specs, predictors, row_count, needs_probabilities)
        )
        for submodel, submodel_predictions in zip(submodels, predictions, strict=True):
            yield from _apply_tailors(submodel, submodel_predictions, model, resample)
            evaluated_count += 1
    except Exception as error:
        if len(submodels) == 1:
            yield _create_failure(submodels, error)
            return
        for submodel in submodels[evaluated_count:]:
            yield from _evaluate_fit_group([submodel], resample, options)


def _append_calibration_rows(resample: PreprocessedResample, spec: ModelSpec) -> Table:
    """Return the assessment predictors followed by the calibration ones, as one table."""
    (_, design, context), predictors, assessment, _, calibration = resample
    assert calibration is not None
    schema = design.predictors.schema
    first, second = (
        select_predictable_rows(table, schema, spec.engine, context.caller)
        for table in (predictors, calibration.predictors)
    )
    columns = {
        name: Column(np.concatenate([first[name].values, second[name].values]), column_type)
        for name, column_type in schema.items()
    }
    offset = len(assessment.row_indices)
    return Table(columns, np.concatenate([first.row_indices, second.row_indices + offset]))


def _apply_tailors(
    submodel: Submodel,
    predictions: Predictions,
    model: TrainedModel | None,
    resample: PreprocessedResample,
) -> Iterator[CandidateResult | CandidateFailure]:
    """Yield the result of each candidate of `submodel`, from the model's `predictions`."""
    (preprocessor, _, context), _, assessment, truth, calibration = resample
    data, columns = None, None
    cache: AdjustmentCache = {}
    if calibration:
        row_count = len(assessment.row_indices)
        held_out = _slice_predictions(predictions, slice(row_count, None))
        data = CalibrationSet(held_out, calibration.truth, calibration.weights)
        predictions = _slice_predictions(predictions, slice(row_count))
    for candidate_index, tailor in submodel.tailors.items():
        adjusted, trained = predictions, None
        if tailor:
            columns = columns or PredictionColumns.from_outcome(predictions.estimate.type)
            try:
                # Only calibration draws random numbers, and it must not affect other candidates.
                stream = context.stream.copy() if data else context.stream
                trained = tailor._train(
                    TrainingContext(columns, data, stream, context.caller), cache
                )
                adjusted = trained._adjust_predictions(predictions, context.caller)
            except Exception as error:
                yield CandidateFailure([candidate_index], error)
                continue
        fitted = model and FittedWorkflow(preprocessor, model, tailor=trained)
        yield CandidateResult(
            candidate_index, assessment, truth.align_predictions(adjusted), fitted
        )


def _slice_predictions(predictions: Predictions, rows: slice) -> Predictions:
    estimate, probabilities = predictions.estimate, predictions.probabilities
    return Predictions(
        Column(estimate.values[rows], estimate.type),
        None if probabilities is None else probabilities[rows],
    )


def _create_failure(submodels: Iterable[Submodel], error: Exception) -> CandidateFailure:
    indices = [index for submodel in submodels for index in submodel.tailors]
    return CandidateFailure(indices, error)
