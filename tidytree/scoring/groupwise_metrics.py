"""Metrics that compare groups of rows, such as the fairness metrics."""

import math
from collections.abc import Callable
from typing import Any, get_args, override

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from tidytree.core.arrays import Floats, group_indices_by_code
from tidytree.core.columns import Column, ColumnType
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError
from tidytree.core.validation import validate_choice, validate_instance
from tidytree.scoring.class_metrics import detection_prevalence, sens, spec
from tidytree.scoring.confusion_counts import count_codes
from tidytree.scoring.metric import Direction, Estimator, Metric
from tidytree.scoring.metric_input import MetricInput, MetricKind
from tidytree.scoring.metric_sets import MetricSet, convert_to_metric_set


@frozen(slots=False, repr=False, unsafe_hash=True)
class GroupwiseMetric(Metric):
    """A metric whose `formula` aggregates a table of `metrics` for each value of column `by`."""

    by: str = field(kw_only=True)
    metrics: tuple[Metric, ...] = field(kw_only=True)

    @property
    def kind(self) -> MetricKind:  # type: ignore[override]
        """The kind of `metrics`."""
        return self.metrics[0].kind

    @property
    def _estimators(self) -> tuple[Estimator, ...]:  # type: ignore[override]
        return self.metrics[0]._estimators

    @property
    @override
    def _group_name(self) -> str:
        return self.by

    @property
    @override
    def _fixed_arguments(self) -> dict[str, Any]:
        return {"by": self.by, **super()._fixed_arguments}

    @override
    def _resolve_estimator(self, outcome: ColumnType, is_weighted: bool) -> str:
        return self._list_metrics(self.estimator)[0]._resolve_estimator(outcome, is_weighted)

    @override
    def _compute_value(self, inputs: MetricInput) -> float | Floats:
        metrics, is_weighted = self._list_metrics(self.estimator), inputs.weights is not None
        labels, values = self._score_groups(metrics, inputs)
        if values.ndim > 2:
            raise TidytreeValueError(f"{self.name}() does not support estimator='per_class'.")
        estimators = [metric._resolve_estimator(inputs.outcome, is_weighted) for metric in metrics]
        table = {
            self.by: labels.take_rows(np.tile(np.arange(len(labels)), len(metrics))).to_pandas(),
            ".metric": np.repeat([metric.name for metric in metrics], len(labels)),
            ".estimator": np.repeat(estimators, len(labels)),
            ".estimate": values.T.ravel(),
        }
        value = self.formula(pd.DataFrame(table))
        if not isinstance(value, int | float | np.number):
            raise TidytreeTypeError(
                f"{self.name}() needs aggregate to return one number, not a {type(value).__name__}."
            )
        return self._warn_if_not_finite(float(value))

    def _list_metrics(self, estimator: str | None) -> list[Metric]:
        """Return `metrics` with `estimator`, unless `metric_tweak` has set theirs."""
        return MetricSet(self.metrics)._apply_defaults(estimator, True, f"{self.name}()")

    def _score_groups(self, metrics: list[Metric], inputs: MetricInput) -> tuple[Column, Floats]:
        """Return the groups, and values of shape (groups, metrics) or (groups, metrics, classes).

        As in R, the rows with a missing `by` are a group.
        """
        if (column := inputs.groups.get(self.by)) is None:
            raise TidytreeValueError(
                f"{self.name}() needs the column {self.by!r}, which this call does not provide.\n"
                "Call the metric on a DataFrame, or pass it to a resampling or tuning method."
            )
        if inputs.weights is not None and not inputs.weights.all():
            inputs = inputs.take_rows(inputs.weights > 0)
            column = inputs.groups[self.by]
        group_rows, values = group_indices_by_code(column.values + 1), []
        for row_indices in group_rows:
            group = inputs.take_rows(row_indices)
            values.append(
                [
                    metric._compute_value(
                        evolve(group, event_level=metric.event_level)
                        if metric.event_level
                        else group
                    )
                    for metric in metrics
                ]
            )
        return column.take_rows(np.array([rows[0] for rows in group_rows])), np.array(values)


class FairnessMetric(GroupwiseMetric):
    """A groupwise metric whose `formula` receives an array, which is faster than a table."""

    @override
    def _compute_value(self, inputs: MetricInput) -> float | Floats:
        estimator = self._resolve_estimator(inputs.outcome, is_weighted=False)
        # These averages of the predicted proportions are 1 / classes in every group, so R reports
        # 0 for every model. Compare the groups first, and average the classes afterwards.
        averages_last = self.metrics == (detection_prevalence,) and estimator in ("macro", "micro")
        metrics = self._list_metrics("per_class" if averages_last else estimator)
        values = self._score_groups(metrics, _count_equal_rows(inputs, self.by))[1]
        differences: Floats = self.formula(values)
        return differences if estimator == "per_class" else float(differences.mean())


def _count_equal_rows(inputs: MetricInput, by: str) -> MetricInput:
    """Return one weighted row for each group and pair of classes, if that gives fewer rows."""
    if (column := inputs.groups.get(by)) is None or inputs.estimate is None:
        return inputs
    shape = len(column.type.levels) + 1, len(inputs.levels), len(inputs.levels)
    if (cell_count := math.prod(shape)) > len(column):
        return inputs
    cell_indices = column.values.astype(np.min_scalar_type(-cell_count - 1))
    # A missing group has the code -1.
    cell_indices += 1
    for codes in inputs.estimate, inputs.truth:
        cell_indices *= len(inputs.levels)
        cell_indices += codes
    counts = count_codes(cell_indices, cell_count, inputs.weights)
    group_codes, estimate, truth = counts.reshape(shape).nonzero()
    weights, groups = counts[counts != 0], {by: Column(group_codes - 1, column.type)}
    return evolve(
        inputs, truth=truth, estimate=estimate, probabilities=(), weights=weights, groups=groups
    )


def _compute_largest_range(values: Floats) -> Floats:
    """Compute the largest difference between two groups."""
    return np.asarray(np.ptp(values, axis=0).max(axis=0))


def _validate_by(by: object, name: str) -> str:
    description = f"a column name, as in {name}('sex')(data, truth, estimate)"
    return validate_instance(
        str(by) if isinstance(by, int) else by, str, "by", f"{name}()", description
    )


def _create_fairness_metric(name: str, by: object, *metrics: Metric) -> Metric:
    by = _validate_by(by, name)
    return FairnessMetric(name, "minimize", _compute_largest_range, by=by, metrics=metrics)


def demographic_parity(by: str | int) -> Metric:
    """Create a metric: the largest difference between groups in the rate of predicted events.

    With more than two classes, it is the mean of that difference over the classes.

    Parameters
    ----------
    by
        The column that defines the groups. In resampling, it need not be a predictor.

    Returns
    -------
    Metric
        A class metric, which is 0 if all groups have the same `detection_prevalence`.
    """
    return _create_fairness_metric("demographic_parity", by, detection_prevalence)


def equal_opportunity(by: str | int) -> Metric:
    """Create a metric: the largest difference between groups in sensitivity.

    Parameters
    ----------
    by
        As in `demographic_parity`.

    Returns
    -------
    Metric
        A class metric, which is 0 if all groups have the same `sens`.
    """
    return _create_fairness_metric("equal_opportunity", by, sens)


def equalized_odds(by: str | int) -> Metric:
    """Create a metric: the largest difference between groups in sensitivity or specificity.

    Parameters
    ----------
    by
        As in `demographic_parity`.

    Returns
    -------
    Metric
        A class metric, which is 0 if all groups have the same `sens` and the same `spec`.
    """
    return _create_fairness_metric("equalized_odds", by, sens, spec)


def new_groupwise_metric(
    fn: Metric | MetricSet,
    name: str,
    aggregate: Callable[[pd.DataFrame], float],
    direction: Direction = "minimize",
) -> Callable[[str | int], Metric]:
    """Create a function like `demographic_parity`, whose metric compares groups of rows.

    Parameters
    ----------
    fn
        The metric to compute for each group, or a `metric_set` of metrics of one kind.
    name
        The name of the new metric.
    aggregate
        A function from the result of `fn` on the grouped data to one number.
    direction
        As in `numeric_metric`.

    Returns
    -------
    callable
        A function from the name of the grouping column to a `Metric`.
    """
    caller = "new_groupwise_metric()"
    metrics = convert_to_metric_set(fn, caller).metrics
    validate_instance(name, str, "name", caller, "the new metric's name")
    validate_choice(direction, "direction", caller, get_args(Direction.__value__))
    if not callable(aggregate):
        raise TidytreeTypeError(f"{caller} needs aggregate to be a function, not {aggregate!r}.")
    if len({metric.kind for metric in metrics}) > 1:
        raise TidytreeValueError(
            f"{caller} needs fn to have only class metrics or only probability metrics."
        )

    def create_metric(by: str | int) -> Metric:
        by = _validate_by(by, name)
        return GroupwiseMetric(name, direction, aggregate, option_names=(), by=by, metrics=metrics)

    return create_metric
