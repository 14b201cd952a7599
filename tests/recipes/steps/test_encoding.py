import numpy as np
import pandas as pd
import pytest

from tests.support.recipe_builders import build_recipe
from tidytree import TidytreeError, TidytreeWarning, recipe


@pytest.mark.parametrize(
    ("x", "expected_names"),
    [
        (["a", "a b", "a-b", "c d"], ["x_a b", "x_a-b", "x_c.d"]),
        (pd.Categorical([0, 1, 2]), ["x_X1", "x_X2"]),
        (pd.Categorical([False, True]), ["x_TRUE."]),
        (pd.Categorical(["", "<5", "é", "if"], ["", "<5", "é", "if"]), ["x_X.5", "x_é", "x_if."]),
        (pd.Categorical(["s", "m", "l"], ["s", "m", "l"], ordered=True), ["x_1", "x_2"]),
    ],
)
def test_step_dummy_uses_r_names_unless_they_conflict(x, expected_names):
    assert list(build_recipe(x=x).step_dummy("x").prep().bake(None)) == ["y", *expected_names]


def test_step_dummy_warns_and_creates_no_column_when_factor_has_one_level():
    with pytest.warns(TidytreeWarning, match="no column for 'x'"):
        assert list(build_recipe(x=["a", "a"]).step_dummy("x").prep().bake(None)) == ["y"]


def test_step_dummy_warns_and_returns_missing_values_when_level_is_unseen():
    trained = build_recipe(x=["a", "b"]).step_dummy("x").prep()
    with pytest.warns(TidytreeWarning, match="'x' has 'z' in 1 row"):
        assert trained.bake(pd.DataFrame({"x": ["z", "b"]}))["x_b"].isna().tolist() == [True, False]


def test_step_dummy_rejects_large_identifier_column():
    with pytest.raises(TidytreeError, match=r"(?s)those of 'x'.*update_role"):
        build_recipe(x=pd.Categorical(np.arange(40_000))).step_dummy("x").prep()


@pytest.mark.parametrize(("row_count", "level_count"), [(5, 200_000), (50_000, 50_000)])
def test_step_dummy_error_reports_size_when_limit_is_exceeded(row_count, level_count):
    data = pd.DataFrame({"g": pd.Categorical(range(row_count), range(level_count)), "h": "a"})
    message = f"{level_count + 1:,} levels in {row_count:,} rows.*of 'g';"
    with pytest.raises(TidytreeError, match=message):
        recipe(data).step_dummy("g", "h").prep()
