"""BFGS with a backtracking line search: algorithm 21 of Nash's *Compact Numerical Methods*.

R's ``multinom()`` stops at a loose tolerance, so only the same sequence of steps gives its result.
"""

import math
from typing import Protocol

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.threads import raise_if_cancelled

_BACKTRACKING_FACTOR = 0.2
_ARMIJO_CONSTANT = 1e-4


class Objective(Protocol):
    """A convex function with a current `point`. It may cache work for each search direction."""

    point: Floats

    def set_direction(self, direction: Floats) -> None:
        """Set the search `direction` from the current point."""

    def evaluate_step(self, step_size: float) -> float:
        """Return the value at ``point + step_size * direction``."""

    def take_step(self, step_size: float) -> Floats:
        """Move by `step_size`, which was evaluated last, and return the gradient there."""


def minimize_bfgs(objective: Objective, maxit: int, abstol: float, reltol: float) -> bool:
    """Minimize `objective` in place, and return whether it converged within `maxit` iterations.

    It converges when a steepest-descent step reaches a value of at most `abstol`, or changes the
    value by a fraction of at most `reltol`.
    """
    dimension = len(objective.point)
    objective.set_direction(np.zeros(dimension))
    value, gradient = objective.evaluate_step(0.0), objective.take_step(0.0)
    inverse_hessian, iteration, update_count, step_size = np.eye(dimension), 1, 0, 1.0
    while iteration < maxit:
        raise_if_cancelled()
        direction = -(inverse_hessian @ gradient)
        slope = float(direction @ gradient)
        is_steepest_descent, has_improved = update_count == 0, False
        if slope < 0:
            step_size, new_value = _search_line(objective, value, direction, slope, step_size)
            min_change = reltol * (abs(value) + reltol)
            has_improved = new_value > abstol and abs(new_value - value) > min_change
            value, new_gradient = new_value, objective.take_step(step_size)
        if has_improved:
            iteration += 1
            is_updated = _update_inverse_hessian(
                inverse_hessian, step_size * direction, new_gradient - gradient
            )
            update_count, gradient = update_count + 1 if is_updated else 0, new_gradient
        elif is_steepest_descent:
            return True
        # An insufficient improvement is followed by a steepest-descent step, along the gradient
        # from before that step.
        if not has_improved or not 0 < update_count <= 2 * dimension:
            inverse_hessian, update_count = np.eye(dimension), 0
    return False


def _search_line(
    objective: Objective, value: float, direction: Floats, slope: float, previous_step_size: float
) -> tuple[float, float]:
    """Return the largest step size of 1, 0.2, 0.04, ... with sufficient decrease, and its value.

    `value` and `slope` describe `objective` at step size 0 along `direction`. By convexity every
    smaller step also has sufficient decrease, so the search can start near `previous_step_size`.
    """
    trial_values: list[float] = []

    def has_sufficient_decrease(step_size: float) -> bool:
        trial_values.append(objective.evaluate_step(step_size))
        return trial_values[-1] <= value + _ARMIJO_CONSTANT * step_size * slope

    objective.set_direction(direction)
    exponent = max(round(math.log(previous_step_size or 1, _BACKTRACKING_FACTOR)) - 1, 0)
    while has_sufficient_decrease(_BACKTRACKING_FACTOR**exponent):
        if not exponent:
            return 1.0, trial_values[-1]
        exponent -= 1
    # A step is negligible if it does not change this sum in floating point.
    offset_point = 10 + objective.point
    while not has_sufficient_decrease(step_size := _BACKTRACKING_FACTOR ** (exponent + 1)):
        if not math.isfinite(slope) or np.array_equal(
            offset_point + step_size * direction, offset_point
        ):
            return 0.0, objective.evaluate_step(0.0)
        exponent += 1
    return step_size, trial_values[-1]


def _update_inverse_hessian(inverse_hessian: Floats, step: Floats, gradient_change: Floats) -> bool:
    """Apply the BFGS update for `step` and `gradient_change` to `inverse_hessian` in place.

    Returns False, without an update, if the curvature along `step` is not positive.
    """
    curvature = step @ gradient_change
    if not curvature > 0:
        return False
    predicted_step = inverse_hessian @ gradient_change
    scaled_step = step * (1 + predicted_step @ gradient_change / curvature) / 2
    correction = (scaled_step - predicted_step) / curvature
    inverse_hessian += np.column_stack([correction, step]) @ np.array([step, correction])
    return True
