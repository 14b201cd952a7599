"""Equivalent inputs give equal results, and invalid inputs raise an error that names the cause."""

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tidytree import TidytreeError


@pytest.mark.parametrize("metric", [tt.mae, tt.accuracy])
def test_case_weight_error_names_column_and_counts_invalid_values(metric):
    data = pd.DataFrame({"y": [1, 2, 1], "wt": [-1, np.nan, -2]})
    with pytest.raises(TidytreeError, match="'wt' has 1 missing value and 2 negative values"):
        metric(data, "y", "y", case_weights="wt")


def test_vec_rejects_unequal_indexes_and_lengths():
    truth = pd.Series([1.0, 5.0, 9.0])
    with pytest.raises(TidytreeError, match="indexes differ"):
        tt.mae_vec(truth, truth[::-1])
    with pytest.raises(TidytreeError, match="truth has 3, estimate has 2"):
        tt.mae_vec(truth, [1, 2])


def test_metrics_are_independent_of_index_and_dtypes(multiclass_data):
    metrics = tt.metric_set(tt.kap, tt.f_meas, tt.roc_auc, tt.mn_log_loss)
    string_data = multiclass_data.astype({"truth": str, ".pred_class": object})
    variants = [
        multiclass_data.set_axis([0] * len(multiclass_data)),
        multiclass_data.set_index(["fold", "weight"], drop=False).rename_axis([None, None]),
        string_data.convert_dtypes(),
        string_data.convert_dtypes(dtype_backend="pyarrow"),
    ]
    arguments = {"estimate": ".pred_class", "case_weights": "weight"}
    expected = metrics(multiclass_data.groupby("fold"), "truth", **arguments)
    for data in variants:
        actual = metrics(data.groupby("fold"), "truth", **arguments)
        np.testing.assert_allclose(actual[".estimate"], expected[".estimate"], rtol=1e-12)


def test_integer_arguments_select_columns_by_label():
    assert tt.mape(pd.DataFrame({1: [2.0], 0: [1.0]}), 1, 0)[".estimate"].item() == 50


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda data: tt.accuracy(data, "truht", ".pred_class"), "Did you mean 'truth'"),
        (lambda data: tt.accuracy(data, "truth"), "needs estimate to be a column name"),
        (lambda data: tt.accuracy(data, "truth", ".pred_low"), "'.pred_low' contains non-integer"),
        (lambda data: tt.rmse(data, "truth", ".pred_low"), "'truth' is categorical"),
        (lambda data: tt.roc_auc(data, "truth", ".pred_class"), "not predicted classes"),
        (lambda data: tt.roc_auc(data[["truth"]], "truth"), "needs columns of class probabilities"),
        (lambda data: tt.accuracy(data["truth"], data["truth"]), "needs a DataFrame"),
        (lambda data: tt.accuracy_vec([1, "1", True], [1, 1, 1]), "'bool', 'int' and 'str'"),
        (lambda data: tt.accuracy_vec(range(6000), range(6000)), "up to 5,000 classes"),
        (
            lambda data: tt.mae(pd.concat([data, data], axis=1), "weight", "weight"),
            "distinct column names",
        ),
        (
            lambda data: tt.mae(pd.concat({"a": data}, axis=1), "weight", "weight"),
            "flat column names",
        ),
    ],
)
def test_metric_rejects_invalid_columns(multiclass_data, action, message):
    with pytest.raises(TidytreeError, match=message):
        action(multiclass_data)
