import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec
from tests.support.tuning_data import NEAR_CONSTANT_DATA, NEAR_CONSTANT_FOLDS

FLOW = tt.workflow("y ~ x", create_instrumented_spec(value=tt.tune()))


def test_tune_bayes_converges_to_optimum_reproducibly():
    first, second = (
        FLOW.tune_bayes(NEAR_CONSTANT_FOLDS, iter=6, metrics=tt.rmse, seed=1) for _ in range(2)
    )
    table = first.collect_metrics()
    pd.testing.assert_frame_equal(table, second.collect_metrics())
    assert table[".iter"].tolist() == [0] * 5 + [*range(1, 7)]
    assert first.select_best()["value"][0] == pytest.approx(0.3, abs=0.01)
    assert not FLOW.finalize_workflow(first.show_best(n=1))._list_tunable_arguments()


def test_tune_bayes_resumes_from_initial_results_without_refitting():
    fits = []
    flow = FLOW.update_model(create_instrumented_spec(lambda *_: fits.append(1), value=tt.tune()))
    initial = flow.tune_grid(NEAR_CONSTANT_FOLDS, grid=4, metrics=tt.rmse)
    intermediate = flow.tune_bayes(NEAR_CONSTANT_FOLDS, iter=1, initial=initial)
    final = flow.tune_bayes(NEAR_CONSTANT_FOLDS, iter=1, initial=intermediate)
    assert len(fits) == 60
    assert list(final.candidates)[-2:] == ["iter1", "iter2"]
    assert final.collect_metrics()["mean"][:4].equals(initial.collect_metrics()["mean"])
    with pytest.raises(ValueError, match="same resamples"):
        flow.tune_bayes(tt.vfold_cv(NEAR_CONSTANT_DATA, 10, seed=2), initial=initial)


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        ({"param_info": tt.parameters(tt.Parameter("value", "", values=[0.1, 0.2, 0.3]))}, 3),
        ({"control": tt.control_bayes(time_limit=0)}, 2),
        ({"control": tt.control_bayes(no_improve=2), "initial": {"value": [0.3002, 1]}}, 4),
    ],
    ids=["no_new_proposals", "time_limit", "no_improve"],
)
def test_tune_bayes_stops_early_when_limit_is_reached(options, expected_count):
    options = {"initial": 2, "iter": 30, "metrics": tt.rmse, "seed": 1, **options}
    assert len(FLOW.tune_bayes(NEAR_CONSTANT_FOLDS, **options).candidates) == expected_count


def test_tune_bayes_resumes_only_from_results_of_same_workflow():
    iris = tt.load_data("iris")
    folds, spec = tt.vfold_cv(iris, 3, seed=1), tt.decision_tree("classification", min_n=tt.tune())
    initial = spec.tune_grid(tt.recipe("Species ~ Petal.Width", iris), folds, grid=3)
    resumed = spec.tune_bayes(
        tt.recipe("Species ~ Petal.Width", iris), folds, iter=1, initial=initial
    )
    assert resumed.collect_metrics()[".iter"].max() == 1
    with pytest.raises(tt.TidytreeError, match="another workflow"):
        spec.tune_bayes(tt.recipe("Species ~ Sepal.Width", iris), folds, initial=initial)


def test_tune_bayes_saves_predictions_for_all_candidates_or_none():
    flow = tt.workflow("mpg ~ .", tt.decision_tree("regression", cost_complexity=tt.tune()))
    folds = tt.vfold_cv(tt.load_data("mtcars"), 4, seed=1)
    without_predictions, with_predictions = (
        flow.tune_grid(folds, grid=3, metrics=tt.rmse, control=tt.control_grid(save_pred=save_pred))
        for save_pred in (False, True)
    )
    resumed = flow.tune_bayes(folds, iter=1, initial=with_predictions)
    assert resumed.collect_predictions()[".config"].nunique() == 4
    control = tt.control_bayes(save_pred=True)
    with pytest.raises(tt.TidytreeError, match="initial results have no saved predictions"):
        flow.tune_bayes(folds, initial=without_predictions, control=control)
