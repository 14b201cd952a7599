import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from tests.support.tree_data import CREDIT_DATA, LINEAR_DATA
from tidytree import bag_tree, recipe, rpart, workflow
from tidytree.tree.cart import bagging

REGRESSION_SPEC = bag_tree("regression").set_engine("rpart", times=6)


def test_bagged_tree_has_full_sample_and_reproduces_rpart_on_it():
    data = LINEAR_DATA.head(60).assign(w=[1.0] * 3 + [0.0] * 57)
    tree = REGRESSION_SPEC.fit("y ~ a", data, "w", seed=1).extract_fit_engine().tree(0)
    leaves = tree.frame.query("var == '<leaf>'").sort_values("yval")
    sample = data.head(3).sort_values("y")
    sample = sample.loc[sample.index.repeat(leaves["n"])]
    expected = rpart("y ~ a", sample, cp=0, minsplit=2, xval=0)
    assert len(sample) == len(data)
    columns = ["node", "var", "n", "dev", "yval"]
    pd.testing.assert_frame_equal(tree.frame[columns], expected.frame[columns])


def test_bagging_neither_samples_nor_scores_zero_weight_rows():
    outlier_mask = LINEAR_DATA.index < 100
    data = LINEAR_DATA.assign(y=LINEAR_DATA["y"].mask(outlier_mask, 1e6), w=~outlier_mask)
    model = REGRESSION_SPEC.fit("y ~ .", data, "w", seed=1)
    assert model.predict(data)[".pred"].max() < 100
    assert model.glance()["oob_mse"].item() < 2


def test_bagging_reports_no_out_of_bag_error_when_rows_are_upsampled():
    data = LINEAR_DATA.head(100).assign(y=["a"] * 10 + ["b"] * 90)
    steps = recipe("y ~ .", data).step_upsample("y", seed=1)
    fitted = workflow(steps, bag_tree("classification")).fit(data, seed=1)
    assert np.isnan(fitted.extract_fit_engine().out_of_bag["error"])


def test_bagging_importance_ranks_informative_predictors_first():
    importance = REGRESSION_SPEC.fit("y ~ .", LINEAR_DATA, seed=1).vi()
    assert importance["Variable"].tolist()[:2] == ["a", "b"]


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
def test_bagged_tree_routes_missing_value_by_surrogate():
    a = LINEAR_DATA["a"]
    data = LINEAR_DATA.assign(a=a.mask(a.index < 5), copy=a.mask(a.index >= 495))
    model = REGRESSION_SPEC.set_args(tree_depth=1).fit("y ~ copy + a", data, seed=1)
    tree = model.extract_fit_engine().tree(0)
    primary, surrogate = tree.splits["var"]
    assert tree.path({primary: np.nan, surrogate: 1.0})["by"].tolist() == ["root", "surrogate"]
    assert "Surrogate splits" in tree.summary()


def test_workspace_reuse_leaves_no_state_from_previous_tree(monkeypatch):
    with parallel_config(n_jobs=1):
        actual = REGRESSION_SPEC.fit("Age ~ .", CREDIT_DATA, seed=1).extract_fit_engine()
    monkeypatch.setattr(bagging, "Workspace", lambda: None)
    expected = REGRESSION_SPEC.fit("Age ~ .", CREDIT_DATA, seed=1).extract_fit_engine()
    for index in range(len(actual)):
        actual_arrays, expected_arrays = (x.tree(index)._data.arrays for x in (actual, expected))
        for name in ("covers", "values", "splits", "level_branches"):
            assert (
                getattr(actual_arrays, name).tobytes() == getattr(expected_arrays, name).tobytes()
            )
