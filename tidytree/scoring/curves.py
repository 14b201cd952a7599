"""ROC, precision-recall, gain and lift curves, and the coordinate system for regression plots."""

from collections.abc import Callable
from typing import Protocol, cast

import numpy as np
import pandas as pd
lazy from plotnine import ggplot
lazy from plotnine.coords.coord import coord

from tidytree.core.arrays import Floats
from tidytree.core.errors import TidytreeValueError, emit_warning, format_list
from tidytree.core.selectors import Columns
from tidytree.core.validation import validate_choice, validate_number
from tidytree.scoring.confusion_counts import CLASS_ABSENT_OR_CONSTANT
from tidytree.scoring.grouped_results import (
    ResultColumns,
    compute_by_group,
    concatenate_results,
    count_result_rows,
)
from tidytree.scoring.input_conversion import FrameOrGroupBy, InputReader
from tidytree.scoring.metric_input import EventLevel, MetricInput
from tidytree.scoring.ranking import Ranking, normalize_cumulative_counts
lazy from tidytree.plots.curves import coord_shared_range, plot_curve

type _CurveFormula = Callable[[Ranking], ResultColumns]

_SHARED_DOCSTRING_SECTIONS = """
Parameters
----------
data
    A DataFrame or a GroupBy.
truth
    The column of true classes.
*columns, estimate
    The columns of class probabilities: one per class or, for two classes, only the event's.
    The default is the ``.pred_<class>`` columns.
na_rm
    If True, drop rows with a missing truth or prediction and warn. If False, they are an error.
event_level
    Which of two classes is the event: ``"first"`` or ``"second"``.
case_weights
    A column of row weights.

Returns
-------
Curve
    A DataFrame with ``autoplot()``. With more than two classes, it has a one-vs-rest curve for
    each class, identified by ``.level``.
"""


class Curve(pd.DataFrame):
    """A DataFrame of curve points with `autoplot`, also after filtering or `pandas.concat`."""

    @property
    def _constructor(self) -> type[Curve]:
        return Curve

    def autoplot(self) -> ggplot:
        """Plot the curve, with one panel per ``.level`` and one color per group.

        Every additional column, such as a model name, is a grouping variable.
        """
        return plot_curve(pd.DataFrame(self))


class _CurveFunction(Protocol):
    """The signature of the public curve functions."""

    def __call__(
        self,
        data: FrameOrGroupBy,
        truth: str | int,
        *columns: Columns,
        estimate: Columns = (),
        na_rm: bool = True,
        event_level: EventLevel | None = None,
        case_weights: str | int | None = None,
    ) -> Curve: ...


def _compute_points(
    formula: _CurveFormula, inputs: MetricInput, na_rm: bool, caller: str
) -> ResultColumns:
    """Apply `formula` to the event class of `inputs`, or to each of more than two classes."""
    if not na_rm and inputs.find_missing_rows(uses_probabilities=True) is not None:
        raise TidytreeValueError(
            f"{caller} cannot rank rows with a missing truth or prediction.\n"
            "Use na_rm=True to drop them."
        )
    complete = inputs.drop_missing_rows(uses_probabilities=True, na_rm=True)
    is_multiclass = len(inputs.levels) > 2
    class_indices = range(len(inputs.levels)) if is_multiclass else [inputs.probability_event_index]
    curves, undefined_levels = [], []
    for class_index in class_indices:
        points: ResultColumns
        if complete is None:
            points = {name: values[:0] for name, values in formula(Ranking.create_empty()).items()}
        else:
            points = formula(complete.get_ranking(class_index))
            if any(np.count_nonzero(np.isnan(values[1:])) for values in points.values()):
                undefined_levels.append(inputs.levels[class_index])
        if is_multiclass:
            points = {".level": np.full(count_result_rows(points), class_index), **points}
        curves.append(points)
    if undefined_levels:
        emit_warning(
            f"{caller} has missing values for {format_list(undefined_levels)}: "
            f"{CLASS_ABSENT_OR_CONSTANT}."
        )
    return concatenate_results(curves) if is_multiclass else curves[0]


def _define_curve(formula: _CurveFormula) -> _CurveFunction:
    """Convert `formula`, which computes the points of one curve, to a function of a DataFrame."""
    caller = f"{formula.__name__}()"

    def compute_curve(
        data: FrameOrGroupBy,
        truth: str | int,
        *columns: Columns,
        estimate: Columns = (),
        na_rm: bool = True,
        event_level: EventLevel | None = None,
        case_weights: str | int | None = None,
    ) -> Curve:
        validate_choice(na_rm, "na_rm", caller, (True, False))
        reader = InputReader(caller, ["probability"], event_level)
        inputs = reader.read_frame(data, truth, None, (*columns, estimate), case_weights)
        table = compute_by_group(
            data, inputs, lambda group: _compute_points(formula, group, na_rm, caller), Curve
        )
        if len(inputs.levels) > 2:
            table[".level"] = pd.Categorical.from_codes(table[".level"], pd.Index(inputs.levels))
        return cast(Curve, table)

    compute_curve.__name__ = compute_curve.__qualname__ = formula.__name__
    compute_curve.__doc__ = f"{formula.__doc__}\n{_SHARED_DOCSTRING_SECTIONS}"
    return compute_curve


@_define_curve
def roc_curve(ranking: Ranking) -> ResultColumns:
    """Compute sensitivity and specificity by threshold; probabilities at or above it are events."""
    thresholds, event_counts, non_event_counts = ranking.drop_zero_weight_thresholds()
    true_positive_rates = normalize_cumulative_counts(event_counts)
    false_positive_rates = normalize_cumulative_counts(non_event_counts)
    return {
        ".threshold": np.concatenate([[-np.inf], thresholds[::-1]]),
        "specificity": np.concatenate([[0.0], 1 - false_positive_rates[::-1]]),
        "sensitivity": np.concatenate([[1.0], true_positive_rates[::-1]]),
    }


@_define_curve
def pr_curve(ranking: Ranking) -> ResultColumns:
    """Compute recall and precision by threshold; probabilities at or above it are events."""
    ranking = ranking.drop_zero_weight_thresholds()
    recall, precision = ranking.compute_recall_and_precision()
    return {".threshold": ranking.thresholds, "recall": recall, "precision": precision}


def _compute_gains(ranking: Ranking) -> dict[str, Floats]:
    """Return the columns of the gain curve of `ranking`."""
    tested_counts = ranking.event_counts + ranking.non_event_counts
    return {
        ".n": tested_counts,
        ".n_events": ranking.event_counts,
        ".percent_tested": normalize_cumulative_counts(tested_counts) * 100,
        ".percent_found": normalize_cumulative_counts(ranking.event_counts) * 100,
    }


@_define_curve
def gain_curve(ranking: Ranking) -> ResultColumns:
    """Compute the cumulative percentage of events, with rows in order of descending probability."""
    return _compute_gains(ranking)


@_define_curve
def lift_curve(ranking: Ranking) -> ResultColumns:
    """Compute the cumulative event rate relative to the overall rate, by descending probability."""
    gains = _compute_gains(ranking)
    gains[".lift"] = gains.pop(".percent_found") / gains[".percent_tested"]
    return gains


def coord_obs_pred(
    ratio: float = 1,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    expand: bool = True,
) -> coord:
    """Give both axes of a ggplot the same range, to plot predicted against observed values.

    Parameters
    ----------
    ratio
        The aspect ratio: the length of one y unit divided by the length of one x unit.
    xlim, ylim
        Axis limits that override the shared range.
    expand
        Whether to add a margin around the data.

    Returns
    -------
    plotnine.coords.coord.coord
        A coordinate system to add to the plot.
    """
    ratio = validate_number(ratio, "ratio", "coord_obs_pred()", low=1e-9)
    return coord_shared_range(ratio, xlim, ylim, expand)
