"""Alignment of predicted classes and probability columns with the true classes."""

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tidytree import TidytreeError, TidytreeWarning

PROBABILITY_NAMES = [".pred_low", ".pred_mid", ".pred_high"]


def get_estimate(table):
    return table[".estimate"].item()


def test_estimate_levels_match_by_label(multiclass_data):
    expected = tt.recall(multiclass_data, "truth", ".pred_class")
    reordered = multiclass_data[".pred_class"].cat.reorder_categories(["high", "low", "mid"])
    for estimate in (reordered, reordered.astype(str)):
        actual = tt.recall(multiclass_data.assign(estimate=estimate), "truth", "estimate")
        pd.testing.assert_frame_equal(actual, expected)


def test_estimate_accepts_subset_of_levels():
    assert tt.accuracy_vec(["a", "b", "c", "a"], ["a"] * 4) == 0.5


def test_estimate_error_lists_unmatched_labels():
    with pytest.raises(TidytreeError, match=r"accuracy_vec\(\) found 'x' and 'y'"):
        tt.accuracy_vec(["a", "b", "b"], ["a", "x", "y"])


def test_string_truth_gains_unobserved_levels_from_predictions(multiclass_data):
    subset = multiclass_data[multiclass_data["truth"] != "mid"]
    string_data = subset.astype({"truth": str, ".pred_class": str})
    metrics = tt.metric_set(tt.accuracy, tt.mn_log_loss)
    expected = metrics(subset, "truth", *PROBABILITY_NAMES, estimate=".pred_class")
    actual = metrics(string_data, "truth", *PROBABILITY_NAMES, estimate=".pred_class")
    pd.testing.assert_frame_equal(actual, expected)
    assert tt.accuracy_vec(string_data["truth"], subset[".pred_class"]) == expected[".estimate"][0]


@pytest.mark.parametrize("metric", [tt.roc_auc, tt.mn_log_loss, tt.brier_class, tt.pr_auc])
def test_probability_columns_match_by_name(multiclass_data, metric):
    data, reversed_names = multiclass_data, PROBABILITY_NAMES[::-1]
    expected = get_estimate(metric(data, "truth", *PROBABILITY_NAMES))
    unprefixed = data.rename(columns=lambda name: name.removeprefix(".pred_"))
    assert get_estimate(metric(data, "truth", *reversed_names)) == expected
    assert get_estimate(metric(unprefixed, "truth", "high", "low", "mid")) == expected
    assert get_estimate(metric(data, "truth", tt.starts_with(".pred_"))) == expected
    assert get_estimate(metric(data, "truth")) == expected
    assert metric.vec(data["truth"], data[reversed_names]) == expected


def test_probability_columns_match_by_position_when_names_are_not_classes(multiclass_data):
    truth, matrix = multiclass_data["truth"], multiclass_data[PROBABILITY_NAMES].to_numpy()
    expected = get_estimate(tt.roc_auc(multiclass_data, "truth"))
    renamed = multiclass_data.rename(columns=dict(zip(PROBABILITY_NAMES, "xyz", strict=True)))
    assert get_estimate(tt.roc_auc(renamed, "truth", "x", "y", "z")) == expected
    assert tt.roc_auc_vec(truth, matrix) == expected
    assert tt.roc_auc_vec(truth, matrix[:, ::-1]) < expected - 0.1


def test_probability_metric_raises_when_class_has_no_column(multiclass_data):
    with pytest.raises(TidytreeError, match="no probabilities for 'high'"):
        tt.roc_auc(multiclass_data, "truth", ".pred_low", ".pred_mid", "weight")
    with pytest.raises(TidytreeError, match="1 probability column"):
        tt.roc_auc(multiclass_data, "truth", "weight")


def test_single_probability_column_name_sets_event():
    data = pd.DataFrame({"y": pd.Categorical([0, 0, 1, 1]), ".pred_1": [0.1, 0.2, 0.8, 0.9]})
    assert get_estimate(tt.roc_auc(data, "y", ".pred_1")) == 1
    assert get_estimate(tt.roc_auc(data, "y", ".pred_1", event_level="second")) == 1
    assert get_estimate(tt.brier_class(data, "y", ".pred_1")) == pytest.approx(0.025)
    with pytest.raises(TidytreeError, match="event_level='first' makes 0 the event"):
        tt.roc_auc(data, "y", ".pred_1", event_level="first")


@pytest.mark.parametrize("dtype", [int, "uint8", float, bool, "Int64", "boolean", "int8[pyarrow]"])
def test_default_event_is_one_when_truth_is_indicator(dtype):
    truth = pd.Series([0, 0, 1, 1]).astype(dtype)
    assert tt.sens_vec(truth, [0, 0, 0, 0]) == 0
    assert tt.sens_vec(truth, [0, 0, 0, 0], event_level="first") == 1
    assert tt.roc_auc_vec(truth, [0.1, 0.2, 0.8, 0.9]) == 1
    assert tt.spec_vec(truth[:2], [0, 1]) == 0.5


def test_default_event_is_first_level_when_truth_is_categorical_or_string():
    assert tt.sens_vec(pd.Categorical([0, 0, 1]), [0, 0, 0]) == 1
    assert tt.sens_vec(["Yes", "no", "no"], ["no"] * 3) == 1


@pytest.mark.parametrize("labels", [(1, 2, 5), (-1, 0, 1), (7, 300, 10**9)])
def test_numeric_labels_match_by_value(labels):
    truth = np.array(labels)[[0, 1, 2, 2]]
    with pytest.warns(TidytreeWarning, match="dropped 1 row "):
        assert tt.accuracy_vec(truth, [labels[0], labels[2], labels[2], np.nan]) == 2 / 3


def test_probability_metric_does_not_infer_ambiguous_class(binary_data):
    with pytest.warns(TidytreeWarning, match="class of the probabilities is ambiguous"):
        assert np.isnan(tt.mn_log_loss_vec(["yes", "yes"], [0.1, 0.2]))
    with pytest.raises(TidytreeError, match="needs columns of class probabilities"):
        tt.roc_auc(binary_data[["truth"]].assign(**{".pred_other": 0.5}), "truth")
