"""A fast path that replaces many rows by a few synthetic rows with the same covariance matrix.

A Gaussian elastic net with an intercept depends on the data only through means and covariances, so
it has the same solution on the synthetic rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.numerics.linear.least_squares import (
    CrossProducts,
    Regressors,
    compute_shifts,
    select_sample_rows,
    sum_over_chunks,
)
from tidytree.numerics.linear.magnitudes import MAX_SAFE_MAGNITUDE, MIN_SAFE_MAGNITUDE
lazy from tidytree.numerics.linear.lapack import dpstrf

# Below either size, compression saves no time. An infinite value disables the fast path.
_MIN_COMPRESSION_CELLS = 2**20
_MIN_ROWS_PER_COLUMN = 32
# Below either ratio, rounding error dominates a column's variance.
_MIN_VARIANCE_TO_MEAN_SQUARE_RATIO = 1e-4
_MIN_STD_DEV_TO_MEAN_RATIO = 1e-9


class CompressedRows(NamedTuple):
    """Centered, equally weighted rows with the weighted covariance matrix of the original rows.

    Attributes
    ----------
    matrix, y
        The column-major model matrix, whose column 0 is the intercept, and the outcome.
    column_means, y_mean
        The weighted means of the original rows; 0 for the intercept.
    """

    matrix: Floats
    y: Floats
    column_means: Floats
    y_mean: float


@np.errstate(all="ignore")
def compress_rows(
    build_rows: Callable[[slice], Floats], column_count: int, y: Floats, weights: Floats
) -> CompressedRows | None:
    """Compress a model matrix in chunks, without allocating the full matrix.

    ``build_rows(rows)`` returns a new column-major matrix of `column_count` columns, whose column 0
    is the intercept. `y` and `weights` have shape (row_count,). Returns None if there are too few
    rows to save time, or if a column is constant up to rounding error or of extreme magnitude.
    """
    if len(y) < max(_MIN_COMPRESSION_CELLS / column_count, _MIN_ROWS_PER_COLUMN * column_count):
        return None
    sample_rows = select_sample_rows(len(y))
    shifts = compute_shifts(np.column_stack([build_rows(sample_rows), y[sample_rows]]))
    columns, y = np.arange(column_count), y - shifts[-1]

    def compute_chunk_products(rows: slice) -> CrossProducts:
        chunk = Regressors.from_shifts(build_rows(rows), shifts[:-1])
        return chunk.compute_chunk_products(columns, slice(0, None), weights[rows], y[rows])

    products = sum_over_chunks(compute_chunk_products, column_count, len(y))
    assert products is not None
    # From here on, `y` is the last column.
    y_products = np.append(products.moments, np.einsum("i,i,i", y, y, weights))
    total_weight = products.gram[0, 0]
    moments = (
        np.column_stack([np.vstack([products.gram, products.moments]), y_products]) / total_weight
    )
    covariance, means = moments - np.outer(moments[0], moments[0]), moments[0] + shifts
    mean_squares = moments.diagonal()
    min_variances = np.maximum(
        _MIN_VARIANCE_TO_MEAN_SQUARE_RATIO * mean_squares,
        np.square(_MIN_STD_DEV_TO_MEAN_RATIO * means),
    )
    variances = covariance.diagonal()
    accurate_mask = (variances > np.maximum(min_variances, MIN_SAFE_MAGNITUDE**2)) & (
        variances < MAX_SAFE_MAGNITUDE**2
    )
    # The squares of a tiny column are also 0, but not its products with the other columns.
    if not (accurate_mask | ~moments.any(axis=0))[1:].all():
        return None
    factor = _factorize_covariance(covariance)
    synthetic_rows = np.vstack([factor, -factor]) * np.sqrt(len(factor))
    synthetic_rows[:, 0], means[0] = 1.0, 0.0
    matrix = np.asfortranarray(synthetic_rows[:, :-1])
    return CompressedRows(matrix, synthetic_rows[:, -1], means[:-1], means[-1])


def _factorize_covariance(covariance: Floats) -> Floats:
    """Return a square matrix R for which ``R.T @ R`` is `covariance`, which may be singular."""
    std_devs = np.sqrt(covariance.diagonal())
    divisors = np.where(std_devs > 0, std_devs, np.inf)
    triangle, pivots, rank, _ = dpstrf(covariance / divisors / divisors[:, None])
    factor = np.zeros_like(covariance)
    factor[:rank, pivots - 1] = np.triu(triangle[:rank])
    return factor * std_devs
