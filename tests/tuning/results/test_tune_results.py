import pickle

import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec, create_tree_workflow
from tests.support.tuning_data import ZERO_OUTCOME_DATA


def test_select_best_excludes_candidates_with_failed_resamples():
    def fail_selected_fits(design, options):
        value = options["value"]
        if value == 0.5 or (value == 0 and 0 in design.predictors.row_indices):
            raise RuntimeError("injected failure")

    flow = tt.workflow("y ~ x", create_instrumented_spec(fail_selected_fits, value=tt.tune()))
    resamples = tt.vfold_cv(ZERO_OUTCOME_DATA, 4)
    with pytest.warns(tt.TidytreeWarning, match="failed in 4 of 4 resamples") as captured_warnings:
        results = flow.tune_grid(resamples, grid={"value": [0, 0.5, 1]}, metrics=tt.rmse)
    assert len(captured_warnings) == 1
    assert results.collect_metrics()["n"].tolist() == [1, 0, 4]
    assert results.collect_notes()[".config"].value_counts().tolist() == [4, 3]
    with pytest.warns(tt.TidytreeWarning, match="excluded 2 candidates"):
        assert results.select_best()["value"][0] == 1


def test_selection_breaks_ties_by_candidate_order_or_sort_keys(folds):
    flow = create_tree_workflow(cost_complexity=tt.tune(), tree_depth=2)
    grid = {"cost_complexity": [1e-4, 1e-6, 1e-5]}
    results = flow.tune_grid(folds, grid=grid, metrics=tt.accuracy)
    selections = [
        results.select_best(),
        results.select_by_one_std_err("cost_complexity"),
        results.select_by_one_std_err(tt.desc("cost_complexity")),
        results.select_by_one_std_err(),
        results.select_by_pct_loss(),
    ]
    assert [row["cost_complexity"][0] for row in selections] == [1e-6, 1e-6, 1e-4, 1e-4, 1e-4]


def test_select_by_one_std_err_selects_best_when_there_is_one_resample(folds):
    flow = create_tree_workflow(min_n=tt.tune())
    results = flow.tune_grid(folds[:1], grid=3, metrics=tt.accuracy)
    with pytest.warns(tt.TidytreeWarning, match="no standard error"):
        assert results.select_by_one_std_err().equals(results.select_best())


def test_selection_names_metrics_when_metric_is_omitted_or_unknown(tuned):
    with pytest.warns(tt.TidytreeWarning, match="uses 'roc_auc'"):
        assert tuned.select_best().equals(tuned.select_best(tt.roc_auc))
    with pytest.raises(ValueError, match="'roc_auc', 'accuracy' or 'brier_class', not 'rmse'"):
        tuned.show_best("rmse")


def test_filter_parameters_preserves_configs_and_predictions(tuned):
    filtered = tuned.filter_parameters(lambda table: table["tree_depth"] > 2)
    for method_name in "collect_metrics", "collect_predictions":
        expected = getattr(tuned, method_name)().query("tree_depth > 2").reset_index(drop=True)
        pd.testing.assert_frame_equal(getattr(filtered, method_name)(), expected)
    assert len(tuned.filter_parameters(parameters=tuned.show_best("accuracy", 2)).candidates) == 2
    with pytest.raises(ValueError, match="KeyError"):
        tuned.filter_parameters(lambda table: table["depth"] > 2)


def test_fit_best_fits_selected_workflow_to_all_rows(tuned, credit):
    expected = tuned.select_best("accuracy").finalize_workflow().fit(credit)
    assert repr(tuned.fit_best("accuracy")) == repr(expected)


def test_results_and_selection_support_pickle_and_repr(tuned):
    restored = pickle.loads(pickle.dumps(tuned))
    pd.testing.assert_frame_equal(restored.collect_predictions(), tuned.collect_predictions())
    assert repr(restored).startswith("6 candidates on 5-fold cross-validation")
    selection = pickle.loads(pickle.dumps(tuned.select_best("accuracy")))
    assert not selection.finalize_workflow()._list_tunable_arguments()
