import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec, create_tree_workflow
from tests.support.tuning_data import NEAR_CONSTANT_DATA


@pytest.fixture(scope="module")
def nested_folds(credit):
    return tt.nested_cv(credit, tt.vfold_cv(v=3), tt.vfold_cv(v=4), seed=1)


@pytest.mark.parametrize("select", [None, lambda results: results.select_by_one_std_err()])
def test_nested_tuning_equals_explicit_loop_over_outer_splits(nested_folds, select):
    flow = create_tree_workflow(cost_complexity=tt.tune())
    options = {"grid": {"cost_complexity": [0.001, 0.02, 0.1]}, "metrics": tt.accuracy}
    results = flow.tune_grid(nested_folds, control=tt.control_grid(select=select), **options)
    estimates = results.collect_metrics(summarize=False)[".estimate"]
    selected_values = results.collect_parameters()["cost_complexity"]
    select_candidate = select or tt.TuneResults.select_best
    for split_index, split in enumerate(nested_folds):
        selection = select_candidate(flow.tune_grid(split.inner_resamples, **options))
        last_fit = selection.finalize_workflow().last_fit(split, metrics=tt.accuracy)
        assert estimates[split_index] == last_fit.collect_metrics()[".estimate"][0]
        assert selected_values[split_index] == selection["cost_complexity"][0]
    assert results.collect_metrics()["mean"][0] == pytest.approx(estimates.mean())
    with pytest.raises(ValueError, match="selects no candidate"):
        results.select_best()


def test_nested_estimate_is_below_inner_estimate_when_outcome_is_noise():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(60, 8))).add_prefix("x")
    noise["y"] = rng.choice(["a", "b"], 60)
    flow = create_tree_workflow("y ~ .", tree_depth=tt.tune(), min_n=4).add_threshold(tt.tune())
    resamples = tt.nested_cv(noise, tt.vfold_cv(v=6), tt.vfold_cv(v=3), seed=1)
    results = flow.tune_grid(resamples, grid=12, metrics=tt.accuracy)
    inner_estimate = np.mean([inner.show_best()["mean"][0] for inner in results.inner.values()])
    assert results.collect_metrics()["mean"][0] < inner_estimate


@pytest.mark.parametrize(
    ("method_name", "options"), [("tune_race_anova", {"grid": 3}), ("tune_bayes", {"iter": 1})]
)
def test_every_search_accepts_nested_resamples(nested_folds, method_name, options):
    flow = create_tree_workflow(min_n=tt.tune())
    results = getattr(flow, method_name)(nested_folds, metrics=tt.accuracy, seed=1, **options)
    assert results.collect_metrics()["n"].tolist() == [3]
    assert "Nested tuning" in repr(results)


def test_outer_split_gets_note_when_inner_search_fails():
    resamples = tt.nested_cv(NEAR_CONSTANT_DATA, tt.vfold_cv(v=3), tt.vfold_cv(v=2), seed=1)
    first_analysis_indices = set(resamples[0].analysis_rows)

    def fail_in_first_split(design, _):
        if first_analysis_indices.issuperset(design.predictors.row_indices):
            raise RuntimeError("injected failure")

    flow = tt.workflow("y ~ x", create_instrumented_spec(fail_in_first_split, value=tt.tune()))
    with pytest.warns(tt.TidytreeWarning, match="injected failure"):
        results = flow.tune_grid(resamples, grid=2, metrics=tt.rmse)
    assert results.collect_metrics()["n"][0] == 2
    assert results.collect_notes()["id"].tolist() == ["Fold1"]
    assert results.collect_metrics(summarize=False)["value"].isna().tolist() == [True, False, False]
