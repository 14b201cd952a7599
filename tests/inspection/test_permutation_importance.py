import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from tests.support.recorded_results import load_recorded_results
from tidytree import (
    decision_tree,
    linear_reg,
    load_data,
    mn_log_loss,
    nearest_neighbor,
    recipe,
    workflow,
)
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError

CARS = load_data("mtcars")[["mpg", "disp", "wt", "hp", "qsec"]]


@pytest.mark.parametrize(
    "expected", load_recorded_results("tree_exports")["permuted"], ids=lambda case: case["metric"]
)
def test_permutation_importance_matches_r_when_seed_is_equal(expected):
    fitted = decision_tree("regression", min_n=5).fit("mpg ~ wt + hp + qsec", CARS)
    options = {"metric": expected["metric"], "type": expected["type"], "nsim": 3, "seed": 3}
    table = fitted.vi("permute", train=CARS, **options)
    assert table["Variable"].tolist() == expected["Variable"]
    for name in ("Importance", "StDev"):
        assert table[name].tolist() == pytest.approx(expected[name], rel=1e-9)
    with parallel_config(n_jobs=1):
        pd.testing.assert_frame_equal(fitted.vi("permute", data=CARS, **options), table)


def test_permutation_importance_uses_raw_columns_and_transformed_outcome_of_workflow():
    data = pd.DataFrame({"x": np.arange(50.0), "noise": np.tile([1.0, 2.0], 25)})
    data["y"] = np.exp(data["x"] / 10)
    steps = recipe("y ~ .", data).step_log("y").step_poly("x")
    fitted = workflow().add_recipe(steps).add_model(linear_reg()).fit(data)
    scores = fitted.vi("permute", data=data, seed=1).set_index("Variable")["Importance"]
    assert 1 < scores["x"] < 3
    assert scores["noise"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_permutation_importance_is_equal_when_only_changed_rows_are_predicted(metric, monkeypatch):
    penguins = load_data("penguins").assign(constant=1.0)
    fitted = decision_tree("classification").fit(
        "island ~ species + sex + body_mass_g + constant", penguins
    )
    tables = []
    for fraction in 0, 1:
        name = "tidytree.inspection.permutation_importance._MAX_CHANGED_FRACTION"
        monkeypatch.setattr(name, fraction)
        tables.append(fitted.vi("permute", data=penguins, metric=metric, nsim=2, seed=1))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert tables[0]["Importance"][0] > 0


def test_permutation_importance_accepts_any_metric_when_engine_has_no_importance():
    penguins = load_data("penguins").dropna()
    fitted = nearest_neighbor().set_mode("classification").fit("species ~ . - island", penguins)
    with pytest.raises(TidytreeTypeError, match="method='permute'"):
        fitted.vi()
    for metric in (None, "roc_auc", mn_log_loss):
        table = fitted.vi("permute", data=penguins, metric=metric, seed=1)
        assert table["Variable"][0] == "bill_length_mm"
        assert table["Importance"][0] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs data to permute"),
        ({"data": CARS, "metric": "rsme"}, "Did you mean"),
        ({"data": CARS, "metric": "accuracy"}, "cannot score regression"),
        ({"data": CARS, "feature_names": ["disp"]}, "reads no such column"),
        ({"data": CARS.drop(columns="mpg")}, "cannot find the column 'mpg'"),
        ({"data": CARS, "pred_wrapper": print}, "no argument 'pred_wrapper'"),
    ],
)
def test_permutation_importance_raises_when_option_is_invalid(options, message):
    with pytest.raises((TidytreeValueError, TidytreeTypeError), match=message):
        linear_reg().fit("mpg ~ wt", CARS).vi("permute", **options)
