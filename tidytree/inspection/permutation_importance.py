"""Permutation importance: the change in a metric when one column is permuted."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from tidytree import scoring
from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column, ColumnType
from tidytree.core.dataframes.conversion import as_frame, get_column_names, read_table
from tidytree.core.errors import (
    TidytreeTypeError,
    TidytreeValueError,
    capture_warnings,
    format_list,
    suggest_names,
)
from tidytree.core.predictions import Predictions
from tidytree.core.preprocessor import TrainedPreprocessor
from tidytree.core.rcompat.random import resolve_stream
from tidytree.core.runtime.threads import map_threads
from tidytree.core.table import Table
from tidytree.core.validation import validate_choice, validate_integer
from tidytree.inspection.protocol import InspectableModel, read_truth, reject_lags
from tidytree.scoring.metric import Metric
from tidytree.scoring.metric_input import EVENT_LEVELS, EventLevel
from tidytree.scoring.metric_sets import MetricSet, resolve_metrics

type ScoreComparison = Literal["difference", "ratio"]

_MAX_REPEAT_COUNT = 10_000
# If a permutation changes at most this fraction of a column, only those rows are predicted again.
_MAX_CHANGED_FRACTION = 0.7


def compute_permutation_importance(
    fitted: InspectableModel, options: Mapping[str, Any], caller: str
) -> pd.DataFrame:
    """Return one importance per variable and repeat, for the user's `options` to ``vi()``.

    For the same seed, the permutations equal those of R's vip.
    """
    reject_lags(fitted, caller)
    options = {"data" if name == "train" else name: value for name, value in options.items()}
    option_names = inspect.getfullargspec(_score_permutations).kwonlyargs
    if unknown_names := [name for name in options if name not in option_names]:
        raise TidytreeTypeError(
            f"{caller} has no argument {format_list(unknown_names)}. The fitted model determines "
            "the outcome and the prediction function.\n"
            + suggest_names(unknown_names, option_names)
        )
    if "data" not in options:
        raise TidytreeValueError(
            f"{caller} needs data to permute, because a fitted model stores no training rows.\n"
            "Pass data=, preferably with rows that the model was not trained on."
        )
    return _score_permutations(fitted, caller, **options)


def _score_permutations(
    fitted: InspectableModel,
    caller: str,
    *,
    data: pd.DataFrame,
    metric: Metric | MetricSet | str | None = None,
    nsim: int = 1,
    type: ScoreComparison = "difference",
    feature_names: Sequence[str] | str | None = None,
    event_level: EventLevel | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Permute and score the columns of `data`. `ImportanceMethods.vi` documents the keywords."""
    data = as_frame(data, caller)
    repeat_count = validate_integer(nsim, "nsim", caller, 1, _MAX_REPEAT_COUNT)
    validate_choice(type, "type", caller, get_args(ScoreComparison.__value__))
    validate_choice(event_level, "event_level", caller, EVENT_LEVELS)
    if len(data) < 2:
        raise TidytreeValueError(
            f"{caller} needs data with at least two rows to permute, not {len(data)}."
        )
    metric_set = _resolve_single_metric(metric, fitted._model.outcome, caller, data)
    input_names = fitted._preprocessor._predictor_inputs
    table, truth = read_table(data, input_names, caller), read_truth(fitted, data, caller)
    permuted_names = _resolve_feature_names(feature_names, fitted._preprocessor, data, caller)

    def predict_rows(rows: Table) -> Predictions:
        return fitted._predict_table(rows, metric_set._needs_probabilities, caller)

    def score_predictions(predictions: Predictions) -> float:
        aligned = truth.align_predictions(predictions)
        scores = metric_set._score_predictions(truth.column, aligned, event_level=event_level)
        return float(scores[0])

    def score_permutation(task: tuple[str, Ints]) -> float:
        name, row_indices = task
        column = table[name].take_rows(row_indices)
        changed_rows = np.flatnonzero(column.values != table[name].values)
        if not len(changed_rows):
            return baseline
        permuted = table.assign_columns({name: column})
        # Scoring the baseline has already emitted the same warnings.
        with capture_warnings():
            if len(changed_rows) > _MAX_CHANGED_FRACTION * len(table):
                return score_predictions(predict_rows(permuted))
            changed = predict_rows(permuted.take_rows(changed_rows).reset_row_indices())
            return score_predictions(_replace_rows(observed, changed_rows, changed))

    observed = predict_rows(table)
    baseline, stream = score_predictions(observed), resolve_stream(seed, caller)
    variables, scores = [name for name in permuted_names if name in input_names], []
    for _ in range(repeat_count):
        # R also permutes the columns that the model ignores, which consumes random numbers.
        permutations = {
            name: stream.sample_without_replacement(len(table)) for name in permuted_names
        }
        scores += map_threads(score_permutation, [(name, permutations[name]) for name in variables])
    direction = metric_set.metrics[0].direction
    importances = _compare_scores(np.array(scores), baseline, direction, type)
    return pd.DataFrame({"Variable": variables * repeat_count, "Importance": importances})


def _replace_rows(predictions: Predictions, row_indices: Ints, other: Predictions) -> Predictions:
    """Return `predictions` with the rows at `row_indices` replaced by those of `other`."""
    values, probabilities = predictions.estimate.values.copy(), predictions.probabilities
    values[row_indices] = other.estimate.values
    if probabilities is not None:
        probabilities = probabilities.copy("K")
        probabilities[row_indices] = other.probabilities
    return Predictions(Column(values, predictions.estimate.type), probabilities)


def _resolve_single_metric(
    metric: object, outcome_type: ColumnType, caller: str, data: pd.DataFrame
) -> MetricSet:
    """Convert `metric` (a metric, its name, or None for the default) to a one-element set."""
    if metric is None:
        metric = "accuracy" if outcome_type.is_factor else "rmse"
    if isinstance(metric, str):
        metrics = {name: item for name, item in vars(scoring).items() if isinstance(item, Metric)}
        # R's vip uses these two names.
        metrics |= {"logloss": scoring.mn_log_loss, "brier": scoring.brier_class}
        if metric not in metrics:
            raise TidytreeValueError(
                f"{caller} needs metric to be the name of a metric, not {metric!r}.\n"
                + suggest_names([metric], metrics)
            )
        metric = metrics[metric]
    metric_set = resolve_metrics(metric, outcome_type, caller, data)
    if len(metric_set.metrics) > 1:
        raise TidytreeValueError(f"{caller} needs metric to be one metric, not {metric_set!r}.")
    return metric_set


def _resolve_feature_names(
    feature_names: Sequence[str] | str | None,
    preprocessor: TrainedPreprocessor,
    data: pd.DataFrame,
    caller: str,
) -> list[str]:
    """Return the validated `feature_names`; by default, all non-outcome columns of `data`."""
    input_names = preprocessor._predictor_inputs
    outcome_names = preprocessor._outcome_path.input_names
    if feature_names is None:
        return [
            name
            for name in get_column_names(data)
            if name in input_names or name not in outcome_names
        ]
    names = (
        [feature_names] if isinstance(feature_names, str) else list(dict.fromkeys(feature_names))
    )
    if unknown_names := [name for name in names if name not in input_names]:
        raise TidytreeValueError(
            f"{caller} cannot permute {format_list(unknown_names)} in feature_names: the model "
            f"reads no such column.\n{suggest_names(unknown_names, input_names)}"
        )
    return names


def _compare_scores(
    scores: Floats, baseline: float, direction: str, comparison: ScoreComparison
) -> Any:
    """Compare `scores` with `baseline`, so that larger results mean worse permuted scores."""
    if direction == "zero":
        scores, baseline = np.abs(scores), abs(baseline)
    left, right = (baseline, scores) if direction == "maximize" else (scores, baseline)
    with np.errstate(all="ignore"):
        return np.subtract(left, right) if comparison == "difference" else np.divide(left, right)
