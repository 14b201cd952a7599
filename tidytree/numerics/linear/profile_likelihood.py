"""Profile-likelihood confidence intervals for the coefficients of a generalized linear model.

The *deviance root* of a coefficient value is the square root of the scaled increase in deviance
when the coefficient is fixed at that value and the others are refitted.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from attrs import evolve
from scipy import special
from scipy.interpolate import CubicSpline

from tidytree.core.arrays import Floats
from tidytree.numerics.linear.irls import GlmProblem, InvalidFitError
from tidytree.numerics.linear.least_squares import Regressors, Solution

# The number of grid steps to the maximum deviance root if the log-likelihood is quadratic.
_EXPECTED_STEP_COUNT = 5
_MAX_STEP_COUNT = 9


def compute_profile_intervals(
    problem: GlmProblem,
    solution: Solution,
    deviance: float,
    dispersion: float,
    df: float,
    level: float,
) -> Floats:
    """Return the bounds at confidence `level`, of shape (len(solution.columns), 2).

    `solution` is the unshifted fit of `problem`, with its `deviance`, `dispersion` and residual
    degrees of freedom `df`. As in R, the bounds are interpolated on a coarse grid; exact roots
    differ in the fourth digit. A bound outside the grid is NaN.
    """
    regressors = problem.regressors
    unshifted_x = regressors.x + regressors.shifts[:, None]
    eta = solution.coefficients @ unshifted_x[solution.columns] + problem.eta_offset
    # Shifted columns need a free intercept, so the profile of the intercept uses no shifts.
    unshifted_problem = evolve(
        problem, regressors=Regressors(unshifted_x, np.zeros(len(unshifted_x)))
    )
    max_root = float(special.stdtrit(df, 1 - (1 - level) / 8))
    cutoffs = special.ndtri([(1 - level) / 2, (1 + level) / 2])
    std_errors = np.sqrt(dispersion) * np.hypot.reduce(
        solution.inverse_cholesky_factor, 1, initial=0
    )

    def compute_deviance_root(column: int, value: float, start: Floats) -> tuple[float, Floats]:
        free_columns = solution.columns[solution.columns != column]
        offset = value * unshifted_x[column]
        refit = (problem if column else unshifted_problem).fit_columns(free_columns, start, offset)
        iterate = refit.final_iterate
        return np.sqrt(max(iterate.deviance - deviance, 0) / dispersion), iterate.eta

    bounds = np.full((len(solution.columns), 2), np.nan)
    for index in np.flatnonzero(std_errors > 0):
        estimate = solution.coefficients[index]
        step_size = std_errors[index] * max_root / _EXPECTED_STEP_COUNT
        compute_root = partial(compute_deviance_root, solution.columns[index])
        profile = _compute_profile(compute_root, estimate, step_size, max_root, eta)
        steps, signed_roots = np.array(sorted(profile.items())).T
        bounds[index] = estimate + step_size * _interpolate_steps(steps, signed_roots, cutoffs)
    return bounds


def _compute_profile(
    compute_root: Callable[[float, Floats], tuple[float, Floats]],
    estimate: float,
    step_size: float,
    max_root: float,
    eta: Floats,
) -> dict[int, float]:
    """Return the signed deviance root by the number of steps of `step_size` from `estimate`.

    ``compute_root(value, start)`` returns the root and the linear predictor of a refit. Each
    direction starts from the linear predictor `eta`, and ends at `max_root` or at an invalid fit.
    """
    profile = {0: 0.0}
    for sign in (-1, 1):
        start = eta
        with suppress(InvalidFitError):
            for step in range(sign, sign * (_MAX_STEP_COUNT + 1), sign):
                root, start = compute_root(estimate + step * step_size, start)
                profile[step] = sign * root
                if root >= max_root:
                    break
    return profile


def _interpolate_steps(steps: Floats, signed_roots: Floats, cutoffs: Floats) -> Floats:
    """Return the fractional `steps` at which `signed_roots` reach the two `cutoffs`, or NaN."""
    if len(steps) < 2:
        return np.full(2, np.nan)
    grid = np.linspace(steps[0], steps[-1], 3 * len(steps))
    roots: Floats = _fit_fmm_spline(steps, signed_roots)(grid)
    order = np.argsort(roots, kind="stable")
    return np.asarray(np.interp(cutoffs, roots[order], grid[order], left=np.nan, right=np.nan))


def _fit_fmm_spline(x: Floats, y: Floats) -> CubicSpline:
    """Return the spline of Forsythe, Malcolm and Moler through `y`, for `x` with unit spacing.

    At each boundary, its third derivative is that of the cubic through the four nearest points.
    """
    point_count = len(x)
    if point_count < 4:
        return CubicSpline(x, y)
    system = np.eye(point_count, k=-1) + 4 * np.eye(point_count) + np.eye(point_count, k=1)
    system[0, :2] = system[-1, -2:] = -1, 1
    third_differences = np.diff(y, 3)
    right_side = [third_differences[0], *6 * np.diff(y, 2), third_differences[-1]]
    second_derivatives = np.linalg.solve(system, right_side)
    return CubicSpline(x, y, bc_type=((2, second_derivatives[0]), (2, second_derivatives[-1])))
