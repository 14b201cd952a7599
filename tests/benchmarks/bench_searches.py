"""Grids and searches against R, many small resamples, and racing against the full grid."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call
from tests.support.subprocesses import run_python

TIMED_RESAMPLE_COUNT, MEMORY_RESAMPLE_COUNT = 500, 10_000
MAX_MEGABYTES = 500

R_SEARCH_SETUP = """
suppressMessages(for (name in c("parsnip", "workflows", "rsample", "tune", "yardstick"))
  library(name, character.only = TRUE))
flow <- workflow(y ~ ., decision_tree("regression", cost_complexity = tune(), min_n = tune()))
set.seed(1)
folds <- vfold_cv(data, 3)
"""
PEAK_MEMORY_SCRIPT = """
import sys, pandas as pd, tidytree as tt
resamples = tt.bootstraps(pd.read_pickle(sys.argv[1]), int(sys.argv[2]), seed=1)
tt.decision_tree("classification").fit_resamples("y ~ .", resamples, metrics=tt.accuracy)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def load_small_data(environment):
    if environment.data_directory:
        weather = environment.load_tutorial_data("us_weather").rename(columns={"snow_factor": "y"})
        return "weather", weather[["drybulbtemp_min", "drybulbtemp_max", "location", "y"]]
    credit = tt.load_data("credit_data").rename(columns={"Status": "y"})
    return "credit", credit[["Seniority", "Amount", "Records", "y"]]


def bootstrap_with_tidytree(data, cp):
    resamples = tt.bootstraps(data, TIMED_RESAMPLE_COUNT, seed=1)
    tree_spec = tt.decision_tree("classification", cost_complexity=cp)
    return tree_spec.fit_resamples("y ~ .", resamples, metrics=tt.accuracy).collect_metrics()


def bootstrap_with_sklearn(x, y):
    rng, scores = np.random.default_rng(1), []
    for _ in range(TIMED_RESAMPLE_COUNT):
        indices = rng.integers(len(y), size=len(y))
        out_of_bag_mask = np.bincount(indices, minlength=len(y)) == 0
        # These are rpart's default node sizes. scikit-learn cannot stop early at rpart's cp.
        tree = DecisionTreeClassifier(min_samples_split=20, min_samples_leaf=7)
        predictions = tree.fit(x[indices], y[indices]).predict(x[out_of_bag_mask])
        scores.append((predictions == y[out_of_bag_mask]).mean())
    return np.mean(scores)


def measure_peak_megabytes(data):
    """Return the peak resident memory of a new process, including libraries. Linux only."""
    with tempfile.TemporaryDirectory() as directory:
        data.to_pickle(path := Path(directory, "data.pkl"))
        output = run_python("-c", PEAK_MEMORY_SCRIPT, path, str(MEMORY_RESAMPLE_COUNT)).stdout
    return int(output) * 1024 / 1e6


def compare_racing():
    """Race candidates that cannot share a fit, because they differ in min_n or mtry."""
    forest = tt.rand_forest("regression", trees=50, mtry=tt.tune(), min_n=tt.tune())
    workflow = tt.workflow("compressive_strength ~ .", forest)
    folds = tt.vfold_cv(tt.load_data("concrete"), v=10, repeats=2, seed=1)
    options = {"grid": 25, "metrics": tt.rmse, "seed": 1}
    timing = time_call(lambda: workflow.tune_race_anova(folds, **options))
    baseline = time_call(lambda: workflow.tune_grid(folds, **options))
    race_best, grid_best = timing.result.show_best().iloc[0], baseline.result.show_best().iloc[0]
    assert race_best["mean"] <= grid_best["mean"] + grid_best["std_err"], (race_best, grid_best)
    name = "Race 25 forests on 20 resamples, to within 1 SE"
    return Comparison(name, timing, "tune_grid", baseline, 2)


def compare_bootstraps(environment, cp=0.01):
    data_name, data = load_small_data(environment)
    x = pd.get_dummies(data.drop(columns="y")).to_numpy(np.float32)
    baseline = time_call(partial(bootstrap_with_sklearn, x, pd.factorize(data["y"])[0]))
    timing = time_call(partial(bootstrap_with_tidytree, data, cp), 3)
    shape = f"{data_name}, {len(data):,} x {data.shape[1] - 1}"
    name = f"A tree at cp {cp} on {TIMED_RESAMPLE_COUNT:,} bootstrap samples, {shape}"
    assert_same_result(name, timing.result["mean"], baseline.result, 0.02)
    return Comparison(name, timing, "scikit-learn", baseline, 12)


def compare_grid(environment, name, size):
    parameters = tt.penalty(), tt.mixture(), tt.min_n()
    timing = time_call(lambda: getattr(tt, name)(*parameters, size=size, seed=1))
    r_call = f"set.seed(1); {name}(penalty(), mixture(), min_n(), size = {size})"
    baseline = environment.time_in_r(
        "suppressWarnings(library(dials)); options(lifecycle_verbosity = 'quiet')",
        r_call,
        "sum(value$mixture * value$min_n)",
    )
    assert_same_result(name, timing.result["mixture"] @ timing.result["min_n"], baseline.result)
    return Comparison(f"{name}: {size} candidates", timing, "dials", baseline, 2)


def compare_iterative_search(environment, name, control, tolerance):
    data = tt.load_data("concrete").rename(columns={"compressive_strength": "y"})
    spec = tt.decision_tree("regression", cost_complexity=tt.tune(), min_n=tt.tune())
    search = getattr(tt.workflow("y ~ .", spec), name)
    folds, options = tt.vfold_cv(data, 3, seed=1), {"metrics": tt.rmse, "control": control}
    timing = time_call(lambda: search(folds, iter=10, initial=5, seed=1, **options))
    baseline = environment.time_in_r(
        R_SEARCH_SETUP + ("library(finetune)" if name == "tune_sim_anneal" else ""),
        f"set.seed(1); {name}(flow, folds, iter = 10, initial = 5, metrics = metric_set(rmse))",
        "min(collect_metrics(value)$mean)",
        data=data,
    )
    best_score = timing.result.collect_metrics()["mean"].min()
    assert_same_result(name, best_score, baseline.result, tolerance)
    return Comparison(f"{name}: a tree on concrete", timing, "tidymodels", baseline, 20)


def run_benchmarks(environment):
    if environment.rscripts:
        for name in "grid_latin_hypercube", "grid_max_entropy", "grid_space_filling":
            yield compare_grid(environment, name, 50)
        # The two Gaussian processes select different candidates.
        yield compare_iterative_search(environment, "tune_bayes", None, 0.05)
    if (available := environment.filter_by_r_package("finetune")).rscripts:
        control = tt.control_sim_anneal(verbose_iter=False)
        yield compare_iterative_search(available, "tune_sim_anneal", control, 0.05)
    yield compare_bootstraps(environment)
    yield compare_bootstraps(environment, cp=0.02)
    data_name, data = load_small_data(environment)
    name = f"Peak memory, a tree on {MEMORY_RESAMPLE_COUNT:,} bootstraps, {data_name}"
    yield Comparison(name, measure_peak_megabytes(data), "the limit", MAX_MEGABYTES, 1, "MB")
    yield compare_racing()
