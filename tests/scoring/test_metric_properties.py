"""Comparisons with naive implementations, and with scikit-learn on multi-block input."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

import tidytree as tt

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

SCORES = st.sampled_from([0, 0.25, 0.5, 0.75, 1])
MULTICLASS_ROWS = st.lists(
    st.tuples(st.integers(0, 2), SCORES, SCORES, SCORES), min_size=1, max_size=25
)
WEIGHTED_BINARY_ROWS = st.lists(
    st.tuples(st.booleans(), SCORES, st.integers(1, 3)), min_size=1, max_size=25
)


@given(MULTICLASS_ROWS)
def test_hand_till_equals_mean_over_row_pairs(rows):
    truth, scores = np.array(rows)[:, 0].astype(int), np.array(rows)[:, 1:]
    areas = [
        np.mean(np.sign(scores[truth == i, i][:, None] - scores[truth == j, i])) / 2 + 0.5
        for i, j in permutations(set(truth), 2)
    ]
    actual = tt.roc_auc_vec(pd.Categorical(truth, [0, 1, 2]), scores)
    assert actual == pytest.approx(np.mean(areas) if areas else np.nan, nan_ok=True)


@given(
    WEIGHTED_BINARY_ROWS,
    st.sampled_from([tt.roc_auc, tt.pr_auc, tt.average_precision, tt.mn_log_loss, tt.brier_class]),
)
def test_integer_weights_equal_repeated_rows(rows, metric):
    truth, scores, weights = map(np.array, zip(*rows, strict=True))
    expected = metric.vec(truth.repeat(weights), scores.repeat(weights))
    assert metric.vec(truth, scores, case_weights=weights) == pytest.approx(expected, nan_ok=True)


@given(WEIGHTED_BINARY_ROWS, st.sampled_from(["first", "second"]))
def test_threshold_perf_equals_class_metrics_at_each_threshold(rows, event_level):
    data = pd.DataFrame(rows, columns=["y", "probability", "weight"])
    metrics = tt.metric_set(tt.sens, tt.precision, tt.kap, tt.no_information_rate)
    options = {"event_level": event_level, "case_weights": "weight"}
    result = tt.threshold_perf(data, "y", "probability", [0, 0.3, 0.5, 1], metrics, **options)
    for threshold, actual in result.groupby(".threshold"):
        predicted = (data["probability"] >= threshold) == (event_level == "second")
        expected = metrics(data.assign(predicted=predicted), "y", estimate="predicted", **options)
        np.testing.assert_allclose(actual[".estimate"], expected[".estimate"], atol=1e-12)


@pytest.mark.parametrize("class_count", [2, 5, 11, 12, 127, 200])
def test_conf_mat_matches_sklearn_when_input_is_large(class_count):
    truth, estimate = np.random.default_rng(class_count).integers(class_count, size=(2, 40_000))
    data = pd.DataFrame({"truth": truth, "estimate": estimate})
    for frame in (data, data.astype("category")):
        actual = tt.conf_mat(frame, "truth", "estimate").table
        np.testing.assert_array_equal(actual, sklearn_metrics.confusion_matrix(truth, estimate).T)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "sklearn_metric"),
    [
        (tt.rmse_vec, sklearn_metrics.root_mean_squared_error),
        (tt.mae_vec, sklearn_metrics.mean_absolute_error),
        (tt.rsq_trad_vec, sklearn_metrics.r2_score),
        (tt.roc_auc_vec, sklearn_metrics.roc_auc_score),
        (tt.average_precision_vec, sklearn_metrics.average_precision_score),
        (tt.mn_log_loss_vec, sklearn_metrics.log_loss),
    ],
)
def test_metric_matches_sklearn_when_input_is_large(metric, sklearn_metric, is_weighted):
    rng = np.random.default_rng(2)
    scores = rng.uniform(0.01, 0.99, 40_000).round(3)
    truth = (rng.random(40_000) < scores).astype(int)
    weights = rng.random(40_000) if is_weighted else None
    expected = sklearn_metric(truth, scores, sample_weight=weights)
    assert metric(truth, scores, case_weights=weights) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("weights", "prevalence"), [(None, 0.25), ([2, 1, 1, 1], 0.4)])
def test_pr_auc_equals_prevalence_when_score_is_constant(weights, prevalence):
    actual = tt.pr_auc_vec([1, 0, 0, 0], [0.3] * 4, case_weights=weights)
    assert actual == pytest.approx(prevalence)


def test_pr_curve_extends_precision_of_highest_score_to_recall_zero():
    data = pd.DataFrame({"y": [0, 1, 0, 1], "p": [1, 0.9, 0.9, 0.2], "w": [0, 1, 1, 1]})
    curve = tt.pr_curve(data, "y", "p", case_weights="w")
    assert curve["recall"].tolist() == [0, 0.5, 1]
    assert curve["precision"].tolist() == [0.5, 0.5, 2 / 3]


def test_multiclass_pr_auc_equals_mean_prevalence_when_scores_are_constant():
    assert tt.pr_auc_vec(list("aabc"), np.full((4, 3), 1 / 3)) == pytest.approx(1 / 3)


@pytest.mark.parametrize(("metric", "options"), [(tt.rpiq, {}), (tt.ccc, {"bias": True})])
def test_numeric_metric_ignores_zero_weight_rows_and_scale_of_weights(metric, options):
    rng = np.random.default_rng(0)
    (truth, estimate), weights = rng.normal(size=(2, 20)), np.arange(20) % 2 * rng.random(20)
    expected = metric.vec(truth[1::2], estimate[1::2], case_weights=weights[1::2], **options)
    actual = metric.vec(truth, estimate, case_weights=weights / weights.sum(), **options)
    assert actual == pytest.approx(expected)


def test_weighted_rpiq_ignores_row_order_when_truth_has_ties():
    truth, weights = np.array([1.0, 2, 2, 3, 3, 4]), np.array([1.0, 1, 9, 1, 9, 1])
    expected = tt.rpiq_vec(truth, truth + 1, case_weights=weights)
    actual = tt.rpiq_vec(truth[::-1], truth[::-1] + 1, case_weights=weights[::-1])
    assert actual == pytest.approx(expected)
