import numpy as np
import pandas as pd
import pytest

from tests.support.recipe_builders import bake_training_column, build_recipe
from tests.support.recorded_results import load_recorded_results
from tidytree import TidytreeWarning, recipe
from tidytree.recipes.statistics import compute_mean


@pytest.mark.parametrize("value", [3.0, 0.1, 1e9 + 0.1])
def test_step_normalize_centers_and_warns_when_column_is_constant(value):
    with pytest.warns(TidytreeWarning, match=r"step_normalize\(\).*'x'.*step_zv"):
        assert bake_training_column(build_recipe(x=[value] * 7).step_normalize("x")) == [0] * 7


def test_step_range_returns_lower_bound_when_column_is_constant():
    with pytest.warns(TidytreeWarning, match="'x'"):
        assert bake_training_column(build_recipe(x=[3, 3]).step_range("x", min=-1)) == [-1, -1]


def test_scaling_steps_match_r_to_last_bit():
    recorded = load_recorded_results("scaling")
    expected = {name: list(map(float.fromhex, values)) for name, values in recorded.items()}
    index = np.arange(1, 3001)
    data = pd.DataFrame(
        {f"V{j + 1}": (index**2 * (j + 3) % 1009 - 100 * j) / (j + 7) for j in range(12)}
    )
    data.loc[index % 10 == 0, "V1"] = np.nan
    base, names = recipe("~ .", data), list(data)
    assert base.step_normalize(names).prep().tidy(1)["value"].tolist() == expected["normalize"]
    assert base.step_range(names).prep().bake(None).iloc[1].tolist() == expected["range"]
    means = [compute_mean(data[name].to_numpy(), index % 4.0) for name in names]
    assert means == expected["weighted_center"]
