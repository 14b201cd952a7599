"""Resampling equals fitting each split separately, whatever levels the held-out rows have."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidytree as tt

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

SAVE_PREDICTIONS = tt.control_resamples(save_pred=True)


def generate_data(seed):
    """Return data with missing values, and with text levels that occur in one row."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(["a", "m", None, *rng.choice(["b", "k", "t"], 42)])
    x = rng.normal(size=45)
    y = np.exp(x / 2 + (labels == "k") + rng.normal(0, 0.3, 45))
    x[rng.choice(45, 2)] = y[rng.choice(45, 2)] = np.nan
    return pd.DataFrame({"x": x, "g": labels, "w": rng.integers(1, 4, 45), "y": y})


RECIPE = tt.recipe("y ~ x + g", generate_data(0)).step_impute_mean("x")
TREE = tt.decision_tree("regression", min_n=4)
WORKFLOWS = {
    "integer": tt.workflow(RECIPE.step_integer("g"), tt.linear_reg()).add_case_weights("w"),
    "dummy": tt.workflow(RECIPE.step_dummy("g"), tt.linear_reg(penalty=0.1).set_engine("glmnet")),
    "novel": tt.workflow(RECIPE.step_novel("g").step_integer("g").step_log("y"), TREE),
    "other": tt.workflow(RECIPE.step_other("g", threshold=1).step_integer("g"), tt.linear_reg()),
    "ordered": tt.workflow(
        RECIPE.step_string2factor("g", ordered=True).step_dummy("g"), tt.linear_reg()
    ),
    "formula": tt.workflow("log(y) ~ scale(x) + g", TREE).add_case_weights("w"),
    "columns": tt.workflow("y ~ x + g", TREE),
}


@pytest.mark.parametrize(("seed", "name"), list(enumerate(WORKFLOWS)))
def test_resampling_equals_fitting_each_split(seed, name):
    flow, folds = WORKFLOWS[name], tt.vfold_cv(generate_data(seed), 3, seed=seed)
    results = flow.fit_resamples(folds, metrics=tt.rmse, control=SAVE_PREDICTIONS)
    tables = [flow.fit(fold.analysis()).augment(fold.assessment()) for fold in folds]
    expected = pd.concat(tables).sort_index()[[".pred", ".resid"]]
    assert_allclose(results.augment()[[".pred", ".resid"]], expected)
    expected_scores = [np.sqrt((table[".resid"] ** 2).mean()) for table in tables]
    assert_allclose(results.collect_metrics(False)[".estimate"], expected_scores)


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ I(2 * x) + g"])
def test_unseen_level_is_scored_as_reference_level_when_engine_rejects_it(formula):
    data = generate_data(1).dropna()
    data = pd.concat([data[data["g"] != "a"], data[data["g"] == "a"]], ignore_index=True)
    split = tt.initial_time_split(data, 0.9)
    flow = tt.workflow(formula, tt.linear_reg(penalty=0.05).set_engine("glmnet"))
    with pytest.warns(tt.TidytreeWarning, match="with the reference level of 'g'"):
        results = flow.fit_resamples(tt.manual_rset([split], ["a"]), control=SAVE_PREDICTIONS)
    expected = flow.fit(split.training()).predict(split.testing().replace({"g": {"a": "b"}}))
    assert_allclose(results.collect_predictions()[".pred"], expected[".pred"])
