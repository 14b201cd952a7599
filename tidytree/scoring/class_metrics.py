"""Metrics of predicted classes. `matrix` is the confusion matrix, with predictions in rows."""

from typing import Literal

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Floats
from tidytree.core.validation import validate_choice, validate_number
from tidytree.scoring.confusion_counts import (
    CLASS_ABSENT,
    CLASS_ABSENT_OR_CONSTANT,
    ConfusionCounts,
    rescale_to_prevalence,
    swap_event,
)
from tidytree.scoring.metric_types import class_metric, event_metric

_KAPPA_EXPONENTS = frozendict(none=0, linear=1, quadratic=2)


@class_metric("maximize")
def accuracy(matrix: Floats) -> float:
    """Compute the proportion of rows whose class is predicted correctly."""
    return float(matrix.trace() / matrix.sum())


@class_metric("maximize")
def no_information_rate(matrix: Floats) -> float:
    """Compute the accuracy of always predicting the most frequent true class."""
    return float(matrix.sum(axis=0).max() / matrix.sum())


@class_metric("maximize", undefined="truth and estimate contain the same single class")
def kap(matrix: Floats, weighting: Literal["none", "linear", "quadratic"] = "none") -> float:
    """Compute Cohen's kappa: the agreement of truth and estimate, corrected for chance.

    Parameters
    ----------
    weighting
        How the penalty for a disagreement grows with the distance between the two levels.
    """
    exponent = _KAPPA_EXPONENTS[validate_choice(weighting, "weighting", "kap()", _KAPPA_EXPONENTS)]
    class_indices = np.arange(len(matrix))
    distances = np.abs(class_indices[:, None] - class_indices)
    penalties = (distances > 0) * distances**exponent
    expected_penalty = matrix.sum(axis=1) @ penalties @ matrix.sum(axis=0) / matrix.sum()
    return float(1 - (penalties * matrix).sum() / expected_penalty)


@class_metric("maximize", undefined="truth or estimate contains only one class")
def mcc(matrix: Floats) -> float:
    """Compute the Matthews correlation coefficient of the true and predicted classes."""
    predicted_totals, true_totals = matrix.sum(axis=1), matrix.sum(axis=0)
    predicted_variance = predicted_totals @ (predicted_totals.sum() - predicted_totals)
    true_variance = true_totals @ (true_totals.sum() - true_totals)
    variance_product = predicted_variance * true_variance
    covariance = matrix.trace() * matrix.sum() - predicted_totals @ true_totals
    return float(covariance / np.sqrt(variance_product)) if variance_product else np.nan


@event_metric("maximize", undefined=CLASS_ABSENT, skips_undefined=True)
def sens(counts: ConfusionCounts) -> Floats:
    """Compute sensitivity, or recall: the proportion of events that are predicted as events."""
    return counts.true_positive / counts.event_count


@event_metric("maximize", undefined="the class occurs in every row of truth", skips_undefined=True)
def spec(counts: ConfusionCounts) -> Floats:
    """Compute specificity: the proportion of non-events that are predicted as non-events."""
    return counts.true_negative / counts.non_event_count


sensitivity = evolve(sens, name="sensitivity")
recall = evolve(sens, name="recall")
specificity = evolve(spec, name="specificity")


@event_metric("maximize", undefined="the class is never predicted", skips_undefined=True)
def precision(counts: ConfusionCounts) -> Floats:
    """Compute the proportion of predicted events that are true events."""
    return counts.true_positive / counts.predicted_event_count


@event_metric(
    "maximize",
    undefined="the class is never predicted or does not occur in truth",
    skips_undefined=True,
)
def f_meas(counts: ConfusionCounts, beta: float = 1) -> Floats:
    """Compute the F measure: the weighted harmonic mean of `precision` and `recall`.

    Parameters
    ----------
    beta
        The importance of recall relative to precision.
    """
    weight = validate_number(beta, "beta", "f_meas()", low=0) ** 2
    event_count, predicted_count = counts.event_count, counts.predicted_event_count
    harmonic_mean = (1 + weight) * counts.true_positive / (weight * event_count + predicted_count)
    return np.where((event_count > 0) & (predicted_count > 0), harmonic_mean, np.nan)


def _apply_prevalence(
    counts: ConfusionCounts, prevalence: float | None, caller: str
) -> ConfusionCounts:
    """Rescale `counts` to the user's `prevalence`, or to the observed one if it is None."""
    if prevalence is None:
        return rescale_to_prevalence(counts, counts.event_count / counts.total_count)
    prevalence = validate_number(prevalence, "prevalence", caller, 0, 1)
    return rescale_to_prevalence(counts, np.asarray(prevalence))


@event_metric("maximize", undefined=f"the class is never predicted, or {CLASS_ABSENT_OR_CONSTANT}")
def ppv(counts: ConfusionCounts, prevalence: float | None = None) -> Floats:
    """Compute the positive predictive value: the probability that a predicted event is true.

    Parameters
    ----------
    prevalence
        The proportion of events in the population. The default is the observed proportion.
    """
    return precision._score_counts(_apply_prevalence(counts, prevalence, "ppv()"))


@event_metric("maximize", undefined=f"the class is always predicted, or {CLASS_ABSENT_OR_CONSTANT}")
def npv(counts: ConfusionCounts, prevalence: float | None = None) -> Floats:
    """Compute the negative predictive value: the probability that a predicted non-event is true.

    Parameters
    ----------
    prevalence
        The proportion of events in the population. The default is the observed proportion.
    """
    return precision._score_counts(swap_event(_apply_prevalence(counts, prevalence, "npv()")))


@event_metric("maximize", undefined=CLASS_ABSENT_OR_CONSTANT, skips_undefined=True)
def j_index(counts: ConfusionCounts) -> Floats:
    """Compute Youden's J statistic: sensitivity + specificity - 1."""
    return sens._score_counts(counts) + spec._score_counts(counts) - 1


@event_metric("maximize", undefined=CLASS_ABSENT_OR_CONSTANT)
def bal_accuracy(counts: ConfusionCounts) -> Floats:
    """Compute balanced accuracy: the mean of sensitivity and specificity."""
    return (sens._score_counts(counts) + spec._score_counts(counts)) / 2


@event_metric("maximize")
def detection_prevalence(counts: ConfusionCounts) -> Floats:
    """Compute the proportion of rows that are predicted as events."""
    return counts.predicted_event_count / counts.total_count
