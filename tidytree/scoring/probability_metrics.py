"""Metrics of predicted class probabilities."""

from itertools import compress, pairwise
from typing import override

import numpy as np
from attrs import evolve

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import ColumnType
from tidytree.core.errors import TidytreeValueError, emit_warning, format_list
from tidytree.core.validation import validate_choice
from tidytree.scoring.confusion_counts import CLASS_ABSENT, CLASS_ABSENT_OR_CONSTANT
from tidytree.scoring.metric_input import MetricInput
from tidytree.scoring.metric_types import RankingMetric, probability_metric
from tidytree.scoring.ranking import Ranking
from tidytree.scoring.weighted_moments import Weights, average_rowwise

_EPSILON = np.finfo(float).eps


class RocAucMetric(RankingMetric):
    """The area under the ROC curve, which also supports Hand and Till's pairwise average."""

    _estimators = (*RankingMetric._estimators, "hand_till")

    @override
    def _resolve_estimator(self, outcome: ColumnType, is_weighted: bool) -> str:
        if self.estimator is None and len(outcome.levels) > 2 and not is_weighted:
            return "hand_till"
        if self.estimator == "hand_till" and is_weighted:
            raise TidytreeValueError(
                f"{self.name}() cannot use case weights with estimator='hand_till'.\n"
                "Use 'macro' or 'macro_weighted'."
            )
        return super()._resolve_estimator(outcome, is_weighted)

    @override
    def _compute_value(self, inputs: MetricInput) -> float | Floats:
        if self._resolve_estimator(inputs.outcome, inputs.weights is not None) != "hand_till":
            return super()._compute_value(inputs)
        class_indices = inputs.class_totals.nonzero()[0]
        if len(class_indices) < 2:
            return self._warn_if_not_finite(np.nan)
        if len(class_indices) < len(inputs.levels):
            absent_levels = compress(inputs.levels, inputs.class_totals == 0)
            emit_warning(
                f"{self.name}() averages over the other classes: truth does not contain "
                f"{format_list(absent_levels, 'or')}."
            )
        return _compute_hand_till_auc(inputs, class_indices)


def _compute_hand_till_auc(inputs: MetricInput, class_indices: Ints) -> float:
    """Return the mean ROC AUC over ordered pairs of `class_indices`, the classes that occur."""
    class_count = len(class_indices)
    row_counts = inputs.class_totals[class_indices]
    offsets = np.zeros(class_count + 1, dtype=np.int64)
    offsets[1:] = row_counts.cumsum()
    # numpy uses a radix sort for 16-bit keys.
    order = inputs.truth.astype(np.uint16).argsort(kind="stable")
    scores = np.array([inputs.get_probabilities(index)[order] for index in class_indices])
    blocks = [slice(start, stop) for start, stop in pairwise(offsets.tolist())]
    for block in blocks:
        scores[:, block].sort()
    # Element (i, j) counts the row pairs in which class j outranks class i on the scores of i.
    # Such a pair counts 2 and a tie counts 1.
    discordant_counts = np.empty((class_count, class_count))
    for index, (class_scores, block) in enumerate(zip(scores, blocks, strict=True)):
        event_scores = class_scores[block]
        ranks = event_scores.searchsorted(class_scores)
        ranks += event_scores.searchsorted(class_scores, "right")
        discordant_counts[index] = np.add.reduceat(ranks, offsets[:-1])
    areas = 1 - discordant_counts / (2 * row_counts[:, None] * row_counts)
    return float((areas.sum() - areas.trace()) / (areas.size - class_count))


def _integrate_trapezoids(x: Floats, y: Floats) -> np.float64:
    """Return the area under the points (`x`, `y`) by the trapezoidal rule."""
    return np.float64((x[1:] - x[:-1]) @ (y[1:] + y[:-1]) / 2)


@RocAucMetric._create_decorator("maximize", undefined=CLASS_ABSENT_OR_CONSTANT)
def roc_auc(ranking: Ranking) -> float:
    """Compute the area under the ROC curve: the probability that an event outranks a non-event."""
    pair_count = ranking.event_counts[-1] * ranking.non_event_counts[-1]
    return float(_integrate_trapezoids(ranking.non_event_counts, ranking.event_counts) / pair_count)


roc_aunu = evolve(roc_auc, name="roc_aunu", estimator="macro")
roc_aunp = evolve(roc_auc, name="roc_aunp", estimator="macro_weighted", estimator_label="macro")


@RankingMetric._create_decorator("maximize", undefined=CLASS_ABSENT)
def pr_auc(ranking: Ranking) -> float:
    """Compute the area under the precision-recall curve by the trapezoidal rule.

    The curve starts at recall 0 with the precision of the highest probability, so a constant
    prediction scores the proportion of events.
    """
    recall, precision = ranking.drop_zero_weight_thresholds().compute_recall_and_precision()
    return _integrate_trapezoids(recall, precision)


@RankingMetric._create_decorator("maximize", undefined=CLASS_ABSENT)
def average_precision(ranking: Ranking) -> float:
    """Compute the mean precision over the events: the area under the stepwise PR curve."""
    recall, precision = ranking.drop_zero_weight_thresholds().compute_recall_and_precision()
    return float((recall[1:] - recall[:-1]) @ precision[1:])


@RankingMetric._create_decorator("maximize", undefined=CLASS_ABSENT_OR_CONSTANT)
def gain_capture(ranking: Ranking) -> float:
    """Compute the area between the gain curve and the diagonal, relative to a perfect model's."""
    return float(2 * roc_auc.formula(ranking) - 1)


def _compute_log_likelihoods(truth: Ints, probabilities: Floats) -> Floats:
    """Return the log of each row's clipped probability of its class in `truth`."""
    likelihoods: Floats = probabilities[np.arange(len(truth)), truth]
    np.log(likelihoods.clip(_EPSILON, 1 - _EPSILON), out=likelihoods)
    return likelihoods


def _compute_squared_distances(truth: Ints, probabilities: Floats) -> Floats:
    """Return the squared distance of each row of `probabilities` from the one-hot `truth`."""
    errors = probabilities.T - (truth == np.arange(probabilities.shape[1])[:, None])
    distances: Floats = np.add.reduce(errors * errors)
    return distances


@probability_metric("minimize")
def mn_log_loss(truth: Ints, probabilities: Floats, weights: Weights, sum: bool = False) -> float:
    """Compute the mean negative log of the predicted probability of the true class.

    Parameters
    ----------
    sum
        Whether to return the sum of the losses instead of their mean.
    """
    loss = -average_rowwise(_compute_log_likelihoods, truth, probabilities, weights=weights)
    if validate_choice(sum, "sum", "mn_log_loss()", (True, False)):
        return float(loss * (len(truth) if weights is None else weights.sum()))
    return loss


@probability_metric("minimize")
def brier_class(truth: Ints, probabilities: Floats, weights: Weights) -> float:
    """Compute the Brier score: half the mean squared distance from the one-hot true class."""
    return average_rowwise(_compute_squared_distances, truth, probabilities, weights=weights) / 2
