"""The ``cal_plot_`` functions, which compare predictions with the observed outcomes."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
lazy from plotnine import ggplot
lazy from scipy import special

from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError, emit_warning, format_count
from tidytree.core.selectors import Columns
from tidytree.core.validation import validate_choice, validate_integer, validate_number
from tidytree.postprocessing.curve_fitting import fit_glm, fit_link_curve, fit_smooth
from tidytree.postprocessing.prediction_sample import PredictionSample, Results, group_rows
lazy from tidytree.plots.calibration import plot_event_rates, plot_observed_numbers

type PlotEventLevel = Literal["auto", "first", "second"]
# Maps the predictions, outcomes and weights of one panel to the columns of its curve.
type _Summarizer = Callable[[Floats, Floats, Floats], dict[str, Any]]

_MAX_WINDOW_COUNT = 10_000
_MAX_PANEL_COUNT = 100
_CURVE_POINT_COUNT = 101


def cal_plot_breaks(
    data: pd.DataFrame | Results,
    truth: str | None = None,
    estimate: Columns | None = None,
    num_breaks: int = 10,
    conf_level: float = 0.9,
    include_ribbon: bool = True,
    include_rug: bool = True,
    include_points: bool = True,
    event_level: PlotEventLevel = "auto",
    *,
    by: str | None = None,
) -> ggplot:
    """Plot the observed event rate in equal bins of the predicted probability.

    Calibrated probabilities follow the diagonal. With more than two classes, each has a panel.

    Parameters
    ----------
    data, truth, estimate
        As in `cal_estimate_logistic`.
    num_breaks
        The number of bins.
    conf_level
        The coverage of the ribbon, which is an exact binomial interval.
    include_ribbon, include_points
        Whether to draw the ribbon, and a point for each bin.
    include_rug
        Whether to mark the probabilities of events at the top, and of other rows at the bottom.
    event_level
        Which of two classes is the event. ``"auto"`` is the class that a single `estimate` names,
        or else the event of metrics, which in results is that of their control.
    by
        A column with a panel for each value. With several candidates, the default is ``.config``.
    """
    caller = "cal_plot_breaks()"
    count = validate_integer(num_breaks, "num_breaks", caller, 1, _MAX_WINDOW_COUNT)
    edges = np.arange(count + 1) / count
    summarize = partial(_count_events, edges[:-1], edges[1:], _get_tail(conf_level, caller))
    tables = _summarize_classes(summarize, data, truth, estimate, event_level, by, caller)
    return plot_event_rates(*tables, "Bin midpoint", include_ribbon, include_rug, include_points)


def cal_plot_windowed(
    data: pd.DataFrame | Results,
    truth: str | None = None,
    estimate: Columns | None = None,
    window_size: float = 0.1,
    step_size: float | None = None,
    conf_level: float = 0.9,
    include_ribbon: bool = True,
    include_rug: bool = True,
    include_points: bool = True,
    event_level: PlotEventLevel = "auto",
    *,
    by: str | None = None,
) -> ggplot:
    """Plot the observed event rate in overlapping windows of the predicted probability.

    Parameters
    ----------
    data, truth, estimate, conf_level, include_ribbon, include_rug, include_points, event_level, by
        As in `cal_plot_breaks`.
    window_size
        The width of a window.
    step_size
        The distance between the centers of windows. The default is half of `window_size`.
    """
    caller, min_step = "cal_plot_windowed()", 1 / _MAX_WINDOW_COUNT
    radius = validate_number(window_size, "window_size", caller, 2 * min_step, 1) / 2
    step = validate_number(
        radius if step_size is None else step_size, "step_size", caller, min_step, 1
    )
    centers = np.arange(0, 1 + min_step / 2, step)
    lower, upper = ((centers + offset).round(12).clip(0, 1) for offset in (-radius, radius))
    summarize = partial(_count_events, lower, upper, _get_tail(conf_level, caller))
    tables = _summarize_classes(summarize, data, truth, estimate, event_level, by, caller)
    return plot_event_rates(*tables, "Window midpoint", include_ribbon, include_rug, include_points)


def cal_plot_logistic(
    data: pd.DataFrame | Results,
    truth: str | None = None,
    estimate: Columns | None = None,
    conf_level: float = 0.9,
    smooth: bool = True,
    include_rug: bool = True,
    include_ribbon: bool = True,
    event_level: PlotEventLevel = "auto",
    *,
    by: str | None = None,
) -> ggplot:
    """Plot a logistic regression of the event on its predicted probability.

    Parameters
    ----------
    data, truth, estimate, include_rug, include_ribbon, event_level, by
        As in `cal_plot_breaks`.
    conf_level
        The pointwise coverage of the ribbon.
    smooth
        As in `cal_estimate_logistic`.
    """
    caller = "cal_plot_logistic()"
    validate_choice(smooth, "smooth", caller, (True, False))
    summarize = partial(_fit_event_rates, smooth, _get_tail(conf_level, caller))
    tables = _summarize_classes(summarize, data, truth, estimate, event_level, by, caller)
    return plot_event_rates(*tables, "Predicted probability", include_ribbon, include_rug, False)


def cal_plot_regression(
    data: pd.DataFrame | Results,
    truth: str | None = None,
    estimate: Columns | None = None,
    smooth: bool = True,
    *,
    by: str | None = None,
) -> ggplot:
    """Plot observed against predicted numbers, with the curve of `cal_estimate_linear`.

    Parameters
    ----------
    data, truth, estimate, smooth
        As in `cal_estimate_logistic`.
    by
        As in `cal_plot_breaks`.
    """
    caller = "cal_plot_regression()"
    validate_choice(smooth, "smooth", caller, (True, False))
    sample = PredictionSample.from_arguments(data, truth, estimate, False, caller, by=by)
    series = {None: (sample.predictions.estimate.values, sample.truth.values)}
    tables = _summarize_panels(partial(_fit_mean_outcomes, smooth), sample, series, caller)
    return plot_observed_numbers(*tables)


def _get_tail(conf_level: float, caller: str) -> float:
    """Return the probability on each side of an interval."""
    return (1 - validate_number(conf_level, "conf_level", caller, 1e-6, 1 - 1e-6)) / 2


def _summarize_classes(
    summarize: _Summarizer,
    data: pd.DataFrame | Results,
    truth: str | None,
    estimate: Columns | None,
    event_level: str,
    by: str | None,
    caller: str,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `_summarize_panels` for the event, or for each of more than two classes."""
    validate_choice(event_level, "event_level", caller, ("auto", "first", "second"))
    if event_level == "auto" and estimate is None and isinstance(data, Results):
        event_level = data._event_level or event_level
    event = {"first": 0, "second": 1}.get(event_level)
    sample = PredictionSample.from_arguments(data, truth, estimate, True, caller, None, by, event)
    outcome, names = sample.columns.outcome, sample.columns.probability_names
    probabilities, codes = sample.predictions.probabilities, sample.truth.values
    assert probabilities is not None
    if event is None:
        is_named = isinstance(estimate, str) and estimate in names
        event = names.index(estimate) if is_named else outcome.default_event
    series = {
        outcome.levels[code]: (probabilities[:, code], np.where(codes < 0, np.nan, codes == code))
        for code in (range(len(names)) if len(names) > 2 else [event])
    }
    return _summarize_panels(summarize, sample, series, caller)


def _summarize_panels(
    summarize: _Summarizer,
    sample: PredictionSample,
    series: dict[Any, tuple[Floats, Floats]],
    caller: str,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the curves and the rows of each group of `sample` and each level in `series`.

    `series` has each level's predictions and outcomes. The tables have the columns ``level`` and,
    if there are groups, ``group``.
    """
    groups = group_rows(sample.frame, sample.by, caller)
    if (panel_count := len(groups) * len(series)) > _MAX_PANEL_COUNT:
        raise TidytreeValueError(
            f"{caller} would draw {panel_count:,} panels; the limit is {_MAX_PANEL_COUNT}.\n"
            "Use fewer groups, or select candidates with filter_parameters()."
        )
    weights = np.ones(len(sample.frame)) if sample.weights is None else sample.weights
    finite_mask = np.isfinite([*series.values()]).all(axis=(0, 1))
    if not (usable_mask := finite_mask & (weights > 0)).any():
        raise TidytreeValueError(f"{caller} has no row with both an outcome and a prediction.")
    if dropped_count := int(np.count_nonzero(~finite_mask)):
        emit_warning(
            f"{caller} dropped {format_count(dropped_count, 'row')} with a missing or infinite "
            "outcome or prediction."
        )
    curves, points = list[pd.DataFrame](), list[pd.DataFrame]()
    all_rows = np.arange(len(weights))
    for label, selection in groups.items():
        if not len(rows := all_rows[selection][usable_mask[selection]]):
            continue
        for level, (x, y) in series.items():
            keys: dict[str, Any] = {"level": level} | (
                {} if sample.by is None else {"group": label}
            )
            curve = summarize(x[rows], y[rows], weights[rows])
            for tables, columns in (curves, curve), (points, {"x": x[rows], "y": y[rows]}):
                table = pd.DataFrame(columns)
                tables.append(table.assign(**{key: [keys[key]] * len(table) for key in keys}))
    return pd.concat(curves, ignore_index=True), pd.concat(points, ignore_index=True)


def _count_events(
    lower: Floats, upper: Floats, tail: float, x: Floats, y: Floats, weights: Floats
) -> dict[str, Any]:
    """Return the event rate in each non-empty window ``(lower, upper]``. The first includes 0."""
    order = x.argsort()
    starts = np.where(lower > 0, x[order].searchsorted(lower, "right"), 0)
    stops = np.where(upper < 1, x[order].searchsorted(upper, "right"), len(x))
    keep_mask = stops > starts
    sums = np.cumulative_sum([(weights * y)[order], weights[order]], axis=1, include_initial=True)
    events, total = sums[:, stops[keep_mask]] - sums[:, starts[keep_mask]]
    others = (total - events).clip(min=0)
    return {
        "predicted": ((lower + upper) / 2)[keep_mask],
        "event_rate": events / total,
        "events": events,
        "total": total,
        "lower": np.where(events > 0, special.betaincinv(events, others + 1, tail), 0),
        "upper": np.where(others > 0, special.betaincinv(events + 1, others, 1 - tail), 1),
    }


def _fit_event_rates(
    smooth: bool, tail: float, x: Floats, y: Floats, weights: Floats
) -> dict[str, Any]:
    """Return a logistic regression of `y` within the range of `x`, with a Wald interval."""
    grid = np.linspace(x.min(), x.max(), _CURVE_POINT_COUNT)
    if smooth and y.min() < y.max() and (fit := fit_smooth(x, y, weights, "binomial")):
        eta = fit.predict_link([grid])
        std_errors = fit.compute_standard_errors([grid], np.ones((len(grid), 1)))
    else:
        coefficients, covariance = fit_glm([x], y, weights, "binomial")
        matrix = np.vander(grid, 2, increasing=True)
        eta = matrix @ coefficients
        std_errors = np.sqrt(np.abs((matrix @ covariance * matrix).sum(axis=1)))
    rate, lower, upper = special.expit(eta + np.outer([0, 1, -1], special.ndtri(tail) * std_errors))
    return {"predicted": grid, "event_rate": rate, "lower": lower, "upper": upper}


def _fit_mean_outcomes(smooth: bool, x: Floats, y: Floats, weights: Floats) -> dict[str, Any]:
    grid = np.linspace(x.min(), x.max(), _CURVE_POINT_COUNT)
    return {"x": grid, "y": fit_link_curve(x, y, weights, "gaussian", smooth)(grid)}
