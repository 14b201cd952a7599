import numpy as np
import pandas as pd
import pytest

from tests.support.recipe_builders import bake_training_column, build_recipe
from tidytree import TidytreeError
from tidytree.core.rcompat.random import RandomStream, use_stream


@pytest.mark.parametrize("step", ["impute_mean", "impute_median", "impute_mode", "impute_knn"])
def test_imputation_raises_when_every_value_is_missing(step):
    x = pd.Categorical([None] * 2, ["a"]) if step == "impute_mode" else [np.nan] * 2
    with pytest.raises(TidytreeError, match="no values in 'x'"):
        getattr(build_recipe(x=x, z=[1, 2]), f"step_{step}")("x").prep()


@pytest.mark.parametrize("dtype", ["Int64", "Int8", "float32", "int64[pyarrow]", object])
def test_step_impute_mean_does_not_round_for_integer_columns(dtype):
    x = pd.Series([0, 0, 1, None], dtype=dtype)
    assert bake_training_column(build_recipe(x=x).step_impute_mean("x")) == [0, 0, 1, 1 / 3]


def test_step_impute_mode_breaks_ties_randomly_only_when_seeded():
    untrained = build_recipe(x=["b", "a", "c", None]).step_impute_mode("x")
    with use_stream(RandomStream(1, is_seeded=False)):
        assert {bake_training_column(untrained)[-1] for _ in range(20)} == {"a"}
    modes = {untrained.prep(seed=seed).tidy(1)["value"].item() for seed in range(20)}
    assert modes == {"a", "b", "c"}


def test_step_impute_linear_imputes_columns_together_as_it_does_separately():
    rng = np.random.default_rng(0)
    columns = dict(zip("abc", rng.normal(size=(3, 30)), strict=True))
    for row, values in enumerate(columns.values()):
        values[row] = np.nan
    base = build_recipe(group=rng.choice(list("pqr"), 30), **columns)
    together = base.step_impute_linear("c", "a", "b").prep().bake(None)
    for name in columns:
        others = [other for other in ["group", *columns] if other != name]
        separate = base.step_impute_linear(name, impute_with=others).prep().bake(None)
        assert together[name].tolist() == pytest.approx(separate[name].tolist())
