"""The error distributions and link functions of generalized linear models."""

import math
from collections.abc import Callable

import numpy as np
from attrs import frozen
lazy from scipy import special

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_kernel
from tidytree.numerics.simd import add_product, compute_exp, compute_log

_IDENTITY, _LOG, _INVERSE, _SQRT, _LOGIT, _PROBIT, _CLOGLOG = range(7)
_GAUSSIAN, _GAMMA, _BINOMIAL, _POISSON = range(4)

# As in R, means and derivatives are clipped this far from values with undefined working weights.
_EPSILON = float(np.finfo(float).eps)


@frozen
class Link:
    """A link function.

    Attributes
    ----------
    code
        Selects the inverse function in the kernel.
    compute_eta
        Maps means to linear predictors.
    power
        The exponent of a power link; otherwise 0.
    """

    code: int
    compute_eta: Callable[[Floats], Floats]
    power: float = 0

    def write_inverse(self, eta: Floats, means: Floats, derivatives: Floats) -> None:
        """Write the inverse link of `eta` to `means`, and its derivative to `derivatives`."""
        _write_inverse_link(self.code, eta, means, derivatives)

    def compute_mean(self, eta: Floats) -> Floats:
        """Return the inverse link of `eta`, which may have any shape. NaN stays NaN."""
        means, derivatives = np.empty((2, eta.size))
        self.write_inverse(eta.ravel(), means, derivatives)
        return np.where(np.isnan(eta), np.nan, means.reshape(eta.shape))


@frozen
class Family:
    """A distribution of the outcome, conditional on its mean.

    Attributes
    ----------
    code
        Selects the variance and deviance functions in the kernel.
    links
        The names of the valid links; the first is the default.
    compute_initial_means
        Maps ``(y, weights)`` to the means from which IRLS starts.
    compute_log_likelihood
        Maps ``(y, weights, deviance)`` to the log-likelihood; None for a quasi-likelihood.
    has_dispersion
        Whether the dispersion is estimated, instead of fixed at 1.
    deviance_power
        Scaling the outcome and the means scales the deviance by this power of the factor.
    """

    code: int
    links: tuple[str, ...]
    compute_initial_means: Callable[[Floats, Floats], Floats]
    compute_log_likelihood: Callable[[Floats, Floats, float], float] | None
    has_dispersion: bool
    deviance_power: int = 0

    def linearize_likelihood(
        self, y: Floats, case_weights: Floats, eta: Floats, means: Floats, derivatives: Floats
    ) -> float:
        """Overwrite `means` with the working weights and `derivatives` with the working response.

        Both come from `Link.write_inverse` at `eta`. Returns the deviance of `y` with
        `case_weights`, which is not finite if a mean is outside the support.
        """
        return _linearize_likelihood(self.code, y, case_weights, eta, means, derivatives)

    def compute_deviance(self, y: Floats, weights: Floats, mean: Floats | float) -> float:
        """Return the deviance of `y` with `weights` at `mean`, a scalar or one value per row."""
        scratch = np.ones((2, len(y)))
        scratch[0] = mean
        return self.linearize_likelihood(y, weights, y, scratch[0], scratch[1])


@compile_kernel
def _write_inverse_link(link: int, eta: Floats, means: Floats, derivatives: Floats) -> None:
    """Implement `Link.write_inverse` for the code `link`. All arrays have shape (row_count,)."""
    rows = range(len(eta))
    if link == _LOGIT:
        for i in rows:
            odds = compute_exp(min(max(eta[i], -30.0), 30.0))
            odds = _EPSILON if eta[i] < -30 else 1 / _EPSILON if eta[i] > 30 else odds
            means[i] = probability = odds / (1 + odds)
            derivatives[i] = probability * (1 - probability)
    elif link == _LOG:
        for i in rows:
            rate = max(compute_exp(min(max(eta[i], -700.0), 700.0)), _EPSILON)
            means[i] = derivatives[i] = math.inf if eta[i] > 700 else rate
    else:
        for i in rows:
            score = eta[i]
            if link == _IDENTITY:
                means[i], derivatives[i] = score, 1.0
            elif link == _INVERSE:
                means[i], derivatives[i] = 1 / score, -1 / (score * score)
            elif link == _SQRT:
                means[i], derivatives[i] = score * abs(score), 2 * score
            else:
                if link == _PROBIT:
                    probability = math.erfc(-score / math.sqrt(2)) / 2
                    density = math.exp(-score * score / 2) / math.sqrt(2 * math.pi)
                else:
                    probability = -math.expm1(-math.exp(score))
                    density = math.exp(score - math.exp(score))
                means[i] = min(max(probability, _EPSILON), 1 - _EPSILON)
                derivatives[i] = max(density, _EPSILON)


@compile_kernel
def _linearize_likelihood(
    family: int, y: Floats, case_weights: Floats, eta: Floats, means: Floats, derivatives: Floats
) -> float:
    """Implement `Family.linearize_likelihood`. All arrays have shape (row_count,)."""
    deviance = 0.0
    for i in range(len(y)):
        mean, derivative, residual = means[i], derivatives[i], y[i] - means[i]
        # With one logarithm outside the branches, they compile to SIMD select instructions.
        ratio = abs(1 - y[i] - mean) if family == _BINOMIAL else (y[i] if y[i] else mean) / mean
        log_ratio = compute_log(ratio) if ratio > 0 else math.nan
        if family == _BINOMIAL:
            variance, unit_deviance = mean * (1 - mean), -2 * log_ratio
        elif family == _POISSON:
            variance, unit_deviance = mean, 2 * (y[i] * log_ratio - residual)
        elif family == _GAMMA:
            variance, unit_deviance = mean * mean, 2 * (residual / mean - log_ratio)
        else:
            variance, unit_deviance = 1.0, residual * residual
        deviance = add_product(
            deviance, case_weights[i], unit_deviance if variance > 0 else math.nan
        )
        means[i], derivatives[i] = (
            case_weights[i] * derivative * derivative / variance,
            eta[i] + residual / derivative,
        )
    return deviance


def compute_gaussian_log_likelihood(y: Floats, weights: Floats, deviance: float) -> float:
    """Return the log-likelihood of a least-squares fit with positive `weights` and `deviance`.

    Only the length of `y` is used.
    """
    log_weight_sum = 0.0 if weights.min() == weights.max() == 1 else np.log(weights).sum()
    return float(log_weight_sum - len(y) * (np.log(2 * math.pi * deviance / len(y)) + 1)) / 2


def _compute_gamma_log_likelihood(y: Floats, weights: Floats, deviance: float) -> float:
    """Return the log-likelihood of `y`, with the shape parameter estimated from `deviance`."""
    total_weight = weights.sum()
    shape = total_weight / deviance
    shape_term = shape * (np.log(shape) - 1) - special.gammaln(shape) - 0.5
    return float(total_weight * shape_term - np.sum(weights * np.log(y)))


def _compute_poisson_log_likelihood(y: Floats, weights: Floats, deviance: float) -> float:
    """Return the log-likelihood of `y` from its `deviance`; -inf if `y` has a non-integer."""
    if not np.array_equal(y, np.rint(y)):
        return -math.inf
    if y.max() < len(y):
        # Evaluate the special functions once per distinct count.
        weights = np.asarray(np.bincount(y.astype(np.int64), weights), dtype=np.float64)
        y = np.arange(len(weights), dtype=np.float64)
    saturated_terms = special.xlogy(y, y) - y - special.gammaln(y + 1)
    return float(np.sum(weights * saturated_terms)) - deviance / 2


def _create_binomial_family(is_quasi: bool) -> Family:
    return Family(
        _BINOMIAL,
        ("logit", "probit", "cloglog"),
        lambda y, weights: (weights * y + 0.5) / (weights + 1),
        None if is_quasi else lambda y, weights, deviance: -deviance / 2,
        has_dispersion=is_quasi,
    )


def _create_poisson_family(is_quasi: bool) -> Family:
    return Family(
        _POISSON,
        ("log", "identity", "sqrt"),
        lambda y, weights: y + 0.1,
        None if is_quasi else _compute_poisson_log_likelihood,
        has_dispersion=is_quasi,
        deviance_power=1,
    )


LINKS = frozendict(
    identity=Link(_IDENTITY, np.asarray, power=1),
    log=Link(_LOG, np.log),
    inverse=Link(_INVERSE, np.reciprocal, power=-1),
    sqrt=Link(_SQRT, np.sqrt, power=0.5),
    logit=Link(_LOGIT, lambda mean: np.log(mean / (1 - mean))),
    probit=Link(_PROBIT, lambda mean: special.ndtri(mean)),
    cloglog=Link(_CLOGLOG, lambda mean: np.log(-np.log1p(-mean))),
)

FAMILIES = frozendict(
    gaussian=Family(
        _GAUSSIAN,
        ("identity", "log", "inverse"),
        lambda y, weights: y,
        compute_gaussian_log_likelihood,
        has_dispersion=True,
        deviance_power=2,
    ),
    Gamma=Family(
        _GAMMA,
        ("inverse", "log", "identity"),
        lambda y, weights: y,
        _compute_gamma_log_likelihood,
        has_dispersion=True,
    ),
    binomial=_create_binomial_family(is_quasi=False),
    quasibinomial=_create_binomial_family(is_quasi=True),
    poisson=_create_poisson_family(is_quasi=False),
    quasipoisson=_create_poisson_family(is_quasi=True),
)
