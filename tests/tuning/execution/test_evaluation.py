import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidytree as tt
from tests.support.instrumented_engines import create_tree_workflow


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.floats(0, 0.1), st.integers(1, 9), st.sampled_from([4, 20])),
        min_size=1,
        max_size=5,
        unique=True,
    ),
    st.sampled_from([("Status ~ .", "classification"), ("Amount ~ .", "regression")]),
)
def test_predictions_from_shared_fit_equal_those_from_separate_fits(folds, rows, problem):
    formula, mode = problem
    grid = pd.DataFrame(rows, columns=["cost_complexity", "tree_depth", "min_n"])
    flow = create_tree_workflow(formula, mode, **dict.fromkeys(grid, tt.tune()))
    metric = tt.accuracy if mode == "classification" else tt.rmse
    control = tt.control_grid(save_pred=True)
    results = flow.tune_grid(folds[:1], grid=grid, metrics=metric, control=control)
    for candidate in grid.to_dict("records"):
        fitted = flow.finalize_workflow(candidate).fit(folds[0].analysis())
        expected = fitted.augment(folds[0].assessment()).filter(like=".pred")
        actual = results.collect_predictions(parameters=candidate).filter(like=".pred")
        pd.testing.assert_frame_equal(actual, expected.reset_index(drop=True))


def test_each_distinct_recipe_is_trained_once_per_resample(credit, folds):
    calls = []

    def copy_age(data):
        calls.append(len(data))
        return data["Age"]

    recipe = tt.recipe("Status ~ Age + Time", credit).step_mutate(copy=copy_age)
    recipe = recipe.step_poly("Age", degree=tt.tune())
    flow = tt.workflow(recipe, tt.decision_tree("classification", min_n=tt.tune()))
    grid = tt.grid_regular(tt.degree_int((1, 2)), tt.min_n(), levels=3)
    control = tt.control_grid(allow_par=False)
    flow.tune_grid(folds[:1], grid=grid.head(2), control=control)
    calls_per_search = len(calls)
    results = flow.tune_grid(folds[:1], grid=grid, control=control)
    assert len(calls) == 2 * calls_per_search
    assert list(results.candidates)[::5] == ["pre1_mod1_post0", "pre2_mod3_post0"]


def test_extract_receives_separate_fit_of_each_candidate(folds):
    control = tt.control_grid(extract=lambda fitted: fitted.extract_fit_engine().frame)
    flow = create_tree_workflow(tree_depth=tt.tune(), cost_complexity=0)
    table = flow.tune_grid(folds, grid={"tree_depth": [1, 3]}, control=control).collect_extracts()
    assert list(table.columns) == ["id", "tree_depth", ".extracts", ".config"]
    depths = table[".extracts"].map(lambda frame: int(frame["node"].max()).bit_length() - 1)
    assert (depths <= table["tree_depth"]).all()
    assert depths.max() == 3


def test_scores_are_retained_when_extract_fails(folds):
    control = tt.control_grid(extract=lambda _: 1 / 0)
    with pytest.warns(tt.TidytreeWarning, match="extract function failed. ZeroDivisionError"):
        results = create_tree_workflow().fit_resamples(folds, control=control)
    assert set(results.collect_metrics()["n"]) == {5}


def test_rare_string_level_causes_no_notes():
    data = pd.DataFrame({"x": ["rare"] + ["a", "b"] * 9 + ["a"], "y": np.arange(20.0)})
    flow = create_tree_workflow("y ~ x", "regression")
    assert flow.fit_resamples(tt.vfold_cv(data, 4), metrics=tt.rmse).collect_notes().empty


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize("weight_kind", ["frequency", "importance"])
@pytest.mark.parametrize("model", [tt.decision_tree("classification"), tt.logistic_reg()])
def test_validating_design_once_equals_validating_per_resample(model, weight_kind):
    data = tt.load_data("mtcars").assign(rare=[1] + [0] * 31, w=[0, 1, 2, 3] * 8)
    bootstraps = tt.bootstraps(data, 12, seed=1)
    # An extract function needs fitted workflows, so each resample prepares its own design.
    controls = [tt.control_resamples(save_pred=True, extract=extract) for extract in (None, repr)]
    for outcome in ("am", "rare"):
        flow = tt.workflow(f"{outcome} ~ .", model).add_case_weights("w", kind=weight_kind)
        actual, expected = (flow.fit_resamples(bootstraps, control=control) for control in controls)
        pd.testing.assert_frame_equal(actual.collect_predictions(), expected.collect_predictions())
        pd.testing.assert_frame_equal(actual.collect_metrics(), expected.collect_metrics())
        pd.testing.assert_frame_equal(actual.collect_notes(), expected.collect_notes())
