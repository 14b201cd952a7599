import numpy as np
import pandas as pd
import pytest

from tidytree import TidytreeError, recipe, set_seed
from tidytree.core.dataframes.conversion import read_table


@pytest.fixture
def imbalanced_data():
    x = np.arange(40.0)
    return pd.DataFrame({"x": x, "z": 2 * x, "y": ["majority"] * 30 + ["minority"] * 10})


@pytest.mark.parametrize(
    ("step", "arguments", "expected_counts"),
    [
        ("downsample", {}, [10, 10]),
        ("downsample", {"under_ratio": 1.55}, [15, 10]),
        ("upsample", {}, [30, 30]),
        ("upsample", {"over_ratio": 0.5}, [30, 15]),
        ("smote", {"neighbors": 2}, [30, 30]),
    ],
)
def test_sampling_step_balances_only_training_data(
    step, arguments, expected_counts, imbalanced_data
):
    def train_recipe(seed):
        set_seed(seed)
        return getattr(recipe("y ~ .", imbalanced_data), f"step_{step}")("y", **arguments).prep()

    baked = train_recipe(1).bake(None)
    assert baked["y"].value_counts().sort_index().tolist() == expected_counts
    assert ((baked["x"] >= 30) == (baked["y"] == "minority")).all()
    assert np.allclose(baked["z"], 2 * baked["x"])
    assert baked.equals(train_recipe(1).bake(None))
    assert not baked.equals(train_recipe(2).bake(None))
    assert train_recipe(1).bake(imbalanced_data).equals(imbalanced_data)


def test_step_smote_error_names_class_with_too_few_rows(imbalanced_data):
    with pytest.raises(TidytreeError, match=r"more than 10 rows.*'minority'"):
        recipe("y ~ .", imbalanced_data).step_smote("y", neighbors=10).prep()


@pytest.mark.parametrize("step", ["step_upsample", "step_smote"])
def test_oversampling_retains_every_row(step, imbalanced_data):
    imbalanced_data.loc[3, "y"] = None
    baked = getattr(recipe("y ~ .", imbalanced_data), step)("y", over_ratio=0.5, seed=1).prep()
    assert set(baked.bake(None)["x"]) >= set(imbalanced_data["x"])


def test_step_downsample_retains_every_class_when_target_size_rounds_to_zero(imbalanced_data):
    trained = recipe("y ~ .", imbalanced_data).step_downsample("y", under_ratio=0.05).prep()
    assert trained.bake(None)["y"].tolist() == ["majority", "minority"]


def test_design_records_source_of_added_rows(imbalanced_data):
    def build_design(step):
        sampled = getattr(recipe("y ~ .", imbalanced_data), step)("y", seed=1)
        return sampled._train_design(read_table(imbalanced_data, ["x", "z", "y"], ""), None, "")[1]

    upsampled = build_design("step_upsample").take_rows(np.arange(59, 0, -2))
    assert upsampled.source_rows.tolist() == upsampled.predictors["x"].values.tolist()
    assert build_design("step_smote").source_rows.tolist() == [*range(40), *[-1] * 20]
    assert build_design("step_downsample").source_rows is None


@pytest.mark.parametrize("weighted_steps", [False, True])
@pytest.mark.parametrize("step", ["step_downsample", "step_upsample", "step_smote"])
def test_sampling_step_ignores_zero_weight_rows(step, weighted_steps, imbalanced_data):
    untrained = getattr(recipe("y ~ .", imbalanced_data), step)("y", seed=1)
    table, weights = read_table(imbalanced_data, imbalanced_data, "fit()"), np.arange(40.0) % 4
    _, actual = untrained._train_design(table, weights, "fit()", weighted_steps)
    _, expected = untrained._train_design(
        table.take_rows(weights > 0), weights[weights > 0], "fit()", weighted_steps
    )
    np.testing.assert_array_equal(actual.predictors["x"].values, expected.predictors["x"].values)
    np.testing.assert_array_equal(actual.weights, expected.weights)
