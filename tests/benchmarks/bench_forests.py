"""Random forests against ranger, scikit-learn and tidymodels."""

from functools import partial

from joblib import cpu_count
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, measure_memory, time_call
from tests.support.generated_data import (
    add_missing_values,
    generate_factor_data,
    generate_numeric_data,
    split_xy,
)

# The call that parsnip makes, but on every core.
RANGER_CALL = """ranger(x = x, y = d$y, num.trees = {tree_count}, probability = is.factor(d$y),
  num.threads = {thread_count}, verbose = FALSE, seed = 1)"""
RANGER_SETUP = "library(ranger); x <- d[names(d) != 'y']"
R_TUNING_CODE = """
forest_spec <- rand_forest("classification", mtry = tune(), min_n = tune()) |>
  set_engine("ranger", num.threads = {thread_count})
set.seed(1)
collect_metrics(tune_grid(workflow(y ~ ., forest_spec), vfold_cv(d, v = 5), grid = 5))
"""
# Rows, columns and trees.
SHAPES = (500, 5, 500), (2_000, 20, 200), (500, 2_000, 100), (20_000, 20, 30), (200_000, 50, 4)


def generate_data_sets(row_count, column_count):
    for kind, class_count in ("regression", 0), ("2 classes", 2), ("5 classes", 5):
        data = generate_numeric_data(row_count, max(column_count, 8), class_count, seed=5)
        data = data[[*data.columns[:column_count], "y"]]
        yield kind, data
        if class_count < 5 and column_count < row_count:
            # ranger's wrong sums for missing values make large regression trees take minutes each.
            if class_count or row_count < 1_000:
                yield f"{kind}, missing values", add_missing_values(data)
            factors = generate_factor_data(row_count, 20, class_count, seed=5)
            yield (
                f"{kind}, factors",
                data.assign(**factors.iloc[:, : column_count * 3 // 5].iloc[:, :20]),
            )


def create_spec(data, tree_count):
    mode = "classification" if data["y"].dtype == "category" else "regression"
    return tt.rand_forest(mode, trees=tree_count).set_engine("ranger", seed=1)


def format_ranger_call(tree_count):
    return RANGER_CALL.format(tree_count=tree_count, thread_count=cpu_count())


def compare_with_ranger(environment, shape, data, tree_count, target):
    name = f"Forest of {tree_count} trees, {shape}"
    timing = time_call(partial(create_spec(data, tree_count).fit, "y ~ .", data))
    call = format_ranger_call(tree_count)
    baseline = environment.time_in_r(RANGER_SETUP, call, "value$prediction.error", d=data)
    scores = timing.result.extract_fit_engine().out_of_bag
    # R parses some decimals to another double, and ranger's sums for missing values are wrong.
    if not data.isna().any(axis=None):
        assert_same_result(name, scores.get("brier", scores.get("mse")), baseline.result, 0.01)
    return Comparison(name, timing, "ranger", baseline, target)


def compare_with_sklearn(class_count):
    data, test = (generate_numeric_data(20_000, 20, class_count, seed) for seed in (0, 1))
    estimator = (RandomForestClassifier if class_count else RandomForestRegressor)(
        100, max_features="sqrt", min_samples_split=11 if class_count else 6, n_jobs=-1
    )
    shape = f"20,000 x 20, {'2 classes' if class_count else 'regression'}"
    timing = time_call(partial(create_spec(data, 100).fit, "y ~ .", data))
    baseline = time_call(partial(estimator.fit, *split_xy(data)))
    yield Comparison(f"Forest of 100 trees, {shape}", timing, "scikit-learn", baseline, 5)
    fitted = timing.result
    for row_count in 100, 20_000:
        x = split_xy(test)[0].head(row_count)
        timing, baseline = (time_call(partial(model.predict, x)) for model in (fitted, estimator))
        name = f"Predict {row_count:,} rows with a forest of 100 trees, {shape}"
        yield Comparison(name, timing, "scikit-learn", baseline, 4)


def compare_tuning(environment):
    data = tt.load_data("cells").drop(columns="case").rename(columns={"class": "y"}).head(1000)

    def tune_forest():
        forest_spec = tt.rand_forest("classification", mtry=tt.tune(), min_n=tt.tune())
        tt.set_seed(1)
        flow = tt.workflow("y ~ .", forest_spec)
        return flow.tune_grid(tt.vfold_cv(data, v=5), grid=5).collect_metrics()

    name, timing = "Tune a forest, 5 folds x 5 candidates, 1,000 cells", time_call(tune_forest)
    code, setup = (
        R_TUNING_CODE.format(thread_count=cpu_count()),
        "suppressMessages(library(tidymodels))",
    )
    baseline = environment.time_in_r(setup, code, "max(value$mean)", d=data)
    assert_same_result(name, timing.result["mean"].max(), baseline.result)
    return Comparison(name, timing, "tidymodels, ranger on all cores", baseline, 5)


def compare_peak_memory(environment, kind, data):
    statement = f"tt.rand_forest({create_spec(data, 1).mode!r}, trees=100).fit('y ~ .', data)"
    baseline = environment.measure_memory_in_r(RANGER_SETUP, format_ranger_call(100), d=data)
    name = f"Peak extra memory: forest of 100 trees, 20,000 x 20, {kind}"
    return Comparison(name, measure_memory(statement, data), "ranger", baseline, 1, "MB")


def run_benchmarks(environment):
    yield from compare_with_sklearn(2)
    yield from compare_with_sklearn(0)
    if not (environment := environment.filter_by_r_package("ranger")).rscripts:
        return
    for row_count, column_count, tree_count in SHAPES:
        target = 5 if row_count == 20_000 else 4
        for kind, data in generate_data_sets(row_count, column_count):
            shape = f"{row_count:,} x {column_count:,}, {kind}"
            yield compare_with_ranger(environment, shape, data, tree_count, target)
    yield compare_tuning(environment)
    for kind, class_count in ("regression", 0), ("2 classes", 2):
        yield compare_peak_memory(environment, kind, generate_numeric_data(20_000, 20, class_count))
