import pickle

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_tree_workflow

CARS, IRIS = tt.load_data("mtcars"), tt.load_data("iris")
CREDIT = tt.load_data("credit_data").iloc[::8]


def test_last_fit_equals_fit_on_training_set_and_augment_on_test_set():
    split, workflow = tt.initial_split(CREDIT, seed=1), create_tree_workflow()
    last_fit = workflow.spec.last_fit("Status ~ .", split)
    expected = workflow.fit(split.training()).augment(split.testing())
    pd.testing.assert_frame_equal(last_fit.augment(), expected)
    assert last_fit.collect_predictions()[".pred_bad"].tolist() == expected[".pred_bad"].tolist()
    accuracy = tt.accuracy(expected, "Status", ".pred_class")[".estimate"][0]
    assert last_fit.collect_metrics(type="wide")["accuracy"][0] == accuracy
    assert last_fit.extract_fit_engine().frame["n"][0] == len(split.training())
    assert repr(pickle.loads(pickle.dumps(last_fit))) == repr(last_fit)


def test_last_fit_trains_on_validation_set_only_when_requested():
    split, workflow = tt.initial_validation_split(CREDIT, seed=1), create_tree_workflow()
    fits = [
        workflow.last_fit(split, add_validation_set=add_validation_set)
        for add_validation_set in (False, True)
    ]
    row_counts = [last_fit.extract_fit_engine().frame["n"][0] for last_fit in fits]
    assert row_counts == [len(split.training()), len(CREDIT) - len(split.testing())]
    assert fits[1].collect_predictions()[".row"].tolist() == split.assessment_rows.tolist()


def test_last_fit_counts_errors_when_class_occurs_only_in_test_set():
    split = tt.initial_time_split(IRIS.astype({"Species": str}), prop=0.6)
    last_fit = create_tree_workflow("Species ~ .").last_fit(split, metrics=tt.accuracy)
    assert last_fit.collect_metrics()[".estimate"][0] == pytest.approx(10 / 60)


@pytest.mark.parametrize("skip", [False, True])
def test_metrics_use_log_scale_when_outcome_is_logged(skip):
    split = tt.initial_split(CARS, seed=1)
    recipe = tt.recipe("mpg ~ wt", CARS).step_log("mpg", skip=skip)
    workflow = tt.workflow(recipe, tt.decision_tree("regression", min_n=5))
    control = tt.control_grid(save_pred=True)
    resampled = workflow.fit_resamples(tt.manual_rset([split], ["only"]), control=control)
    for results in workflow.last_fit(split), resampled:
        truth = results.collect_predictions()["mpg"]
        np.testing.assert_allclose(truth, np.log(split.testing()["mpg"]))
        assert results.collect_metrics(summarize=False)[".estimate"][0] < 0.5


def test_last_fit_predicts_every_test_row_when_step_drops_rows():
    split = tt.initial_split(CREDIT, seed=1)
    recipe = tt.recipe("Status ~ .", CREDIT).step_naomit("Income", skip=False)
    table = tt.decision_tree("classification").last_fit(recipe, split).collect_predictions()
    assert split.testing()["Income"].isna().any()
    assert table.dropna()[".row"].tolist() == split.assessment_rows.tolist()
