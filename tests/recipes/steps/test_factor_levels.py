import pandas as pd
import pytest

from tests.support.recipe_builders import build_recipe


@pytest.mark.parametrize("dtype", [str, "category"])
def test_step_novel_receives_unseen_levels_through_earlier_steps(dtype):
    base = build_recipe(x=pd.Series(["a", "b", "b"], dtype=dtype))
    trained = base.step_impute_mode("x").step_unknown("x").step_novel("x").prep()
    new_data = pd.DataFrame({"x": pd.Series(["z", None, "a"], dtype=object).astype("category")})
    assert trained.bake(new_data)["x"].tolist() == ["new", "b", "a"]
