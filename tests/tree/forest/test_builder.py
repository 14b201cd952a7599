"""Properties of the forest builder, where it departs from ranger or R's results cannot reach."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from tests.support.tree_data import CREDIT_DATA, LINEAR_DATA
from tidytree import TidytreeError, rand_forest
from tidytree.tree.forest import builder


def fit_forest(data, mode="regression", formula="y ~ .", trees=1, mtry=None, min_n=None, **options):
    spec = rand_forest(mode, trees=trees, mtry=mtry, min_n=min_n).set_engine("ranger", **options)
    return spec.fit(formula, data, seed=1)


def fit_stump(data, mode, **options):
    options |= {"replace": False, "sample_fraction": 1, "max_depth": 1, "min_n": 1}
    return fit_forest(data, mode, **options)


def compute_loss(y, left_mask):
    """Return the sum of squares of `y`, or of its class indicators, within the two groups."""
    values = (pd.get_dummies(y) if y.dtype == "str" else y.to_frame()).to_numpy(float)
    return sum(mask.sum() * values[mask].var(axis=0).sum() for mask in (left_mask, ~left_mask))


def generate_outcome(rng, signal, class_count):
    y = signal + rng.normal(size=len(signal))
    return pd.Series(pd.qcut(y, class_count, labels=False)).astype(str) + "c" if class_count else y


def get_stump_sides(fitted, data):
    return fitted.extract_fit_engine().tree(0).predict(data, "node")[".pred_node"].to_numpy() == 2


@pytest.mark.parametrize("class_count", [0, 2, 4])
@pytest.mark.parametrize("min_bucket", [1, 15])
@pytest.mark.parametrize("seed", range(3))
def test_split_is_best_threshold_and_missing_direction(class_count, min_bucket, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, 60).astype(float)
    data = pd.DataFrame(
        {"x": x, "z": 0.0, "y": generate_outcome(rng, x > 1 + 4 * seed, class_count)}
    )
    data.loc[rng.random(60) < (x + 1) / 25, "x"] = np.nan
    x, missing_mask = data["x"].to_numpy(), data["x"].isna().to_numpy()
    expected = min(
        compute_loss(data["y"], (x <= threshold) | (missing_mask & missing_goes_left))
        for threshold in range(12)
        for missing_goes_left in (False, True)
        if min((x <= threshold).sum(), (x > threshold).sum()) >= min_bucket
    )
    mode = "classification" if class_count else "regression"
    fitted = fit_stump(data, mode, mtry=2, min_bucket=min_bucket)
    assert compute_loss(data["y"], get_stump_sides(fitted, data)) == pytest.approx(expected)


@pytest.mark.parametrize("class_count", [0, 2])
@pytest.mark.parametrize("engine_limit", [0, 16])
def test_partition_finds_best_subset_of_levels_and_missing(class_count, engine_limit, monkeypatch):
    monkeypatch.setattr(
        "tidytree.models.engines.random_forests._MAX_ENUMERATED_LEVELS", engine_limit
    )
    rng = np.random.default_rng(class_count)
    codes = rng.integers(-1, 5, 80)
    # Most declared levels have no rows, so the split lists only some.
    levels = pd.Categorical.from_codes(
        np.where(codes < 0, -1, 9 * codes), [f"g{i}" for i in range(50)]
    )
    y = generate_outcome(rng, rng.normal(size=6)[codes], class_count)
    data = pd.DataFrame({"g": levels, "z": 0.0, "y": y})
    expected = min(
        compute_loss(data["y"], np.isin(codes, subset))
        for size in range(1, 4)
        for subset in combinations(range(-1, 5), size)
    )
    mode = "classification" if class_count else "regression"
    fitted = fit_stump(data, mode, mtry=2, respect_unordered_factors="partition")
    assert compute_loss(data["y"], get_stump_sides(fitted, data)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{}, {"splitrule": "extratrees"}, {"respect_unordered_factors": "partition"}]
)
@pytest.mark.parametrize(("mode", "outcome"), [("classification", "Home"), ("regression", "Age")])
def test_prediction_routes_training_rows_to_the_leaves_that_they_trained(mode, outcome, options):
    missing_mask = np.random.default_rng(0).random(CREDIT_DATA.shape) < 0.2
    data = CREDIT_DATA.mask(missing_mask).assign(**{outcome: CREDIT_DATA[outcome]})
    data = data.dropna(subset=outcome)
    fitted = fit_forest(data, mode, f"{outcome} ~ .", replace=False, sample_fraction=1, **options)
    tree = fitted.extract_fit_engine().tree(0)
    expected = tree.frame.query("var == '<leaf>'").set_index("node")["n"].to_dict()
    assert tree.predict(data, "node")[".pred_node"].value_counts().to_dict() == expected


@pytest.mark.parametrize("importance", ["impurity_corrected", "permutation"])
def test_forest_is_independent_of_threads_and_chunks(importance, monkeypatch):
    def summarize_forest(thread_count):
        with parallel_config(n_jobs=thread_count):
            fitted = fit_forest(CREDIT_DATA, formula="Age ~ .", trees=9, importance=importance)
        forest = fitted.extract_fit_engine()
        results = fitted.predict(CREDIT_DATA), forest.vi(), forest.out_of_bag_predictions.dropna()
        return len(forest._chunks), [result.to_dict() for result in results]

    expected = summarize_forest(1)
    monkeypatch.setattr(builder, "_MIN_COST_PER_CHUNK", 1)
    chunk_count, results = summarize_forest(3)
    assert (expected[0], chunk_count, results) == (1, 9, expected[1])


@pytest.mark.parametrize("sample_size", [20, 120, 2_000, 50_000])
def test_split_separates_classes_with_each_binning_method(sample_size):
    x = np.random.default_rng(0).permutation(50_000)
    data = pd.DataFrame({"x": x, "y": 1.0 * (x > 30_000)})
    fitted = fit_forest(data, max_depth=1, replace=False, sample_fraction=sample_size / len(x))
    assert sorted(fitted.extract_fit_engine().tree(0).frame["yval"][1:]) == [0, 1]


@pytest.mark.parametrize("min_bucket", [1, 9])
def test_node_sizes_count_every_draw(min_bucket):
    fitted = fit_forest(
        CREDIT_DATA.dropna(), "classification", "Status ~ .", min_n=20, min_bucket=min_bucket
    )
    frame = fitted.extract_fit_engine().tree(0).frame
    leaf_mask = frame["var"] == "<leaf>"
    assert frame["n"][0] == frame["n"][leaf_mask].sum() == len(CREDIT_DATA.dropna())
    assert frame["n"][~leaf_mask].min() > 20
    assert frame["n"][leaf_mask].min() == min_bucket


def test_outcome_with_large_offset_splits_at_the_step():
    data = pd.DataFrame({"x": np.arange(40.0), "y": 1e12 + np.repeat([0.0, 10.0], 20)})
    predictions = fit_stump(data, "regression").predict(data)[".pred"]
    assert predictions.tolist() == data["y"].tolist()


@pytest.mark.parametrize("seed", [0, 2**31, 2**40])
def test_trees_differ_when_multiples_of_the_seed_repeat(seed):
    forest = fit_forest(LINEAR_DATA, trees=4, max_depth=1, seed=seed).extract_fit_engine()
    assert len({forest.tree(index).frame["yval"][0] for index in range(4)}) == 4


def test_weighted_sampling_without_replacement_rejects_negligible_weights():
    spec = rand_forest("regression", trees=1).set_engine("ranger", replace=False)
    weights = np.where(LINEAR_DATA.index % 10, 1e-9, 1.0)
    with pytest.raises(TidytreeError, match="almost all the case weight"):
        spec.fit("y ~ .", LINEAR_DATA, weights)
