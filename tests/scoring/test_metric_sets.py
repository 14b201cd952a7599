import pickle

import numpy as np
import pytest

import tidytree as tt
from tidytree import TidytreeError, TidytreeWarning
from tidytree.core.columns import NUMBER, Column
from tidytree.core.dataframes.conversion import read_column
from tidytree.core.predictions import Predictions, get_probability_names
from tidytree.scoring.metric_sets import resolve_metrics

CLASSIFICATION_METRICS = [
    value
    for value in vars(tt.scoring).values()
    if isinstance(value, tt.Metric) and value.kind != "numeric"
]
FACTOR = Column.from_codes([], "ab").type


def read_truth_and_predictions(data):
    truth = read_column(data["truth"], "truth", "")
    estimate = read_column(data[".pred_class"], ".pred_class", "")
    return truth, Predictions(estimate, data[get_probability_names(truth.type)].to_numpy())


@pytest.mark.parametrize("fixture_name", ["binary_data", "multiclass_data"])
@pytest.mark.parametrize("event_level", [None, "second"])
def test_array_frame_and_vec_forms_agree(request, fixture_name, event_level):
    data = request.getfixturevalue(fixture_name)
    metrics = tt.metric_set(*CLASSIFICATION_METRICS)
    truth, predictions = read_truth_and_predictions(data)
    scores = metrics._score_predictions(truth, predictions, event_level=event_level)
    table = metrics(data, "truth", estimate=".pred_class", event_level=event_level)
    table = table.set_index(".metric").loc[[metric.name for metric in CLASSIFICATION_METRICS]]
    assert table[".estimate"].tolist() == scores.tolist()
    assert table[".estimator"].tolist() == metrics._get_estimators(truth.type)
    for metric, score in zip(CLASSIFICATION_METRICS, scores, strict=True):
        estimate = data[".pred_class"] if metric.kind == "class" else predictions.probabilities
        assert metric.vec(data["truth"], estimate, event_level=event_level) == score


def test_score_predictions_drops_rows_with_missing_prediction():
    truth, predictions = Column(np.full(3, 2.0)), Predictions(Column(np.array([1.0, np.nan, 5.0])))
    with pytest.warns(TidytreeWarning, match="dropped 1 row"):
        scores = tt.metric_set(tt.mae, tt.msd)._score_predictions(truth, predictions)
    assert scores.tolist() == [2, -1]


def test_metric_set_drops_missing_rows_separately_for_each_metric(binary_data):
    probabilities = binary_data[".pred_yes"].mask(binary_data.index < 9)
    incomplete = binary_data.assign(**{".pred_yes": probabilities})
    with pytest.warns(TidytreeWarning, match="dropped 9 rows"):
        result = tt.metric_set(tt.accuracy, tt.roc_auc)(incomplete, "truth", estimate=".pred_class")
    assert result[".estimate"].tolist() == [
        tt.accuracy(binary_data, "truth", ".pred_class")[".estimate"].item(),
        tt.roc_auc(binary_data[9:], "truth")[".estimate"].item(),
    ]


def test_metric_set_orders_rows_by_metric_then_group(multiclass_data):
    metrics = tt.metric_set(tt.roc_auc, tt.kap)
    result = metrics(multiclass_data.groupby("fold"), "truth", estimate=".pred_class")
    assert result[".metric"].tolist() == ["kap", "kap", "roc_auc", "roc_auc"]
    assert result["fold"].tolist() == ["a", "b", "a", "b"]
    expected = tt.roc_auc(multiclass_data.query("fold == 'b'"), "truth")
    assert result[".estimate"][3] == expected[".estimate"][0]


def test_per_class_estimator_returns_terms_of_macro_average(multiclass_data):
    metrics = tt.metric_set(tt.accuracy, tt.recall)
    result = metrics(multiclass_data, "truth", estimate=".pred_class", estimator="per_class")
    assert result[".level"].tolist()[1:] == ["low", "mid", "high"]
    truth, probabilities = multiclass_data["truth"], multiclass_data.iloc[:, :3]
    expected_recalls = (truth == multiclass_data[".pred_class"]).groupby(truth).mean()
    np.testing.assert_allclose(result[".estimate"][1:], expected_recalls)
    areas = tt.roc_auc_vec(truth, probabilities, estimator="per_class")
    assert areas.mean() == pytest.approx(tt.roc_aunu_vec(truth, probabilities))


def test_metric_tweak_arguments_apply_inside_metric_set(binary_data):
    tweaked = tt.metric_tweak("f2", tt.f_meas, beta=2, event_level="second")
    result = tt.metric_set(tweaked, tt.f_meas)(binary_data, "truth", estimate=".pred_class")
    vectors = binary_data["truth"], binary_data[".pred_class"]
    expected = [tt.f_meas_vec(*vectors, 2, event_level="second"), tt.f_meas_vec(*vectors)]
    assert result[".metric"].tolist() == ["f2", "f_meas"]
    assert result[".estimate"].tolist() == expected


def test_metrics_selects_defaults_by_column_type(binary_data):
    def get_metric_names(*columns):
        return tt.metrics(binary_data, *columns)[".metric"].tolist()

    assert get_metric_names("weight", ".pred_yes") == ["rmse", "rsq", "mae"]
    assert get_metric_names("truth", ".pred_class") == ["accuracy", "kap"]
    assert get_metric_names("truth", ".pred_class", ".pred_yes")[2:] == ["mn_log_loss", "roc_auc"]


def test_metric_set_pickles_and_displays_tweaked_metric():
    metrics = tt.metric_set(tt.metric_tweak("f2", tt.f_meas, beta=2), tt.roc_auc)
    assert pickle.loads(pickle.dumps(metrics)) == metrics
    assert repr(metrics.metrics[0]) == "<class metric f2: maximize, beta=2>"


def test_resolve_metrics_returns_defaults_for_outcome_type():
    assert repr(resolve_metrics(None, FACTOR, "")) == "metric_set(roc_auc, accuracy, brier_class)"
    assert repr(resolve_metrics(None, NUMBER, "")) == "metric_set(rmse, rsq)"
    assert resolve_metrics(tt.mae, NUMBER, "") == tt.metric_set(tt.mae)
    assert resolve_metrics(None, FACTOR, "")._needs_probabilities
    assert not resolve_metrics(tt.kap, FACTOR, "")._needs_probabilities


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (tt.rmse, "cannot score classification with 'rmse'"),
        (tt.metric_tweak("by_class", tt.sens, estimator="per_class"), "one value from each metric"),
        ([tt.kap, tt.kap], "'kap' more than once"),
        ([tt.kap, tt.mae], "cannot mix 'mae'"),
        ("accuracy", "the string 'accuracy'"),
        ([], "at least one metric"),
        (type("Model", (), {"set_engine": None})(), "variable named spec"),
    ],
)
def test_resolve_metrics_rejects_invalid_metrics(metrics, message):
    with pytest.raises(TidytreeError, match=message):
        resolve_metrics(metrics, FACTOR, "tune_grid()")
