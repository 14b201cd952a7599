import numpy as np
import pytest
from numpy.testing import assert_allclose

from tidytree.numerics.additive import splines


@pytest.mark.parametrize("dimension", [3, 10, 20])
@pytest.mark.parametrize("distribution", ["even", "skewed"])
def test_lanczos_eigenpairs_equal_those_of_the_dense_kernel(distribution, dimension):
    x = np.linspace(-1, 1, 120)
    u = x if distribution == "even" else np.exp(3 * x - 3)
    eigenvalues, vectors = splines._compute_kernel_eigenpairs(u, dimension)
    expected_values, expected_vectors = splines._select_eigenpairs(
        np.abs(u[:, None] - u) ** 3, dimension
    )
    assert_allclose(eigenvalues, expected_values, rtol=1e-9)
    assert_allclose(np.abs(vectors @ expected_vectors.T), np.eye(dimension), atol=1e-9)
