import pickle

import numpy as np
import pytest

import tidytree as tt
from tidytree import ConfusionMatrix, TidytreeError, TidytreeWarning

IRIS_MATRIX = ConfusionMatrix(
    [[10, 0, 0], [0, 9, 0], [0, 1, 10]], ["setosa", "versicolor", "virginica"]
)


def test_statistics_prints_caret_values():
    report = " ".join(repr(IRIS_MATRIX.statistics()).split())
    for line in (
        "Accuracy : 0.9667 95% CI : (0.8278, 0.9992)",
        "P-Value [Acc > NIR] : 2.963e-13 Kappa : 0.95 Mcnemar's Test P-Value : NA",
        "Sensitivity 1.0000 0.9000 1.0000",
    ):
        assert line in report
    assert "F1" not in report
    assert "F1" in repr(IRIS_MATRIX.statistics(mode="everything"))


def test_reports_use_true_as_event_when_columns_are_boolean(binary_data):
    boolean_data = binary_data[["truth", ".pred_class"]] == "yes"
    matrix = tt.conf_mat(boolean_data, "truth", ".pred_class")
    expected = tt.sens(binary_data, "truth", ".pred_class")[".estimate"].item()
    assert matrix.summary().set_index(".metric")[".estimate"]["sens"] == expected
    assert matrix.statistics().by_class["sensitivity"].to_dict() == {True: expected}
    assert "'Positive' Class : True" in repr(matrix.statistics())


def test_statistics_omits_tests_when_counts_are_fractional():
    matrix = ConfusionMatrix([[1.5, 0.5], [1, 2]], "ab")
    assert matrix.table.to_numpy().tolist() == [[1.5, 0.5], [1, 2]]
    assert matrix.summary()[".estimate"][0] == 0.7
    with pytest.warns(TidytreeWarning, match="integer counts"):
        assert np.isnan(matrix.statistics().overall["accuracy_p_value"])


def test_conf_mat_sums_case_weights_by_group(multiclass_data):
    groups = multiclass_data.groupby("fold")
    result = tt.conf_mat(groups, "truth", ".pred_class", case_weights="weight")
    totals = [matrix.counts.sum() for matrix in result["conf_mat"]]
    assert totals == groups["weight"].sum().tolist()


def test_confusion_matrix_is_immutable_and_picklable():
    assert pickle.loads(pickle.dumps(IRIS_MATRIX)) == IRIS_MATRIX
    table = IRIS_MATRIX.table
    table.iloc[0, 0] = 99
    assert IRIS_MATRIX.counts[0, 0] == 10


def test_tidy_names_cells_by_row_and_column():
    assert IRIS_MATRIX.tidy().set_index("name")["value"]["cell_3_2"] == 1


def test_html_repr_escapes_labels():
    assert "<b>" not in ConfusionMatrix(np.eye(2), ["<b>", "x"])._repr_html_()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: ConfusionMatrix([[1, 2]], "ab"), "a row and a column for each"),
        (lambda: ConfusionMatrix([[1, -2], [0, 1]], "ab"), "counts of 0 or more"),
        (lambda: IRIS_MATRIX.statistics(positive="rose"), "needs positive to be"),
        (lambda: IRIS_MATRIX.statistics(prevalence=0.2), "one prevalence for each"),
        (lambda: IRIS_MATRIX.autoplot("pie"), "'mosaic', 'heatmap' or 'bar'"),
    ],
)
def test_confusion_matrix_rejects_invalid_arguments(action, message):
    with pytest.raises(TidytreeError, match=message):
        action()
