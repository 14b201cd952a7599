import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tidytree as tt
from tidytree.core.dataframes.conversion import as_frame

LABELS = ["Yes", "no", "no", "Yes", "no", "no"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("create_table", "expected"),
    [
        (lambda y: pl.DataFrame({"y": pl.Series(y, dtype=pl.Categorical)}), ["no", "Yes"]),
        (lambda y: pl.DataFrame({"y": pl.Series(y, dtype=pl.Enum(["Yes", "no"]))}), ["Yes", "no"]),
        (lambda y: pa.table({"y": pa.array(y).dictionary_encode()}), ["no", "Yes"]),
        (lambda y: pa.table(pd.DataFrame({"y": pd.Categorical(y, ["Yes", "no"])})), ["Yes", "no"]),
    ],
    ids=["categorical", "enum", "dictionary", "declared_in_pandas"],
)
def test_level_order_is_independent_of_row_order(create_table, expected, step):
    table = create_table(LABELS[::step])
    baked = tt.recipe("~ y", table).prep().bake(None)["y"]
    assert (baked.tolist(), baked.cat.categories.tolist()) == (LABELS[::step], expected)


def test_vector_arguments_keep_enum_order():
    truth = pl.Series(LABELS, dtype=pl.Enum(["Yes", "no"]))
    assert tt.sens_vec(truth, pl.Series(["Yes"] * 6, dtype=truth.dtype)) == 1
    x = pl.DataFrame({"x": np.arange(6.0)})
    fitted = tt.decision_tree("classification").fit_xy(x, truth)
    assert fitted.predict(x, "prob").columns.tolist() == [".pred_Yes", ".pred_no"]


@pytest.mark.parametrize("create_table", [pl.DataFrame, pa.table])
def test_nullable_integers_are_exact(create_table):
    table = create_table({"x": [2**60, 2**60 + 1, None], "y": [0.0, 1.0, 2.0]})
    assert as_frame(table, "f()")["x"].dropna().tolist() == [2**60, 2**60 + 1]
    with pytest.raises(tt.TidytreeError, match="cannot distinguish the integers in 'x'"):
        tt.rpart("y ~ x", table)


@pytest.mark.parametrize(
    "create_table", [pl.DataFrame, pa.table, lambda data: pd.DataFrame(data, dtype=object)]
)
def test_integer_classes_with_nulls_are_predicted_as_integers(create_table):
    table = create_table({"x": [1.0, 2.0, 3.0, 4.0], "y": [3, 7, 7, None]})
    with pytest.warns(tt.TidytreeWarning, match="dropped 1 row"):
        fitted = tt.decision_tree("classification").fit("y ~ x", table)
    assert list(map(repr, fitted.predict(table)[".pred_class"].tolist())) == ["7"] * 4


def test_as_frame_accepts_128_bit_integers():
    table = pl.DataFrame({"x": pl.Series([2**70, 1], dtype=pl.Int128)})
    assert as_frame(table, "f()")["x"].tolist() == [2**70, 1]
