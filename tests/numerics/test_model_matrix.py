import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.support.recorded_results import load_recorded_results
from tidytree.core.dataframes.conversion import read_table
from tidytree.core.dataframes.schema_validation import validate_schema
from tidytree.core.errors import TidytreeValueError
from tidytree.models.formula_bases import parse_model_formula
from tidytree.numerics.contrasts import build_one_hot_contrast
from tidytree.numerics.model_matrix import learn_model_matrix

R_RESULTS = load_recorded_results("formulas")
parametrize_r_cases = pytest.mark.parametrize(
    "case", R_RESULTS["cases"], ids=lambda case: case["formula"]
)


def load_recorded_frame(name):
    dtypes = {
        column: pd.CategoricalDtype(levels, ordered=column == "o")
        for column, levels in R_RESULTS["levels"].items()
    }
    return pd.DataFrame(R_RESULTS[name]).astype(dtypes)


TRAINING_DATA, NEW_DATA = load_recorded_frame("train"), load_recorded_frame("new")


def train_model_matrix(formula_text, data=TRAINING_DATA, **options):
    """Return the unpickled `ModelMatrix`, and a function that encodes a DataFrame with it."""
    formula = parse_model_formula(formula_text)
    table = read_table(data, formula._resolve_inputs(list(data), "fit()"), "fit()")
    trained_formula, design = formula._train_design(table, None, "fit()")
    trained_formula, model_matrix = pickle.loads(
        pickle.dumps((trained_formula, learn_model_matrix(design, "fit()", **options)))
    )

    def encode_frame(frame):
        inputs = read_table(frame, trained_formula._predictor_inputs, "predict()")
        predictors = trained_formula._compute_predictors(inputs, "predict()")
        validated = validate_schema(predictors, design.predictors.schema, "predict()", "error")
        return model_matrix.build_matrix(validated, "predict()")

    assert_array_equal(model_matrix.build_matrix(design.predictors, "fit()"), encode_frame(data))
    return model_matrix, encode_frame


def compute_column_checksums(matrix):
    return np.cos(np.arange(1, len(matrix) + 1)) @ np.where(np.isnan(matrix), 100, matrix)


@parametrize_r_cases
def test_model_matrix_matches_r(case):
    model_matrix, encode_frame = train_model_matrix(case["formula"])
    assert list(model_matrix.terms) == case["terms"]
    assert list(model_matrix.names) == case["names"]
    assert model_matrix.term_indices.tolist() == case["assign"]
    checksums = compute_column_checksums(encode_frame(TRAINING_DATA))
    assert checksums == pytest.approx(case["train"], rel=1e-8, abs=1e-9)
    if "new" in case:
        checksums = compute_column_checksums(encode_frame(NEW_DATA))
        assert checksums == pytest.approx(case["new"], rel=1e-8, abs=1e-9)


@parametrize_r_cases
@pytest.mark.filterwarnings("ignore:.*found cut.*undefined")
def test_model_matrix_row_is_independent_of_batch(case):
    model_matrix, encode_frame = train_model_matrix(case["formula"])
    assert_array_equal(encode_frame(NEW_DATA.iloc[[1]]), encode_frame(NEW_DATA)[[1]])
    assert encode_frame(NEW_DATA.iloc[:0]).shape == (0, len(model_matrix.names))


def test_model_matrix_has_column_per_level_when_contrasts_are_one_hot():
    model_matrix, encode_frame = train_model_matrix(
        "y ~ a + l + o",
        unordered=build_one_hot_contrast,
        ordered=build_one_hot_contrast,
        intercept_column=False,
    )
    assert model_matrix.names == ("alo", "ahi", "lFALSE", "lTRUE", "os", "om", "ol", "oxl")
    assert (encode_frame(NEW_DATA).sum(axis=1) == 3).all()


def test_model_matrix_retains_contrasts_when_intercept_column_is_false():
    model_matrix, _ = train_model_matrix("y ~ b", intercept_column=False)
    assert (model_matrix.names, model_matrix.term_indices.tolist()) == (("bq", "br"), [1, 1])


def test_model_matrix_encodes_missing_factors_and_booleans_as_nan():
    data = pd.DataFrame({"y": 1.0, "g": ["a", None, "b"], "l": pd.array([None, True, False])})
    _, encode_frame = train_model_matrix("y ~ g * l", data)
    expected = [[1, 0, np.nan, np.nan], [1, np.nan, 1, np.nan], [1, 1, 0, 0]]
    assert_array_equal(encode_frame(data), expected)


def test_model_matrix_omits_empty_levels_when_drop_unused_is_true():
    data = TRAINING_DATA[TRAINING_DATA.b != "p"]
    model_matrix, encode_frame = train_model_matrix("y ~ b", data, drop_unused=True)
    assert model_matrix.names == ("(Intercept)", "br")
    new_data = pd.DataFrame({"b": ["p", "q", "r", None]})
    assert_array_equal(encode_frame(new_data)[:, 1], [0, 0, 1, np.nan])


def test_model_matrix_omits_factor_when_it_has_one_level():
    data = TRAINING_DATA.assign(g="only", h=pd.Categorical(["k"] * 32, ordered=True))
    model_matrix, _ = train_model_matrix("y ~ x * g + h", data)
    assert model_matrix.names == ("(Intercept)", "x")


def test_model_matrix_preserves_non_syntactic_names():
    data = pd.DataFrame({"y": 1.0, "a b": ["u", "v"], "1st": [1, 2], "a:b": [3, 4], "é%": [5, 6]})
    assert train_model_matrix("y ~ .", data)[0].names == ("(Intercept)", "a bv", "1st", "a:b", "é%")


def test_model_matrix_error_reports_size_when_memory_is_exceeded():
    labels = [f"id{index}" for index in range(5000)]
    data = pd.DataFrame({"y": 1.0, "a": labels, "b": labels, "c": labels})
    with pytest.raises(TidytreeValueError, match=r"5,000 rows by 125,000,000,000 columns.*'a:b:c'"):
        train_model_matrix("y ~ a:b:c", data)


def test_model_matrix_error_names_column_when_ordered_levels_exceed_limit():
    data = pd.DataFrame({"y": 1.0, "rank": pd.Categorical(range(96), ordered=True)})
    with pytest.raises(TidytreeValueError, match=r"fit\(\) cannot encode 'rank'.*95"):
        train_model_matrix("y ~ rank", data)
