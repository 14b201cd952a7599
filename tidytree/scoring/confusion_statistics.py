"""The statistics and printed report of caret's ``confusionMatrix``."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from attrs import frozen
lazy from scipy.special import betainc, betaincinv, chdtrc

from tidytree.core.arrays import Floats
from tidytree.core.base import Value
from tidytree.core.errors import TidytreeValueError, emit_warning, format_list
from tidytree.core.rcompat.collation import format_level
from tidytree.core.validation import validate_choice, validate_number
from tidytree.scoring import class_metrics
from tidytree.scoring.confusion_counts import (
    ConfusionCounts,
    compute_one_vs_rest_counts,
    rescale_to_prevalence,
    swap_event,
)

type Prevalence = float | Sequence[float] | Mapping[Hashable, float]
type ReportMode = Literal["sens_spec", "prec_recall", "everything"]

_CALLER = "statistics()"
_TITLES = frozendict(
    sensitivity="Sensitivity",
    specificity="Specificity",
    ppv="Pos Pred Value",
    npv="Neg Pred Value",
    precision="Precision",
    recall="Recall",
    f_meas="F1",
    prevalence="Prevalence",
    detection_rate="Detection Rate",
    detection_prevalence="Detection Prevalence",
    bal_accuracy="Balanced Accuracy",
)
_HIDDEN_COLUMNS_BY_MODE = frozendict(
    sens_spec=["precision", "recall", "f_meas"],
    prec_recall=["sensitivity", "specificity", "ppv", "npv"],
    everything=[],
)


@frozen(eq=False, repr=False)
class ConfusionStatistics(Value):
    """A confusion matrix with its statistics. Printing it shows the full report.

    Attributes
    ----------
    table
        The counts, with predictions in rows.
    overall
        Accuracy with its exact 95% interval, kappa, the no-information rate, the one-sided exact
        test that accuracy exceeds that rate, and McNemar's test of symmetry.
    by_class
        One row of one-vs-rest statistics per class; for two classes, only the event's row.
    mode
        Which columns of `by_class` are printed.
    """

    table: pd.DataFrame
    overall: pd.Series
    by_class: pd.DataFrame
    mode: ReportMode

    def __repr__(self) -> str:
        overall = self.overall
        lower, upper = (_format_number(overall[f"accuracy_{side}"]) for side in ("lower", "upper"))
        blocks = [
            {
                "Accuracy": _format_number(overall["accuracy"]),
                "95% CI": f"({lower}, {upper})",
                "No Information Rate": _format_number(overall["no_information_rate"]),
                "P-Value [Acc > NIR]": _format_p_value(overall["accuracy_p_value"]),
            },
            {"Kappa": _format_number(overall["kappa"])},
            {"Mcnemar's Test P-Value": _format_p_value(overall["mcnemar_p_value"])},
        ]
        by_class = self.by_class.drop(columns=_HIDDEN_COLUMNS_BY_MODE[self.mode])
        by_class = by_class.rename(columns=_TITLES)
        sections = ["Confusion Matrix and Statistics", self.table.to_string()]
        if len(by_class) == 1:
            event_row = by_class.iloc[0]
            blocks.append({str(title): _format_number(value) for title, value in event_row.items()})
            blocks.append({"'Positive' Class": format_level(by_class.index[0])})
            return "\n\n".join([*sections, *map(_format_block, blocks)])
        titles = [f"Class: {format_level(level)}" for level in by_class.index]
        sections += [
            "Overall Statistics",
            *map(_format_block, blocks),
            "Statistics by Class:",
            by_class.T.set_axis(titles, axis=1).to_string(float_format="%.4f", na_rep="NA"),
        ]
        return "\n\n".join(sections)


def _format_block(values_by_title: Mapping[str, str]) -> str:
    """Format one line per entry of `values_by_title`, aligned on the colon."""
    return "\n".join(f"{title:>23} : {value}" for title, value in values_by_title.items())


def _format_number(value: float) -> str:
    """Format `value` with at most four decimals."""
    return "NA" if math.isnan(value) else f"{round(value, 4):g}"


def _format_p_value(value: float) -> str:
    """Format `value` with four significant digits and R's lower bound."""
    return "NA" if math.isnan(value) else "< 2.2e-16" if value < 2.2e-16 else f"{value:.4g}"


def compute_statistics(
    table: pd.DataFrame, event_index: int, prevalence: Prevalence | None, mode: ReportMode
) -> ConfusionStatistics:
    """Compute the statistics of the confusion matrix `table`; see `ConfusionMatrix.statistics`."""
    validate_choice(mode, "mode", _CALLER, _HIDDEN_COLUMNS_BY_MODE)
    matrix, levels = table.to_numpy(dtype=float), table.columns.tolist()
    if not matrix.any():
        raise TidytreeValueError(f"{_CALLER} needs a positive count, but all counts are 0.")
    class_indices = [event_index] if len(levels) <= 2 else list(range(len(levels)))
    counts = ConfusionCounts(*np.array(compute_one_vs_rest_counts(matrix))[:, class_indices])
    classes = [levels[index] for index in class_indices]
    if prevalence is None:
        prevalences = counts.event_count / counts.total_count
    else:
        prevalences = _validate_prevalence(prevalence, classes)
    by_class = pd.DataFrame(
        _compute_class_statistics(counts, prevalences), index=pd.Index(classes, name=".level")
    )
    if undefined_classes := by_class.index[by_class.isna().any(axis=1)].tolist():
        emit_warning(
            f"{_CALLER} has missing values for {format_list(undefined_classes)}: some statistics "
            "are undefined for a class that occurs in no row or in every row of truth, is always "
            "predicted, or is never predicted correctly."
        )
    overall = pd.Series(_compute_overall_statistics(matrix))
    return ConfusionStatistics(table, overall, by_class, mode)


def _validate_prevalence(prevalence: Any, classes: Sequence[Hashable]) -> Floats:
    """Return the user's `prevalence` as one proportion for each of `classes`."""
    if isinstance(prevalence, Mapping | pd.Series):
        values_by_label = dict(prevalence.items())
        values = [values_by_label[label] for label in classes if label in values_by_label]
    else:
        values = np.atleast_1d(prevalence).tolist()
    if len(values) != len(classes):
        raise TidytreeValueError(
            f"{_CALLER} needs one prevalence for each of {format_list(classes)}, "
            f"not {prevalence!r}."
        )
    return np.array([validate_number(value, "prevalence", _CALLER, 0, 1) for value in values])


def _compute_class_statistics(counts: ConfusionCounts, prevalences: Floats) -> dict[str, Floats]:
    """Return the columns of `by_class`, with one element per class in `counts`."""
    population_counts = rescale_to_prevalence(counts, prevalences)
    f_scores = class_metrics.f_meas._score_counts(counts)
    return {
        "sensitivity": class_metrics.sens._score_counts(counts),
        "specificity": class_metrics.spec._score_counts(counts),
        "ppv": class_metrics.precision._score_counts(population_counts),
        "npv": class_metrics.precision._score_counts(swap_event(population_counts)),
        "precision": class_metrics.precision._score_counts(counts),
        "recall": class_metrics.recall._score_counts(counts),
        "f_meas": np.where(counts.true_positive > 0, f_scores, np.nan),
        "prevalence": prevalences,
        "detection_rate": counts.true_positive / counts.total_count,
        "detection_prevalence": class_metrics.detection_prevalence._score_counts(counts),
        "bal_accuracy": class_metrics.bal_accuracy._score_counts(counts),
    }


def _compute_overall_statistics(matrix: Floats) -> dict[str, float]:
    """Return the entries of `overall` for the confusion matrix `matrix`."""
    null_rate = class_metrics.no_information_rate.formula(matrix)
    if (matrix == matrix.round()).all():
        lower, upper, accuracy_p_value = _run_binomial_test(matrix.trace(), matrix.sum(), null_rate)
        mcnemar_p_value = _run_mcnemar_test(matrix)
    else:
        emit_warning(f"{_CALLER} omits the interval and the tests, which need integer counts.")
        lower = upper = accuracy_p_value = mcnemar_p_value = math.nan
    return {
        "accuracy": class_metrics.accuracy.formula(matrix),
        "kappa": class_metrics.kap.formula(matrix),
        "accuracy_lower": lower,
        "accuracy_upper": upper,
        "no_information_rate": null_rate,
        "accuracy_p_value": accuracy_p_value,
        "mcnemar_p_value": mcnemar_p_value,
    }


def _run_binomial_test(
    success_count: float, trial_count: float, null_rate: float
) -> tuple[float, float, float]:
    """Return the 95% Clopper-Pearson limits, and the one-sided p-value against `null_rate`."""
    failure_count = trial_count - success_count
    return (
        betaincinv(success_count, failure_count + 1, 0.025) if success_count else 0.0,
        betaincinv(success_count + 1, failure_count, 0.975) if failure_count else 1.0,
        betainc(success_count, failure_count + 1, null_rate) if success_count else 1.0,
    )


def _run_mcnemar_test(matrix: Floats) -> float:
    """Return the p-value for the symmetry of `matrix`.

    Two classes use McNemar's test with continuity correction; more use Bowker's test.
    """
    pair_indices = np.triu_indices(len(matrix), 1)
    upper_counts, lower_counts = matrix[pair_indices], matrix.T[pair_indices]
    differences = np.abs(upper_counts - lower_counts)
    if not len(differences):
        return math.nan
    if len(matrix) == 2:
        differences = np.maximum(differences - 1, 0)
    return float(chdtrc(len(differences), (differences**2 / (upper_counts + lower_counts)).sum()))
