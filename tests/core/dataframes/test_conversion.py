import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tidytree import TidytreeError
from tidytree.core.dataframes.conversion import as_frame, read_column, read_table, snapshot_frame


def read_values(values, dtype=None):
    return read_column(pd.Series(values, dtype=dtype), "x", "f()")


def test_read_column_sorts_text_levels_like_r():
    expected = "_x <5 >5 $40k 10 9 a A a_b a-b ab Ab é f Z"
    assert read_values(sorted(expected.split())).type.levels == tuple(expected.split())


@pytest.mark.parametrize(
    "dtype", [object, "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string()), "category"]
)
def test_read_column_accepts_every_text_dtype(dtype):
    column = read_values(["b", None, "a"], dtype)
    assert (column.values.tolist(), column.type.levels) == ([1, -1, 0], ("a", "b"))


@pytest.mark.parametrize("data_type", [pa.string_view(), pa.dictionary(pa.int8(), pa.string())])
def test_read_column_sorts_levels_of_arrow_text(data_type):
    column = read_values(pd.arrays.ArrowExtensionArray(pa.array(["B", None, "a"], data_type)))
    assert (column.values.tolist(), column.type.levels) == ([1, -1, 0], ("a", "B"))


@pytest.mark.parametrize(
    ("series", "kind", "expected"),
    [
        (pd.Series([datetime.time(6), None]), "duration", [0.25, np.nan]),
        (pd.Series(pd.PeriodIndex(["1970-02", None], freq="M")), "date", [31, np.nan]),
        (pd.Series([pd.Interval(9, 10), pd.Interval(1, 2)]), "factor", [1, 0]),
        (pd.Series([Decimal("1.5"), 2, 0.25]), "number", [1.5, 2, 0.25]),
    ],
)
def test_read_column_accepts_times_periods_intervals_and_decimals(series, kind, expected):
    column = read_values(series)
    assert column.type.kind == kind
    assert_array_equal(column.values, expected)


@pytest.mark.parametrize(
    "values", [[datetime.timedelta.max], [10**400], np.array(["500000-01-01"], "M8[s]")]
)
def test_read_column_rejects_out_of_range_value(values):
    with pytest.raises(TidytreeError, match="'x': a value is out of range"):
        read_values(values, object if isinstance(values, list) else None)


@pytest.mark.parametrize(
    "dtype", [object, "float32", "Int8", "Float64", "int64[pyarrow]", "double[pyarrow]"]
)
def test_read_column_accepts_every_numeric_dtype(dtype):
    column = read_values([1, None, 3], dtype)
    assert column.type.kind == "number"
    assert_array_equal(column.values, [1, np.nan, 3])


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("value", ["a", 1.5, True, datetime.date(2020, 1, 1)])
def test_read_column_detects_every_missing_value_type(value, missing_value):
    assert read_values([value, missing_value], object).get_missing_mask().tolist() == [False, True]


@pytest.mark.parametrize(
    "series",
    [
        pd.Series([True, False]),
        pd.Series(pd.to_datetime(["2020-03-29 03:30:00.123456", None])).dt.as_unit("us"),
        pd.Series(pd.to_datetime(["2020-03-29 03:30"]).tz_localize("Europe/Paris")).dt.as_unit(
            "us"
        ),
        pd.Series(pd.to_timedelta([90, None], unit="min")).dt.as_unit("us"),
        pd.Series(pd.Categorical(["b", None], ["z", "b"], ordered=True)),
    ],
)
def test_to_pandas_inverts_read_column(series):
    pd.testing.assert_series_equal(pd.Series(read_values(series).to_pandas()), series)


def test_read_column_error_lists_types_when_objects_are_mixed():
    with pytest.raises(TidytreeError, match=r"'x'.*'bool', 'int' and 'str'"):
        read_values([1, "1", True], object)


def test_as_frame_rejects_multi_index_and_non_frame():
    with pytest.raises(TidytreeError, match="flat column names"):
        as_frame(pd.DataFrame([[1]], columns=pd.MultiIndex.from_tuples([("a", "b")])), "f()")
    with pytest.raises(TidytreeError, match="DataFrame, not a list"):
        as_frame([1], "f()")


def test_snapshot_frame_is_unaffected_by_later_changes():
    data = pd.DataFrame({"x": [1.0, 2.0]})
    snapshot = snapshot_frame(data, "f()")
    data.loc[0, "x"] = 9
    assert snapshot["x"].tolist() == [1, 2]


def test_read_table_limits_suggestion_searches_when_many_columns_are_missing(monkeypatch):
    searched_names = []
    monkeypatch.setattr(
        "difflib.get_close_matches", lambda name, *_, **__: searched_names.append(name) or []
    )
    with pytest.raises(TidytreeError, match="and 980 more"):
        read_table(pd.DataFrame({"a": [1]}), map(str, range(1000)), "fit()")
    assert len(searched_names) == 5
