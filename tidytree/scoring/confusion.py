"""The confusion matrix, and `conf_mat`."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import cmp_using, field, frozen
from numpy.typing import ArrayLike
from pandas.api.typing import DataFrameGroupBy
lazy from plotnine import ggplot

from tidytree.core.arrays import Floats
from tidytree.core.base import Value
from tidytree.core.columns import ColumnType
from tidytree.core.errors import TidytreeValueError, format_count, format_list
from tidytree.core.validation import validate_choice
from tidytree.scoring import class_metrics
from tidytree.scoring.confusion_statistics import (
    ConfusionStatistics,
    Prevalence,
    ReportMode,
    compute_statistics,
)
from tidytree.scoring.grouped_results import (
    ResultColumns,
    call_with_unique_warnings,
    compute_by_group,
)
from tidytree.scoring.input_conversion import FrameOrGroupBy, InputReader
from tidytree.scoring.metric import tabulate_metrics
from tidytree.scoring.metric_input import EVENT_LEVELS, EventLevel, MetricInput
from tidytree.scoring.metric_sets import metric_set
lazy from tidytree.plots.confusion import CONFUSION_PLOTS

_MAX_DISPLAYED_CLASSES = 30


def _copy_as_read_only(counts: ArrayLike) -> Floats:
    """Return a read-only float copy of `counts`."""
    array = np.array(counts, dtype=float)
    array.flags.writeable = False
    return array


def _convert_labels(labels: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Return `labels` as a tuple. Type checkers infer the field's input type from this."""
    return tuple(labels)


@frozen(repr=False)
class ConfusionMatrix(Value):
    """A cross-tabulation of predicted and true classes.

    Parameters
    ----------
    counts
        A square matrix with predictions in rows. Counts may be fractional.
    levels
        The class labels, in the order of the rows and columns.
    dnn
        The titles of the row axis and of the column axis.
    default_event
        The index of the event class when ``event_level`` is omitted.
    """

    counts: Floats = field(
        converter=_copy_as_read_only, eq=cmp_using(eq=np.array_equal), hash=False
    )
    levels: tuple[Hashable, ...] = field(converter=_convert_labels)
    dnn: tuple[Hashable, ...] = field(default=("Prediction", "Truth"), converter=_convert_labels)
    default_event: int = 0

    def __attrs_post_init__(self) -> None:
        class_count = len(set(self.levels))
        if self.counts.shape != (class_count, class_count) or class_count < len(self.levels):
            raise TidytreeValueError(
                "A confusion matrix needs a row and a column for each distinct class, but got "
                f"counts of shape {self.counts.shape} for the levels {format_list(self.levels)}."
            )
        if invalid_count := int((~np.isfinite(self.counts) | (self.counts < 0)).sum()):
            raise TidytreeValueError(
                "A confusion matrix needs counts of 0 or more, but has a negative, missing or "
                f"infinite value in {format_count(invalid_count, 'cell')}."
            )
        if len(self.dnn) != 2:
            raise TidytreeValueError(f"conf_mat() needs dnn to be two titles, not {self.dnn!r}.")

    def __repr__(self) -> str:
        limit = _MAX_DISPLAYED_CLASSES
        return self.table.to_string(max_rows=limit, max_cols=limit)

    def _repr_html_(self) -> str:
        limit = _MAX_DISPLAYED_CLASSES
        return self.table.to_html(max_rows=limit, max_cols=limit)

    @property
    def table(self) -> pd.DataFrame:
        """The counts as a DataFrame, with predictions in rows and the truth in columns."""
        is_integer = (self.counts == self.counts.round()).all() and self.counts.sum() < 2.0**53
        index, columns = (pd.Index(self.levels, name=title) for title in self.dnn)
        return pd.DataFrame(self.counts.astype(np.int64 if is_integer else float), index, columns)

    def tidy(self) -> pd.DataFrame:
        """Return one row per cell in column-major order, named ``cell_<row>_<column>`` as in R."""
        numbers = range(1, len(self.levels) + 1)
        names = [f"cell_{row}_{column}" for column in numbers for row in numbers]
        return pd.DataFrame({"name": names, "value": self.table.to_numpy().ravel("F")})

    def summary(
        self,
        prevalence: float | None = None,
        beta: float = 1,
        estimator: Literal["binary", "macro", "macro_weighted", "micro", "per_class"] | None = None,
        event_level: EventLevel | None = None,
    ) -> pd.DataFrame:
        """Compute thirteen class metrics.

        Parameters
        ----------
        prevalence
            Passed to `ppv` and `npv`.
        beta
            Passed to `f_meas`.
        estimator
            How the one-vs-rest metrics combine the classes.
        event_level
            Which of two classes is the event: ``"first"`` or ``"second"``.

        Returns
        -------
        pandas.DataFrame
            The columns ``.metric``, ``.estimator`` and ``.estimate``.
        """
        caller = "summary()"
        metrics = metric_set(
            class_metrics.accuracy,
            class_metrics.kap,
            class_metrics.sens,
            class_metrics.spec,
            class_metrics.ppv._override_arguments({"prevalence": prevalence}, caller),
            class_metrics.npv._override_arguments({"prevalence": prevalence}, caller),
            class_metrics.mcc,
            class_metrics.j_index,
            class_metrics.bal_accuracy,
            class_metrics.detection_prevalence,
            class_metrics.precision,
            class_metrics.recall,
            class_metrics.f_meas._override_arguments({"beta": beta}, caller),
        )._apply_defaults(estimator, na_rm=True, caller=caller)
        inputs = self._build_metric_input(event_level, caller)
        return pd.DataFrame(call_with_unique_warnings(lambda: tabulate_metrics(metrics, inputs)))

    def statistics(
        self,
        positive: Hashable | None = None,
        prevalence: Prevalence | None = None,
        mode: ReportMode = "sens_spec",
        event_level: EventLevel | None = None,
    ) -> ConfusionStatistics:
        """Compute the report of caret's ``confusionMatrix``.

        Parameters
        ----------
        positive
            The label of the event class, if there are two classes.
        prevalence
            The population proportion of that class or, for more than two classes, of each class.
        mode
            Which per-class statistics to print: ``"sens_spec"``, ``"prec_recall"`` or
            ``"everything"``.
        event_level
            An alternative to `positive`: ``"first"`` or ``"second"``.

        Returns
        -------
        ConfusionStatistics
            A printable report, with the values in ``overall`` and ``by_class``.
        """
        caller = "statistics()"
        event_index = self._build_metric_input(event_level, caller).event_index
        if positive is not None:
            validate_choice(positive, "positive", caller, self.levels)
            positive_index = self.levels.index(positive)
            if event_level is not None and positive_index != event_index:
                raise TidytreeValueError(
                    f"{caller} got positive={positive!r}, but event_level={event_level!r} selects "
                    f"{self.levels[event_index]!r}.\nPass only one of the two arguments."
                )
            event_index = positive_index
        return call_with_unique_warnings(
            lambda: compute_statistics(self.table, event_index, prevalence, mode)
        )

    def autoplot(self, type: Literal["mosaic", "heatmap", "bar"] = "mosaic") -> ggplot:
        """Plot the confusion matrix.

        Parameters
        ----------
        type
            ``"mosaic"``, ``"heatmap"``, or ``"bar"`` for the accuracy within each true class.

        Returns
        -------
        plotnine.ggplot
        """
        create_plot = CONFUSION_PLOTS[validate_choice(type, "type", "autoplot()", CONFUSION_PLOTS)]
        if not self.counts.any():
            raise TidytreeValueError("autoplot() needs a positive count, but all counts are 0.")
        return create_plot(self.table)

    def _build_metric_input(self, event_level: str | None, caller: str) -> MetricInput:
        """Validate `event_level` and convert the counts to weighted rows."""
        choices = EVENT_LEVELS if len(self.levels) > 1 else ("first", None)
        validate_choice(event_level, "event_level", caller, choices)
        return MetricInput.from_confusion_matrix(
            self.counts,
            ColumnType("factor", self.levels),
            event_level or EVENT_LEVELS[self.default_event],
        )


def conf_mat(
    data: FrameOrGroupBy,
    truth: str | int,
    estimate: str | int,
    dnn: Sequence[str] = ("Prediction", "Truth"),
    case_weights: str | int | None = None,
) -> Any:
    """Cross-tabulate the predicted and true classes.

    Parameters
    ----------
    data
        A DataFrame or a GroupBy.
    truth, estimate
        The columns of true and predicted classes.
    dnn
        The titles of the row axis and of the column axis.
    case_weights
        A column of row weights. Each cell is then a sum of weights instead of a count.

    Returns
    -------
    ConfusionMatrix
        For a GroupBy, a DataFrame with each group's matrix in the column ``conf_mat``.
    """
    inputs = InputReader("conf_mat()", ["class"]).read_frame(
        data, truth, estimate, (), case_weights
    )

    def tabulate_group(group: MetricInput) -> ResultColumns:
        complete = group.drop_missing_rows(uses_probabilities=False, na_rm=True)
        shape = len(group.levels), len(group.levels)
        counts = np.zeros(shape) if complete is None else complete.confusion_matrix
        return {"conf_mat": [ConfusionMatrix(counts, group.levels, dnn, group.event_index)]}

    if not isinstance(data, DataFrameGroupBy):
        return tabulate_group(inputs)["conf_mat"][0]
    return compute_by_group(data, inputs, tabulate_group)
