import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tidytree.core.errors import TidytreeValueError
from tidytree.numerics.bases import (
    fit_b_spline_basis,
    fit_natural_spline_basis,
    fit_polynomial_basis,
)

SAMPLES = st.integers(0, 1000).map(lambda seed: np.random.default_rng(seed).exponential(size=50))
parametrize_bases = pytest.mark.parametrize(
    "fit_basis", [fit_polynomial_basis, fit_natural_spline_basis, fit_b_spline_basis]
)


@given(SAMPLES, st.integers(1, 6), st.sampled_from([0, 1e6]))
def test_polynomial_basis_is_orthonormal_and_centered(x, degree, shift):
    columns = fit_polynomial_basis(x + shift, "poly()", degree)(x + shift)
    assert_allclose(columns.T @ columns, np.eye(degree), atol=1e-7)
    assert_allclose(columns.sum(axis=0), 0, atol=1e-7)


@given(SAMPLES, st.integers(4, 9))
def test_b_spline_basis_sums_to_one(x, df):
    columns = fit_b_spline_basis(x, "bs()", df, intercept=True)(x)
    assert columns.shape == (50, df)
    assert_allclose(columns.sum(axis=1), 1)


@given(SAMPLES, st.integers(1, 6))
def test_natural_spline_basis_extrapolates_linearly(x, df):
    columns = fit_natural_spline_basis(x, "ns()", df)(x.max() + np.arange(4))
    assert_allclose(np.diff(columns, 2, axis=0), 0, atol=1e-9)


@parametrize_bases
def test_basis_propagates_missing_values(fit_basis):
    x = np.arange(9.0) ** 2
    x_with_missing = np.append(x, np.nan)
    columns = fit_basis(x_with_missing, "basis()", 4)(x_with_missing)
    assert_array_equal(columns[:-1], fit_basis(x, "basis()", 4)(x))
    assert np.isnan(columns[-1]).all()


@parametrize_bases
@pytest.mark.parametrize(
    ("x", "message"), [([np.nan], "no values"), ([1, 1], "distinct"), ([1, 2, np.inf], "infinite")]
)
def test_basis_raises_when_training_values_are_invalid(fit_basis, x, message):
    with pytest.raises(TidytreeValueError, match=f"the step .*{message}"):
        fit_basis(np.array(x, dtype=float), "the step", 3)
