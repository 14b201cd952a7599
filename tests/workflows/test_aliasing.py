"""No fit, split or result changes when the user edits the DataFrame in place."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.neighbors import KNeighborsRegressor

import tidytree as tt
from tests.support.model_specs import SPECS, format_spec_id

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")


def generate_data(mode):
    rng = np.random.default_rng(2)
    y = rng.poisson(3, 40) + 0.0 if mode == "regression" else rng.choice(["p", "q"], 40)
    a, b, w = rng.uniform(1, 2, (3, 40))
    return pd.DataFrame({"a": a, "b": b, "w": w, "y": y})


@pytest.mark.parametrize(
    "spec", [*SPECS, tt.sklearn_model(KNeighborsRegressor())], ids=format_spec_id
)
def test_fitted_model_is_unaffected_by_editing_training_data(spec):
    data = generate_data(spec.mode)
    fitted = spec.fit("y ~ a + b", data, "w" if spec.engine.takes_weights else None, seed=1)
    expected = pickle.dumps(fitted)
    data.iloc[:] = data.iloc[::-1].to_numpy()
    assert pickle.dumps(fitted) == expected


def test_recipe_resamples_and_results_are_unaffected_by_editing_data():
    data = generate_data("regression")
    recipe, split = tt.recipe("y ~ a", data).step_log("a"), tt.initial_split(data, seed=1)
    flow = tt.workflow(recipe, tt.linear_reg()).add_case_weights("w", "frequency")
    control = tt.control_resamples(save_pred=True)
    results, last_fit = flow.fit_resamples(tt.apparent(data), control=control), flow.last_fit(split)

    def collect_tables():
        augmented = [item.augment() for item in (results, last_fit)]
        refitted = results.fit_best().tidy()
        return [
            recipe.prep().bake(None),
            split.testing(),
            results.collect_predictions(),
            refitted,
            *augmented,
        ]

    expected_tables = [table.copy() for table in collect_tables()]
    data.loc[:, :] = 7.0
    for actual, expected in zip(collect_tables(), expected_tables, strict=True):
        assert_frame_equal(actual, expected)
