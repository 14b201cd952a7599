import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidytree as tt
from tidytree.core.selectors import SelectorScope, as_selector, resolve_columns

KINDS = {"Age": "number", "a.b": "ordered", "Q1": "factor", "7": "boolean", "y": "number"}
ROLES = {**dict.fromkeys(KINDS, ("predictor",)), "Q1": ("predictor", "poll"), "y": ("outcome",)}
SCOPE = SelectorScope(list(KINDS), KINDS, ROLES)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["y", "Age", "y"], "y Age"),
        (7, "7"),
        (np.int64(7), "7"),
        (pd.Index(["Q1", "y"]), "Q1 y"),
        (tt.starts_with("a"), "Age a.b"),
        (tt.starts_with("a", ignore_case=False), "a.b"),
        (tt.starts_with(["q", "a"]), "Q1 Age a.b"),
        (tt.contains("."), "a.b"),
        (tt.ends_with("E"), "Age"),
        (tt.matches(r"\d"), "Q1 7"),
        (tt.num_range("Q", range(1, 4)), "Q1"),
        (tt.col_range("Q1", "Age"), "Q1 a.b Age"),
        (tt.any_of(["unknown", "y"]), "y"),
        (tt.all_numeric(), "Age y"),
        (tt.all_nominal_predictors(), "a.b Q1"),
        (tt.all_ordered_predictors(), "a.b"),
        (tt.all_logical_predictors(), "7"),
        (tt.has_role("poll"), "Q1"),
        (tt.has_type("logical"), "7"),
        (-tt.all_predictors(), "y"),
        ([tt.all_numeric(), -tt.all_outcomes()], "Age"),
        ([tt.all_numeric(), -tt.all_of("y"), "y"], "Age y"),
        ([-tt.all_of("y"), -tt.all_nominal()], "Age 7"),
        (tt.all_numeric() & ~tt.all_outcomes(), "Age"),
        ("Q1" | tt.all_outcomes(), "Q1 y"),
        ([], ""),
    ],
)
def test_resolve_columns_returns_selected_names_in_order(columns, expected):
    assert resolve_columns(columns, SCOPE, "f()") == expected.split()
    unpickled = pickle.loads(pickle.dumps(as_selector(columns, "")))
    assert unpickled._select_names(SCOPE, "") == expected.split()


def test_resolve_columns_reports_all_unknown_names_with_suggestion():
    with pytest.raises(tt.TidytreeError, match=r"(?s)f\(\).*'age' and 'other'.*Did you mean 'Age'"):
        resolve_columns(["age", "other"], SCOPE, "f()")


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: tt.matches("("), "cannot parse"),
        (lambda: tt.has_type("float"), "'numeric'"),
        (lambda: resolve_columns(tt.all_numeric, SCOPE, "f()"), "not a function"),
        (lambda: resolve_columns(pd.DataFrame({"y": [1]}), SCOPE, "f()"), "not a DataFrame"),
        (lambda: tt.all_numeric() and tt.all_outcomes(), r"& and \|"),
    ],
)
def test_selector_error_explains_invalid_input(invalid_call, message):
    with pytest.raises(tt.TidytreeError, match=message):
        invalid_call()


NAME_SUBSETS = st.lists(st.sampled_from(list(KINDS)), unique=True)


@given(NAME_SUBSETS, NAME_SUBSETS)
def test_selector_operators_match_set_operations(left_names, right_names):
    left, right = tt.all_of(left_names), tt.all_of(right_names)
    assert set(resolve_columns(left | right, SCOPE, "")) == {*left_names, *right_names}
    assert set(resolve_columns(left & right, SCOPE, "")) == {*left_names} & {*right_names}
    assert set(resolve_columns([left, -right], SCOPE, "")) == {*left_names} - {*right_names}
    assert set(resolve_columns(-(left | right), SCOPE, "")) == {*KINDS} - {
        *left_names,
        *right_names,
    }
