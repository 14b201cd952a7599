"""The surrogate model of Bayesian optimization: a Gaussian process with a Matérn 5/2 kernel.

Its hyperparameters are the signal variance, the noise variance and a length scale per dimension.
"""

import math
from functools import partial

import numpy as np
lazy from scipy.linalg import lapack
lazy from scipy.optimize import minimize
lazy from scipy.spatial.distance import cdist

from tidytree.core.arrays import Floats
from tidytree.core.runtime.threads import single_blas_thread

# The initial value and the bounds, for unit coordinates and a standardized outcome.
_SIGNAL_VARIANCE = 1, 0.1, 10
_NOISE_VARIANCE = 1e-3, 1e-6, 0.2
_LENGTH_SCALE = 0.5, 0.05, 5
_MIN_VARIANCE = 1e-12


def predict_posterior(points: Floats, y: Floats, new_points: Floats) -> tuple[Floats, Floats]:
    """Return the posterior mean and standard deviation, without noise, at each of `new_points`.

    `y` has the observation at each row of `points`, of shape (point_count, dimension_count). The
    hyperparameters maximize its marginal likelihood.
    """
    center, scale = y.mean(), y.std() or 1
    y = (y - center) / scale
    settings = np.log([_SIGNAL_VARIANCE, _NOISE_VARIANCE, *[_LENGTH_SCALE] * points.shape[1]])
    objective = partial(_compute_loss_and_gradient, (points[:, None] - points) ** 2, y)
    # This first use of scipy loads its BLAS, so it must precede `single_blas_thread`.
    optimize = partial(minimize, method="L-BFGS-B", jac=True, bounds=settings[:, 1:])
    with single_blas_thread:
        hyperparameters = np.exp(optimize(objective, settings[:, 0]).x)
        (signal, noise), lengths = hyperparameters[:2], hyperparameters[2:]

        def compute_covariances(others: Floats) -> Floats:
            distances = math.sqrt(5) * cdist(points / lengths, others / lengths)
            return np.asarray(signal * _compute_correlations(distances))

        whitening = _invert_cholesky_factor(compute_covariances(points), noise)
        whitened = whitening @ compute_covariances(new_points)
        mean = whitening @ y @ whitened
    variances = np.maximum(signal - np.einsum("ij,ij->j", whitened, whitened), _MIN_VARIANCE)
    return center + scale * mean, scale * np.sqrt(variances)


def _compute_correlations(distances: Floats) -> Floats:
    """Return the Matérn 5/2 function of `distances`, in length scales times the root of 5."""
    return np.asarray((1 + distances * (1 + distances / 3)) * np.exp(-distances))


def _invert_cholesky_factor(covariances: Floats, noise: float) -> Floats:
    """Return the inverse of the lower Cholesky factor of `covariances` plus diagonal `noise`."""
    factor = np.linalg.cholesky(covariances + noise * np.eye(len(covariances)))
    return np.asarray(lapack.dtrtri(factor, lower=True)[0])


def _compute_loss_and_gradient(
    squared_differences: Floats, y: Floats, log_hyperparameters: Floats
) -> tuple[float, Floats]:
    """Return the negative log marginal likelihood of `y`, and its gradient.

    `squared_differences` has shape (point_count, point_count, dimension_count).
    """
    signal, noise = np.exp(log_hyperparameters[:2])
    precisions = 5 * np.exp(-2 * log_hyperparameters[2:])
    distances = np.sqrt(squared_differences @ precisions)
    covariances = signal * _compute_correlations(distances)
    whitening = _invert_cholesky_factor(covariances, noise)
    inverse = whitening.T @ whitening
    weights = inverse @ y
    loss = (y @ weights + len(y) * math.log(math.tau)) / 2 - np.log(whitening.diagonal()).sum()
    # The derivative of the loss with respect to each covariance.
    sensitivities = (inverse - weights[:, None] * weights) / 2
    slopes = sensitivities * (1 + distances) * np.exp(-distances) * (signal / 3)
    length_gradient = precisions * (slopes.ravel() @ squared_differences.reshape(slopes.size, -1))
    variance_gradient = np.vdot(sensitivities, covariances), noise * sensitivities.trace()
    return loss, np.concatenate([variance_gradient, length_gradient])
