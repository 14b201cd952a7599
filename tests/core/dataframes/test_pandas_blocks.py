"""`BlockView` uses pandas' private block manager. These tests compare it with the public API.

A failure after a pandas upgrade means that the private interface has changed.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tidytree.core.dataframes.pandas_blocks import BlockView

INTERFACE_MESSAGE = f"pandas {pd.__version__} changed the interface that pandas_blocks.py uses"

FLOAT_DATA = pd.DataFrame(np.arange(24.0).reshape(4, 6)).add_prefix("x")
MIXED_DATA = pd.DataFrame(
    {
        "float_a": [0.5, np.nan, 2.5, 3.5],
        "int_a": [1, 2, 3, 4],
        "string": ["a", None, "c", "a"],
        "float_b": [4.5, 5.5, 6.5, 7.5],
        "float32": np.array([8, 9, 10, 11], dtype=np.float32),
        "boolean": [True, False, True, True],
        "int_b": [5, 6, 7, 8],
        "uint8": np.array([9, 8, 7, 6], dtype=np.uint8),
        "object": pd.Series([1, "b", None, 2.5], dtype=object),
        "categorical": pd.Categorical(["u", "v", None, "u"]),
        "nullable": pd.array([1, None, 3, 4], dtype="Int64"),
        "arrow": pd.array([1.5, None, 3, 4], dtype="double[pyarrow]"),
        "date": pd.date_range("2024-01-01", periods=4),
        "zoned_date": pd.date_range("2024-01-01", periods=4, tz="UTC"),
        "duration": pd.to_timedelta([1, 2, 3, 4], unit="h"),
    }
)
FRAMES = {
    "single_block": FLOAT_DATA,
    "single_numeric_block": FLOAT_DATA.assign(string="a", boolean=True),
    "mixed_dtypes": MIXED_DATA,
    "unconsolidated": pd.concat([MIXED_DATA, FLOAT_DATA], axis=1).assign(appended=1.0),
    "replaced_column": FLOAT_DATA.assign(x2=[1, 2, 3, 4]).drop(columns="x4"),
    "reversed_strided": MIXED_DATA.iloc[::2, ::-1],
    "no_rows": MIXED_DATA.head(0),
}


def has_numpy_numeric_dtype(series):
    return isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiu"


def test_block_manager_has_required_attributes():
    manager = getattr(MIXED_DATA, "_mgr", None)
    for name in ("blocks", "blknos", "blklocs"):
        assert hasattr(manager, name), f"{INTERFACE_MESSAGE}: no DataFrame._mgr.{name}"
    for name in ("values", "iget"):
        assert hasattr(manager.blocks[0], name), f"{INTERFACE_MESSAGE}: no Block.{name}"


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@given(data=st.data())
def test_block_view_matches_public_api(frame, data):
    column_indices = data.draw(st.lists(st.integers(0, frame.shape[1] - 1), unique=True))
    view = BlockView(frame, column_indices)
    expected_columns = [frame.iloc[:, column_index] for column_index in column_indices]
    for index, expected in enumerate(expected_columns):
        actual = pd.Series(view[index], expected.index, view[index].dtype, expected.name)
        pd.testing.assert_series_equal(actual, expected, check_exact=True, obj=INTERFACE_MESSAGE)
        expected_dtype = expected.dtype if has_numpy_numeric_dtype(expected) else "not numeric"
        actual_dtype = view.numeric_dtypes.get(view.block_indices[index], "not numeric")
        assert actual_dtype == expected_dtype, INTERFACE_MESSAGE
    numeric_columns = list(filter(has_numpy_numeric_dtype, expected_columns))
    expected_matrix = np.array(numeric_columns, dtype=np.float64)
    assert_array_equal(view.to_numeric_matrix(), expected_matrix, INTERFACE_MESSAGE, strict=True)


@pytest.mark.parametrize("frame", [FLOAT_DATA, MIXED_DATA], ids=["single_block", "mixed_dtypes"])
def test_to_numeric_matrix_returns_contiguous_copy(frame):
    matrix = BlockView(frame, range(frame.shape[1])).to_numeric_matrix()
    assert matrix.flags.c_contiguous
    assert not np.shares_memory(matrix, frame.iloc[:, 0].to_numpy())
