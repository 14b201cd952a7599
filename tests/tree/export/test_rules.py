import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.edge_case_data import (
    fit_edge_case_tree,
    generate_edge_case_rows,
    generate_new_rows,
)
from tidytree import load_data, rpart
from tidytree.core.errors import TidytreeValueError

IRIS = load_data("iris")
STEP_OUTCOME = np.repeat([0.0, 10.0], 20)


def evaluate_rule(rule, data):
    """Parse `rule` and return a mask of the rows of `data` that satisfy it."""
    mask = np.ones(len(data), dtype=bool)
    for name, predicate in (condition.split(" ", 1) for condition in rule.split(" & ")):
        column = data[name]
        if interval := re.fullmatch(r"is (\S+) to (\S+)", predicate):
            mask &= column.between(*map(float, interval.groups()), inclusive="left")
        elif predicate.startswith("is "):
            mask &= column.astype(str).isin(predicate.removeprefix("is ").split(" or "))
        else:
            mask &= (column < float(predicate.split()[1])) == predicate.startswith("<")
    return mask


def test_rules_merge_bounds_and_round_integer_thresholds_up():
    x = np.arange(1, 61)
    tree = rpart("y ~ x", pd.DataFrame({"x": x, "y": np.digitize(x, [21, 42])}))
    assert tree.rules()["rule"].tolist() == ["x < 21", "x is 21 to 42", "x >= 42"]
    assert tree.rules(3, roundint=False)["rule"][1] == "x is 20.5 to 41.5"
    assert tree.rules()["cover"].tolist() == [20 / 60, 21 / 60, 19 / 60]


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (np.repeat([1000.160, 1000.161], 20), "x < 1000.161"),
        (np.repeat([1.9, 3.0], 20), "x < 2.5"),
        (np.repeat([0, 1e-7], 20), "x < 5e-08"),
        (np.repeat([1e12 + 0.25, 1e12 + 0.5], 20), "x < 1000000000000.4"),
        (np.repeat([False, True], 20), "x is False"),
        (np.repeat([0, 1], 20), "x is 0"),
        (pd.date_range("2020-01-01", periods=40), "x < 2020-01-21"),
        (pd.date_range("2020-01-01 00:10", periods=40, freq="20min"), "x < 2020-01-01 06:40:00"),
        (pd.date_range("2020-01-01", periods=40, tz="Asia/Tokyo"), "x < 2020-01-21 00:00:00+09:00"),
        (pd.to_timedelta(np.arange(40), "h"), "x < 0 days 20:00:00"),
    ],
)
def test_rules_use_shortest_threshold_that_preserves_partition(x, expected):
    tree = rpart("y ~ x", pd.DataFrame({"x": x, "y": STEP_OUTCOME}))
    assert tree.rules()["rule"][0] == expected


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([1e-8, 1, 1e6]), st.sampled_from([0, 1000, -1e9]))
def test_rules_select_same_training_rows_as_tree(seed, scale, shift):
    data = generate_edge_case_rows(100, seed, 0)[["select", "count", "grade", "code", "flag", "y"]]
    data["select"] = data["select"] * scale + shift
    tree = fit_edge_case_tree(data, False)
    leaf_numbers = tree.predict(data, "node")[".pred_node"]
    for number, rule in tree.rules()[["node", "rule"]].itertuples(index=False):
        assert (evaluate_rule(rule, data) == (leaf_numbers == number)).all(), rule


def test_rules_list_all_levels_and_print_without_truncation():
    levels = [f"<town {index}>" for index in range(92)]
    data = pd.DataFrame({"town": levels * 3, "y": [index % 2 for index in range(92)] * 3})
    rules = rpart("y ~ town", data).rules()
    assert set(rules["rule"][0].removeprefix("town is ").split(" or ")) == set(levels[::2])
    assert rules["rule"][0] in repr(rules)
    assert "50%" in repr(pickle.loads(pickle.dumps(rules)))
    assert "&lt;town 90&gt;" in rules._repr_html_()


def test_exports_contain_only_root_when_tree_has_no_split():
    tree = rpart("y ~ x", pd.DataFrame({"x": [1, 2], "y": [3.0, 3.0]}))
    assert tree.rules().to_numpy().tolist() == [[1, 3.0, "every row", 1.0]]
    assert tree.path({"x": 1})["by"].tolist() == ["root"]
    assert "mean=3, MSE=0" in tree.summary()


@pytest.mark.filterwarnings("ignore:.*found levels that are not in the training data")
@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
def test_path_ends_at_predicted_node_and_class(usesurrogate):
    tree = fit_edge_case_tree(generate_edge_case_rows(100, 3), True, usesurrogate=usesurrogate)
    new_data = generate_new_rows(tree, 3).head(25)
    node_numbers = tree.predict(new_data, "node")[".pred_node"]
    classes = tree.predict(new_data)[".pred_class"]
    for index in new_data.index:
        # Alternate between a Series and a one-row DataFrame.
        last_step = tree.path(new_data.loc[index] if index % 2 else new_data.loc[[index]]).iloc[-1]
        assert last_step["node"] == node_numbers[index]
        assert last_step[".pred_class"] == classes[index]


def test_path_reports_split_kind_at_each_step():
    tree, missing_row = rpart("Species ~ .", IRIS), dict.fromkeys(IRIS)
    steps = tree.path(missing_row | {"Petal.Width": 1.2})
    assert steps[["rule", "value", "by"]].to_numpy().tolist()[1:] == [
        ["Petal.Width >= 0.8 (Petal.Length is missing)", "1.2", "surrogate"],
        ["Petal.Width < 1.8", "1.2", "primary"],
    ]
    assert tree.path(missing_row)["by"].tolist() == ["root", "majority", "majority"]
    steps = rpart("Species ~ .", IRIS, usesurrogate=0).path(missing_row)
    assert steps[["node", "by"]].to_numpy().tolist() == [[1, "root"], [1, "stop"]]


def test_path_conditions_are_true_of_row_after_rounding():
    steps = rpart("Species ~ .", IRIS).path(IRIS.iloc[0].to_dict() | {"Petal.Length": 2.47})
    assert steps["rule"][1] == "Petal.Length >= 2.45"
    indicator_tree = rpart("y ~ x", pd.DataFrame({"x": STEP_OUTCOME / 10, "y": STEP_OUTCOME}))
    assert [indicator_tree.path({"x": x})["rule"][1] for x in (1, 7)] == ["x is 1", "x >= 0.5"]


def test_path_raises_when_input_has_several_rows():
    with pytest.raises(TidytreeValueError, match="one row, but got 150 rows"):
        rpart("Species ~ .", IRIS).path(IRIS)
