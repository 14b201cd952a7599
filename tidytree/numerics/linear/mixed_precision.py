"""The float32 fast path of IRLS: when it applies, when it ends, and when the fit restarts.

The early steps of a large fit accumulate ``X'WX`` in float32. The gradient stays in float64, so the
iteration has the same fixed point, and the last steps are entirely in float64.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from tidytree.core.arrays import Floats, Ints
from tidytree.numerics.linear.least_squares import CrossProducts, Regressors, Solution

# Below either size, cross-products are too small a fraction of a step for float32 to save time.
# An infinite value disables the fast path.
_MIN_FLOAT32_CELLS = 2**19
_MIN_FLOAT32_COLUMNS = 48
# A float32 step requires little collinearity, and sums of squares that do not underflow.
_MAX_FLOAT32_VIF = 30
_MIN_FLOAT32_SUM_OF_SQUARES = 1e-15
# The fit must converge within this number of float64 steps after the last float32 step.
_MAX_REFINEMENT_STEPS = 2


class _PrecisionLossError(Exception):
    """The rounding error of the float32 steps may affect the result."""


class StepSolver:
    """Solves the least-squares problem of each step of one IRLS run on `regressors`.

    If `use_float32` is true, the steps use float32 until `require_full_precision` is called or a
    problem is ill-conditioned. All later steps use float64.
    """

    def __init__(self, regressors: Regressors, use_float32: bool = False) -> None:
        self._regressors, self._use_float32 = regressors, use_float32
        self._last_float32_solution: Solution | None = None
        self._float64_step_count = 0

    def select_target(self, response: Floats, eta: Floats) -> Floats:
        """Return the array to regress on: `response` itself, or the residuals from `eta`.

        With residuals, the float32 error is proportional to the step instead of the coefficients.
        """
        return response - eta if self._use_float32 and self._last_float32_solution else response

    def compute_chunk_products(
        self, columns: Ints, rows: slice, weights: Floats, target: Floats
    ) -> CrossProducts:
        """Return the cross-products of `columns` over `rows`, in the current precision.

        `weights` and `target`, from `select_target`, have an element for each of `rows`.
        """
        dtype = np.float32 if self._use_float32 else np.float64
        return self._regressors.compute_chunk_products(columns, rows, weights, target, dtype)

    def solve_step(
        self,
        columns: Ints,
        weights: Floats,
        response: Floats,
        tolerance: float,
        products: CrossProducts | None,
    ) -> Solution:
        """Solve one step. The parameters are those of `Regressors.solve_least_squares`."""
        if self._use_float32:
            if products and (solution := self._solve_float32_step(columns, products, tolerance)):
                self._last_float32_solution = solution
                return solution
            self._use_float32, products = False, None
        self._float64_step_count += 1
        return self._regressors.solve_least_squares(
            columns, weights, response, tolerance, products, allow_approximate=True
        )

    def require_full_precision(self) -> None:
        """Compute all later cross-products in float64."""
        self._use_float32 = False

    def validate_progress(self, has_converged: bool, is_last_iteration: bool) -> None:
        """Abort the run if it cannot end with a float64 step that converges in time.

        Only fast convergence removes the float32 rounding error. `run_with_float32_fallback`
        catches the exception.
        """
        if self._last_float32_solution is None:
            return
        if has_converged:
            must_restart = self._float64_step_count == 0
        else:
            must_restart = is_last_iteration or self._float64_step_count == _MAX_REFINEMENT_STEPS
        if must_restart:
            raise _PrecisionLossError

    def _solve_float32_step(
        self, columns: Ints, products: CrossProducts, tolerance: float
    ) -> Solution | None:
        """Solve from the float32 `products`, or return None if they are too inaccurate."""
        if not products.gram.diagonal().min() > _MIN_FLOAT32_SUM_OF_SQUARES:
            return None
        if previous := self._last_float32_solution:
            # Convert the moments of the residuals to those of the response.
            products.moments[:] += np.einsum("ij,j", products.gram, previous.coefficients)
        with self._regressors.limit_blas_threads():
            return self._regressors.solve_by_cholesky(
                columns, products, tolerance, _MAX_FLOAT32_VIF
            )


def run_with_float32_fallback[T](
    run_irls: Callable[[StepSolver], T], regressors: Regressors, column_count: int, family: str
) -> T:
    """Return ``run_irls(solver)`` for a fit of `family` on `column_count` of the `regressors`.

    A large fit starts in float32, and restarts in float64 if that may have affected the result.
    """
    cell_count = column_count * regressors.x.shape[1]
    is_large = column_count >= _MIN_FLOAT32_COLUMNS and cell_count >= _MIN_FLOAT32_CELLS
    # A Gaussian fit often converges in one step, and its residuals can be below float32 resolution.
    if is_large and family != "gaussian":
        with suppress(_PrecisionLossError):
            return run_irls(StepSolver(regressors, use_float32=True))
    return run_irls(StepSolver(regressors))
