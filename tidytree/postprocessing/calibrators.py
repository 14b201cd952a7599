"""Calibrators, which map predictions to calibrated ones, and the methods that estimate them."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from attrs import evolve, frozen

from tidytree.core.arrays import Floats
from tidytree.core.columns import Column, ColumnType
from tidytree.core.errors import TidytreeValueError, format_count, format_list
from tidytree.core.expressions import ColumnReference, Expression
from tidytree.core.prediction_expressions import build_argmax
from tidytree.core.predictions import Predictions
from tidytree.core.query_plan import decode_level_codes
from tidytree.core.rcompat.random import RandomStream
from tidytree.core.storable import require, require_shape, storable
from tidytree.core.validation import validate_choice, validate_integer
from tidytree.postprocessing.adjustment import CalibrationSet, TrainedAdjustment
from tidytree.postprocessing.curve_fitting import (
    fit_bagged_isotonic_curve,
    fit_beta_curve,
    fit_isotonic_curve,
    fit_link_curve,
)
from tidytree.postprocessing.curves import Curve, LogisticCurve, Values
from tidytree.postprocessing.prediction_columns import PredictionColumns, find_most_probable_codes
lazy from tidytree.numerics.linear.bfgs import minimize_bfgs
lazy from tidytree.numerics.linear.multinomial import MultinomialLoss

type ProbabilityMethod = Literal[
    "logistic", "multinomial", "beta", "isotonic", "isotonic_boot", "none"
]
type NumericMethod = Literal["linear", "isotonic", "isotonic_boot", "none"]

_MAX_BOOTSTRAP_COUNT = 10_000
_MAX_BFGS_ITERATIONS = 1000
# Isotonic curves can all be 0 in one row, whose classes are then equally probable.
_MIN_CLASS_SCORE = 1e-15


class CalibrationOptions(NamedTuple):
    """The options of the methods, as in the ``cal_estimate_`` functions."""

    smooth: bool = True
    times: int = 10
    shape_params: int = 2
    location_params: int = 1

    def validate_values(self, caller: str) -> CalibrationOptions:
        """Return the options, or raise an error for an invalid one."""
        return CalibrationOptions(
            bool(validate_choice(self.smooth, "smooth", caller, (True, False))),
            validate_integer(self.times, "times", caller, 1, _MAX_BOOTSTRAP_COUNT),
            validate_integer(self.shape_params, "shape_params", caller, 1, 2),
            validate_integer(self.location_params, "location_params", caller, 0, 1),
        )


@storable("calibrator")
@frozen(eq=False, repr=False)
class Calibrator(TrainedAdjustment):
    """A calibration by `method`, which was estimated on `row_count` rows.

    Attributes
    ----------
    curves
        One function of the predicted number, or of the first of two probabilities. With more
        classes, one function of each probability, whose results are scaled to sum to 1.
    coefficients
        Instead of `curves`, a multinomial model of shape (class_count - 1, class_count). A row has
        the intercept and slopes of a class's log odds, on every probability but the first.
        With neither, predictions are unchanged.
    """

    method: str
    row_count: int
    curves: tuple[Curve, ...] = ()
    coefficients: Floats | None = None

    def __repr__(self) -> str:
        return f"Calibration: {self.method}, estimated on {format_count(self.row_count, 'row')}"

    def adjust_predictions(
        self, predictions: Predictions, columns: PredictionColumns
    ) -> Predictions:
        """Return the calibrated `predictions`. The class is then the most probable one."""
        if self.method == "none":
            return predictions
        if predictions.probabilities is None:
            return evolve(predictions, estimate=Column(self.curves[0](predictions.estimate.values)))
        probabilities = self._calibrate_probabilities([*predictions.probabilities.T])
        estimate = Column(find_most_probable_codes(probabilities), columns.outcome)
        return evolve(predictions, estimate=estimate, probabilities=np.array(probabilities).T)

    def build_layers(self, columns: PredictionColumns) -> list[dict[str, Expression]]:
        """Return the expressions of `adjust_predictions`."""
        if self.method == "none":
            return []
        name, probability_names = columns.estimate_name, columns.probability_names
        if not columns.outcome.is_factor:
            return [{name: self.curves[0](ColumnReference(name))}]
        probabilities = self._calibrate_probabilities([*map(ColumnReference, probability_names)])
        classes = decode_level_codes(build_argmax(probabilities), columns.outcome)
        return [{name: classes, **dict(zip(probability_names, probabilities, strict=True))}]

    def validate_stored_outcome(self, outcome: ColumnType) -> None:
        """Raise an error unless the calibrator has the dimensions of `outcome`."""
        class_count = len(outcome.levels)
        if self.coefficients is not None:
            require_shape(self.coefficients, (class_count - 1, class_count), "coefficients")
        elif self.method != "none":
            expected_count = class_count if class_count > 2 else 1
            require(len(self.curves) == expected_count, "curves must match the outcome")

    def _calibrate_probabilities(self, probabilities: Sequence[Values]) -> list[Values]:
        if self.coefficients is not None:
            scores = [
                sum(map(np.multiply, row[1:], probabilities[1:], strict=True), row[0])
                for row in self.coefficients.tolist()
            ]
            largest = reduce(np.maximum, scores, 0.0)
            odds = [np.exp(score - largest) for score in (0.0, *scores)]
        elif len(self.curves) == 1:
            return [first := self.curves[0](probabilities[0]), 1 - first]
        else:
            pairs = zip(self.curves, probabilities, strict=True)
            odds = [curve(probability) + _MIN_CLASS_SCORE for curve, probability in pairs]
        total = reduce(np.add, odds)
        return [value / total for value in odds]


def fit_calibrator(
    method: str | None,
    options: CalibrationOptions,
    data: CalibrationSet,
    stream: RandomStream,
    caller: str,
) -> Calibrator:
    """Estimate the calibration `method`, or the default for the outcome, on the rows of `data`."""
    outcome = data.predictions.estimate.type
    class_count = len(outcome.levels)
    method = method or {0: "linear", 2: "logistic"}.get(class_count, "multinomial")
    if method == "none":
        return Calibrator(method, len(data.truth))
    if method == "logistic" and class_count != 2:
        raise TidytreeValueError(
            f"{caller} needs two classes for logistic calibration, but the outcome has "
            f"{format_list(outcome.levels)}.\nUse multinomial calibration."
        )
    x, truth, weights = _select_complete_rows(data, caller)
    y = truth == np.arange(class_count)[:, None] if class_count else truth[None]
    if method == "multinomial" and not options.smooth:
        return Calibrator(method, len(truth), (), _fit_multinomial(x, y.astype(float), weights))
    seeds = []
    if method.startswith("isotonic"):
        # R draws a seed even where it takes no bootstrap sample.
        seed_count = options.times if method == "isotonic_boot" else 1
        seeds = (stream.sample_without_replacement(_MAX_BOOTSTRAP_COUNT, seed_count) + 1).tolist()

    def fit_curve(index: int) -> Curve:
        rows = x[index], y[index].astype(float), weights
        match method:
            case "linear":
                return fit_link_curve(*rows, "gaussian", options.smooth)
            case "beta":
                return fit_beta_curve(*rows, options.shape_params, bool(options.location_params))
            case "isotonic":
                return fit_isotonic_curve(*rows)
            case "isotonic_boot":
                return fit_bagged_isotonic_curve(*rows, seeds)
        return LogisticCurve(fit_link_curve(*rows, "binomial", options.smooth))

    curve_count = class_count if class_count > 2 else 1
    return Calibrator(method, len(truth), tuple(map(fit_curve, range(curve_count))))


def _select_complete_rows(data: CalibrationSet, caller: str) -> tuple[Floats, Floats, Floats]:
    """Return the predictions (column_count, row_count), truth and weights of the usable rows."""
    predictions, truth = data.predictions, data.truth
    levels, probabilities = predictions.estimate.type.levels, predictions.probabilities
    x = predictions.estimate.values[None] if probabilities is None else probabilities.T
    weights = np.ones(len(truth)) if data.weights is None else data.weights
    usable_mask = ~(truth.get_missing_mask() | np.isnan(x).any(axis=0)) & (weights > 0)
    if levels:
        # The model has no probability for a class that its training rows lack.
        usable_mask &= truth.values < len(levels)
    rows = slice(None) if usable_mask.all() else usable_mask
    x, values = np.ascontiguousarray(x[:, rows]), truth.values[rows]
    if not (np.isfinite(x).all() and np.isfinite(values).all()):
        raise TidytreeValueError(
            f"{caller} cannot calibrate on infinite outcomes or predictions.\nRemove those rows."
        )
    if len(values) < 2 or (levels and values.min() == values.max()):
        expected = "two classes" if levels else "2 rows"
        actual = f", all of class {levels[values[0]]!r}" if levels and len(values) else ""
        raise TidytreeValueError(
            f"{caller} needs at least {expected} to calibrate on, but has "
            f"{format_count(len(values), 'row')} with an outcome and a prediction{actual}.\n"
            "Use more calibration rows; in resampling, use larger or stratified assessment sets."
        )
    return x, values, weights[rows]


def _fit_multinomial(probabilities: Floats, indicators: Floats, weights: Floats) -> Floats:
    """Return `Calibrator.coefficients`. The arrays have shape (class_count, row_count)."""
    x = np.vstack([np.ones(len(weights)), probabilities[1:]])
    objective = MultinomialLoss(x, indicators[1:], weights / weights.mean(), 0.0)
    with np.errstate(all="ignore"):
        minimize_bfgs(objective, _MAX_BFGS_ITERATIONS, 1e-4, 1e-12)
    return objective.point.reshape(len(x) - 1, len(x))
