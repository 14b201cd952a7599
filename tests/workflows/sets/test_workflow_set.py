import pickle

import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec, create_tree_workflow

CONCRETE = tt.load_data("concrete").iloc[::5].rename(columns={"compressive_strength": "y"})
FOLDS = tt.vfold_cv(CONCRETE, 4, seed=1)
TREE = tt.decision_tree("regression")
WORKFLOWS = tt.workflow_set(
    {"all": "y ~ .", "age": tt.recipe("y ~ age", CONCRETE)},
    {"fixed": TREE, "tuned": TREE.set_args(tree_depth=tt.tune())},
)


@pytest.fixture(scope="module")
def evaluated_set():
    workflows = WORKFLOWS.option_add("age_tuned", grid={"tree_depth": [1]})
    control = tt.control_grid(save_pred=True)
    return workflows.workflow_map(resamples=FOLDS, grid=3, metrics=tt.rmse, control=control, seed=1)


def test_workflow_set_ids_match_r():
    assert WORKFLOWS.wflow_id == ["all_fixed", "all_tuned", "age_fixed", "age_tuned"]
    preprocessors = [tt.recipe("y ~ .", CONCRETE), "y ~ .", "y ~ age"]
    paired = tt.workflow_set(preprocessors, [tt.rand_forest("regression"), TREE, TREE], cross=False)
    expected = ["recipe_rand_forest", "formula_2_decision_tree_2", "formula_3_decision_tree_3"]
    assert paired.wflow_id == expected
    assert (paired[expected[0]] + WORKFLOWS[["age_fixed"]]).wflow_id == [expected[0], "age_fixed"]


def test_workflow_map_uses_search_and_options_of_each_workflow(evaluated_set):
    candidate_counts = evaluated_set.collect_metrics()["wflow_id"].value_counts(sort=False)
    assert candidate_counts.tolist() == [1, 3, 1, 1]
    expected = WORKFLOWS.extract_workflow("all_tuned").tune_grid(FOLDS, grid=3, metrics=tt.rmse)
    actual = pickle.loads(pickle.dumps(evaluated_set)).extract_workflow_set_result("all_tuned")
    pd.testing.assert_frame_equal(actual.collect_metrics(), expected.collect_metrics())


def test_rank_results_sorts_by_metric_and_fit_best_fits_rank_one(evaluated_set):
    ranks = evaluated_set.rank_results(select_best=True)
    assert ranks["mean"].is_monotonic_increasing
    assert ranks["rank"].tolist() == [1, 2, 3, 4]
    best = evaluated_set.extract_workflow_set_result(ranks["wflow_id"][0]).fit_best()
    pd.testing.assert_frame_equal(
        evaluated_set.fit_best().predict(CONCRETE), best.predict(CONCRETE)
    )
    predictions = evaluated_set.collect_predictions(select_best=True)
    assert predictions.groupby("wflow_id").size().tolist() == [len(CONCRETE)] * 4


def test_workflow_map_warns_and_continues_when_one_workflow_fails():
    failing_spec = create_instrumented_spec(lambda *_: 1 / 0)
    workflows = tt.workflow_set({"f": "y ~ ."}, {"bad": failing_spec, "good": TREE})
    with pytest.warns(tt.TidytreeWarning, match="no results for 'f_bad'"):
        workflows = workflows.workflow_map("fit_resamples", resamples=FOLDS)
    with pytest.warns(tt.TidytreeWarning, match="omits 'f_bad'"):
        assert set(workflows.rank_results()["wflow_id"]) == {"f_good"}
    with pytest.raises(ValueError, match="ZeroDivisionError"):
        workflows.extract_workflow_set_result("f_bad")
    with pytest.raises(ValueError, match="failed on every workflow"):
        workflows["f_bad"].workflow_map(resamples=FOLDS)


def test_workflow_map_retains_completed_results_when_interrupted():
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    specs = {"first": TREE, "second": create_instrumented_spec(raise_interrupt)}
    with pytest.raises(KeyboardInterrupt):
        tt.workflow_set({"f": "y ~ ."}, specs).workflow_map(resamples=FOLDS)
    assert set(tt.last_tune_result()["f_first"].collect_metrics()["n"]) == {4}


def test_rank_results_warns_when_resamples_differ():
    workflow = create_tree_workflow("y ~ .", "regression")
    results = {
        f"seed{seed}": workflow.fit_resamples(tt.vfold_cv(CONCRETE, 4, seed=seed))
        for seed in (1, 2)
    }
    with pytest.warns(tt.TidytreeWarning, match="different resamples"):
        tt.as_workflow_set(**results).rank_results()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (WORKFLOWS.rank_results, r"workflow_map\(\) first"),
        (WORKFLOWS.workflow_map, "no resamples"),
        (lambda: WORKFLOWS.workflow_map(resample=FOLDS), "Did you mean 'resamples'"),
        (lambda: WORKFLOWS.workflow_map("tune_anneal"), "'tune_grid'"),
        (lambda: WORKFLOWS.extract_workflow("all_tune"), "Did you mean 'all_tuned'"),
        (lambda: WORKFLOWS + WORKFLOWS, "more than one workflow named"),
        (lambda: tt.workflow_set(["y ~ ."] * 2, [TREE] * 3, cross=False), "cannot pair"),
        (lambda: tt.workflow_set([], [TREE]), "at least one"),
    ],
)
def test_workflow_set_error_names_the_cause(action, message):
    with pytest.raises(tt.TidytreeError, match=message):
        action()


def test_workflow_map_rejects_predictor_that_is_case_weights_of_another_workflow():
    folds = tt.vfold_cv(CONCRETE.assign(w=CONCRETE["y"]), 2, seed=1)
    weighted = tt.workflow("y ~ .", TREE).add_case_weights("w")
    leaking = tt.as_workflow_set(unweighted=tt.workflow("y ~ .", TREE), weighted=weighted)
    with pytest.raises(tt.TidytreeError, match="'unweighted' learn from 'w'"):
        leaking.workflow_map(resamples=folds)
    valid = tt.as_workflow_set(unweighted=tt.workflow("y ~ . - w", TREE), weighted=weighted)
    assert len(valid.workflow_map(resamples=folds, metrics=tt.rmse).collect_metrics()) == 2
