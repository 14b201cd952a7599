import re

import pandas as pd
import pytest

from tests.support.recipe_builders import build_recipe
from tidytree import TidytreeError

COLUMNS_BY_KIND = {
    "number": [1.5, 2.5, None, 1.5],
    "boolean": [True, False, None, True],
    "factor": ["a", "b", None, "a"],
    "date": pd.to_datetime(["2020-01-01", "2021-02-03", None, "2020-01-01"]),
}


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        *(("step_center", kind) for kind in ("boolean", "factor", "date")),
        *(("step_impute_median", kind) for kind in ("boolean", "factor", "date")),
        *(("step_impute_mode", kind) for kind in ("number", "date")),
    ],
)
def test_type_error_recommends_step_that_accepts_column(step, kind):
    recipe = build_recipe(x=COLUMNS_BY_KIND[kind], z=[1, 2, 3, 4])
    with pytest.raises(TidytreeError) as error:
        getattr(recipe, step)("x").prep()
    _, recommended_step = re.findall(r"step_\w+", str(error.value))
    assert len(getattr(recipe, recommended_step)("x").prep().bake(None)) == 4
