import pandas as pd
import pytest

import tidytree as tt
from tidytree import TidytreeWarning


def test_rows_with_missing_key_form_a_group():
    data = pd.DataFrame({"group": ["b", None, "a", "b"], "y": [1, 2, 3, 5], "estimate": 0})
    result = tt.mae(data.groupby("group", as_index=False), "y", "estimate")
    assert result["group"].tolist()[:2] == ["a", "b"]
    assert result[".estimate"].tolist() == [3, 3, 2]


def test_result_is_empty_when_there_are_no_groups(binary_data):
    with pytest.warns(TidytreeWarning, match="no rows"):
        result = tt.roc_auc(binary_data[:0].groupby("fold"), "truth")
    assert result.shape == (0, 4)


def test_warning_is_emitted_once_for_all_groups():
    data = pd.DataFrame({"group": [1, 1, 2, 2], "y": [1, 2, 3, 4], "estimate": 0})
    with pytest.warns(TidytreeWarning) as captured_warnings:
        tt.rsq(data.groupby("group"), "y", "estimate")
    assert [warning.filename for warning in captured_warnings] == [__file__]
