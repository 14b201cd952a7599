import pickle

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.recorded_results import load_recorded_results

RECORDED = load_recorded_results("fairness")
DATA = pd.DataFrame(RECORDED["data"])
FAIRNESS = tt.metric_set(
    tt.demographic_parity("g"), tt.equal_opportunity("g"), tt.equalized_odds("g")
)
MIXED = tt.metric_set(tt.accuracy, tt.equal_opportunity("g"), tt.roc_auc)
CALLS = {
    "binary": lambda: FAIRNESS(DATA, "y", estimate="pred"),
    "second": lambda: FAIRNESS(DATA, "y", estimate="pred", event_level="second"),
    "weighted": lambda: FAIRNESS(DATA, "y", estimate="pred", case_weights="w"),
    "macro_weighted": lambda: FAIRNESS(DATA, "y3", estimate="pred3", estimator="macro_weighted"),
    "grouped": lambda: FAIRNESS(DATA.groupby("site"), "y", estimate="pred"),
    "mixed": lambda: MIXED(DATA, "y", "p", estimate="pred"),
    "missing_group": lambda: tt.equalized_odds("g_missing")(DATA, "y", "pred"),
}


@pytest.mark.parametrize("name", CALLS)
def test_fairness_metrics_match_r(name):
    pd.testing.assert_frame_equal(CALLS[name](), pd.DataFrame(RECORDED[name]))


def test_multiclass_metrics_match_r_except_constant_demographic_parity():
    actual = FAIRNESS(DATA, "y3", estimate="pred3")[".estimate"]
    assert actual[1:].tolist() == pytest.approx(RECORDED["multiclass"][".estimate"][1:])
    ranges = np.ptp(pd.crosstab(DATA["g"], DATA["pred3"], normalize="index").to_numpy(), axis=0)
    assert actual[0] == pytest.approx(ranges.mean())
    per_class = tt.demographic_parity("g")(DATA, "y3", "pred3", estimator="per_class")
    assert per_class[".estimate"].tolist() == pytest.approx(ranges)


def test_equal_opportunity_is_nan_when_a_group_has_no_events():
    data = DATA[(DATA["g"] != "u") | (DATA["y"] == "b")]
    with pytest.warns(tt.TidytreeWarning, match="undefined"):
        assert tt.equal_opportunity("g")(data, "y", "pred")[".estimate"].isna().all()


def test_new_groupwise_metric_aggregates_the_grouped_table():
    tables = []

    def aggregate(table):
        tables.append(table)
        return table[".estimate"].max()

    metrics = tt.metric_set(tt.rmse, tt.mae)
    metric = tt.new_groupwise_metric(metrics, "worst_error", aggregate)("g")
    result = metric(DATA, "amount", "x")
    expected = metrics(DATA.groupby("g"), "amount", "x")
    pd.testing.assert_frame_equal(tables[0], expected)
    assert result[".estimate"].item() == expected[".estimate"].max()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tt.equalized_odds(DATA), "by to be a column name"),
        (lambda: tt.equalized_odds("sex")(DATA, "y", "pred"), "'sex'"),
        (lambda: FAIRNESS(DATA.groupby("g"), "y", estimate="pred"), "must not be grouped"),
        (lambda: tt.equalized_odds("g").vec(DATA["y"], DATA["pred"]), "needs the column 'g'"),
        (lambda: tt.new_groupwise_metric(MIXED, "gap", len), "only class metrics"),
    ],
)
def test_groupwise_metrics_reject_invalid_input(call, message):
    with pytest.raises(tt.TidytreeError, match=message):
        call()


def test_resampling_reads_groups_from_a_column_that_is_no_predictor():
    flow, control = tt.workflow("y ~ x", tt.logistic_reg()), tt.control_grid(save_pred=True)
    folds = tt.vfold_cv(DATA, 2, seed=1)
    results = pickle.loads(
        pickle.dumps(flow.fit_resamples(folds, metrics=FAIRNESS, control=control))
    )
    predictions = results.collect_predictions()
    predictions["g"] = DATA["g"].to_numpy()[predictions[".row"]]
    expected = FAIRNESS(predictions.groupby("id"), "y", estimate=".pred_class")
    expected = expected.groupby(".metric")[".estimate"].mean().tolist()
    assert results.collect_metrics()["mean"].tolist() == pytest.approx(expected)
    assert results.compute_metrics(FAIRNESS)["mean"].tolist() == pytest.approx(expected)

    final = flow.last_fit(folds[0], metrics=FAIRNESS)
    expected = FAIRNESS(final.augment(), "y", estimate=".pred_class")[".estimate"].tolist()
    assert final.collect_metrics()[".estimate"].tolist() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
def test_workflow_set_races_on_a_fairness_metric():
    flow = tt.workflow("y ~ x", tt.logistic_reg()).add_threshold(tt.tune())
    results = tt.as_workflow_set(flow=flow).workflow_map(
        "tune_race_anova",
        resamples=tt.bootstraps(DATA, 5, seed=1),
        grid=pd.DataFrame({"threshold": [1e-6, 0.5]}),
        metrics=tt.demographic_parity("g"),
        seed=1,
    )
    assert results.extract_workflow_set_result("flow").select_best()["threshold"].item() == 1e-6


@pytest.mark.parametrize("weight_name", [None, "w"])
@pytest.mark.parametrize("group_count", [3, 13, 20, 60])
def test_equal_opportunity_matches_groupwise_metric_when_rows_are_counted(group_count, weight_name):
    rng = np.random.default_rng(group_count)
    data = pd.DataFrame(rng.choice(list("abc"), (4000, 2)), columns=["y", "pred"])
    data["g"] = pd.Series(rng.integers(group_count, size=len(data))).mask(lambda g: g == 0)
    data["w"] = rng.integers(3, size=len(data)) / 3
    reference = tt.new_groupwise_metric(tt.sens, "range", lambda table: np.ptp(table[".estimate"]))
    actual, expected = (
        factory("g")(data, "y", "pred", case_weights=weight_name)[".estimate"][0]
        for factory in (tt.equal_opportunity, reference)
    )
    assert actual == pytest.approx(expected)
