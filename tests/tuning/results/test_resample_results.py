import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_tree_workflow
from tests.support.tuning_data import ZERO_OUTCOME_DATA

SAVE_PREDICTIONS = tt.control_grid(save_pred=True)
CARS = tt.load_data("mtcars")


def test_collect_metrics_matches_metrics_of_collected_predictions(tuned):
    groups = tuned.collect_predictions().groupby([".config", "id"])
    expected = groups.pipe(tt.accuracy, "Status", ".pred_class")
    per_resample = tuned.collect_metrics(summarize=False, type="wide")
    assert per_resample["accuracy"].tolist() == pytest.approx(expected[".estimate"].tolist())
    means = expected.groupby(".config")[".estimate"].mean()
    assert tuned.collect_metrics(type="wide")["accuracy"].tolist() == pytest.approx(means.tolist())


def test_augment_preserves_index_and_predicts_only_assessment_rows():
    resamples = tt.mc_cv(CARS.set_axis(range(100, 68, -1)), times=2, seed=1)
    flow = create_tree_workflow("mpg ~ wt", "regression", min_n=5)
    table = flow.fit_resamples(resamples, control=SAVE_PREDICTIONS).augment()
    assessment_indices = sorted({index for split in resamples for index in split.assessment_rows})
    assert table.index.equals(resamples.data.index)
    assert np.flatnonzero(table[".pred"].notna()).tolist() == assessment_indices
    np.testing.assert_allclose(table[".resid"], table["mpg"] - table[".pred"])


def test_conf_mat_resampled_requires_one_candidate_and_saved_predictions(tuned, folds):
    matrix = tuned.conf_mat_resampled(tuned.select_best("accuracy"), tidy=False)
    assert matrix.counts.sum() == pytest.approx(len(folds.data) / 5)
    with pytest.raises(ValueError, match="6 candidates"):
        tuned.conf_mat_resampled()
    with pytest.raises(ValueError, match="save_pred=True"):
        create_tree_workflow().fit_resamples(folds).conf_mat_resampled()


def test_summaries_exclude_apparent_split_unless_it_is_the_only_split(credit):
    flow = create_tree_workflow()
    with_apparent, without_apparent = (
        flow.fit_resamples(
            tt.bootstraps(credit, 3, apparent=apparent, seed=1), control=SAVE_PREDICTIONS
        )
        for apparent in (True, False)
    )
    for method_name in "collect_metrics", "conf_mat_resampled", "augment":
        pd.testing.assert_frame_equal(
            getattr(with_apparent, method_name)(), getattr(without_apparent, method_name)()
        )
    assert "Apparent" in set(with_apparent.collect_metrics(summarize=False)["id"])
    assert flow.fit_resamples(tt.apparent(credit)).collect_metrics()["n"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("scheme", [tt.loo_cv, lambda data: tt.vfold_cv(data, v=len(data))])
def test_leave_one_out_scores_pooled_predictions(scheme):
    flow = create_tree_workflow("mpg ~ wt + hp", "regression", min_n=tt.tune())
    results = flow.tune_grid(scheme(CARS), grid={"min_n": [4, 20]})
    finalized = flow.finalize_workflow({"min_n": 4})
    rows = [finalized.fit(CARS.drop(label)).augment(CARS.loc[[label]]) for label in CARS.index]
    expected = pd.concat(rows).pipe(tt.metric_set(tt.rmse, tt.rsq), "mpg", ".pred")
    table = results.collect_metrics().head(2)
    assert table["mean"].tolist() == pytest.approx(expected[".estimate"].tolist())
    assert table["n"].tolist() == [32, 32]


def test_collect_predictions_unifies_levels_when_computed_outcome_differs_by_fold():
    resamples = tt.vfold_cv(ZERO_OUTCOME_DATA.assign(y=[0] + [1] * 9 + [2] * 10), 4, seed=1)
    flow = create_tree_workflow("factor(y) ~ x", min_n=2)
    results = flow.fit_resamples(resamples, metrics=tt.accuracy, control=SAVE_PREDICTIONS)
    table = results.collect_predictions().sort_values(".row")
    assert table["factor(y)"].tolist() == resamples.data["y"].tolist()
    assert table[".pred_2"].tolist()[-5:] == [1] * 5
    assert table.filter(regex=r"pred_\d").sum(axis=1).tolist() == [1] * 20


def test_collect_predictions_renames_outcome_when_parameter_has_same_name():
    flow = create_tree_workflow("min_n ~ wt", "regression", min_n=tt.tune())
    folds = tt.vfold_cv(CARS.rename(columns={"mpg": "min_n"}), 2, seed=1)
    results = flow.tune_grid(folds, grid={"min_n": [4]}, control=SAVE_PREDICTIONS)
    table = results.collect_predictions()
    assert table[".truth"].tolist() == CARS["mpg"].iloc[table[".row"]].tolist()
    assert set(table["min_n"]) == {4}
