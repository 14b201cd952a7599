"""Checks that apply to the training of any step."""

import numpy as np
import pytest

from tests.support.recipe_builders import build_data_with_ids, build_recipe
from tidytree import (
    TidytreeError,
    all_nominal,
    all_numeric,
    all_outcomes,
    all_predictors,
    load_data,
    recipe,
)


@pytest.mark.parametrize("step", ["center", "scale", "normalize", "range", "impute_mean", "pca"])
def test_prep_error_counts_infinite_values_by_column(step):
    base = build_recipe(x=[1, np.inf, -np.inf], z=[1, 2, np.inf])
    with pytest.raises(TidytreeError, match=rf"step_{step}\(\).*'x' has 2, 'z' has 1"):
        getattr(base, f"step_{step}")("x", "z").prep()


def test_prep_error_names_every_non_numeric_column():
    untrained = recipe("species ~ .", load_data("penguins")).step_scale(all_predictors())
    message = r"step_scale\(\) needs numeric.*'island' and 'sex' are"
    with pytest.raises(TidytreeError, match=message):
        untrained.prep()


def test_prep_rejects_selected_column_with_mixed_types():
    with pytest.raises(TidytreeError, match=r"step_dummy\(\) cannot use 'key'"):
        recipe("y ~ key", build_data_with_ids()).step_dummy("key").prep()


def test_prep_rejects_output_name_of_existing_column():
    with pytest.raises(TidytreeError, match="'x_b'"):
        build_recipe(x=["a", "b"], x_b=[5, 6]).step_dummy("x").prep()


@pytest.mark.parametrize(
    "add_steps",
    [
        lambda base: base.step_mutate(z=lambda d: d.y * 2),
        lambda base: base.step_mutate(x=lambda d: d.eval("x + y")),
        lambda base: base.step_mutate(z=lambda d: d["y"], role="id").step_mutate(w=lambda d: d.z),
        lambda base: base.step_interact("~ x:y"),
        lambda base: base.step_pca(all_numeric()),
        lambda base: base.step_impute_linear("x", impute_with=all_outcomes()),
        lambda base: base.step_impute_knn("x", impute_with="y"),
        lambda base: base.step_cut("y", breaks=2).step_dummy(all_nominal()),
    ],
)
def test_prep_rejects_predictor_derived_from_outcome(add_steps):
    with pytest.raises(TidytreeError, match=r"step_\w+\(\) would build .* from the outcome"):
        add_steps(build_recipe(x=[1.0, 3, 2, 7])).prep()
