"""Boosted trees against the faster of xgboost and LightGBM, and tuning against tidymodels."""

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import xgboost

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, measure_memory, time_call
from tests.support.generated_data import generate_factor_data, generate_numeric_data
from tidytree.core.errors import format_count
from tidytree.core.runtime.threads import get_thread_limit

ROUND_COUNT, DEPTH = 100, 6
SPEC = tt.boost_tree("classification", trees=ROUND_COUNT, tree_depth=DEPTH)

R_TUNING_CODE = """{
set.seed(1)
spec <- boost_tree("classification", trees = 100, tree_depth = tune(), learn_rate = tune())
grid <- expand.grid(tree_depth = c(2, 4, 6), learn_rate = c(0.03, 0.1, 0.3))
folds <- vfold_cv(d, 5)
collect_metrics(tune_grid(workflow(y ~ ., spec), folds, grid = grid, metrics = metric_set(roc_auc)))
}"""


def fit_xgboost(x, y, thread_count):
    parameters = {"objective": "binary:logistic", "max_depth": DEPTH, "nthread": thread_count}
    booster = xgboost.train(
        parameters, xgboost.QuantileDMatrix(x, y, nthread=thread_count), ROUND_COUNT
    )
    return booster.inplace_predict


def fit_lightgbm(x, y, thread_count):
    """Fit with xgboost's depth, learning rate, penalty and leaf size."""
    parameters = {
        "objective": "binary",
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "learning_rate": 0.3,
        "lambda_l2": 1,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "num_threads": thread_count,
        "verbosity": -1,
    }
    booster = lightgbm.train(parameters, lightgbm.Dataset(x, y), ROUND_COUNT)
    return partial(booster.predict, num_threads=thread_count)


def compare_fit(data_name, data, target, with_prediction=False):
    """Compare the fit, and optionally the prediction, with the fastest library and thread count."""
    x = pd.get_dummies(data.drop(columns="y")).to_numpy(float)
    y, name = (data["y"].cat.codes == 0).to_numpy(float), f"{data_name}, {len(x):,} x {x.shape[1]}"
    timing = time_call(lambda: SPEC.fit("y ~ .", data, seed=1))
    fits = {
        f"{library} on {format_count(thread_count, 'thread')}": time_call(
            partial(fit, x, y, thread_count)
        )
        for library, fit in {"xgboost": fit_xgboost, "LightGBM": fit_lightgbm}.items()
        for thread_count in {1, get_thread_limit()}
    }
    fastest = min(fits, key=fits.get)
    probabilities = timing.result.predict(data, "prob").iloc[:, 0], fits[fastest].result(x)
    assert_same_result(name, *(np.mean((p - y) ** 2) for p in probabilities), tolerance=0.01)
    yield Comparison(
        f"Boosting, {ROUND_COUNT} trees of depth {DEPTH}, {name}",
        timing,
        fastest,
        fits[fastest],
        target,
    )
    if with_prediction:
        predictions = {label: time_call(partial(fit.result, x)) for label, fit in fits.items()}
        fastest = min(predictions, key=predictions.get)
        prediction = time_call(lambda: timing.result.predict(data, "prob"))
        yield Comparison(f"Predict boosting, {name}", prediction, fastest, predictions[fastest], 2)


def compare_tuning(environment, data):
    spec = SPEC.set_args(tree_depth=tt.tune(), learn_rate=tt.tune())
    grid = pd.DataFrame({"tree_depth": [2, 4, 6] * 3, "learn_rate": np.repeat([0.03, 0.1, 0.3], 3)})
    workflow, folds = tt.workflow("y ~ .", spec), tt.vfold_cv(data, v=5, seed=1)
    timing = time_call(lambda: workflow.tune_grid(folds, grid=grid, metrics=tt.roc_auc))
    setup_code = "suppressMessages(library(tidymodels))"
    baseline = environment.time_in_r(setup_code, R_TUNING_CODE, "max(value$mean)", d=data)
    name = f"Tune boosting, 5 folds x 9 candidates, {len(data):,} x {data.shape[1] - 1}"
    assert_same_result(name, timing.result.collect_metrics()["mean"].max(), baseline.result)
    return Comparison(name, timing, "tidymodels", baseline, 8)


def compare_memory(data):
    actual = measure_memory("tt.boost_tree('classification', trees=20).fit('y ~ .', data)", data)
    setup = "import xgboost; x, y = data.drop(columns='y').to_numpy(), data['y'].cat.codes"
    baseline = measure_memory("xgboost.XGBClassifier(n_estimators=20).fit(x, y)", data, setup)
    name = f"Peak extra memory: boosting, {len(data):,} x {data.shape[1] - 1}"
    return Comparison(name, actual, "xgboost", baseline, 1, "MB")


def run_benchmarks(environment):
    cells = tt.load_data("cells").drop(columns="case").rename(columns={"class": "y"})
    credit = tt.load_data("credit_data").rename(columns={"Status": "y"})
    large = generate_numeric_data(300_000)
    yield from compare_fit("cells", cells, 3)
    yield from compare_fit("numeric", generate_numeric_data(10_000), 3, with_prediction=True)
    yield from compare_fit("credit", credit, 2)
    yield from compare_fit("indicators", generate_factor_data(10_000, factor_count=18), 2)
    yield from compare_fit("numeric", large, 1.5, with_prediction=True)
    yield compare_memory(large)
    if (environment := environment.filter_by_r_package("xgboost")).rscripts:
        yield compare_tuning(environment, cells)
