import pandas as pd
import pytest

from tests.support.recorded_results import load_recorded_results
from tidytree import TidytreeError, recipe


def test_step_holiday_matches_r_dates():
    r_results = load_recorded_results("holidays")
    data = pd.DataFrame({"d": pd.date_range("1965", "2038-12-31")})
    data = data[data.d.dt.year.isin(r_results["years"])]
    baked = recipe(data).step_holiday("d", holidays=list(r_results["marked"])).prep().bake(data)
    for name, expected in r_results["marked"].items():
        assert baked.d[baked[f"d_{name}"] == 1].dt.strftime("%Y-%m-%d").tolist() == expected, name


def test_step_holiday_uses_local_date_and_preserves_missing_values():
    times = pd.to_datetime(["2020-12-25 23:30", "2020-12-24 23:30", None])
    data = pd.DataFrame({"d": times.tz_localize("America/Chicago")})
    indicator = recipe(data).step_holiday("d").prep().bake(data)["d_ChristmasDay"]
    assert indicator.fillna(-1).tolist() == [1, 0, -1]


def test_step_holiday_suggests_name_when_holiday_is_unknown():
    with pytest.raises(TidytreeError, match="Did you mean 'ChristmasDay'"):
        recipe(pd.DataFrame({"d": []})).step_holiday("d", holidays="ChrismasDay")
