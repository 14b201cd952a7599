"""Fitting and predicting with one tree."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call
from tests.support.generated_data import generate_numeric_data, generate_wide_data, split_xy


def create_fit_functions(data, depth=30, min_n=20):
    """Return functions that fit the same unpruned tree with tidytree and with scikit-learn."""
    is_classification = data["y"].dtype.kind != "f"
    mode = "classification" if is_classification else "regression"
    spec = tt.decision_tree(mode, cost_complexity=0, tree_depth=depth, min_n=min_n)
    estimator = (DecisionTreeClassifier if is_classification else DecisionTreeRegressor)(
        max_depth=depth, min_samples_split=min_n, min_samples_leaf=max(round(min_n / 3), 1)
    )
    return partial(spec.fit, "y ~ .", data), partial(estimator.fit, *split_xy(data))


def compute_training_score(model, data):
    """Return the accuracy or the explained variance of a tidytree or scikit-learn `model`."""
    x, y = split_xy(data)
    predictions = np.squeeze(np.asarray(model.predict(x)))
    if y.dtype.kind == "f":
        return 1 - np.var(predictions - y) / np.var(y)
    return np.mean(predictions == y)


def compare_tree_fit(environment, name, data, target, depth=30, min_n=20):
    """Yield the comparison with scikit-learn, which has `target`, and that with rpart."""
    timing, baseline = map(time_call, create_fit_functions(data, depth, min_n))
    scores = [compute_training_score(model, data) for model in (timing.result, baseline.result)]
    assert_same_result(name, *scores, tolerance=0.005)
    yield Comparison(name, timing, "scikit-learn", baseline, target)
    if environment.rscripts:
        yield Comparison(
            name,
            timing,
            "rpart",
            time_rpart(environment, name, timing.result, data, depth, min_n),
            2,
        )


def time_rpart(environment, name, fitted, data, depth, min_n=20):
    """Return the timing of rpart without cross-validation, after checking that the fits agree."""
    call = f"rpart(y ~ ., d, cp = 0, maxdepth = {depth}, minsplit = {min_n}, xval = 0)"
    timing = environment.time_in_r("library(rpart)", call, "nrow(value$frame)", d=data)
    assert_same_result(name, len(fitted.extract_fit_engine().frame), timing.result, 0.01)
    return timing


def compare_large_tree(environment):
    name, data = "Tree, 400,000 x 20, depth 10", generate_numeric_data(400_000)
    return compare_tree_fit(environment, name, data, 50, depth=10)


def compare_full_tree(environment):
    data_name, data = load_wide_data(environment)
    return compare_tree_fit(environment, f"Full tree, {data_name}", data, 6, min_n=2)


def load_wide_data(environment):
    """Return a description and the land-cover data or, without it, data of the same shape."""
    if environment.data_directory:
        land = environment.load_tutorial_data("land").rename(columns={"type": "y"})
        return "land cover, 675 x 147", land
    return "generated, 675 x 147", generate_wide_data()


def compare_memory(name, data, timing):
    peak, limit = timing.peak_megabytes, 3 * data.memory_usage().sum() / 1e6
    return Comparison(f"Peak extra memory: {name}", peak, "3x the data", limit, 1, "MB")


def compare_tree_predictions():
    x, _ = split_xy(generate_numeric_data(1_000_000, seed=1))
    classes, numbers = generate_numeric_data(100_000), generate_numeric_data(30_000, class_count=0)
    cases = [("a tree", classes, 10), ("a deep regression tree", numbers, 30)]
    for model_name, data, depth in cases:
        fitted, estimator = (fit_model() for fit_model in create_fit_functions(data, depth))
        for size, new_data in [("a million rows", x), ("one row", x.head(1))]:
            name = f"Predict {size} with {model_name}"
            timing = time_call(partial(fitted.predict, new_data))
            baseline = time_call(partial(estimator.predict, new_data))
            actual, expected = timing.result.iloc[:, 0], baseline.result
            match_mask = np.isclose(actual, expected) if data is numbers else actual == expected
            # The libraries break ties between splits differently.
            assert_same_result(name, np.mean(match_mask), 1, 0.01)
            yield Comparison(name, timing, "scikit-learn", baseline, 5)


def time_many_levels():
    rng = np.random.default_rng(0)
    levels = rng.integers(40, size=4000)
    classes = (levels + (rng.random(4000) < 0.5) * rng.integers(3, size=4000)) % 3
    data = pd.DataFrame({"f": levels, "y": classes}).astype(str)
    return time_call(lambda: tt.rpart("y ~ f", data))


def run_benchmarks(environment):
    yield from (comparisons := list(compare_large_tree(environment)))
    large = generate_numeric_data(400_000)
    yield compare_memory("tree, 400,000 x 20", large, comparisons[0].tidytree_cost)
    name, numeric = "Regression tree, 200,000 x 20, depth 10", generate_numeric_data(200_000, 20, 0)
    yield from compare_tree_fit(environment, name, numeric, 12, depth=10)
    yield from compare_full_tree(environment)
    yield Comparison("Tree on 40 levels, 3 classes", time_many_levels(), "the limit", 1, 1)
    yield from compare_tree_predictions()
