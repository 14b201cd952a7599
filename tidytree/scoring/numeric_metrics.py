"""Metrics of predicted numbers. Arrays have shape (rows,), and `weights` is None if unweighted."""

import numpy as np
lazy from scipy.special import gammaln, xlogy

from tidytree.core.arrays import Floats
from tidytree.core.validation import validate_choice, validate_integer, validate_number
from tidytree.scoring.metric_types import NumericMetric, numeric_metric
from tidytree.scoring.weighted_moments import (
    Weights,
    average_rowwise,
    compute_bessel_correction,
    compute_correlation,
    compute_second_moments,
    compute_variance,
)

# Conditions under which a metric is undefined, for warnings.
_CONSTANT_INPUT = "truth or estimate is constant or contains an infinite value"
_INFINITE_INPUT = "truth or estimate contains an infinite value"
_ZERO_TRUTH = "truth contains 0"
_ZERO_ERROR = "all errors are 0, or there is only one row"


def _compute_mse(truth: Floats, estimate: Floats, weights: Weights) -> np.float64:
    """Return the mean squared difference of `truth` and `estimate`."""
    return average_rowwise(lambda y, y_hat: np.square(y - y_hat), truth, estimate, weights=weights)


@NumericMetric._create_decorator("minimize", undefined=_INFINITE_INPUT, propagates_missing=True)
def rmse(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the root mean squared error, in the outcome's units."""
    return np.float64(np.sqrt(_compute_mse(truth, estimate, weights)))


@NumericMetric._create_decorator("minimize", undefined=_INFINITE_INPUT, propagates_missing=True)
def mae(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the mean absolute error, which is less sensitive to outliers than `rmse`."""
    return average_rowwise(lambda y, y_hat: np.abs(y - y_hat), truth, estimate, weights=weights)


@numeric_metric("maximize", undefined=_CONSTANT_INPUT)
def rsq(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the squared correlation of truth and estimate. It ignores bias; see `rsq_trad`."""
    return float(np.minimum(compute_correlation(truth, estimate, weights) ** 2, 1))


@numeric_metric("maximize", undefined="truth is constant")
def rsq_trad(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the proportion of variance explained; negative if the mean has a lower error."""
    return 1 - _compute_mse(truth, estimate, weights) / compute_variance(truth, weights)


@numeric_metric("zero", undefined=_INFINITE_INPUT)
def msd(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the mean signed deviation, which is positive if the predictions are too low."""
    return average_rowwise(np.subtract, truth, estimate, weights=weights)


@numeric_metric("zero", undefined=_ZERO_TRUTH)
def mpe(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the mean error as a percentage of the truth."""
    return 100 * average_rowwise(lambda y, y_hat: (y - y_hat) / y, truth, estimate, weights=weights)


@numeric_metric("minimize", undefined=_ZERO_TRUTH)
def mape(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the mean absolute error as a percentage of the truth."""
    return 100 * average_rowwise(
        lambda y, y_hat: np.abs((y - y_hat) / y), truth, estimate, weights=weights
    )


@numeric_metric("minimize", undefined="a true value and its estimate are both 0")
def smape(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the mean absolute error as a percentage of ``(|truth| + |estimate|) / 2``."""
    return 200 * average_rowwise(
        lambda y, y_hat: abs(y - y_hat) / (abs(y) + abs(y_hat)), truth, estimate, weights=weights
    )


@numeric_metric("minimize", undefined="the naive forecast's error is 0, or there are too few rows")
def mase(
    truth: Floats, estimate: Floats, weights: Weights, m: int = 1, mae_train: float | None = None
) -> float:
    """Compute the mean absolute error relative to a naive forecast. Rows must be in time order.

    Parameters
    ----------
    m
        The lag of the naive forecast, in rows: 12 for monthly data with yearly seasonality.
    mae_train
        The naive forecast's error on the training set. The default is its error on these rows.
    """
    m = validate_integer(m, "m", "mase()", low=1)
    if mae_train is None:
        naive_error = mae.formula(truth[m:], truth[:-m], None)
    else:
        naive_error = validate_number(mae_train, "mae_train", "mase()", low=0)
    return float(mae.formula(truth, estimate, weights) / naive_error)


@numeric_metric(
    "maximize", undefined="truth and estimate are the same constant, or there is only one row"
)
def ccc(truth: Floats, estimate: Floats, weights: Weights, bias: bool = False) -> float:
    """Compute Lin's concordance correlation coefficient: agreement with the identity line.

    Parameters
    ----------
    bias
        Whether the variances divide by n instead of n - 1.
    """
    is_biased = validate_choice(bias, "bias", "ccc()", (True, False))
    scale = 1.0 if is_biased else compute_bessel_correction(len(truth), weights)
    truth_variance, estimate_variance, covariance = compute_second_moments(truth, estimate, weights)
    mean_difference = msd.formula(truth, estimate, weights)
    denominator = scale * (truth_variance + estimate_variance) + mean_difference**2
    return float(2 * scale * covariance / denominator)


@numeric_metric("maximize", undefined=_ZERO_ERROR)
def rpd(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the ratio of the truth's standard deviation to the `rmse`."""
    variance = compute_variance(truth, weights) * compute_bessel_correction(len(truth), weights)
    return float(np.sqrt(variance / _compute_mse(truth, estimate, weights)))


@numeric_metric("maximize", undefined=_ZERO_ERROR)
def rpiq(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the ratio of the truth's interquartile range to the `rmse`."""
    if weights is None:
        lower, upper = np.quantile(truth, (0.25, 0.75))
    else:
        positive_mask = weights > 0
        values, indices, counts = np.unique(
            truth[positive_mask], return_inverse=True, return_counts=True
        )
        # Tied rows share their weights equally, so that their order has no effect.
        shared_weights = np.repeat(np.bincount(indices, weights[positive_mask]) / counts, counts)
        lower, upper = np.interp(
            (0.25, 0.75), shared_weights.cumsum() / weights.sum(), np.repeat(values, counts)
        )
    return float((upper - lower) / rmse.formula(truth, estimate, weights))


@numeric_metric("minimize", undefined=_INFINITE_INPUT)
def huber_loss(truth: Floats, estimate: Floats, weights: Weights, delta: float = 1) -> float:
    """Compute the Huber loss: half the squared error for small errors, linear for large ones.

    Parameters
    ----------
    delta
        The absolute error above which the loss is linear.
    """
    delta = validate_number(delta, "delta", "huber_loss()", low=0)

    def compute_losses(y: Floats, y_hat: Floats) -> Floats:
        absolute_errors: Floats = np.abs(y - y_hat)
        clipped_errors: Floats = np.minimum(absolute_errors, delta)
        return clipped_errors * (absolute_errors - clipped_errors / 2)

    return average_rowwise(compute_losses, truth, estimate, weights=weights)


@numeric_metric("minimize", undefined=f"delta is 0, or {_INFINITE_INPUT}")
def huber_loss_pseudo(truth: Floats, estimate: Floats, weights: Weights, delta: float = 1) -> float:
    """Compute the pseudo-Huber loss, a smooth approximation of `huber_loss`.

    Parameters
    ----------
    delta
        The absolute error around which the loss changes from quadratic to linear.
    """
    delta = validate_number(delta, "delta", "huber_loss_pseudo()", low=0)

    def compute_losses(y: Floats, y_hat: Floats) -> Floats:
        return np.sqrt(1 + ((y - y_hat) / delta) ** 2) - 1

    return delta**2 * average_rowwise(compute_losses, truth, estimate, weights=weights)


@numeric_metric("maximize", undefined=f"all errors have the same sign, or {_CONSTANT_INPUT}")
def iic(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the index of ideality of correlation, which penalizes asymmetric errors."""
    errors = truth - estimate
    mae_by_sign = [
        average_rowwise(np.abs, errors[mask], weights=None if weights is None else weights[mask])
        for mask in (errors < 0, errors >= 0)
    ]
    correlation = compute_correlation(truth, estimate, weights)
    return float(correlation * np.min(mae_by_sign) / np.max(mae_by_sign))


@numeric_metric(
    "minimize", undefined="a value is negative, or estimate is 0 where truth is positive"
)
def poisson_log_loss(truth: Floats, estimate: Floats, weights: Weights) -> float:
    """Compute the mean negative log-likelihood of counts under the predicted Poisson means."""

    def compute_losses(y: Floats, y_hat: Floats) -> Floats:
        return np.where((y < 0) | (y_hat < 0), np.nan, gammaln(y + 1) + y_hat - xlogy(y, y_hat))

    return average_rowwise(compute_losses, truth, estimate, weights=weights)
