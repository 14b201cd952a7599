import pandas as pd
import pytest

import tidytree as tt
from tidytree import TidytreeError, TidytreeWarning


def test_grouped_curve_equals_curve_of_each_group(multiclass_data):
    actual = tt.roc_curve(multiclass_data.groupby("fold"), "truth").query("fold == 'b'")
    expected = tt.roc_curve(multiclass_data.query("fold == 'b'"), "truth")
    pd.testing.assert_frame_equal(actual.drop(columns="fold").reset_index(drop=True), expected)


@pytest.mark.parametrize("curve", [tt.roc_curve, tt.pr_curve, tt.gain_curve, tt.lift_curve])
def test_curve_warns_and_plots_other_classes_when_class_is_absent(multiclass_data, curve):
    with pytest.warns(TidytreeWarning, match="missing values for 'mid'"):
        result = curve(multiclass_data.query("truth != 'mid'"), "truth")
    assert {"low", "high"} <= set(result.autoplot().data["level"])


def test_curve_drops_or_rejects_missing_rows_according_to_na_rm(binary_data):
    incomplete = binary_data.assign(truth=binary_data["truth"].mask(binary_data.index == 0))
    with pytest.warns(TidytreeWarning, match="dropped 1 row"):
        actual = tt.pr_curve(incomplete, "truth")
    pd.testing.assert_frame_equal(actual, tt.pr_curve(binary_data[1:], "truth"))
    with pytest.raises(TidytreeError, match="na_rm"):
        tt.pr_curve(incomplete, "truth", na_rm=False)
