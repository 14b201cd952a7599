"""Assessment set predictions: concatenation across resamples, averaging by row, and tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column, ColumnType
from tidytree.core.predictions import Predictions
from tidytree.tuning.protocol import AssessmentSet, CandidateResult


def concatenate_results(results: Sequence[CandidateResult]) -> CandidateResult:
    """Concatenate the assessment sets and predictions of `results`."""
    results = _unify_levels(results)
    assessments = [result.assessment for result in results]
    assessment = AssessmentSet(
        np.concatenate([assessment.row_indices for assessment in assessments]),
        assessments[0].outcome_name,
        _concatenate_columns([assessment.truth for assessment in assessments]),
        _concatenate_optional([assessment.weights for assessment in assessments]),
        _merge_step_labels(assessments),
    )
    predictions = Predictions(
        _concatenate_columns([result.predictions.estimate for result in results]),
        _concatenate_optional([result.predictions.probabilities for result in results]),
    )
    return CandidateResult(results[0].candidate_index, assessment, predictions)


def average_predictions(result: CandidateResult) -> CandidateResult:
    """Reduce `result` to one prediction for each distinct row, in ascending row order."""
    row_indices, outcome_name, truth, weights, step_labels = result.assessment
    distinct_indices, first_occurrences, group_indices = np.unique(
        row_indices, return_index=True, return_inverse=True
    )
    if step_labels and not truth.type.is_factor:
        # Each resample estimates its own transformation, so a row's truth varies too.
        distinct_truth = Column(_compute_group_means(truth.values, group_indices))
    else:
        distinct_truth = truth.take_rows(first_occurrences)
    assessment = AssessmentSet(
        distinct_indices,
        outcome_name,
        distinct_truth,
        None if weights is None else weights[first_occurrences],
        step_labels,
    )
    estimate = result.predictions.estimate
    if len(distinct_indices) == len(row_indices):
        probabilities = result.predictions.probabilities
        predictions = Predictions(
            estimate.take_rows(first_occurrences),
            None if probabilities is None else probabilities[first_occurrences],
        )
    elif estimate.type.is_factor:
        predictions = _average_classes(result.predictions, group_indices)
    else:
        predictions = Predictions(Column(_compute_group_means(estimate.values, group_indices)))
    return CandidateResult(result.candidate_index, assessment, predictions)


def create_prediction_table(
    result: CandidateResult,
    resample_columns: Mapping[str, Any],
    candidate_columns: Mapping[str, Any],
) -> pd.DataFrame:
    """Return the table of `collect_predictions` for `result`, in R's column order.

    The outcome is named ``.truth`` if `resample_columns` or `candidate_columns` uses its name.
    """
    row_indices, outcome_name, truth, weights, _ = result.assessment
    if outcome_name in resample_columns or outcome_name in candidate_columns:
        outcome_name = ".truth"
    return pd.DataFrame(
        {
            **result.predictions.to_columns(),
            **resample_columns,
            outcome_name: truth.to_pandas(),
            **({} if weights is None else {".case_weights": weights}),
            ".row": row_indices,
            **candidate_columns,
        }
    )


def compute_confusion_counts(result: CandidateResult) -> Floats:
    """Return the weighted counts of `result`: predicted classes in rows, true ones in columns."""
    truth, weights = result.assessment.truth, result.assessment.weights
    estimate, class_count = result.predictions.estimate, len(truth.type.levels)
    complete_mask = ~(truth.get_missing_mask() | estimate.get_missing_mask())
    cell_indices = estimate.values[complete_mask] * class_count + truth.values[complete_mask]
    weights = None if weights is None else weights[complete_mask]
    counts = np.bincount(cell_indices, weights, class_count * class_count)
    return counts.reshape(class_count, class_count).astype(float)


def _average_classes(predictions: Predictions, group_indices: Ints) -> Predictions:
    """Return each group's mean probabilities and most probable class, or else its majority vote."""
    estimate, probabilities = predictions.estimate, predictions.probabilities
    predicted_codes = np.where(estimate.get_missing_mask(), np.nan, estimate.values)
    # Shape (row_count, class_count): 0 for the predicted class, 1 for the others, NaN if missing.
    mismatches = np.abs(predicted_codes[:, None] - range(len(estimate.type.levels))).clip(max=1)
    mismatch_rates = _compute_group_means(mismatches, group_indices)
    codes = np.argmin(mismatch_rates, axis=1)
    if probabilities is not None:
        probabilities = _compute_group_means(probabilities, group_indices)
        # A unanimous class overrides the probabilities, because a loss matrix may have caused it.
        unanimous_mask = (mismatch_rates == 0).any(axis=1)
        codes = np.where(unanimous_mask, codes, np.argmax(probabilities, axis=1))
    codes[np.isnan(mismatch_rates[:, 0])] = -1
    return Predictions(Column(codes, estimate.type), probabilities)


def _compute_group_means(values: Floats, group_indices: Ints) -> Floats:
    """Average the rows of the 1-D or 2-D `values` by `group_indices`, ignoring NaN."""
    means = pd.DataFrame(values).groupby(group_indices).mean().to_numpy()
    return means if values.ndim > 1 else means[:, 0]


def _merge_step_labels(assessments: Sequence[AssessmentSet]) -> tuple[str, ...] | None:
    """Return the first ``step_labels`` that is not None. A step may be inactive in a resample."""
    all_labels = (assessment.step_labels for assessment in assessments)
    return next((labels for labels in all_labels if labels is not None), None)


def _concatenate_columns(columns: Sequence[Column]) -> Column:
    return Column(np.concatenate([column.values for column in columns]), columns[0].type)


def _concatenate_optional(arrays: Sequence[Floats | None]) -> Floats | None:
    """Concatenate `arrays`, or return None if any of them is None."""
    present_arrays = [array for array in arrays if array is not None]
    return np.concatenate(present_arrays) if len(present_arrays) == len(arrays) else None


def _unify_levels(results: Sequence[CandidateResult]) -> Sequence[CandidateResult]:
    """Recode `results` to the union of their outcome levels, if the levels differ.

    A computed outcome, such as ``factor(y)``, has only the levels that occur in each analysis set.
    """
    outcome_types = [result.assessment.truth.type for result in results]
    first_type = outcome_types[0]
    if all(other is first_type or other.levels == first_type.levels for other in outcome_types):
        return results
    # The most frequent order comes first, because a resample appends the classes that it lacks.
    counts = Counter(other.levels for other in outcome_types)
    level_sets = sorted(counts, key=lambda levels: (len(levels), counts[levels]), reverse=True)
    all_levels = tuple(dict.fromkeys(level for levels in level_sets for level in levels))
    common_type = evolve(first_type, levels=all_levels, dtype=None)
    return [_recode_levels(result, common_type) for result in results]


def _recode_levels(result: CandidateResult, common_type: ColumnType) -> CandidateResult:
    """Recode the classes and probabilities of `result` to the levels of `common_type`."""
    truth, estimate = result.assessment.truth, result.predictions.estimate
    # The last element maps the missing code, -1, to itself.
    code_map = np.array([*map(common_type.levels.index, truth.type.levels), -1])
    probabilities = result.predictions.probabilities
    if probabilities is not None:
        probabilities = probabilities @ np.eye(len(common_type.levels))[code_map[:-1]]
    return result._replace(
        assessment=result.assessment._replace(truth=Column(code_map[truth.values], common_type)),
        predictions=Predictions(Column(code_map[estimate.values], common_type), probabilities),
    )
