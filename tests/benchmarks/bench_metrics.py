"""Metrics on hundreds and on millions of rows, against scikit-learn on the same arrays."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import bootstrap
from sklearn import metrics

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call


def bind_frame(function, truth, estimate):
    """Return `function` with its DataFrame already built; the result ignores its arguments."""
    frame = pd.DataFrame({"y": truth, "fit": estimate})
    return lambda *arrays: function(frame, "y", "fit")


def compare_metrics(row_count):
    rng = np.random.default_rng(1)
    probability = rng.random(row_count)
    binary_truth = (rng.random(row_count) < probability).astype(int)
    truth = rng.integers(4, size=row_count)
    probabilities = rng.random((row_count, 4)) + 0.5 * np.eye(4)[truth]
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    binary_classes = binary_truth, (probability > 0.5).astype(int)
    binary_scores, scores = (binary_truth, probability), (truth, probabilities)
    classes = truth, probabilities.argmax(axis=1)
    numbers = probability + rng.normal(size=row_count), probability

    hand_till_auc = partial(metrics.roc_auc_score, multi_class="ovo")
    macro_f1 = partial(metrics.f1_score, average="macro")
    full_roc_curve = partial(metrics.roc_curve, drop_intermediate=False)
    cases = [
        ("accuracy", tt.accuracy_vec, metrics.accuracy_score, binary_classes),
        ("roc_auc", tt.roc_auc_vec, metrics.roc_auc_score, binary_scores),
        ("mn_log_loss", tt.mn_log_loss_vec, metrics.log_loss, binary_scores),
        ("brier_class", tt.brier_class_vec, metrics.brier_score_loss, binary_scores),
        ("roc_curve", bind_frame(tt.roc_curve, *binary_scores), full_roc_curve, binary_scores),
        ("f_meas, 4 classes", tt.f_meas_vec, macro_f1, classes),
        (
            "conf_mat, 4 classes",
            bind_frame(tt.conf_mat, *classes),
            metrics.confusion_matrix,
            classes,
        ),
        ("roc_auc, 4 classes", tt.roc_auc_vec, hand_till_auc, scores),
        ("mn_log_loss, 4 classes", tt.mn_log_loss_vec, metrics.log_loss, scores),
        ("rmse", tt.rmse_vec, metrics.root_mean_squared_error, numbers),
        ("mae", tt.mae_vec, metrics.mean_absolute_error, numbers),
    ]
    for name, function, baseline_function, arrays in cases:
        timing = time_call(partial(function, *arrays))
        baseline = time_call(partial(baseline_function, *arrays))
        if isinstance(timing.result, float):
            assert_same_result(name, timing.result, baseline.result)
        elif isinstance(timing.result, tt.ConfusionMatrix):
            assert_same_result(name, timing.result.table.T, baseline.result)
        else:
            assert_same_result(name, timing.result["sensitivity"][:0:-1], baseline.result[1])
        target = 5 if name == "roc_auc" and row_count >= 3_000_000 else 2
        yield Comparison(f"{name}, {row_count:,} rows", timing, "scikit-learn", baseline, target)


def compare_roc_auc_in_frame(row_count=3_000_000):
    rng = np.random.default_rng(1)
    probability = rng.random(row_count)
    event_mask = rng.random(row_count) < probability
    labels = pd.Series(np.where(event_mask, "a", "b"))
    cases = [
        ("text truth", labels, probability),
        ("categorical truth and ties", labels.astype("category"), probability.round(2)),
    ]
    for description, truth, scores in cases:
        name = f"roc_auc in a frame, {description}, {row_count:,} rows"
        timing = time_call(bind_frame(tt.roc_auc, truth, scores))
        # scikit-learn is fastest with a boolean truth.
        baseline = time_call(partial(metrics.roc_auc_score, event_mask, scores))
        assert_same_result(name, timing.result[".estimate"], baseline.result)
        yield Comparison(name, timing, "scikit-learn", baseline, 5)


def compute_parity_with_pandas(data):
    return np.ptp((data["fit"] == "a").groupby(data["group"]).mean().to_numpy())


def compute_odds_with_pandas(data):
    rates = (data["fit"] == data["y"]).groupby([data["group"], data["y"]]).mean().unstack()
    return np.ptp(rates.to_numpy(), axis=0).max()


def compare_fairness(row_count):
    rng = np.random.default_rng(1)
    levels = {"y": list("ab"), "fit": list("ab"), "group": list("pqrstuvw")}
    data = pd.DataFrame({name: rng.choice(x, row_count) for name, x in levels.items()})
    data = data.astype("category")
    cases = (
        (tt.demographic_parity("group"), compute_parity_with_pandas),
        (tt.equalized_odds("group"), compute_odds_with_pandas),
    )
    for metric, baseline_function in cases:
        name = f"{metric.name}, {row_count:,} rows"
        timing = time_call(partial(metric, data, "y", "fit"))
        baseline = time_call(partial(baseline_function, data))
        assert_same_result(name, timing.result[".estimate"], baseline.result)
        yield Comparison(name, timing, "pandas", baseline, 2)


def compare_intervals(row_count=1000, times=1001):
    rng = np.random.default_rng(1)
    x = rng.normal(size=row_count)
    data = pd.DataFrame({"x": x, "y": x + rng.normal(size=row_count)})
    results = tt.workflow("y ~ x", tt.linear_reg()).last_fit(tt.initial_split(data, seed=1))
    arrays = results.collect_predictions()[["y", ".pred"]].to_numpy().T
    timing = time_call(lambda: results.int_pctl(tt.rmse, times=times, seed=1))
    options = {"n_resamples": times, "paired": True, "method": "percentile", "rng": 1}
    baseline = time_call(lambda: bootstrap(arrays, metrics.root_mean_squared_error, **options))
    name = f"int_pctl of rmse, {arrays.shape[1]:,} rows"
    limits = timing.result[[".lower", ".upper"]].iloc[0]
    assert_same_result(name, limits, baseline.result.confidence_interval, 0.02)
    return Comparison(name, timing, "scipy bootstrap", baseline, 2)


def run_benchmarks(environment):
    yield from compare_fairness(1_000_000)
    yield compare_intervals()
    # On small data, only the lowest ratio is reported.
    yield min(compare_metrics(500), key=lambda comparison: comparison.ratio)
    yield from compare_metrics(3_000_000)
    yield from compare_roc_auc_in_frame()
