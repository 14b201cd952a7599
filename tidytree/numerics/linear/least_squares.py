"""Weighted least squares that detects aliased columns as R does.

A well-conditioned problem is solved by Cholesky factorization of its cross-products, which take
one pass over the rows. Any other, including every problem with aliased columns, is solved by QR.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Self

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import DTypeLike

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.threads import (
    is_worker_thread,
    map_threads,
    partition_rows,
    single_blas_thread,
)
from tidytree.core.storable import NOT_STORED, require_shape, storable
from tidytree.numerics.linear.magnitudes import scale_coefficients
from tidytree.numerics.linear.matrix_products import (
    add_linear_combination,
    allocate_packing_buffer,
    compute_cross_products,
)
lazy from tidytree.numerics.linear.lapack import dgeqrt, dpotrf, dtrtri, dtrtrs

# A Cholesky solution loses log10(VIF) digits, where VIF is the largest variance inflation factor.
_MAX_ACCURATE_VIF = 1e5
# An intermediate IRLS step may lose more digits, because later steps correct most of the error.
_MAX_INTERMEDIATE_VIF = 1e8

_MAX_CHUNK_ROWS = 2**15
_MAX_PRODUCTS_PER_CHUNK = 2**27
_QR_BLOCK_CELLS = 2**17
_SHIFT_SAMPLE_ROWS = 64
# BLAS starts no threads for a matrix of at most this size.
_MAX_UNTHREADED_CELLS = 4_096


class CrossProducts(NamedTuple):
    """``X'WX``, of shape (k, k), and ``X'Wz``, of shape (k,), for k columns and a response z."""

    gram: Floats
    moments: Floats


@storable("least_squares_solution")
@frozen(eq=False)
class Solution:
    """A least-squares solution for the k columns that are not aliased.

    Attributes
    ----------
    columns
        The ascending indices of those columns.
    coefficients
        Shape (k,).
    inverse_cholesky_factor
        A matrix R of shape (k, k) for which ``R @ R.T`` is the inverse of ``X'WX``.
    is_approximate
        Whether the solution is accurate enough only for an intermediate IRLS step.
    """

    columns: Ints
    coefficients: Floats
    inverse_cholesky_factor: Floats
    is_approximate: bool = field(default=False, metadata=NOT_STORED)

    def _validate_stored(self) -> None:
        require_shape(self.columns, (None,), "columns")
        rank = len(self.columns)
        require_shape(self.coefficients, (rank,), "coefficients")
        require_shape(self.inverse_cholesky_factor, (rank, rank), "inverse_cholesky_factor")

    def scale_response(self, factor: float) -> Self:
        """Return the solution for `factor` times the response, or raise `CoefficientRangeError`."""
        return evolve(self, coefficients=scale_coefficients(self.coefficients, factor))


@frozen(eq=False)
class Regressors:
    """A model matrix whose columns may be shifted toward zero, to improve its conditioning.

    Attributes
    ----------
    x
        The shifted matrix, of shape (column_count, row_count).
    shifts
        The constant subtracted from each column. The intercept compensates for them.
    """

    x: Floats
    shifts: Floats

    @classmethod
    def from_matrix(cls, matrix: Floats, has_intercept: bool) -> Self:
        """Wrap a column-major `matrix`. If it `has_intercept`, shift its columns in place."""
        if not has_intercept:
            return cls(matrix.T, np.zeros(matrix.shape[1]))
        return cls.from_shifts(matrix, compute_shifts(matrix[select_sample_rows(len(matrix))]))

    @classmethod
    def from_shifts(cls, matrix: Floats, shifts: Floats) -> Self:
        """Wrap a column-major `matrix`, and subtract `shifts` from its columns in place."""
        for column in np.flatnonzero(shifts):
            matrix[:, column] -= shifts[column]
        return cls(matrix.T, shifts)

    def compute_chunk_products(
        self,
        columns: Ints,
        rows: slice,
        weights: Floats,
        response: Floats,
        dtype: DTypeLike = np.float64,
    ) -> CrossProducts:
        """Return the cross-products of `columns` over `rows`, accumulating ``X'WX`` in `dtype`.

        `weights` and `response` have an element for each of `rows`.
        """
        gram, moments = np.empty((len(columns), len(columns))), np.empty(len(columns))
        weighted_response, buffer = weights * response, allocate_packing_buffer(len(columns), dtype)
        compute_cross_products(
            self.x, columns, weights, weighted_response, rows.start, gram, moments, buffer
        )
        return CrossProducts(gram, moments)

    def compute_products(self, columns: Ints, weights: Floats, response: Floats) -> CrossProducts:
        """Return the cross-products of `columns` with `weights` and `response` over all rows."""
        products = sum_over_chunks(
            lambda rows: self.compute_chunk_products(columns, rows, weights[rows], response[rows]),
            *self.x.shape,
        )
        assert products is not None
        return products

    def add_fitted(self, solution: Solution, rows: slice, out: Floats) -> None:
        """Add the fitted values of `solution` for `rows` to ``out[rows]``."""
        add_linear_combination(
            self.x, solution.columns, solution.coefficients, rows.start, out[rows]
        )

    def solve_least_squares(
        self,
        columns: Ints,
        weights: Floats,
        response: Floats,
        tolerance: float,
        products: CrossProducts | None = None,
        allow_approximate: bool = False,
    ) -> Solution:
        """Regress `response` on `columns` with `weights`, reusing `products` if provided.

        A column is aliased if its component orthogonal to the preceding columns has at most
        `tolerance` times its norm. `allow_approximate` accepts a Cholesky solution that
        `is_approximate`, instead of computing a QR decomposition.
        """
        if not len(columns):
            return _create_empty_solution(columns)
        if products is None and len(columns) <= len(response):
            products = self.compute_products(columns, weights, response)
        max_vif = _MAX_INTERMEDIATE_VIF if allow_approximate else _MAX_ACCURATE_VIF
        with self.limit_blas_threads():
            if products and (
                solution := self.solve_by_cholesky(columns, products, tolerance, max_vif)
            ):
                return solution
            return self._solve_by_qr(columns, weights, response, tolerance)

    def limit_blas_threads(self) -> AbstractContextManager[None]:
        """Return a context in which BLAS uses one thread.

        More threads slow down these small factorizations, severely so on a loaded machine.
        """
        may_start_threads = self.x.size > _MAX_UNTHREADED_CELLS and not is_worker_thread()
        return single_blas_thread if may_start_threads else nullcontext()

    @np.errstate(over="ignore", invalid="ignore")
    def solve_by_cholesky(
        self, columns: Ints, products: CrossProducts, tolerance: float, max_vif: float
    ) -> Solution | None:
        """Solve the normal equations of `columns` from their `products`.

        Returns None if a variance inflation factor reaches `max_vif`, or if a column may be aliased
        at `tolerance`.
        """
        gram, moments = products
        triangle, error_code = dpotrf(gram)
        if error_code or not np.isfinite(triangle).all():
            return None
        inverse, _ = dtrtri(triangle)
        vif = (np.einsum("ij,ij->i", inverse, inverse) * gram.diagonal()).max()
        # Upper bounds on the norms of the unshifted columns.
        norm_bounds = np.sqrt(gram.diagonal()) + triangle[0, 0] * abs(self.shifts[columns])
        independent_mask = triangle.diagonal() > 10 * tolerance * norm_bounds
        if not (vif < max_vif and independent_mask.all()):
            return None
        return Solution(columns, inverse @ (moments @ inverse), inverse, vif >= _MAX_ACCURATE_VIF)

    def unshift_solution(self, solution: Solution) -> Solution:
        """Return the equivalent of `solution` for the unshifted columns."""
        shifts = self.shifts[solution.columns]
        if not shifts.any():
            return solution
        coefficients, factor = solution.coefficients.copy(), solution.inverse_cholesky_factor.copy()
        coefficients[0] -= shifts @ coefficients
        factor[0] -= shifts @ factor
        return Solution(solution.columns, coefficients, factor)

    def _solve_by_qr(
        self, columns: Ints, weights: Floats, response: Floats, tolerance: float
    ) -> Solution:
        """Solve by a blockwise QR decomposition of `columns` and `response`, dropping aliases."""
        # Each block is stacked under the R factor of the preceding rows, so it fits in the cache.
        # The block boundaries affect rounding, and must not depend on the number of threads.
        width = len(columns) + 1
        triangle, block_size = np.empty((0, width)), max(8 * width, _QR_BLOCK_CELLS // width)
        for start in range(0, len(response), block_size):
            rows = slice(start, start + block_size)
            block = np.vstack([self.x[columns, rows], response[rows]]) * np.sqrt(weights[rows])
            triangle = _compute_r_factor(np.hstack([triangle.T, block]).T)
        min_norms = tolerance * self._compute_unshifted_norms(columns, triangle[:, :-1])
        retained_indices = _drop_aliased_columns(triangle, min_norms)
        if not (rank := len(retained_indices)):
            return _create_empty_solution(columns)
        r_factor = np.triu(triangle[:rank, retained_indices])
        coefficients, _ = dtrtrs(r_factor, triangle[:rank, -1])
        return Solution(columns[retained_indices], coefficients, dtrtri(r_factor)[0])

    def _compute_unshifted_norms(self, columns: Ints, triangle: Floats) -> Floats:
        """Return the weighted norms of the unshifted `columns`, whose R factor is `triangle`."""
        first_row = triangle[0] + triangle[0, 0] * self.shifts[columns]
        norms: Floats = np.hypot(first_row, np.hypot.reduce(triangle[1:], axis=0, initial=0))
        return norms


def select_sample_rows(row_count: int) -> slice:
    """Return an evenly spaced sample of `row_count` rows, for `compute_shifts`."""
    return slice(None, None, max(row_count // _SHIFT_SAMPLE_ROWS, 1))


def compute_shifts(sample: Floats) -> Floats:
    """Return the shift of each column of `sample`, of shape (row_count, column_count).

    The shift is the mean if its magnitude exceeds the range, as with years, and otherwise 0. A
    constant column becomes exactly 0. Column 0 is the intercept, and is never shifted.
    """
    means = sample[0] + (sample - sample[0]).mean(axis=0)
    shifts = np.where(np.abs(means) > np.ptp(sample, axis=0), means, 0.0)
    shifts[0] = 0.0
    return shifts


def sum_over_chunks(
    process_chunk: Callable[[slice], CrossProducts | None], column_count: int, row_count: int
) -> CrossProducts | None:
    """Call `process_chunk` on chunks of `row_count` rows in parallel, and sum any results.

    The chunk size depends on `column_count` but not on the number of threads, so the sums are
    reproducible.
    """
    chunk_size = max(_MAX_PRODUCTS_PER_CHUNK // (column_count + 1) ** 2, 16 * column_count)
    chunks = partition_rows(row_count, min(chunk_size, _MAX_CHUNK_ROWS), thread_count=2)
    total, *remaining = map_threads(process_chunk, chunks)
    for products in filter(None, remaining):
        assert total is not None
        total.gram[:] += products.gram
        total.moments[:] += products.moments
    return total


def _create_empty_solution(columns: Ints) -> Solution:
    """Return the solution that retains none of `columns`."""
    return Solution(columns[:0], np.empty(0), np.empty((0, 0)))


def _compute_r_factor(matrix: Floats) -> Floats:
    """Return the R factor of the QR decomposition of `matrix`, which is overwritten."""
    decomposition, _, _ = dgeqrt(min(32, *matrix.shape), matrix, overwrite_a=True)
    triangle: Floats = np.triu(decomposition[: matrix.shape[1]])
    return triangle


def _drop_aliased_columns(triangle: Floats, min_norms: Floats) -> list[int]:
    """Return the indices of the columns of `triangle` that are not aliased.

    A column is retained if its component orthogonal to the preceding retained columns has a norm
    above `min_norms`. Householder reflections make those columns upper triangular in place.
    """
    retained_indices: list[int] = []
    for column in range(len(min_norms)):
        # Each dropped column adds one nonzero entry below the diagonal.
        block = triangle[len(retained_indices) : column + 1, column:]
        norm = np.hypot.reduce(block[:, 0], initial=0)
        if norm <= min_norms[column]:
            continue
        retained_indices.append(column)
        if len(block) > 1:
            reflector = block[:, 0] / norm
            reflector[0] += np.copysign(1, reflector[0])
            block -= np.outer(reflector, reflector @ block / abs(reflector[0]))
    return retained_indices
