"""A `Table` behaves identically with `ColumnMatrix` storage and with a dict of columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import tidytree as tt
from tidytree.core.column_matrix import ColumnMatrix
from tidytree.core.columns import Column
from tidytree.core.dataframes import conversion
from tidytree.core.table import Table

RNG = np.random.default_rng(0)
NUMERIC_DATA = pd.DataFrame(RNG.normal(size=(60, 14))).add_prefix("x")
MIXED_DATA = NUMERIC_DATA.mask(RNG.random(NUMERIC_DATA.shape) < 0.01).assign(
    x2=RNG.choice(list("abc"), 60),
    x5=RNG.integers(9, size=60, dtype=np.int16),
    x6=RNG.random(60) < 0.5,
    x9=pd.array(RNG.integers(5, size=60), dtype="Int64"),
)
COLUMN_NAMES = list(MIXED_DATA)


def assert_tables_equal(actual, expected):
    assert list(actual.schema.items()) == list(expected.schema.items())
    assert_array_equal(actual.row_indices, expected.row_indices)
    assert_array_equal(actual.get_incomplete_mask(), expected.get_incomplete_mask())
    assert list(actual.get_non_numeric_columns()) == list(expected.get_non_numeric_columns())
    assert list(actual._find_non_finite_columns()) == list(expected._find_non_finite_columns())
    assert_array_equal(actual.to_matrix(), expected.to_matrix())
    matrix = actual.write_matrix(np.empty((len(actual.columns), len(actual))))
    for matrix_row, (name, column) in zip(matrix, expected.columns.items(), strict=True):
        assert_array_equal(actual[name].values, column.values)
        assert_array_equal(matrix_row, column.values)


@given(st.sampled_from([NUMERIC_DATA, MIXED_DATA]), st.data())
def test_table_operations_do_not_depend_on_storage(frame, data):
    matrix_table = conversion.read_table(frame, COLUMN_NAMES, "f()")
    columns = {name: conversion.read_column(frame[name], name, "f()") for name in COLUMN_NAMES}
    dict_table = Table(columns, np.arange(60))
    assert isinstance(matrix_table.columns, ColumnMatrix)
    for _ in range(4):
        names = data.draw(st.permutations(list(dict_table.columns)))
        indices = np.arange(len(dict_table))
        new_column = Column(indices.astype(float))
        operations = [
            ("select_columns", names[1:]),
            ("drop_columns", names[:2]),
            ("assign_columns", dict.fromkeys([names[0], "new", names[1]], new_column)),
            ("take_rows", slice(2, None)),
            ("take_rows", indices % 3 > 0),
            ("take_rows", indices[::-1] // 2),
        ]
        method_name, argument = data.draw(st.sampled_from(operations))
        matrix_table = getattr(matrix_table, method_name)(argument)
        dict_table = getattr(dict_table, method_name)(argument)
        assert_tables_equal(matrix_table, dict_table)
    assert_tables_equal(pickle.loads(pickle.dumps(matrix_table)), dict_table)


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize(
    ("spec", "formula"),
    [
        (tt.decision_tree("regression", min_n=5), "x0 ~ ."),
        (tt.rand_forest("regression", trees=3), "x7 ~ . - x3 + log(x5 + 1)"),
        (tt.svm_rbf("regression"), "x7 ~ ."),
        (tt.linear_reg(), "x7 ~ . - x3 + x1:x2 - 1"),
    ],
)
def test_predictions_do_not_depend_on_storage(spec, formula, monkeypatch):
    matrix_result = spec.fit(formula, MIXED_DATA, seed=1).augment(MIXED_DATA)
    monkeypatch.setattr(conversion, "MAX_MATRIX_ROWS", 0)
    dict_result = spec.fit(formula, MIXED_DATA, seed=1).augment(MIXED_DATA)
    pd.testing.assert_frame_equal(matrix_result, dict_result)


@pytest.mark.parametrize(
    ("values", "message"),
    [(2**60 + np.arange(60), "integers in 'x3'"), (np.r_[np.inf, np.ones(59)], "'x3' has 1")],
)
def test_fit_rejects_invalid_values_when_stored_in_matrix(values, message):
    with pytest.raises(tt.TidytreeError, match=message):
        tt.linear_reg().fit("x0 ~ .", NUMERIC_DATA.assign(x3=values))
