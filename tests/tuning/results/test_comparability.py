"""Selection compares only scores of the same truth and the same number of rows."""

import numpy as np
import pandas as pd
import pytest

import tidytree as tt

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

RNG = np.random.default_rng(5)
X, IS_NOISY = RNG.normal(size=80), np.arange(80) % 2 == 0
DATA = pd.DataFrame(
    {
        "x": X,
        # A model that uses this column predicts only the rows with little noise.
        "sparse": np.where(IS_NOISY, np.nan, RNG.normal(size=80)),
        "y": 30 + X + RNG.normal(size=80) * np.where(IS_NOISY, 4, 0.1),
    }
)
FOLDS = tt.vfold_cv(DATA, 4, seed=1)
RECIPE = tt.recipe("y ~ x", DATA)
TUNED_BASE = tt.workflow(RECIPE.step_log("y", base=tt.tune()), tt.linear_reg())
BASES = {"base": [2.0, 10.0]}
TUNED_FILTER = tt.workflow(
    tt.recipe("y ~ .", DATA).step_filter_missing("sparse", threshold=tt.tune()), tt.linear_reg()
)
SCALE_ERROR = r"(?s)cannot compare 'rmse'.*original_scale=True"


def map_workflows(*preprocessors, resamples=FOLDS, **options):
    workflows = tt.workflow_set(dict(zip("ab", preprocessors, strict=True)), {"m": tt.linear_reg()})
    metrics = tt.metric_set(tt.rmse, tt.rsq, tt.mape)
    return workflows.workflow_map(resamples=resamples, metrics=metrics, seed=1, **options)


def test_selection_raises_when_tuned_step_changes_outcome_scale():
    results = TUNED_BASE.tune_grid(FOLDS, grid=BASES)
    for name in ("show_best", "select_best", "select_by_pct_loss", "fit_best"):
        with pytest.raises(tt.TidytreeError, match=SCALE_ERROR):
            getattr(results, name)(metric="rmse")
    assert len(results.show_best("rsq")) == 2
    assert "rmse" in repr(results)
    assert results.filter_parameters(lambda d: d["base"] == 2).select_best()["base"].item() == 2
    results = TUNED_BASE.tune_grid(FOLDS, grid=BASES, control=tt.control_grid(original_scale=True))
    assert np.ptp(results.show_best("rmse")["mean"]) < 1e-10


@pytest.mark.parametrize(
    ("first", "second", "comparable_metrics"),
    [
        ("y ~ x", "log(y) ~ x", set()),
        ("y ~ x", RECIPE.step_center("y"), {"rmse", "rsq"}),
        ("y ~ x", "I(y / 100) ~ x", {"rsq", "mape"}),
        ("scale(y) ~ x", RECIPE.step_normalize("y"), {"rmse", "rsq", "mape"}),
        ("y ~ x", "pmin(y, 31) ~ x", {"rmse", "rsq", "mape"}),
    ],
)
def test_rank_results_compares_only_metrics_that_ignore_the_difference(
    first, second, comparable_metrics
):
    results = map_workflows(first, second)
    for metric in ("rmse", "rsq", "mape"):
        if metric in comparable_metrics:
            assert results.rank_results(metric)["rank"].max() == 2
        else:
            with pytest.raises(
                tt.TidytreeError, match="outcome of 'b_m' differs from that of 'a_m'"
            ):
                results.rank_results(metric)


def test_fit_best_raises_when_scales_differ_in_single_rows_or_other_resamples():
    single_rows = tt.rolling_origin(DATA, initial=77)
    with pytest.raises(tt.TidytreeError, match=SCALE_ERROR):
        map_workflows("y ~ x", "log(y) ~ x", resamples=single_rows).fit_best()
    first = map_workflows("y ~ x", "y ~ x", resamples=single_rows)["a_m"]
    with pytest.raises(tt.TidytreeError, match=SCALE_ERROR):
        (first + map_workflows("y ~ x", "log(y) ~ x")["b_m"]).fit_best()


def test_select_best_raises_when_candidates_define_different_classes():
    recipe = RECIPE.step_discretize("y", num_breaks=tt.tune(), min_unique=2)
    results = tt.workflow(recipe, tt.decision_tree("classification")).tune_grid(
        FOLDS, grid={"num_breaks": [2, 3]}, metrics=tt.accuracy
    )
    with pytest.raises(tt.TidytreeError, match="same classes"):
        results.select_best()


def test_selection_ranks_candidate_with_unpredicted_rows_last():
    results = TUNED_FILTER.tune_grid(FOLDS, grid={"threshold": [0.9, 0.1]}, metrics=tt.rmse)
    ranking = results.show_best()
    assert ranking["threshold"].tolist() == [0.1, 0.9]
    assert ranking["mean"].is_monotonic_decreasing
    with pytest.warns(tt.TidytreeWarning, match="excluded 1 candidate.*fewer held-out rows"):
        assert results.select_by_one_std_err(tt.desc("threshold"))["threshold"].item() == 0.1
    with pytest.warns(tt.TidytreeWarning, match="'a_m' lower despite a better score"):
        assert map_workflows("y ~ .", "y ~ x").rank_results()["wflow_id"][0] == "b_m"


def test_racing_compares_only_the_same_truth_and_rows():
    with pytest.raises(tt.TidytreeError, match=SCALE_ERROR):
        TUNED_BASE.tune_race_anova(FOLDS, grid=BASES, seed=1)
    results = TUNED_FILTER.tune_race_anova(FOLDS, grid={"threshold": [0.9, 0.1]}, seed=1)
    assert set(results.collect_metrics()["threshold"]) == {0.1}


@pytest.mark.parametrize("search_name", ["tune_bayes", "tune_sim_anneal"])
def test_iterative_search_compares_only_the_same_truth_and_rows(search_name, capsys):
    initial = TUNED_BASE.tune_grid(FOLDS, grid=BASES)
    ranges = tt.parameters(base=tt.threshold((2, 10)))
    with pytest.raises(tt.TidytreeError, match=SCALE_ERROR):
        getattr(TUNED_BASE, search_name)(FOLDS, initial=initial, param_info=ranges, iter=1, seed=1)
    # The only proposals have a worse score, from all rows.
    initial = TUNED_FILTER.tune_grid(FOLDS, grid={"threshold": [0.9, 0.8]})
    control_function = tt.control_bayes if search_name == "tune_bayes" else tt.control_sim_anneal
    getattr(TUNED_FILTER, search_name)(
        FOLDS,
        initial=initial,
        param_info=tt.parameters(tt.threshold((0, 0.2))),
        iter=1,
        control=control_function(verbose_iter=True),
        seed=1,
    )
    assert "(the best)" in capsys.readouterr().out
