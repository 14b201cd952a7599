"""`TaskResult`, the output of one task, and its conversion to and from `ScoreArrays`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import define, field

from tidytree.core.arrays import Bools, Floats
from tidytree.scoring.metric_sets import MetricSet
from tidytree.tuning.protocol import CandidateResult
from tidytree.tuning.results.comparability import SUMMARY_SIZE, summarize_assessment
from tidytree.tuning.results.score_arrays import Note, ScoreArrays
from tidytree.tuning.results.scores import score_pooled


@define(eq=False)
class TaskResult:
    """The output of evaluating candidates on one resample.

    Attributes
    ----------
    attempted_indices
        The indices of the candidates that were evaluated, including those that failed.
    scores, predictions, extracts
        By candidate index: the metric values, the saved predictions and the ``extract`` output.
    summaries
        By candidate index, the result of `summarize_assessment`.
    estimators
        The ``.estimator`` of each metric; empty until a candidate has succeeded.
    step_labels
        The steps that transformed the truth of the first candidate that succeeded.
    """

    resample_index: int
    attempted_indices: list[int] = field(factory=list)
    scores: dict[int, Floats] = field(factory=dict)
    predictions: dict[int, CandidateResult] = field(factory=dict)
    extracts: dict[int, Any] = field(factory=dict)
    notes: list[Note] = field(factory=list)
    summaries: dict[int, Sequence[float]] = field(factory=dict)
    estimators: Sequence[str] = ()
    step_labels: tuple[str, ...] = ()

    def record_success(self, result: CandidateResult, metrics: MetricSet, save_pred: bool) -> None:
        """Record the estimators of `metrics` for `result`, and its predictions if `save_pred`."""
        if not self.estimators:
            truth, weights = result.assessment.truth, result.assessment.weights
            self.estimators = metrics._get_estimators(truth.type, weights is not None)
            self.step_labels = result.assessment.step_labels or ()
        self.summaries[result.candidate_index] = summarize_assessment(result)
        if save_pred:
            self.predictions[result.candidate_index] = result._replace(fitted=None)

    def record_failure(self, candidate_indices: Sequence[int], message: str) -> None:
        """Add an error note with `message` for each of `candidate_indices`."""
        self.notes += [
            Note(self.resample_index, "error", message, index) for index in candidate_indices
        ]


def combine_by_resample(task_results: Sequence[TaskResult]) -> list[TaskResult]:
    """Return the first of `task_results` for each resample, updated with the others."""
    firsts: dict[int, TaskResult] = {}
    for other in task_results:
        if (first := firsts.setdefault(other.resample_index, other)) is not other:
            first.attempted_indices += other.attempted_indices
            first.scores |= other.scores
            first.predictions |= other.predictions
            first.extracts |= other.extracts
            first.notes += other.notes
            first.summaries |= other.summaries
            if not first.estimators:
                first.estimators, first.step_labels = other.estimators, other.step_labels
    return list(firsts.values())


def merge_task_results(
    task_results: Sequence[TaskResult],
    candidate_count: int,
    included_mask: Bools,
    metrics: MetricSet,
    event_level: str | None,
    is_pooled: bool,
) -> ScoreArrays:
    """Merge `task_results` into arrays that do not depend on the order of completion.

    At least one candidate must have succeeded. `included_mask` has shape (resample_count,). If
    `is_pooled`, `metrics` are computed here, on each candidate's concatenated predictions.
    """
    shape = len(included_mask), candidate_count
    scores = np.full((*shape, len(metrics.metrics)), np.nan)
    summaries = np.full((*shape, SUMMARY_SIZE), np.nan)
    attempted_mask = np.zeros(shape, dtype=bool)
    predictions: list[dict[int, CandidateResult]] = [{} for _ in range(candidate_count)]
    extracts: list[dict[int, Any]] = [{} for _ in range(candidate_count)]
    task_results = sorted(task_results, key=lambda task_result: task_result.resample_index)
    for task_result in task_results:
        resample_index = task_result.resample_index
        attempted_mask[resample_index, task_result.attempted_indices] = True
        if scores_by_candidate := task_result.scores:
            scores[resample_index, list(scores_by_candidate)] = list(scores_by_candidate.values())
        if by_candidate := task_result.summaries:
            summaries[resample_index, list(by_candidate)] = list(by_candidate.values())
        for candidate_index, result in task_result.predictions.items():
            predictions[candidate_index][resample_index] = result
        for candidate_index, extract in task_result.extracts.items():
            extracts[candidate_index][resample_index] = extract
    first_success = next(task for task in task_results if task.estimators)
    return ScoreArrays(
        metrics=metrics,
        event_level=event_level,
        estimators=first_success.estimators,
        scores=scores,
        summaries=summaries,
        step_labels=first_success.step_labels,
        attempted_mask=attempted_mask,
        included_mask=included_mask,
        pooled_summary=score_pooled(predictions, metrics, event_level) if is_pooled else None,
        notes=merge_notes(task_results),
        predictions=predictions,
        extracts=extracts,
    )


def split_score_arrays(arrays: ScoreArrays) -> list[TaskResult]:
    """Convert `arrays` to one `TaskResult` per resample, from which a search can resume."""
    task_results = [
        TaskResult(resample_index, estimators=arrays.estimators, step_labels=arrays.step_labels)
        for resample_index in range(len(arrays.attempted_mask))
    ]
    for resample_index, candidate_index in np.argwhere(arrays.attempted_mask).tolist():
        task_result = task_results[resample_index]
        task_result.attempted_indices.append(candidate_index)
        task_result.scores[candidate_index] = arrays.scores[resample_index, candidate_index]
        task_result.summaries[candidate_index] = arrays.summaries[resample_index, candidate_index]
        if resample_index in (predictions := arrays.predictions[candidate_index]):
            task_result.predictions[candidate_index] = predictions[resample_index]
        if resample_index in (extracts := arrays.extracts[candidate_index]):
            task_result.extracts[candidate_index] = extracts[resample_index]
    for note in arrays.notes:
        task_results[note.resample_index].notes.append(note)
    return task_results


def merge_notes(task_results: Sequence[TaskResult]) -> list[Note]:
    """Return the distinct notes of `task_results`, sorted by resample and candidate."""
    notes = {note for task_result in task_results for note in task_result.notes}
    return sorted(notes, key=lambda note: (note.resample_index, note.candidate_index, note.text))
