"""Tuning with calibration, against scikit-learn's CalibratedClassifierCV in GridSearchCV.

Each side fits every candidate to 4/5 of an analysis set, and calibrates it on the other rows.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call

TARGET = 5
FOLD_COUNT = 5
# The two sides draw different calibration rows.
BRIER_TOLERANCE = 0.005
SKLEARN_METHODS = frozendict(logistic="sigmoid", isotonic="isotonic")


def generate_data(row_count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, 10))
    log_odds = 2 * x[:, 0] + x[:, 1] * x[:, 2] - x[:, 3]
    y = np.where(rng.logistic(size=row_count) < log_odds, "a", "b")
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def list_cases():
    """Yield the name, the spec and its grid, and scikit-learn's estimator and its grid."""
    depths, neighbor_counts = [*range(1, 11)], [*range(5, 55, 5)]
    spec = tt.decision_tree("classification", tree_depth=tt.tune(), cost_complexity=0, min_n=20)
    estimator = DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7, random_state=0)
    yield "tree", spec, {"tree_depth": depths}, estimator, {"estimator__max_depth": depths}
    spec = tt.nearest_neighbor("classification", neighbors=tt.tune(), weight_func="rectangular")
    grid, sklearn_grid = {"neighbors": neighbor_counts}, {"estimator__n_neighbors": neighbor_counts}
    yield "neighbors", spec, grid, KNeighborsClassifier(), sklearn_grid


def compare_tuning(row_count, method, smooth, name, spec, grid, estimator, sklearn_grid):
    label = f"smooth {method}" if smooth else method
    name, data = f"Tune {name}, {label} calibration, {row_count:,} rows", generate_data(row_count)
    folds = tt.vfold_cv(data, FOLD_COUNT, seed=1)
    tailor = tt.tailor().adjust_probability_calibration(method, smooth=smooth)
    workflow = tt.workflow("y ~ .", spec).add_tailor(tailor)
    timing = time_call(lambda: workflow.tune_grid(folds, grid=grid, metrics=tt.brier_class, seed=1))
    split = ShuffleSplit(1, test_size=1 / FOLD_COUNT, random_state=0)
    calibrated = CalibratedClassifierCV(estimator, method=SKLEARN_METHODS[method], cv=split)
    search = GridSearchCV(
        calibrated, sklearn_grid, scoring="neg_brier_score", cv=folds, refit=False, n_jobs=-1
    )
    x, y = data.drop(columns="y").to_numpy(), (data["y"] == "a").to_numpy()
    baseline = time_call(lambda: -search.fit(x, y).best_score_)
    best_score = timing.result.collect_metrics()["mean"].min()
    assert_same_result(name, best_score, baseline.result, BRIER_TOLERANCE)
    return Comparison(name, timing, "scikit-learn", baseline, TARGET)


def compare_estimation(row_count):
    """Time estimating a calibration of given probabilities, and applying it."""
    rng = np.random.default_rng(0)
    x = rng.random(row_count)
    y = rng.random(row_count) < x**2
    truth = pd.Categorical.from_codes(np.where(y, 0, 1), ["a", "b"])
    data = pd.DataFrame({"y": truth, ".pred_a": x, ".pred_b": 1 - x})
    logistic = LogisticRegression(C=np.inf)
    cases = {
        "isotonic": (tt.cal_estimate_isotonic, lambda: IsotonicRegression().fit(x, y).predict(x)),
        "logistic": (
            partial(tt.cal_estimate_logistic, smooth=False),
            lambda: logistic.fit(x[:, None], y).predict_proba(x[:, None])[:, 1],
        ),
    }
    for method, (estimate, run_baseline) in cases.items():
        name = f"Estimate and apply {method} calibration, {row_count:,} rows"
        timing = time_call(lambda estimate=estimate: tt.cal_apply(data, estimate(data, "y")))
        baseline = time_call(run_baseline)
        assert_same_result(name, timing.result[".pred_a"], baseline.result, 1e-3)
        yield Comparison(name, timing, "scikit-learn", baseline, 2)


def run_benchmarks(environment, row_count=5_000):
    yield from compare_estimation(200_000)
    for case in list_cases():
        for method, smooth in ("logistic", False), ("logistic", True), ("isotonic", False):
            yield compare_tuning(row_count, method, smooth, *case)
