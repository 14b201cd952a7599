"""The exact Gaussian elastic net from cross-products, by an active-set method.

With the signs of the coefficients fixed, the objective is quadratic. Unlike coordinate descent,
solving that system is not slowed by collinear columns.
"""

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.core.storable import require, require_shape, storable
lazy from tidytree.numerics.linear.lapack import cho_factor, cho_solve

# Relative to the diagonal. It keeps the system positive definite when columns are aliased.
_DIAGONAL_DAMPING = 1e-12
# Relative to a column's norm, for an outcome of norm 1. A smaller gradient is rounding error.
_GRADIENT_TOLERANCE = 1e-12
_MAX_ITERATIONS_PER_COLUMN = 50


@storable("gram_elastic_net")
@frozen(eq=False)
class GramElasticNet:
    """A Gaussian elastic net on k columns, without an intercept.

    Attributes
    ----------
    gram, moments
        ``X'WX``, of shape (k, k), and ``X'Wy``, of shape (k,).
    l1_factors, l2_factors
        The multipliers of the penalty for each coefficient's absolute value and halved square.
    start
        The coefficients from which the iteration starts.
    """

    gram: Floats
    moments: Floats
    l1_factors: Floats
    l2_factors: Floats
    start: Floats

    def validate_width(self, column_count: int) -> None:
        """Raise unless this loaded problem is finite and has `column_count` columns."""
        require_shape(self.gram, (column_count, column_count), "gram")
        require(np.isfinite(self.gram).all(), "gram must be finite")
        require((self.gram.diagonal() >= 0).all(), "gram must have no negative variance")
        for name in ("moments", "l1_factors", "l2_factors", "start"):
            require_shape(getattr(self, name), (column_count,), name)
            require(np.isfinite(getattr(self, name)).all(), f"{name} must be finite")

    def solve_at(self, penalty: float) -> Floats:
        """Return the coefficients that minimize the objective with `penalty`."""
        hessian = self.gram + np.diag(penalty * self.l2_factors)
        l1_penalties, beta = penalty * self.l1_factors, self.start
        entry_thresholds = l1_penalties + _GRADIENT_TOLERANCE * np.sqrt(self.gram.diagonal())

        def compute_objective(beta: Floats) -> float:
            return float(beta @ (hessian @ beta / 2 - self.moments) + l1_penalties @ abs(beta))

        is_support_solved = False
        for _ in range(_MAX_ITERATIONS_PER_COLUMN * len(beta)):
            raise_if_cancelled()
            gradients, signs = self.moments - hessian @ beta, np.sign(beta)
            if is_support_solved:
                entering_mask = (beta == 0) & (abs(gradients) > entry_thresholds)
                if not entering_mask.any():
                    break
                signs[entering_mask] = np.sign(gradients[entering_mask])
            step = _compute_step(hessian, gradients - l1_penalties * signs, beta, signs)
            target = beta + step
            crossing_mask = (target * signs < 0) & (l1_penalties > 0)
            is_support_solved = not crossing_mask.any()
            projection = np.where(crossing_mask, 0.0, target)
            if is_support_solved or compute_objective(projection) < compute_objective(beta):
                beta = projection
            else:
                # The objective decreases at least until the first coefficient reaches 0.
                fractions = np.full(len(beta), np.inf)
                fractions[crossing_mask] = -beta[crossing_mask] / step[crossing_mask]
                beta = np.where(fractions == fractions.min(), 0.0, beta + fractions.min() * step)
        return beta


def _compute_step(hessian: Floats, gradients: Floats, beta: Floats, signs: Floats) -> Floats:
    """Return the Newton step of the coefficients in `beta` whose `signs` are not 0.

    `gradients` are negated. A zero coefficient that would move against its sign is excluded.
    """
    support_mask = signs != 0
    while True:
        system, step = hessian[np.ix_(support_mask, support_mask)], np.zeros(len(beta))
        np.einsum("ii->i", system)[:] *= 1 + _DIAGONAL_DAMPING
        step[support_mask] = cho_solve(cho_factor(system), gradients[support_mask])
        if not (opposing_mask := (beta == 0) & (step * signs < 0)).any():
            return step
        support_mask &= ~opposing_mask
