"""Steps that extract or encode features, against scikit-learn's closest estimators and pandas."""

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import FastICA
from sklearn.ensemble import BaggingRegressor
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import Normalizer, TargetEncoder
from sklearn.tree import DecisionTreeRegressor

from tests.benchmarks.timing import Comparison, assert_same_result, time_call
from tidytree import all_predictors, recipe

ROW_COUNT = 100_000


def compare_step(name, data, step, arguments, estimator, run_estimator, summarize, tolerance):
    """Time training and applying `step`. `summarize` must agree on both sides' matrices."""
    x, y = data.drop(columns="y"), data["y"]
    columns = arguments.pop("columns", all_predictors())

    def run_step():
        untrained = getattr(recipe("y ~ .", data), f"step_{step}")(columns, **arguments)
        return untrained.prep().bake(None)

    timing, baseline = time_call(run_step), time_call(lambda: run_estimator(estimator, x, y))
    actual = timing.result.drop(columns="y").to_numpy(float)
    name = f"{name}: {len(x):,} x {x.shape[1]}"
    assert_same_result(name, summarize(actual), summarize(np.asarray(baseline.result)), tolerance)
    return Comparison(name, timing, f"scikit-learn {type(estimator).__name__}", baseline, 2)


def fit_and_transform(estimator, x, y):
    return estimator.fit(x, y).transform(x)


def hash_labels(hasher, x, y):
    return np.hstack([hasher.transform([label] for label in x[name]).toarray() for name in x])


def impute_first_column(estimator, x, y):
    x = x.to_numpy(copy=True)
    missing_mask = np.isnan(x[:, 0])
    estimator.fit(x[~missing_mask, 1:], x[~missing_mask, 0])
    x[missing_mask, 0] = estimator.predict(x[missing_mask, 1:])
    return x


def compare_with_pandas(name, data, add_step, compute_columns):
    """Time applying a trained step to `data`, against `DataFrame.assign` of the same columns."""
    trained = add_step(recipe("~ .", data)).prep()
    timing = time_call(lambda: trained.bake(data))
    baseline = time_call(lambda: data.assign(**compute_columns(data)))
    name = f"{name}: {len(data):,} rows"
    assert_same_result(name, *(x.result.select_dtypes("number") for x in (timing, baseline)))
    return Comparison(name, timing, "pandas", baseline, 2)


def compare_column_steps(numbers, labels):
    seconds = pd.to_timedelta(np.arange(ROW_COUNT) * 997, "s")
    yield compare_with_pandas(
        "Time of day",
        pd.DataFrame({"t": pd.Timestamp("2024-01-01") + seconds}),
        lambda empty: empty.step_time("t"),
        lambda d: {unit: getattr(d.t.dt, unit) for unit in ("hour", "minute", "second")},
    )
    yield compare_with_pandas(
        "Regular expression",
        labels[["g0"]],
        lambda empty: empty.step_regex("g0", pattern=r"(?i)L\w+ \d*7"),
        lambda d: {"match": d.g0.str.contains(r"(?i)L\w+ \d*7").astype(int)},
    )
    yield compare_with_pandas(
        "Lags",
        numbers[["x0", "x1"]],
        lambda empty: empty.step_lag("x0", "x1", lag=(1, 2, 7)),
        lambda d: {f"{name}_{lag}": d[name].shift(lag) for name in d for lag in (1, 2, 7)},
    )
    functions = {
        "ratio": lambda d: np.log1p(d.x0.abs()) / (1 + d.x1.clip(0, 3)),
        "bonus": lambda d: d.x0.where(d.g0.str.upper().str.endswith("7"), 0),
    }
    yield compare_with_pandas(
        "Traced functions",
        numbers[["x0", "x1"]].join(labels.g0),
        lambda empty: empty.step_mutate(**functions),
        lambda d: functions,
    )


def run_benchmarks(environment):
    rng = np.random.default_rng(1)
    mixed = rng.laplace(size=(ROW_COUNT, 5)) @ rng.normal(size=(5, 20))
    numbers = pd.DataFrame(mixed + rng.normal(0, 0.1, mixed.shape)).add_prefix("x")
    numbers["y"] = numbers.x0 - numbers.x1 + rng.normal(size=ROW_COUNT)
    levels = [f"level {index}" for index in range(200)]
    labels = pd.DataFrame(rng.choice(levels, (ROW_COUNT, 5))).add_prefix("g").assign(y=numbers.y)
    incomplete = numbers.head(ROW_COUNT // 10).copy()
    incomplete.loc[::10, "x0"] = np.nan

    yield from compare_column_steps(numbers, labels)
    # The signs of components are arbitrary, and so is the order of independent ones.
    yield compare_step(
        *("Partial least squares", numbers, "pls", {"num_comp": 4}),
        *(PLSRegression(4), fit_and_transform, np.abs, 1e-6),
    )
    yield compare_step(
        *("Independent components", numbers, "ica", {"seed": 1}),
        *(FastICA(5, whiten_solver="eigh", random_state=1), fit_and_transform),
        *(lambda sources: np.sort(np.abs(sources).mean(axis=0)), 1e-3),
    )
    yield compare_step(
        *("Spatial sign", numbers, "spatialsign", {}),
        *(Normalizer(), fit_and_transform, np.asarray, 1e-12),
    )
    yield compare_step(
        *("Likelihood encoding", labels, "lencode_glm", {}),
        *(TargetEncoder(smooth=0), fit_and_transform, np.asarray, 1e-9),
    )
    # The two hash functions have different seeds.
    yield compare_step(
        *("Hashed indicators", labels, "dummy_hash", {}),
        *(FeatureHasher(32, input_type="string"), hash_labels),
        *(lambda indicators: np.abs(indicators).sum(axis=1), 0),
    )
    # rpart's default complexity parameter is a fraction of the outcome's variance.
    tree = DecisionTreeRegressor(
        min_samples_split=20, min_samples_leaf=7, min_impurity_decrease=0.01 * numbers.x0.var()
    )
    yield compare_step(
        *("Bagged-tree imputation", incomplete, "impute_bag", {"columns": "x0", "seed_val": 1}),
        *(BaggingRegressor(tree, 25, n_jobs=-1, random_state=1), impute_first_column),
        *(lambda imputed: imputed[::10, 0].std(), 0.05),
    )
