"""IRLS with float32 steps must give the results of IRLS in float64."""

import pytest
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.large_linear_data import (
    COUNT_OUTCOME,
    LARGE_COUNT_OUTCOME,
    LOW_NOISE_OUTCOME,
    OUTCOME,
    PREDICTORS,
    fit_without_and_with_fast_path,
    parametrize_extra_columns,
    parametrize_weights,
)
from tidytree.numerics.linear import mixed_precision


def fit_without_and_with_float32(monkeypatch, fit_model):
    threshold_names = ["_MIN_FLOAT32_COLUMNS", "_MIN_FLOAT32_CELLS"]
    return fit_without_and_with_fast_path(monkeypatch, mixed_precision, threshold_names, fit_model)


@parametrize_extra_columns
@parametrize_weights
@pytest.mark.parametrize(
    ("spec", "y"),
    [
        (tt.logistic_reg(), OUTCOME > 0),
        (tt.poisson_reg(), COUNT_OUTCOME),
        (tt.poisson_reg().set_args(maxit=1), LARGE_COUNT_OUTCOME),
        (tt.linear_reg(engine="glm").set_args(family="Gamma", link="log"), LOW_NOISE_OUTCOME),
    ],
    ids=["logistic", "poisson", "one iteration", "low noise"],
)
def test_float32_irls_matches_float64_estimates(monkeypatch, extra_columns, weights, spec, y):
    data = PREDICTORS.assign(**extra_columns, y=y)
    expected, actual = fit_without_and_with_float32(
        monkeypatch, lambda: spec.fit("y ~ .", data, case_weights=weights)
    )
    for column in ("estimate", "std.error"):
        assert_allclose(actual.tidy()[column], expected.tidy()[column], rtol=1e-7)
    assert_allclose(actual.glance(), expected.glance(), rtol=1e-10)


def test_gaussian_irls_matches_float64_deviance_when_residuals_are_near_zero(monkeypatch):
    data, spec = PREDICTORS.assign(y=PREDICTORS["x0"] + OUTCOME * 1e-7), tt.linear_reg(engine="glm")
    expected, actual = fit_without_and_with_float32(
        monkeypatch, lambda: spec.fit("y ~ .", data).glance()
    )
    assert_allclose(actual, expected, rtol=1e-10)


def test_float32_irls_matches_float64_profile_intervals(monkeypatch):
    data, columns = PREDICTORS.assign(y=OUTCOME > 0), ["conf.low", "conf.high"]
    expected, actual = fit_without_and_with_float32(
        monkeypatch, lambda: tt.logistic_reg().fit("y ~ .", data).tidy(conf_int=True)
    )
    assert_allclose(actual[columns], expected[columns], rtol=1e-7)
