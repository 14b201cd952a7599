"""Creating resamples and reading the indices of every split, against scikit-learn and rsample."""

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
)

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call

ROW_COUNT = 1_000_000


def compute_mean_sizes(index_pairs):
    """Return the mean sizes of the analysis sets and of the assessment sets."""
    sizes = [(len(analysis), len(assessment)) for analysis, assessment in index_pairs]
    return np.mean(sizes, axis=0)


def iterate_index_pairs(resamples):
    return ((split.analysis_rows, split.assessment_rows) for split in resamples)


def compare_scheme(data, scheme, splitter, groups=None, tolerance=1e-4):
    codes = data["y"].array.codes
    timing = time_call(lambda: compute_mean_sizes(iterate_index_pairs(scheme(data))))
    baseline = time_call(lambda: compute_mean_sizes(splitter.split(data, codes, groups)))
    name = f"{scheme(data).description}, 1M rows"
    assert_same_result(name, timing.result, baseline.result, tolerance)
    return Comparison(name, timing, f"scikit-learn {type(splitter).__name__}", baseline, 2)


def compare_group_bootstraps(environment, data):
    timing = time_call(
        lambda: compute_mean_sizes(iterate_index_pairs(tt.group_bootstraps(data, "site", seed=1)))
    )
    r_call = "set.seed(1); lapply(group_bootstraps(d, site)$splits, complement)"
    baseline = environment.time_in_r("library(rsample)", r_call, "mean(lengths(value))", d=data)
    name = f"25 bootstraps of {data['site'].nunique():,} groups"
    assert_same_result(name, timing.result[1], baseline.result)
    return Comparison(name, timing, "rsample", baseline, 2)


def compare_regression_intervals(environment):
    data = tt.load_data("concrete").rename(columns={"compressive_strength": "y"})
    timing = time_call(lambda: tt.reg_intervals("y ~ .", data, times=200, seed=1))
    r_call = "set.seed(1); reg_intervals(y ~ ., d, times = 200)"
    baseline = environment.time_in_r("library(rsample)", r_call, "sum(value$.upper)", d=data)
    name = "reg_intervals, 200 bootstraps of concrete"
    assert_same_result(name, timing.result[".upper"].sum(), baseline.result)
    return Comparison(name, timing, "rsample", baseline, 2)


def run_benchmarks(environment):
    rng = np.random.default_rng(1)
    y = pd.Categorical.from_codes(rng.integers(0, 3, ROW_COUNT), ["a", "b", "c"])
    data = pd.DataFrame({"y": y, "site": rng.integers(0, 10_000, ROW_COUNT)})
    shuffle_options = {"shuffle": True, "random_state": 1}
    yield compare_scheme(data, tt.vfold_cv(), KFold(10, **shuffle_options))
    yield compare_scheme(data, tt.vfold_cv(strata="y"), StratifiedKFold(10, **shuffle_options))
    yield compare_scheme(data, tt.group_vfold_cv(group="site", v=10), GroupKFold(10), data["site"])
    splitter = StratifiedShuffleSplit(5, test_size=0.25)
    yield compare_scheme(data, tt.mc_cv(times=5, strata="y"), splitter)
    # scikit-learn takes a proportion of the groups, and R of the rows.
    scheme, splitter = tt.group_mc_cv(group="site", times=5), GroupShuffleSplit(5, test_size=0.25)
    yield compare_scheme(data, scheme, splitter, data["site"], 0.01)

    if environment.rscripts:
        small = data.head(5000)
        timing = time_call(
            lambda: compute_mean_sizes(iterate_index_pairs(tt.bootstraps(small, 2000)))
        )
        r_call = "lapply(bootstraps(d, 2000)$splits, complement)"
        baseline = environment.time_in_r(
            "library(rsample)", r_call, "mean(lengths(value))", d=small
        )
        name = "2,000 bootstraps of 5,000 rows"
        assert_same_result(name, timing.result[1], baseline.result, 0.002)
        yield Comparison(name, timing, "rsample", baseline, 2)
        yield compare_group_bootstraps(environment, small.assign(site=np.arange(5000) // 10))
        yield compare_regression_intervals(environment)
