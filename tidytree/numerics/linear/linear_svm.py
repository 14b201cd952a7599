"""Linear support vector machines with a squared loss, by a finite Newton method.

The objective is LIBLINEAR's, but its solver stops far from the optimum if the columns differ in
scale. Newton's method does not depend on the scale (Keerthi and DeCoste, 2005).
"""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import brentq
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.utils.validation import validate_data

from tidytree.core.arrays import Floats
from tidytree.core.runtime.threads import raise_if_cancelled, single_blas_thread
from tidytree.numerics.linear.magnitudes import compute_unit

# The intercept is penalized, so it cannot offset a mean of more standard deviations than this.
_MAX_UNCENTERED_MEAN = 10
# Relative to the loss of a column of unit scale. It bounds the condition number of a Newton step.
_MIN_RELATIVE_PENALTY = 1e-10
# A fit that needs more steps restarts along a sequence of decreasing penalties.
_MAX_DIRECT_ITERATIONS = 15


class NewtonLinearSVC(LinearSVC):  # type: ignore[misc]
    """A one-vs-rest ``LinearSVC`` that is fitted by Newton's method."""

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        """Fit to the rows `X`, their classes `y` and their positive `sample_weight`."""
        x, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_ = np.unique(y)
        positive_classes = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        positive_masks = np.equal.outer(positive_classes, y)
        bounds = np.where(positive_masks, 1.0, -np.inf), np.where(positive_masks, np.inf, -1.0)
        self.coef_, self.intercept_, self.n_iter_ = _fit_machines(self, x, *bounds, sample_weight)
        return self


class NewtonLinearSVR(LinearSVR):  # type: ignore[misc]
    """A ``LinearSVR`` with the squared loss that is fitted by Newton's method."""

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        """Fit to the rows `X`, their outcomes `y` and their positive `sample_weight`."""
        x, y = validate_data(self, X, y, dtype=np.float64)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        scaled_y = np.array(y, dtype=np.float64, ndmin=2)
        (shift,), (scale,) = _shift_and_scale(scaled_y, weights, min_scale=0.0)
        bounds = scaled_y - self.epsilon / scale, scaled_y + self.epsilon / scale
        slopes, intercepts, self.n_iter_ = _fit_machines(self, x, *bounds, weights)
        self.coef_ = slopes[0] * scale
        self.intercept_ = intercepts * scale + shift
        return self


def _fit_machines(
    estimator: Any, x: Floats, lower: Floats, upper: Floats, weights: Floats | None
) -> tuple[Floats, Floats, int]:
    """Return the slopes (machines, columns), the intercepts and the largest iteration count.

    `x` has shape (rows, columns). A score has no loss between `lower` and `upper`, of shape
    (machines, rows). `estimator` provides ``C``, ``tol`` and ``max_iter``.
    """
    weights = np.ones(len(x)) if weights is None else weights
    columns = np.ones((x.shape[1] + 1, len(x)))
    columns[1:] = x.T
    shifts, scales = _shift_and_scale(columns, weights, min_scale=1.0)
    total_weight = weights.sum()
    penalties = np.maximum(scales**-2 / (2 * estimator.C * total_weight), _MIN_RELATIVE_PENALTY)
    weights = weights / total_weight
    with single_blas_thread:
        basis = None
        if len(columns) > len(x):
            # With equal penalties, the solution lies in the span of the data rows.
            sqrt_penalties, penalties = np.sqrt(penalties)[:, None], np.ones(len(x))
            basis, columns = np.linalg.qr(columns / sqrt_penalties)
            basis /= sqrt_penalties
        results = [
            _fit_machine(columns, *bounds, weights, penalties, estimator.tol, estimator.max_iter)
            for bounds in zip(lower, upper, strict=True)
        ]
        solutions, iteration_counts = map(np.array, zip(*results, strict=True))
        coefficients = (solutions if basis is None else solutions @ basis.T) / scales
    return (
        coefficients[:, 1:],
        coefficients[:, 0] - coefficients @ shifts,
        int(iteration_counts.max()),
    )


def _shift_and_scale(columns: Floats, weights: Floats, min_scale: float) -> tuple[Floats, Floats]:
    """Transform `columns` (columns, rows) in place, and return the shifts and the scales.

    Only a column that is far from 0 is centered. A scale is at least `min_scale`.
    """
    shifts, scales = np.zeros(len(columns)), np.empty(len(columns))
    weights = weights / weights.sum()
    for index, column in enumerate(columns):
        unit = compute_unit(column)
        deviations = (column - column[0]) / unit
        mean_deviation = np.einsum("i,i", weights, deviations)
        deviations -= mean_deviation
        mean = column[0] + unit * mean_deviation
        std_dev = unit * np.sqrt(np.einsum("i,i,i", weights, deviations, deviations))
        if abs(mean) > _MAX_UNCENTERED_MEAN * std_dev > 0:
            shifts[index] = mean
        scales[index] = max(np.hypot(std_dev, mean - shifts[index]), min_scale) or 1.0
    columns -= shifts[:, None]
    columns /= scales[:, None]
    return shifts, scales


def _fit_machine(
    x: Floats,
    lower: Floats,
    upper: Floats,
    weights: Floats,
    penalties: Floats,
    tolerance: float,
    max_iterations: int,
) -> tuple[Floats, int]:
    """Return the result of `_minimize_loss` from 0, with a restart if it converges slowly.

    If the classes are separable and the penalties tiny, each step finds only a few support vectors.
    A larger penalty finds nearly all of them at once.
    """
    minimize = partial(_minimize_loss, x, lower, upper, weights, tolerance)
    beta, total_count = minimize(penalties, np.zeros(len(x)), _MAX_DIRECT_ITERATIONS)
    if total_count == _MAX_DIRECT_ITERATIONS:
        mean_squares = np.einsum("ji,ji,i->j", x, x, weights)
        for relative_penalty in (1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 0):
            stage_penalties = np.maximum(penalties, relative_penalty * mean_squares)
            beta, iteration_count = minimize(stage_penalties, beta, max_iterations)
            total_count += iteration_count
    return beta, total_count


def _minimize_loss(
    x: Floats,
    lower: Floats,
    upper: Floats,
    weights: Floats,
    tolerance: float,
    penalties: Floats,
    beta: Floats,
    max_iterations: int,
) -> tuple[Floats, int]:
    """Minimize ``weights @ residuals**2 + penalties @ beta**2`` from `beta`.

    A residual is the distance of a score in ``beta @ x`` from the interval `lower` to `upper`.
    Returns the solution and the number of steps.
    """

    def compute_residuals(scores: Floats) -> Floats:
        return np.asarray(scores - np.minimum(np.maximum(scores, lower), upper))

    def compute_slope(step_size: float) -> float:
        residuals = compute_residuals(scores + step_size * score_step)
        return float(
            weights * residuals @ score_step + penalties * (beta + step_size * step) @ step
        )

    scores, value = beta @ x, np.inf
    residuals = compute_residuals(scores)
    for iteration in range(1, max_iterations + 1):
        raise_if_cancelled()
        active_mask = residuals != 0
        gradient = x @ (weights * residuals) + penalties * beta
        active_x = x.compress(active_mask, axis=1)
        active_x *= np.sqrt(weights[active_mask])
        hessian = active_x @ active_x.T + np.diag(penalties)
        step = cho_solve(cho_factor(hessian), -gradient)
        score_step, step_size = step @ x, 1.0
        if (initial_slope := compute_slope(0.0)) >= 0:
            return beta, iteration
        if compute_slope(1.0) > -0.1 * initial_slope:
            step_size = brentq(compute_slope, 0, 1, xtol=1e-300, rtol=1e-6, disp=False)
        beta, scores = beta + step_size * step, scores + step_size * score_step
        residuals, previous_value = compute_residuals(scores), value
        value = float(weights @ np.square(residuals) + penalties @ np.square(beta))
        # A small decrease proves convergence only if no row enters or leaves the loss.
        is_small_decrease = -initial_slope <= tolerance**2 * value
        if value >= previous_value or (
            is_small_decrease and np.array_equal(residuals != 0, active_mask)
        ):
            return beta, iteration
    return beta, max_iterations
