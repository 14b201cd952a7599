"""The regressions of an outcome on one prediction, with the package's GLM and GAM solvers.

In every function, `x`, `y` and `weights` are finite arrays of shape (row_count,), and the weights
are positive. A binary `y` is 0 or 1.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
lazy from scipy.optimize import isotonic_regression

from tidytree.core.arrays import Floats
from tidytree.core.rcompat.random import RandomStream
from tidytree.postprocessing.curves import (
    BetaCurve,
    PiecewisePolynomial,
    compute_beta_features,
    select_separated_knots,
)
lazy from tidytree.numerics.additive.model import AdditiveFit, Smooth, fit_additive_model
lazy from tidytree.numerics.linear.irls import GlmProblem
lazy from tidytree.numerics.linear.least_squares import Regressors

type Family = Literal["gaussian", "binomial"]

_SMOOTH_DIMENSION = 10
_ALIAS_TOLERANCE = 1e-7


def fit_glm(
    features: Sequence[Floats],
    y: Floats,
    weights: Floats,
    family: Family,
    has_intercept: bool = True,
) -> tuple[Floats, Floats]:
    """Return the coefficients of any intercept and of `features`, and their unscaled covariance.

    Both are 0 for an aliased feature.
    """
    matrix = np.array([*[np.ones(len(y))] * has_intercept, *features]).T
    regressors, indices = Regressors.from_matrix(matrix, has_intercept), np.arange(matrix.shape[1])
    if family == "gaussian":
        solution = regressors.solve_least_squares(indices, weights, y, _ALIAS_TOLERANCE)
    else:
        problem = GlmProblem(regressors, y, weights, family, "logit")
        solution = problem.fit_columns(indices).solution
    solution = regressors.unshift_solution(solution)
    coefficients, factor = np.zeros(len(indices)), np.zeros((len(indices), len(solution.columns)))
    coefficients[solution.columns] = solution.coefficients
    factor[solution.columns] = solution.inverse_cholesky_factor
    return coefficients, factor @ factor.T


def fit_smooth(x: Floats, y: Floats, weights: Floats, family: Family) -> AdditiveFit | None:
    """Fit R's ``gam(y ~ s(x))``, or return None if `x` has too few distinct values."""
    x, y, weights, counts = _pool_equal_rows(x, y, weights)
    if len(select_separated_knots(x)) < _SMOOTH_DIMENSION:
        return None
    smooths = [Smooth(x, _SMOOTH_DIMENSION)]
    return fit_additive_model(smooths, y, weights, family=family, counts=counts)


def _pool_equal_rows(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return the distinct rows by ascending `x`, and their counts, in shape (4, distinct rows).

    Trees and nearest neighbors make few distinct predictions.
    """
    rows = np.array([x, y, weights]).take(np.lexsort((weights, y, x)), axis=1)
    boundary_mask = np.ones(len(x) + 1, bool)
    (rows[:, 1:] != rows[:, :-1]).any(axis=0, out=boundary_mask[1:-1])
    bounds = np.flatnonzero(boundary_mask)
    return np.vstack([rows.take(bounds[:-1], axis=1), bounds[1:] - bounds[:-1]])


def fit_link_curve(
    x: Floats, y: Floats, weights: Floats, family: Family, smooth: bool
) -> PiecewisePolynomial:
    """Return the linear predictor of a GAM, if `smooth` and `x` allows one, or else of a GLM."""
    if not smooth or (fit := fit_smooth(x, y, weights, family)) is None:
        return PiecewisePolynomial.from_line(*fit_glm([x], y, weights, family)[0])
    spline = fit.bases[0].combine(fit.coefficients[None, 1:])
    values = spline.values[0] + fit.coefficients[0]
    return PiecewisePolynomial.from_spline(spline.knots, values, spline.slopes[0])


def fit_beta_curve(
    x: Floats, y: Floats, weights: Floats, shape_count: int, has_location: bool
) -> BetaCurve:
    """Fit the increasing beta calibration of Kull et al. (2017), with 1 or 2 shape parameters."""
    # Without a location parameter, the curve maps 1/2 to 1/2.
    offsets = np.log([2, 0.5])
    features = np.array(compute_beta_features(x)) + offsets[:, None]
    # Each row maps a coefficient to the two shape parameters.
    shape_map = np.eye(2) if shape_count == 2 else np.ones((1, 2))
    while len(shape_map) or has_location:
        coefficients, _ = fit_glm([*shape_map @ features], y, weights, "binomial", has_location)
        slopes = coefficients[int(has_location) :]
        if (slopes >= 0).all():
            shapes = slopes @ shape_map
            intercept = coefficients[0] * has_location + shapes @ offsets
            return BetaCurve(float(shapes[0]), float(shapes[1]), float(intercept))
        shape_map = np.delete(shape_map, np.argmax(slopes < 0), axis=0)
    return BetaCurve(0.0, 0.0, 0.0)


def fit_isotonic_curve(x: Floats, y: Floats, weights: Floats) -> PiecewisePolynomial:
    """Return the increasing step function of least squared error."""
    order = x.argsort()
    x, sums, totals = x.take(order), (weights * y).take(order), weights.take(order)
    return _fit_sorted_isotonic_curve(x, sums, totals)


def _fit_sorted_isotonic_curve(x: Floats, sums: Floats, totals: Floats) -> PiecewisePolynomial:
    """Fit to the ascending `x`. `totals` are the weights, and `sums` the weighted outcomes."""
    distinct, first_mask = x, np.append(True, x[1:] != x[:-1])
    if not first_mask.all():
        firsts = np.flatnonzero(first_mask)
        distinct, sums, totals = x[firsts], *np.add.reduceat([sums, totals], firsts, axis=1)
    fitted = isotonic_regression(sums / totals, weights=totals).x
    starts = np.flatnonzero(np.diff(fitted) > 0) + 1
    # A step at a training value would make the result for that value depend on rounding errors.
    lower, upper = distinct[starts - 1], distinct[starts]
    breaks = np.maximum(lower / 2 + upper / 2, np.nextafter(lower, np.inf))
    return PiecewisePolynomial(breaks, fitted[None, np.append(0, starts)])


def fit_bagged_isotonic_curve(
    x: Floats, y: Floats, weights: Floats, seeds: Sequence[int]
) -> PiecewisePolynomial:
    """Return the mean of `fit_isotonic_curve` on one bootstrap sample for each of `seeds`."""
    order, curves = x.argsort(), []
    for seed in seeds:
        sample = RandomStream(seed).sample_with_replacement(len(x), len(x))
        counts = np.bincount(sample, minlength=len(x))
        rows = order[counts[order] > 0]
        totals = counts[rows] * weights[rows]
        curves.append(_fit_sorted_isotonic_curve(x[rows], totals * y[rows], totals))
    breaks = np.unique(np.concatenate([curve.breaks for curve in curves]))
    lower_limits = np.append(-np.finfo(float).max, breaks)
    with np.errstate(over="ignore"):
        total = sum(curve(lower_limits) for curve in curves)
    return PiecewisePolynomial(breaks, np.atleast_2d(total / len(curves)))
