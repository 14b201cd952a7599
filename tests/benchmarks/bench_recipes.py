"""Recipes against scikit-learn's transformers."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler

from tests.benchmarks.timing import Comparison, assert_same_result, time_call
from tidytree import all_nominal_predictors, all_numeric_predictors, recipe

NUMERIC, NOMINAL = all_numeric_predictors(), all_nominal_predictors()


def generate_mixed_data(row_count, numeric_count, nominal_count, missing_proportion=0.05):
    rng = np.random.default_rng(1)
    columns = {f"x{index}": rng.normal(size=row_count) for index in range(numeric_count)}
    for index in range(nominal_count):
        columns[f"g{index}"] = rng.choice(list("abcdefgh"), row_count)
    frame = pd.DataFrame(columns)
    missing_mask = rng.random(frame.shape) < missing_proportion
    return frame.mask(missing_mask).assign(y=rng.normal(size=row_count))


def run_recipe(data):
    imputed = recipe("y ~ .", data).step_impute_median(NUMERIC).step_impute_mode(NOMINAL)
    return imputed.step_normalize(NUMERIC).step_dummy(NOMINAL).prep().bake(data)


def run_column_transformer(data):
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = OneHotEncoder(drop="first", sparse_output=False)
    nominal = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    transformers = [
        ("numeric", numeric, list(data.filter(regex="^x"))),
        ("nominal", nominal, list(data.filter(regex="^g"))),
    ]
    return ColumnTransformer(transformers).fit(data).transform(data)


def compare_step(name, data, add_step, transformer):
    predictors = data.drop(columns="y")
    timing = time_call(lambda: add_step(recipe("y ~ .", data)).prep().bake(data))
    baseline = time_call(lambda: transformer.fit(predictors).transform(predictors))
    # Only magnitudes are compared: a component's sign is arbitrary, and R imputes with Gower's
    # distance.
    magnitude = np.mean(abs(timing.result.drop(columns="y").to_numpy()))
    assert_same_result(name, magnitude, np.mean(abs(baseline.result)), 0.01)
    return Comparison(name, timing, f"scikit-learn {type(transformer).__name__}", baseline, 2)


def compare_recipe(data, dtype_name="text"):
    name = f"Impute, normalize, dummy: {len(data):,} x 20, {dtype_name} labels"
    timing = time_call(partial(run_recipe, data))
    baseline = time_call(partial(run_column_transformer, data))
    # R's standard deviation divides by n - 1.
    assert_same_result(name, timing.result.drop(columns="y"), baseline.result, 1 / len(data))
    return Comparison(name, timing, "scikit-learn ColumnTransformer", baseline, 2)


def run_benchmarks(environment):
    text = generate_mixed_data(400_000, 15, 5)
    yield compare_recipe(text)
    yield compare_recipe(
        text.astype(dict.fromkeys(text.filter(regex="^g"), "category")), "categorical"
    )
    yield compare_recipe(generate_mixed_data(501, 15, 5))

    narrow = time_call(partial(run_recipe, generate_mixed_data(1000, 180, 20)))
    wide = time_call(partial(run_recipe, generate_mixed_data(1000, 1800, 200)))
    name = "Impute, normalize, dummy: 1,000 x 2,000"
    yield Comparison(name, wide, "ten times 200 columns", 10 * narrow, 0.8)

    complete = generate_mixed_data(100_000, 20, 0, missing_proportion=0)
    yield compare_step(
        "Yeo-Johnson: 100,000 x 20",
        complete,
        lambda empty_recipe: empty_recipe.step_YeoJohnson(NUMERIC),
        PowerTransformer(standardize=False),
    )
    yield compare_step(
        "Principal components: 100,000 x 20",
        complete,
        lambda empty_recipe: empty_recipe.step_pca(NUMERIC, options={"center": True}),
        PCA(5, svd_solver="full"),
    )
    yield compare_step(
        "Nearest-neighbor imputation: 10,000 x 10",
        generate_mixed_data(10_000, 10, 0),
        lambda empty_recipe: empty_recipe.step_impute_knn(NUMERIC),
        KNNImputer(),
    )
