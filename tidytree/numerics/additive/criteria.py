"""Penalized regression, and the criteria that select its smoothing parameters.

The derivatives follow Wood (2008, 2011), for canonical links and diagonal penalties.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from attrs import define
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs
from scipy.special import expit, xlogy

from tidytree.core.arrays import Floats
from tidytree.core.runtime.threads import raise_if_cancelled

type FamilyName = Literal["gaussian", "binomial", "poisson"]
type SmoothingMethod = Literal["GCV.Cp", "REML"]

_MAX_IRLS_ITERATIONS = 100
_MAX_STEP_HALVINGS = 30
_IRLS_TOLERANCE = 1e-13
_MAX_LOG_MEAN = 300.0
_ROWS_PER_BLOCK = 2048
# Up to this number of elements, a Gram matrix costs less than the calls that would speed it up.
_MAX_UNBLOCKED_SIZE = 16_384
# This relative ridge keeps a numerically singular matrix positive definite.
_RIDGE = 1e-14
_TINY = float(np.finfo(float).tiny)


class Moments(NamedTuple):
    """The `means` and working `weights` at a linear predictor, and ``X'`` times the residuals."""

    means: Floats
    weights: Floats
    gradient: Floats


class PenalizedFit(NamedTuple):
    """The fit at one vector of smoothing parameters. An infeasible one has an infinite `score`.

    `penalties` has shape (parameters, columns), `gram` is ``X'WX``, and `inverse` is the inverse of
    `gram` plus the penalties. `moments` is None for the Gaussian family.
    """

    log_parameters: Floats
    penalties: Floats
    coefficients: Floats
    moments: Moments | None
    deviance: float
    gram: Floats
    inverse: Floats
    effective_df: float
    score: float


@define(eq=False)
class PenalizedRegression:
    """A regression whose penalty is ``exp(log_parameters) @ unit_penalties @ coefficients**2``.

    Attributes
    ----------
    columns
        The transposed model matrix, of shape (columns, rows).
    unit_penalties
        Of shape (parameters, columns). No column has more than one penalty.
    row_count
        The number of observations, which exceeds that of the rows if they were compressed.
    gamma
        The multiplier of the effective degrees of freedom in the criterion.
    initial_eta
        The linear predictor from which IRLS starts, or None for the Gaussian family.
    """

    columns: Floats
    y: Floats
    weights: Floats
    offset: Floats | float
    unit_penalties: Floats
    family: FamilyName
    method: SmoothingMethod
    gamma: float
    row_count: int
    initial_eta: Floats | None = None
    _gaussian_gram: Floats | None = None

    def fit(self, log_parameters: Floats, start: PenalizedFit | None = None) -> PenalizedFit:
        """Return the fit at `log_parameters`, iterating from the fit `start` if there is one."""
        raise_if_cancelled()
        penalties = np.exp(log_parameters)[:, None] * self.unit_penalties
        penalty = penalties.sum(axis=0)
        if self.family == "gaussian":
            if self._gaussian_gram is None:
                self._gaussian_gram = _compute_gram(self.columns, self.weights)
            gram = self._gaussian_gram
            factor = _factorize(gram, penalty)
            coefficients = dpotrs(factor, self.columns @ (self.weights * self.y))[0]
            moments, deviance = None, self._compute_deviance(coefficients @ self.columns)
        else:
            coefficients, moments, deviance, gram, factor = self._run_irls(penalty, start)
        inverse = dpotri(factor)[0]
        inverse = inverse + inverse.T
        inverse.ravel("K")[:: len(inverse) + 1] *= 0.5
        effective_df = len(penalty) - inverse.diagonal() @ penalty
        if self.method == "REML":
            log_ratio = np.log(factor.diagonal()).sum() - np.log(penalty[penalty > 0]).sum() / 2
            score = self._scale_deviance(deviance + penalty @ coefficients**2)[0] + log_ratio
        elif self.family == "gaussian":
            residual_df = self.row_count - self.gamma * effective_df
            score = self.row_count * deviance / residual_df**2 if residual_df > 0 else math.inf
        else:
            score = (deviance + 2 * self.gamma * effective_df) / self.row_count - 1
        return PenalizedFit(
            log_parameters, penalties, coefficients, moments, deviance, gram, inverse,
            effective_df, score,
        )  # fmt: skip

    def compute_derivatives(self, fit: PenalizedFit) -> tuple[Floats, Floats]:
        """Return the gradient and the Hessian of the score of `fit` by its `log_parameters`."""
        columns, penalties, inverse = self.columns, fit.penalties, fit.inverse
        count, penalty = len(penalties), penalties.sum(axis=0)
        penalty_gradients = penalties * fit.coefficients
        directions = -penalty_gradients @ inverse
        # The trace in the criterion changes by tr(sensitivity @ dH), for H = X'WX + penalties.
        is_reml = self.method == "REML"
        sensitivity = inverse if is_reml else (inverse * penalty) @ inverse
        # With D[k] = dH/dk, `traces[k]` is tr(H^-1 D[k]), `diagonals[k]` is the diagonal of
        # H^-1 D[k] H^-1, and `pair_traces[j, k]` is tr(sensitivity D[j] H^-1 D[k]).
        is_gaussian, direct = fit.moments is None, penalties @ inverse.diagonal()
        if fit.moments is None:
            # Each D[k] is diagonal, so no parameter needs a matrix product of its own.
            traces, diagonals = direct, penalties @ inverse**2
            pair_traces = penalties @ (inverse * sensitivity) @ penalties.T
            trace_hessian = np.zeros((count, count))
        else:
            slopes, curvatures = self._differentiate_weights(fit.moments.means)
            weights, eta_changes = fit.moments.weights, directions @ columns
            weight_slopes, weight_curvatures = weights * slopes, weights * curvatures
            derivatives = _compute_signed_grams(columns, weights, fit.gram, slopes * eta_changes)
            np.einsum("kii->ki", derivatives)[:] += penalties
            changes = derivatives @ inverse
            traces, diagonals = np.einsum("kii->k", changes), (changes * inverse).sum(axis=1)
            weighted_changes = (sensitivity @ derivatives).reshape(count, -1)
            pair_traces = weighted_changes @ changes.reshape(count, -1).T

        def project_second_derivatives(vector: Floats) -> Floats:
            """Return the Hessian of ``vector @ coefficients``, for a constant `vector`."""
            adjoint = inverse @ vector
            cross = (penalties * adjoint) @ directions.T
            result: Floats = np.diag(directions @ vector) - cross - cross.T
            if not is_gaussian:
                result -= (eta_changes * (adjoint @ columns * weight_slopes)) @ eta_changes.T
            return result

        if not is_gaussian:
            leverages = np.einsum("ij,ij->j", sensitivity @ columns, columns)
            trace_hessian = (eta_changes * (leverages * weight_curvatures)) @ eta_changes.T
            trace_hessian += project_second_derivatives(columns @ (leverages * weight_slopes))
        trace_hessian += np.diag(penalties @ sensitivity.diagonal())
        if is_reml:
            trace_hessian -= pair_traces
            trace_gradient = traces - (penalties > 0).sum(axis=1)
            gradient = penalty_gradients @ fit.coefficients
            hessian = np.diag(gradient) + 2 * penalty_gradients @ directions.T
            _, slope, curvature = self._scale_deviance(fit.deviance + gradient.sum())
            hessian = slope * hessian + curvature * np.outer(gradient, gradient)
            return slope * gradient + trace_gradient / 2, hessian + trace_hessian / 2

        cross = diagonals @ penalties.T - pair_traces
        df_gradient = self.gamma * (diagonals @ penalty - direct)
        df_hessian = self.gamma * (trace_hessian + cross + cross.T - np.diag(direct))
        shrinkage = penalty * fit.coefficients
        gradient = -2 * directions @ shrinkage
        hessian = 2 * (directions @ fit.gram @ directions.T - project_second_derivatives(shrinkage))
        row_count = self.row_count
        if not is_gaussian:
            return (gradient + 2 * df_gradient) / row_count, (hessian + 2 * df_hessian) / row_count
        residual_df = row_count - self.gamma * fit.effective_df
        multiplier, ratio = row_count / residual_df**2, df_gradient / residual_df
        cross = np.outer(gradient + 1.5 * fit.deviance * ratio, 2 * ratio)
        hessian += cross + cross.T + 2 * fit.deviance / residual_df * df_hessian
        return multiplier * (gradient + 2 * fit.deviance * ratio), multiplier * hessian

    def _scale_deviance(self, deviance: float) -> tuple[float, float, float]:
        """Return REML's term for the penalized `deviance`, and its first two derivatives."""
        if self.family != "gaussian":
            return deviance / (2 * self.gamma), 1 / (2 * self.gamma), 0.0
        unpenalized_count = int((~self.unit_penalties.any(axis=0)).sum())
        half_df = (self.row_count / self.gamma - unpenalized_count) / 2
        deviance = max(deviance, 1e-100)
        return half_df * math.log(deviance), half_df / deviance, -half_df / deviance**2

    def _compute_moments(self, eta: Floats) -> Moments:
        means = compute_means(eta, self.family)
        weights = self.weights * compute_variances(means, self.family)
        return Moments(means, weights, self.columns.dot(self.weights * (self.y - means)))

    def _differentiate_weights(self, means: Floats) -> tuple[Floats | float, Floats | float]:
        """Return the first two derivatives of the working weights by eta, relative to them."""
        if self.family == "poisson":
            return 1.0, 1.0
        return 1.0 - 2.0 * means, 1.0 - 6.0 * means * (1.0 - means)

    def _compute_deviance(self, eta: Floats) -> float:
        y = self.y
        if self.family == "gaussian":
            return float(self.weights @ (y - eta) ** 2)
        if self.family == "binomial":
            losses = np.maximum(eta, 0.0) - y * eta + np.log1p(np.exp(-np.abs(eta)))
        else:
            losses = xlogy(y, y) - y * (eta + 1) + compute_means(eta, "poisson")
        return 2 * float(self.weights.dot(losses))

    def _run_irls(
        self, penalty: Floats, start: PenalizedFit | None
    ) -> tuple[Floats, Moments, float, Floats, Floats]:
        """Return the coefficients, moments, deviance, Gram matrix and its factor at `penalty`."""
        # On small arrays, the method `dot` takes half the time of the operator.
        columns = self.columns
        if start is None or start.moments is None:
            assert self.initial_eta is not None
            _, weights, gradient = self._compute_moments(self.initial_eta)
            target = columns.dot(weights * (self.initial_eta - self.offset)) + gradient
            coefficients = dpotrs(_factorize(_compute_gram(columns, weights), penalty), target)[0]
            eta = coefficients.dot(columns) + self.offset
            moments, deviance = self._compute_moments(eta), self._compute_deviance(eta)
            gram = _compute_gram(columns, moments.weights)
        else:
            coefficients, deviance = start.coefficients, start.deviance
            moments, gram = start.moments, start.gram
        shrinkage, factor = penalty * coefficients, _factorize(gram, penalty)
        objective = deviance + float(shrinkage.dot(coefficients))
        for _ in range(_MAX_IRLS_ITERATIONS):
            gradient = moments.gradient - shrinkage
            step, tolerance = dpotrs(factor, gradient)[0], _IRLS_TOLERANCE * (objective + 1)
            if step.dot(gradient) <= tolerance:
                break
            previous, max_objective = coefficients, objective + tolerance
            for _ in range(_MAX_STEP_HALVINGS):
                coefficients = previous + step
                eta, shrinkage = coefficients.dot(columns) + self.offset, penalty * coefficients
                deviance = self._compute_deviance(eta)
                objective = deviance + float(shrinkage.dot(coefficients))
                if objective <= max_objective:
                    break
                step /= 2
            moments = self._compute_moments(eta)
            gram = _compute_gram(columns, moments.weights)
            factor = _factorize(gram, penalty)
        return coefficients, moments, deviance, gram, factor


def compute_means(eta: Floats, family: FamilyName) -> Floats:
    """Return the inverse of the canonical link of `family` at `eta`."""
    if family == "gaussian":
        return eta
    return np.asarray(
        expit(eta) if family == "binomial" else np.exp(np.minimum(eta, _MAX_LOG_MEAN))
    )


def compute_variances(means: Floats, family: FamilyName) -> Floats:
    """Return the variance function of the binomial or Poisson `family` at `means`."""
    return means if family == "poisson" else means * (1.0 - means)


def compute_initial_eta(y: Floats, weights: Floats, family: FamilyName) -> Floats:
    """Return the linear predictor from which R's binomial or Poisson fit starts."""
    if family == "poisson":
        return np.log(y + 0.1)
    return np.log((weights * y + 0.5) / (weights * (1 - y) + 0.5))


def _compute_gram(columns: Floats, weights: Floats) -> Floats:
    """Return ``(columns * weights) @ columns.T``, from blocks of rows that fit in the cache."""
    if columns.size <= _MAX_UNBLOCKED_SIZE:
        return np.asarray((columns * weights).dot(columns.T))
    gram, scales = np.zeros((len(columns), len(columns))), np.sqrt(weights)
    for start in range(0, len(weights), _ROWS_PER_BLOCK):
        rows = slice(start, start + _ROWS_PER_BLOCK)
        # BLAS multiplies a matrix by its own transpose in half the operations.
        scaled = columns[:, rows] * scales[rows]
        gram += scaled.dot(scaled.T)
    return gram


def _compute_signed_grams(
    columns: Floats, weights: Floats, gram: Floats, factors: Floats
) -> Floats:
    """Return the Gram matrix for `weights` times each row of `factors`, which may be negative.

    `gram` is the Gram matrix for `weights` alone.
    """
    pairs = zip(factors, factors.min(axis=1), strict=True)
    return np.array(
        [_compute_gram(columns, weights * (row - low)) + low * gram for row, low in pairs]
    )


def _factorize(gram: Floats, penalty: Floats) -> Floats:
    """Return the upper Cholesky factor of `gram` plus the diagonal `penalty`."""
    matrix, diagonal = gram.copy(), gram.diagonal()
    for ridge in (_RIDGE, _RIDGE**0.5):
        matrix.ravel()[:: len(gram) + 1] = diagonal + (penalty + ridge * (diagonal + _TINY))
        factor, failure = dpotrf(matrix)
        if not failure:
            break
    return np.asarray(factor)
