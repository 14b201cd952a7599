import pandas as pd
import pytest

from tests.support.recipe_builders import build_recipe
from tidytree import TidytreeError


def test_step_log_rejects_non_positive_values_in_training_and_new_data():
    with pytest.raises(TidytreeError, match=r"step_log\(\).*'x' has 2 values.*'z' has 1 value"):
        build_recipe(x=[0, -1, 1], z=[0, 1, 1]).step_log("x", "z").prep()
    with pytest.raises(TidytreeError, match="'x' has 1 value of 0 or less"):
        build_recipe(x=[1, 2]).step_log("x").prep().bake(pd.DataFrame({"x": [0]}))
