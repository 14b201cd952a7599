"""Baking, summarizing and printing a `TrainedRecipe`."""

import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.support.recipe_builders import (
    build_data_with_ids,
    build_recipe,
    build_recipe_with_ids,
    train_design,
)
from tidytree import (
    TidytreeError,
    TrainedRecipe,
    all_nominal_predictors,
    all_numeric_predictors,
    all_outcomes,
    recipe,
    starts_with,
)


@pytest.fixture
def data():
    return build_data_with_ids()


def test_trained_recipe_exposes_only_user_members():
    public_names = {name for name in dir(TrainedRecipe) if not name.startswith("_")}
    assert public_names == {
        *("bake", "tidy", "summary", "save", "to_sql_query", "pipe", "update_role_requirements"),
        *("input_roles", "roles"),
    }


def test_bake_passes_through_unused_columns_without_requiring_them(data):
    untrained = build_recipe_with_ids().step_center(all_numeric_predictors())
    untrained = untrained.step_mutate(z=lambda d: d.x)
    trained = untrained.prep()
    for baked in (trained.bake(data), trained.bake(None)):
        assert_frame_equal(
            baked[["key", "large_id", "g", "y"]], data[["key", "large_id", "g", "y"]]
        )
    assert list(trained.bake(data[["g", "x"]])) == ["x", "g", "z"]
    assert set(train_design(untrained, data)[0]._predictor_inputs) == {"x", "g"}


def test_bake_returns_every_column_when_recipe_has_no_steps(data):
    assert_frame_equal(recipe("y ~ .", data).prep().bake(None), data)


def test_bake_does_not_require_removed_columns(data):
    trained, _ = train_design(recipe("y ~ .", data).step_rm("key", "large_id", "g"), data)
    assert trained._predictor_inputs == ("x",)
    assert list(trained.bake(data[["x"]])) == ["x"]


def test_bake_error_names_every_absent_predictor(data):
    with pytest.raises(TidytreeError, match=r"bake\(\) cannot find the columns 'x' and 'g'"):
        build_recipe_with_ids().step_center("x").prep().bake(data[["y"]])


def test_bake_rejects_text_when_training_column_was_numeric():
    with pytest.raises(TidytreeError, match="'x' is text but was numeric"):
        build_recipe(x=[1, 2]).step_center("x").prep().bake(pd.DataFrame({"x": ["1"]}))


def test_bake_returns_unfragmented_frame_when_data_is_wide():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(20, 2000))).assign(g=["a", "b"] * 10)
    untrained = recipe("`0` ~ .", data).step_dummy(all_nominal_predictors())
    baked = untrained.step_normalize(all_numeric_predictors()).prep().bake(data)
    with warnings.catch_warnings(action="error"):
        baked["extra"] = 1.0
    assert baked[7].std() == pytest.approx(1)


@pytest.mark.parametrize("skip", [False, True])
def test_transformed_outcome_is_optional_and_consistently_scaled(data, skip):
    untrained = build_recipe_with_ids().step_log(all_outcomes(), base=10, skip=skip)
    trained, design = train_design(untrained, data)
    assert untrained._get_untransformed_outcome() is None
    assert [step.label for step in trained._outcome_path.steps] == ["step_log()"]
    assert "y" not in trained._predictor_inputs
    assert design.outcome.values.tolist() == [0, 1, 2, 3]
    assert trained.bake(data)["y"].iloc[-1] == (1000 if skip else 3)
    assert list(trained.bake(data[["x", "g"]])) == ["x", "g"]


def test_overwritten_columns_exclude_skipped_steps(data):
    untrained = recipe("y ~ x + g", data).step_log("y", skip=True).step_center("x").step_dummy("g")
    assert untrained.prep()._get_overwritten_columns() == {"x", "g_b"}


def test_summary_and_bake_selectors_include_derived_columns(data):
    trained = data.pipe(recipe, "y ~ x + g").step_dummy("g").prep()
    assert trained.summary().iloc[-1].tolist() == ["g_b", "numeric", "predictor", "derived"]
    assert trained.summary(original=True)["type"].tolist() == ["numeric", "nominal", "numeric"]
    assert list(trained.bake(data, starts_with("g"), all_outcomes())) == ["g_b", "y"]


def test_repr_lists_columns_of_each_step():
    untrained = build_recipe_with_ids().step_dummy(all_nominal_predictors(), one_hot=True)
    trained = untrained.step_lincomb("x", starts_with("g_"), max_steps=2).prep()
    assert repr(trained).splitlines() == [
        "Recipe, trained on 4 rows",
        "Inputs  outcome: 1, predictor: 2, id: 2",
        "Steps",
        "  1. step_dummy(all_nominal_predictors(), one_hot=True)",
        "       used 'g'; created 'g_a' and 'g_b'",
        "  2. step_lincomb('x', starts_with('g_'), max_steps=2)",
        "       no columns",
    ]


@pytest.mark.parametrize(
    "add_step",
    [
        lambda rec: rec,
        lambda rec: rec.step_rm("b"),
        lambda rec: rec.step_mutate(b=lambda d: d.a, copied=lambda d: d.c),
        lambda rec: rec.step_mutate(copied=lambda d: d.a),
        lambda rec: rec.step_filter(lambda d: d.a > 0, skip=False),
    ],
)
def test_bake_returns_independent_columns_when_step_computes_matrix(add_step):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 4)), columns=list("aybc"))
    trained = add_step(recipe("y ~ .", data).step_spatialsign(all_numeric_predictors())).prep()
    # A selection of the training columns is always copied.
    expected = trained.bake(None, list(trained.roles))
    for new_data in None, data, None:
        baked = trained.bake(new_data)
        assert_frame_equal(baked, expected)
        baked.loc[:, "a"] = 7.0
        assert_frame_equal(baked.drop(columns="a"), expected.drop(columns="a"))


def test_bake_returns_copy_of_retained_data_when_recipes_share_it():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 4)), columns=list("aybc"))
    trained = recipe("y ~ .", data).update_role("c", new_role="id").step_pca("a", "b").prep()
    expected = trained.bake(None).copy()
    baked = trained.update_role_requirements("id", bake=False).bake(None)
    baked.loc[0, "PC1"] = 99
    trained.bake(None)["y"].array[0] = 99
    assert_frame_equal(trained.bake(None), expected)
