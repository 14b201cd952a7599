"""An elastic net on compressed rows must give the results of one on all rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.large_linear_data import (
    OUTCOME,
    PREDICTORS,
    ROW_COUNT,
    fit_without_and_with_fast_path,
    parametrize_extra_columns,
    parametrize_weights,
)
from tidytree import TidytreeWarning
from tidytree.numerics.linear import covariance_compression


def fit_without_and_with_compression(monkeypatch, fit_model):
    return fit_without_and_with_fast_path(
        monkeypatch, covariance_compression, ["_MIN_COMPRESSION_CELLS"], fit_model
    )


@parametrize_extra_columns
@parametrize_weights
@pytest.mark.parametrize("options", [{}, {"mixture": 0}, {"mixture": 0.5, "standardize": False}])
def test_compressed_fit_matches_uncompressed_fit(monkeypatch, extra_columns, weights, options):
    data = PREDICTORS.assign(**extra_columns, y=OUTCOME + 1e6)
    spec = tt.linear_reg(penalty=0.01, engine="glmnet").set_args(**options)
    expected, actual = fit_without_and_with_compression(
        monkeypatch, lambda: spec.fit("y ~ . + x0:group", data, case_weights=weights)
    )
    assert_allclose(actual.predict(data) - 1e6, expected.predict(data) - 1e6, atol=1e-7)
    assert_allclose(actual.glance(), expected.glance(), rtol=1e-9)
    for penalty in (0.01, 0.0):
        estimates = [fitted.tidy(penalty=penalty)["estimate"] for fitted in (actual, expected)]
        assert_allclose(*estimates, rtol=1e-6, atol=1e-4 if penalty == 0 else 1e-9)


def test_compressed_fit_retains_column_when_outlier_has_negligible_weight(monkeypatch):
    outlier_mask = np.arange(ROW_COUNT) == 0
    data = PREDICTORS.assign(timestamp=np.where(outlier_mask, 0, 1.7e9 + OUTCOME), y=OUTCOME)
    spec, weights = tt.linear_reg(penalty=0.01, engine="glmnet"), np.where(outlier_mask, 1e-12, 1)
    expected, actual = fit_without_and_with_compression(
        monkeypatch, lambda: spec.fit("y ~ .", data, case_weights=weights).tidy()["estimate"]
    )
    assert_allclose(actual, expected, rtol=1e-7)


def test_compressed_fit_predicts_exact_outcome_when_outcome_is_constant(monkeypatch):
    monkeypatch.setattr(covariance_compression, "_MIN_COMPRESSION_CELLS", 0)
    spec, data = tt.linear_reg(penalty=0, engine="glmnet"), PREDICTORS.assign(constant=3.3, y=0.1)
    with pytest.warns(TidytreeWarning, match="only one value in 'constant'"):
        assert (spec.fit("y ~ .", data).predict(data)[".pred"] == 0.1).all()


def test_compressed_fit_does_not_allocate_full_model_matrix():
    row_count, level_count = 200_000, 100
    row_indices = np.arange(row_count)
    data = pd.DataFrame({"f": pd.Categorical(row_indices % level_count), "y": row_indices % 7.0})
    spec = tt.linear_reg(penalty=0.01, engine="glmnet")
    spec.fit("y ~ f", data)  # Loads the kernels before memory is traced.
    tracemalloc.start()
    with parallel_config(n_jobs=2):
        spec.fit("y ~ f", data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * row_count * level_count / 4
