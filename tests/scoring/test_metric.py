"""The behavior that metrics share: missing values, undefined results, arguments and decorators."""

import pickle

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tidytree import TidytreeError, TidytreeWarning


@tt.numeric_metric(direction="minimize")
def overestimate_rate(truth, estimate, weights, margin=0):
    return np.average(estimate > truth + margin, weights=weights)


@tt.event_metric(direction="maximize")
def threat_score(counts):
    return counts.true_positive / (counts.event_count + counts.false_positive)


def test_metric_drops_missing_rows_according_to_na_rm():
    with pytest.warns(TidytreeWarning, match="dropped 2 rows"):
        assert tt.rmse_vec([1, 2, 100, None], [1, 2, np.nan, 5]) == 0
    assert np.isnan(tt.rmse_vec([1, 2], [1, None], na_rm=False))


@pytest.mark.parametrize("metric", [tt.rmse, tt.accuracy, tt.sens, tt.roc_auc, tt.brier_class])
def test_metric_returns_nan_and_warns_when_input_is_empty(metric):
    with pytest.warns(TidytreeWarning, match="no rows to score"):
        assert np.isnan(metric.vec([], []))


@pytest.mark.parametrize("metric", [tt.mn_log_loss_vec, tt.brier_class_vec])
def test_probability_metric_rejects_values_outside_unit_interval(metric):
    with pytest.raises(TidytreeError, match="range from -3 to 5"):
        metric(["a", "b"], [5, -3])


@pytest.mark.parametrize(
    ("metric", "truth", "estimate", "cause"),
    [
        (tt.roc_auc, ["a", "a"], [0.2, 0.7], "in every row of truth"),
        (tt.gain_capture, [0, 0], [0.2, 0.7], "in no row or in every row"),
        (tt.precision, ["a", "b"], ["b", "b"], "never predicted"),
        (tt.mcc, ["a", "b"], ["b", "b"], "only one class"),
        (tt.rsq, [1, 2, 3], [0.1] * 3, "constant"),
    ],
)
def test_metric_returns_nan_and_warns_when_undefined(metric, truth, estimate, cause):
    with pytest.warns(TidytreeWarning, match=f"{metric.name}.*undefined.*{cause}"):
        assert np.isnan(metric.vec(truth, estimate))


def test_macro_precision_excludes_undefined_class():
    with pytest.warns(TidytreeWarning, match="undefined for 'c', so the average covers"):
        assert tt.precision_vec(list("aabbcc"), list("aabbab")) == pytest.approx(2 / 3)


def test_rsq_equals_squared_correlation():
    assert tt.rsq_vec([1, 2, 3], [3, 2, 1]) == pytest.approx(1)
    assert tt.rsq_trad_vec([1, 2, 3], [3, 2, 1]) == pytest.approx(-3)


def test_no_information_rate_equals_majority_class_proportion():
    assert tt.no_information_rate_vec(list("abbb"), list("aaaa")) == 0.75


def test_custom_metric_supports_options_sets_weights_and_estimators():
    data = pd.DataFrame({"y": [1, 1, 1, 1], "estimate": [0, 2, 3, 9], "weight": [5, 1, 1, 1]})
    assert overestimate_rate(data, "y", "estimate", margin=1)[".estimate"].item() == 0.5
    result = tt.metric_set(overestimate_rate, tt.mae)(data, "y", "estimate", case_weights="weight")
    assert result[".estimate"].tolist() == [3 / 8, 2]
    assert threat_score.vec(list("aabc"), list("abbc"), estimator="micro") == 3 / 5


def test_builtin_metrics_and_vec_forms_are_exported_and_picklable():
    metrics = [value for value in vars(tt.scoring).values() if isinstance(value, tt.Metric)]
    for metric in metrics:
        assert getattr(tt, f"{metric.name}_vec") == metric.vec
        assert pickle.loads(pickle.dumps(metric)) == metric
        assert pickle.loads(pickle.dumps(metric.vec)) == metric.vec


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (tt.roc_auc, {"estimator": "micro"}, "needs estimator to be"),
        (tt.roc_auc, {"estimator": "hand_till", "case_weights": "weight"}, "weights"),
        (tt.sens, {"estimate": "truth", "estimator": "binary"}, "cannot use estimator"),
        (tt.sens, {"estimate": "truth", "event_level": "low"}, "'first', 'second'"),
        (tt.f_meas, {"estimate": "truth", "betta": 2}, "Did you mean 'beta'"),
        (tt.kap, {"estimate": "truth", "estimator": "per_class"}, "does not support estimator"),
    ],
)
def test_metric_rejects_invalid_arguments(multiclass_data, metric, arguments, message):
    with pytest.raises(TidytreeError, match=message):
        metric(multiclass_data, "truth", **arguments)
