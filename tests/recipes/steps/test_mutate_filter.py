import math
import pickle

import numpy as np
import pandas as pd
import pytest

from tests.support.model_files import save_and_load
from tests.support.recipe_builders import bake_training_column, build_recipe
from tests.support.sql_queries import assert_query_matches_bake
from tidytree import TidytreeError, recipe


def test_step_mutate_excludes_outcome_from_predictor_input():
    untrained = build_recipe(x=[1, 2], z=[0, 5]).step_mutate(total=lambda d: d.sum(axis=1))
    assert untrained.prep().bake(pd.DataFrame({"x": [1], "z": [9]}))["total"].item() == 10
    assert bake_training_column(untrained, "total") == [1, 7]


@pytest.mark.parametrize(
    "function",
    [
        lambda d: d.x.rank(),
        lambda d: d.x.ffill(),
        lambda d: d.x.apply(math.erf).clip(upper=d.x.apply(math.erf).quantile(0.9)),
    ],
)
def test_step_mutate_rejects_untraced_function_that_is_not_row_wise(function):
    with pytest.raises(TidytreeError, match=r"step_mutate\(\) computes different values of 'z'"):
        build_recipe(x=[0.1, 0.9, 0.2, 0.3, None, 0.5, 0.4]).step_mutate(z=function).prep()


def test_step_filter_allows_batch_function_only_when_skipped():
    untrained = build_recipe(x=[1, 1, 2])
    assert len(untrained.step_filter(lambda d: ~d.x.duplicated()).prep().bake(None)) == 2
    with pytest.raises(TidytreeError, match=r"step_filter\(\).*\.duplicated\(\)"):
        untrained.step_filter(lambda d: ~d.x.duplicated(), skip=False).prep()


def test_step_mutate_keeps_captured_values_but_cannot_be_saved_when_untraced(tmp_path):
    factors = {"erf": 2}
    untrained = build_recipe(x=[0, 9]).step_mutate(z=lambda d: d.x.apply(math.erf) * factors["erf"])
    trained = untrained.prep()
    factors["erf"] = 3
    assert pickle.loads(pickle.dumps(trained)).bake(pd.DataFrame({"x": [9]})).z.item() == 2
    with pytest.raises(TidytreeError, match=r"step_mutate\(\).*'z'.*\.apply\(\)"):
        trained.save(tmp_path / "recipe.tidytree")


def test_traced_steps_keep_training_statistics_after_saving_and_pickling():
    trained = (
        build_recipe(x=[1, 2, 6])
        .step_filter(pd.col("x") > 0, lambda d: d.x < 10 * d.x.max(), skip=False)
        .step_mutate(
            z=lambda d: d.x - d.x.mean(),
            w=pd.col("x").clip(upper=pd.col("x").max()).pipe(pd.cut, [0, 2, 6], labels=["a", "b"]),
            total=lambda d: sum(d.x for _ in range(250)),
        )
        .prep()
    )
    for copy in (trained, save_and_load(trained), pickle.loads(pickle.dumps(trained))):
        baked = copy.bake(pd.DataFrame({"x": [-1, 10, 70]}))
        assert baked[["z", "w", "total"]].to_numpy().tolist() == [[7, "b", 2500]]


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_step_mutate_exports_parts_of_split_text(dialect):
    parts = {f"part{i}": lambda d, i=i: d.x.str.split(", ").str[i] for i in range(3)}
    trained = build_recipe(x=["a, b, c", "d"]).step_mutate(**parts).prep()
    new_data = pd.DataFrame({"x": ["é, , c, d", "", None, "a, ", "a,b"]})
    assert_query_matches_bake(trained, new_data, dialect)


def test_step_mutate_rejects_statistic_of_outcome():
    untrained = build_recipe(x=[1, 2]).step_mutate(z=lambda d: d.groupby("x").y.transform("mean"))
    with pytest.raises(TidytreeError, match="from the outcome"):
        untrained.prep()


def test_step_mutate_rejects_code_string_but_not_label():
    untrained = build_recipe(x=[1, 2])
    assert untrained.step_mutate(z="north-east").prep().bake(None).z[0] == "north-east"
    with pytest.raises(TidytreeError, match="string of code for 'z'"):
        untrained.step_mutate(z="log(x) / 2").prep()


def test_step_mutate_rejects_new_text_that_is_not_a_number():
    trained = build_recipe(x=["1", "2.5"]).step_mutate(x=lambda d: d.x.astype(float)).prep()
    with pytest.raises(TidytreeError, match="'x' has 1 value that cannot be converted"):
        trained.bake(pd.DataFrame({"x": ["3", "three", None]}))


def test_step_mutate_computes_sequentially_and_preserves_training_levels():
    trained = (
        build_recipe(x=[1, 2, 3])
        .step_mutate(one=1, z=lambda d: d.x + d.one, x=lambda d: d.z.astype("category"))
        .step_dummy("x")
        .prep()
    )
    baked = trained.bake(pd.DataFrame({"x": [3]}))
    assert baked.iloc[0].to_dict() == {"one": 1, "z": 4, "x_X3": 0, "x_X4": 1}


def test_step_mutate_error_names_column_when_function_raises():
    with pytest.raises(TidytreeError, match=r"step_mutate\(\) could not compute 'z'.*absent"):
        build_recipe(x=[1]).step_mutate(z=lambda d: d["absent"]).prep()


def test_step_mutate_rejects_list_of_values():
    with pytest.raises(TidytreeError, match="a function or a constant for 'z'"):
        build_recipe(x=[1, 2]).step_mutate(z=[5, 6]).prep()


def test_step_filter_rejects_non_boolean_condition():
    with pytest.raises(TidytreeError, match="True or False"):
        build_recipe(x=[1]).step_filter("x > 0").prep()


@pytest.mark.parametrize(("skip", "expected_index"), [(True, "abcd"), (False, "bd")])
def test_step_filter_drops_new_rows_only_when_not_skipped(skip, expected_index):
    data = pd.DataFrame({"x": [1, 2, np.nan, 4], "y": [1, 2, 3, 4]}, index=list("abcd"))
    trained = recipe("y ~ x", data).step_filter(lambda d: d.x > 1, skip=skip).prep()
    assert "".join(trained.bake(data).index) == expected_index
    assert "".join(trained.bake(None).index) == "bd"


def test_step_mutate_matches_assign_when_functions_read_and_replace_earlier_columns():
    data = pd.DataFrame({"x": [1.5, 2.5], "z": [0.5, 5.5]})
    functions = {
        "a": lambda d: d.x + d.z,
        "x": lambda d: d.z * 3,
        "b": lambda d: d.x + d.a,
        "z": lambda d: d.z + 1,
    }
    trained = recipe("~ .", data).step_mutate(**functions).prep()
    for baked in trained.bake(None), trained.bake(data), save_and_load(trained).bake(data):
        pd.testing.assert_frame_equal(baked, data.assign(**functions))
