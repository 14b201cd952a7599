"""The xgboost engine, which tidytree computes: R's results, departures, and the library."""

import pickle
import sys
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.generated_data import add_missing_values, generate_factor_data
from tests.support.recorded_results import load_recorded_results
from tidytree.core.rcompat.random import RandomStream, resolve_stream
from tidytree.models.engines import xgboost as xgboost_engine


def generate_recorded_data(case):
    """Return the rows of ``generate_rows`` in boosting.R, with the outcome and the weights."""
    u = RandomStream(1).draw_uniform(8 * case["row_count"]).reshape(8, -1)
    x1, x2, x3, b = u[0] * 7 - 3, np.floor(u[1] * 20) / 4, u[2] * u[2], (u[4] < 0.3) * 1.0
    codes = (u[3] * 4).astype(int)
    signal = x1 * x3 + x2 / 2 - b + (codes == 1) + 3 * u[5]
    if case["has_missing"]:
        x1[u[6] < 0.1], codes[(u[6] > 0.8) & (signal > 3)] = np.nan, -1
    outcomes = {
        "binary": pd.Categorical((signal > 3).astype(int)),
        "multiclass": pd.Categorical(np.digitize(signal, [2, 3.5])),
        "count": np.floor(abs(signal)),
    }
    f, y = pd.Categorical.from_codes(codes, list("abcd")), outcomes.get(case["outcome"], signal)
    return pd.DataFrame({"x1": x1, "x2": x2, "x3": x3, "f": f, "b": b, "y": y, "w": 0.5 + 2 * u[7]})


@pytest.mark.parametrize("case", load_recorded_results("boosting"), ids=lambda case: case["seed"])
def test_fit_matches_r(case):
    data = generate_recorded_data(case)
    spec = tt.boost_tree(**case["arguments"]).set_engine("xgboost", **dict(case["options"]))
    tt.set_seed(case["seed"])
    weights = "w" if case["is_weighted"] else None
    fitted = spec.fit("y ~ x1 + x2 + x3 + f + b", data[6:], case_weights=weights)
    assert_allclose(resolve_stream(None, "test").draw_uniform(1), case["next_uniform"], rtol=1e-7)
    predictions = fitted.predict(data[:6], "prob" if spec.mode == "classification" else "numeric")
    assert_allclose(predictions, case["predictions"], rtol=2e-6, atol=1e-6)
    assert dict(fitted.vi().to_numpy()) == pytest.approx(case["importance"], abs=1e-6)


def generate_mixed_data(class_count):
    data = generate_factor_data(300, 2, class_count)[["x0", "x1", "x2", "x3", "x4", "y"]]
    data = data.assign(x1=data["x1"].cat.as_ordered(), x4=data["x4"].round(1))
    return add_missing_values(data).assign(
        is_high=data["y"] > data["y"].min() if class_count else data["y"] > 1
    )


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (0, {}),
        (0, {"objective": "count:poisson"}),
        (0, {"objective": "reg:quantileerror", "quantile_alpha": 0.2}),
        (2, {"stop_iter": 2, "validation": 0.3, "scale_pos_weight": 2}),
        (3, {"mtry": 5, "sample_size": 0.8}),
    ],
)
def test_converted_booster_predicts_as_the_fit(class_count, options):
    data = generate_mixed_data(class_count)
    data = data if class_count else data.assign(y=data["y"].abs())
    data = data.drop(columns=["x1", "is_high"]).rename(columns={"x2": "größe<[2]"})
    spec = tt.boost_tree("classification" if class_count else "regression").set_args(**options)
    fitted = spec.fit("y ~ .", data[:200], seed=1)
    booster = fitted.extract_fit_engine().booster
    assert booster.feature_names == ["x0a", "x0b", "x0c", "größe__2_", "x3", "x4"]
    indicators = pd.get_dummies(data["x0"], dtype=float).mask(data["x0"].isna(), axis=0)
    actual = booster.inplace_predict(np.column_stack([indicators, data.iloc[:, 1:4]]))
    expected = fitted.predict(data, "prob" if class_count else "numeric").to_numpy()
    assert_allclose(actual, expected if class_count > 2 else expected[:, 0], rtol=1e-5)


def test_extracted_trees_add_up_to_the_predictions():
    data = generate_mixed_data(0)
    fitted = tt.boost_tree("regression", trees=6).set_args(base_score=0).fit("y ~ .", data)
    trees = list(map(fitted.extract_fit_engine().tree, range(6)))
    assert {"x0", "x1", "is_high"} <= {name for tree in trees for name in tree.frame["var"]}
    assert_allclose(sum(tree.predict(data) for tree in trees), fitted.predict(data))


def test_extracted_tree_prints_levels_and_short_thresholds():
    data = pd.DataFrame({"x": [0.1, 0.7] * 30, "group": list("aabbcc") * 10})
    data["y"] = 8.0 * (data["x"] > 0.5) + 4 * (data["group"] == "b")
    spec = tt.boost_tree("regression", tree_depth=2)
    tree = spec.fit("y ~ .", data).extract_fit_engine().tree(0)
    assert tree.splits["left"].tolist() == ["x< 0.7", "group=a,c", "group=a,c"]


def test_engine_does_not_need_the_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    data = generate_mixed_data(2)
    fitted = tt.boost_tree("classification").fit("y ~ .", data)
    assert pickle.loads(pickle.dumps(fitted)).predict(data).equals(fitted.predict(data))
    assert "library" not in repr(fitted)


@pytest.mark.parametrize(
    ("option", "value"),
    [("objective", "reg:absoluteerror"), ("tree_method", "exact"), ("eval_metric", "mphe")],
)
def test_printout_names_the_option_that_needs_the_library(option, value):
    spec = tt.boost_tree("regression", trees=3, stop_iter=2).set_args(**{option: value})
    fitted = spec.fit("y ~ .", generate_mixed_data(0))
    assert f"xgboost library, because of '{option}={value}'" in repr(fitted)
    assert_allclose(fitted.vi()["Importance"].sum(), 1)


@pytest.mark.parametrize(("offset", "step"), [(20240110, 1), (1.7e15, 1), (1, 1e-9), (0, 1e60)])
def test_fit_separates_values_that_float32_merges(offset, step):
    data = pd.DataFrame({"x": offset + step * np.arange(5.0).repeat(8)})
    data = pd.concat([data, pd.DataFrame({"x": [-5.0] * 8})]).assign(y=np.arange(6.0).repeat(8))
    fitted = tt.boost_tree("regression", trees=40).fit("y ~ x", data)
    assert_allclose(fitted.predict(data)[".pred"], data["y"], atol=0.01)


def test_fit_merges_values_that_differ_only_by_float64_rounding():
    data = pd.DataFrame({"x": [0.1 + 0.2, 0.3] * 10, "y": [0.0, 1.0] * 10})
    assert tt.boost_tree("regression").fit("y ~ x", data).predict(data)[".pred"].nunique() == 1


@pytest.mark.parametrize(("offset", "scale"), [(0, 2.0**-30), (0, 2.0**80), (1e10, 1)])
def test_fit_is_equivariant_when_the_outcome_is_beyond_float32(offset, scale):
    data, spec = generate_mixed_data(0), tt.boost_tree("regression", tree_depth=2)
    expected = spec.fit("y ~ .", data).predict(data)
    fitted = spec.fit("y ~ .", data.assign(y=offset + scale * data["y"]))
    assert_allclose((fitted.predict(data) - offset) / scale, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "count:poisson"}, "the outcome to be a number of at least 0"),
        ({"objective": "reg:logistic"}, "the outcome to be a number from 0 to 1"),
        ({"objective": "reg:quantileerror"}, "needs quantile_alpha"),
        ({"objective": "multi:softprob"}, "needs mode to be 'classification'"),
        ({"quantile_alpha": 0.5}, "only with objective='reg:quantileerror'"),
        ({"learn_rate": 1e30}, "diverged"),
    ],
)
def test_error_names_the_setting_that_does_not_suit_the_outcome(options, message):
    with pytest.raises(tt.TidytreeError, match=message):
        tt.boost_tree("regression").set_args(**options).fit("y ~ .", generate_mixed_data(0))


def test_tuning_bins_each_resample_once(monkeypatch):
    bin_features = Mock(wraps=xgboost_engine.bin_features)
    monkeypatch.setattr(xgboost_engine, "bin_features", bin_features)
    spec = tt.boost_tree("regression", trees=tt.tune(), tree_depth=tt.tune())
    grid = pd.DataFrame({"trees": [2, 4, 3], "tree_depth": [1, 1, 2]})
    spec.tune_grid("y ~ x0 + x2", tt.vfold_cv(generate_mixed_data(0), v=2, seed=1), grid=grid)
    assert bin_features.call_count == 2
