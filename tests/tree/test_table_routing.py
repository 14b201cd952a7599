"""The descent that reads columns in place, against general routing on their matrix."""

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tidytree.tree import table_routing
from tidytree.tree.predictor_matrix import as_matrix


def generate_frame(row_count, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(row_count, 4)).round(1)
    matrix[:, 1] += matrix[:, 0]
    y = matrix.sum(axis=1) + rng.normal(size=row_count)
    matrix[rng.random(matrix.shape) < 0.15] = np.nan
    # Without a copy, the columns have the stride of a row.
    return pd.DataFrame(matrix, columns=[*"abcd"], copy=False).assign(y=y)


def add_other_types(frame):
    grades = pd.cut(frame["y"].where(frame["a"].notna()), [-np.inf, -1, 0, 1, np.inf], ordered=True)
    return frame.assign(grade=grades, count=np.arange(len(frame)) % 7, flag=frame["y"] > 2)


@pytest.mark.parametrize("usesurrogate", [0, 1, 2])
@pytest.mark.parametrize(
    "convert",
    [lambda frame: frame, lambda frame: frame.copy(), lambda frame: frame[::-1], add_other_types],
)
def test_route_columns_matches_route_matrix(convert, usesurrogate):
    training = convert(generate_frame(300, 0))
    fitted = tt.rpart("y ~ .", training, cp=0, minsplit=4, xval=0, usesurrogate=usesurrogate)
    new_data = generate_frame(5_003, 1)
    new_data.iloc[:2, :4] = [[np.inf], [-np.inf]] * np.ones(4)
    table, _ = fitted._read_predictors(convert(new_data), "predict()")
    arrays = fitted._data.arrays
    expected = arrays.route_matrix(as_matrix(table))
    np.testing.assert_array_equal(table_routing.route_columns(arrays, table), expected)


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + group", "y ~ constant"])
def test_predict_of_many_rows_matches_predict_of_few(formula):
    data = generate_frame(300, 0).assign(constant=1.0)
    data["group"] = np.where(data["y"] > 1, "p", "q")
    fitted, rows = tt.rpart(formula, data.dropna(), xval=0), np.arange(70_001) % 300
    pd.testing.assert_frame_equal(fitted.predict(data.iloc[rows]), fitted.predict(data).iloc[rows])
