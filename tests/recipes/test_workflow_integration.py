"""Recipes in workflows: no outcome leakage, and one prediction for each row."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tidytree import (
    TidytreeError,
    all_outcomes,
    decision_tree,
    grid_regular,
    linear_reg,
    load_data,
    recipe,
    tune,
    workflow,
)
from tidytree.recipes.operations import Learned, RowChange
from tidytree.recipes.step import step_method

REGRESSION_TREE = decision_tree(min_n=2).set_mode("regression")


@pytest.fixture
def data():
    x = np.arange(1.0, 41)
    return pd.DataFrame({"x": x, "g": np.where(x > 20, "b", "a"), "y": np.where(x > 20, 100.0, 10)})


def fit_workflow(untrained, data, spec=REGRESSION_TREE):
    return workflow().add_recipe(untrained).add_model(spec).fit(data)


def step_reverse(training):
    return Learned(row_change=RowChange((), lambda table: table.take_rows(slice(None, None, -1))))


@pytest.mark.parametrize("skip", [False, True])
def test_predictions_and_truth_use_log_scale_when_outcome_is_logged(data, skip):
    fitted = fit_workflow(recipe("y ~ x", data).step_log(all_outcomes(), base=10, skip=skip), data)
    assert fitted.predict(data[["x"]])[".pred"].tolist() == [1] * 20 + [2] * 20
    augmented = fitted.augment(data)
    assert augmented["y"].equals(data["y"])
    assert augmented[".truth"].tolist() == augmented[".pred"].tolist()


@pytest.mark.parametrize(
    "add_step",
    [
        lambda base: base.pipe(step_method(step_reverse, on_rows=True)),
        lambda base: base.step_filter(lambda d: d.x > 5, skip=False),
        lambda base: base.step_filter(lambda d: (d.x > 5) | (d.y > 50), skip=False),
    ],
)
def test_predict_returns_every_row_when_steps_reorder_or_drop_rows(add_step, data):
    new_data = data.iloc[[39, 0, 25, 1]]
    predictions = fit_workflow(add_step(recipe("y ~ x", data)), data).predict(new_data[["x"]])
    assert predictions[".pred"].to_dict() == new_data["y"].to_dict()


def test_fit_raises_when_computed_predictor_reads_outcome(data):
    with pytest.raises(TidytreeError, match=r"step_mutate\(\).*outcome"):
        fit_workflow(recipe("y ~ x", data).step_mutate(z=lambda d: d.y), data)


@pytest.mark.parametrize("dtype", [str, "category"])
def test_predict_passes_unseen_levels_to_step_novel(data, dtype):
    data = data.astype({"g": dtype})
    fitted = fit_workflow(recipe("y ~ g", data).step_novel("g").step_dummy("g"), data)
    new_data = pd.DataFrame({"g": ["unseen", "b"]}).astype(dtype)
    assert fitted.predict(new_data)[".pred"].tolist() == [10, 100]


def test_predict_does_not_require_id_columns(data):
    data["key"] = [1, "1", True, None] * 10
    untrained = recipe("y ~ .", data).update_role("key", new_role="id").step_dummy("g")
    fitted = fit_workflow(untrained, data)
    assert fitted.predict(data[["g", "x"]])[".pred"].equals(data["y"].rename(".pred"))
    with pytest.raises(TidytreeError, match="needs data"):
        fitted.extract_recipe().bake(None)


@pytest.mark.parametrize("method_name", ["step_downsample", "step_upsample", "step_smote"])
def test_class_balancing_preserves_integer_class_labels(method_name):
    data = pd.DataFrame({"x": [*range(30), *range(100, 110)], "y": [0] * 30 + [1] * 10})
    untrained = getattr(recipe("y ~ x", data), method_name)("y", seed=1)
    fitted = fit_workflow(untrained, data, decision_tree(min_n=2).set_mode("classification"))
    assert fitted.predict(data[["x"]])[".pred_class"].tolist() == data["y"].tolist()


def test_extract_parameter_set_dials_returns_default_ranges():
    untrained = recipe("mpg ~ .", load_data("mtcars")).step_ns("wt", deg_free=tune("wt df"))
    grid = grid_regular(untrained.extract_parameter_set_dials(), levels=3)
    assert grid["wt df"].tolist() == [1, 8, 15]
    assert "wt df" in repr(untrained.extract_parameter_dials("wt df"))


def test_fitted_workflow_pickles_when_step_has_closure():
    cars, power = load_data("mtcars"), 2
    untrained = recipe("mpg ~ hp", cars).step_mutate(curve=lambda d: d.hp**power)
    fitted = workflow(untrained, linear_reg()).fit(cars)
    assert pickle.loads(pickle.dumps(fitted)).predict(cars).equals(fitted.predict(cars))
