import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tidytree.numerics.linear.matrix_products import (
    add_linear_combination,
    allocate_packing_buffer,
    compute_cross_products,
)


@given(st.integers(0, 14), st.integers(1, 1300), st.integers(0, 9))
def test_blocked_products_match_numpy(column_count, row_count, start_row):
    rng = np.random.default_rng(row_count)
    x, columns = rng.normal(size=(14, start_row + row_count)), rng.permutation(14)[:column_count]
    weights, response = rng.random(row_count), rng.normal(size=row_count)
    gram, moments = np.empty((column_count, column_count)), np.empty(column_count)
    fitted, buffer = np.ones(row_count), allocate_packing_buffer(column_count)
    compute_cross_products(x, columns, weights, response, start_row, gram, moments, buffer)
    add_linear_combination(x, columns, moments, start_row, fitted)
    submatrix = x[columns, start_row:]
    assert_allclose(gram, submatrix * weights @ submatrix.T, atol=1e-10)
    assert_allclose(moments, submatrix @ response, atol=1e-10)
    assert_allclose(fitted, 1 + moments @ submatrix, atol=1e-10)
