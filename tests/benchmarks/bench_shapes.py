"""Trees on data of many shapes, against the faster of scikit-learn and R."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tidytree as tt
from tests.benchmarks.bench_trees import compute_training_score, time_rpart
from tests.benchmarks.timing import Comparison, time_call
from tests.support.generated_data import (
    add_missing_values,
    generate_factor_data,
    generate_numeric_data,
    split_xy,
)


def generate_data_sets():
    generate_numeric = partial(generate_numeric_data, seed=3)
    generate_factors = partial(generate_factor_data, seed=3)
    yield "2 classes, 1,000 x 20", generate_numeric(1000)
    yield "regression, 1,000 x 20", generate_numeric(1000, class_count=0)
    yield "10 classes, 50,000 x 20", generate_numeric(50_000, class_count=10)
    yield "missing values, 50,000 x 20", add_missing_values(generate_numeric(50_000))
    yield "rounded regression, 50,000 x 20", generate_numeric(50_000, class_count=0).round(1)
    yield "12 factors, 50,000 x 20", generate_factors(50_000)
    yield "12 factors, 10 classes, 50,000 x 20", generate_factors(50_000, class_count=10)
    incomplete_factors = add_missing_values(generate_factors(50_000, 20, class_count=0))
    yield "20 factors with missing values, regression, 50,000 rows", incomplete_factors
    yield "wide, 500 x 2,000", generate_numeric(500, 2000)


def prepare_sklearn(data):
    """Return scikit-learn's tree and its data.

    It splits factors natively, except with more than two classes, where it gets their codes.
    """
    is_classification = data["y"].dtype == "category"
    tree_class = DecisionTreeClassifier if is_classification else DecisionTreeRegressor
    tree = tree_class(max_depth=10, min_samples_split=20, min_samples_leaf=7)
    factor_names = list(data.drop(columns="y").select_dtypes("category"))
    if factor_names and (not is_classification or data["y"].nunique() == 2):
        return tree.set_params(categorical_features=factor_names), data
    codes = {name: data[name].cat.codes.replace(-1, np.nan) for name in factor_names}
    return tree, data.assign(**codes)


def compare_fit_and_augment(environment, shape, data):
    mode = "classification" if data["y"].dtype == "category" else "regression"
    spec = tt.decision_tree(mode, cost_complexity=0, tree_depth=10)
    name, workflow = f"a tree: {shape}", tt.workflow("y ~ .", spec)
    estimator, encoded = prepare_sklearn(data)
    x, y = split_xy(encoded)
    timing = time_call(lambda: workflow.fit(data, seed=1))
    fitted, baselines = timing.result, {"scikit-learn": time_call(lambda: estimator.fit(x, y))}
    score_deficit = compute_training_score(estimator, encoded) - compute_training_score(
        fitted, data
    )
    assert score_deficit <= 0.05, (name, score_deficit)
    if environment.rscripts:
        baselines["rpart"] = time_rpart(environment, name, fitted, data, depth=10)
    fastest_name = min(baselines, key=baselines.get)
    yield Comparison(f"Fit {name}", timing, fastest_name, baselines[fastest_name], 2)

    def augment_with_sklearn():
        predict = estimator.predict_proba if spec.mode == "classification" else estimator.predict
        return pd.concat([pd.DataFrame(predict(x)), data], axis=1)

    timing, baseline = time_call(lambda: fitted.augment(data)), time_call(augment_with_sklearn)
    yield Comparison(f"Augment with {name}", timing, "scikit-learn", baseline, 2)


def run_benchmarks(environment):
    for shape, data in generate_data_sets():
        yield from compare_fit_and_augment(environment, shape, data)
