"""Newton's method for a canonical loss with a ridge penalty."""

import numpy as np
from attrs import frozen

from tidytree.core.arrays import Floats
from tidytree.numerics.linear.canonical_losses import compute_hessian, compute_loss_and_means
lazy from tidytree.numerics.linear.lapack import cho_factor, cho_solve

_MAX_ITERATIONS = 100
_MAX_STEP_HALVINGS = 60

# Damping keeps the Hessian positive definite. It shortens the steps but does not move the optimum.
# The first term is relative to the diagonal, for aliased columns. The second is relative to each
# column's mean square, for separated classes, where the diagonal decays to rounding error.
_DIAGONAL_DAMPING = 1e-11
_MEAN_SQUARE_DAMPING = 1e-14


@frozen(eq=False)
class PenalizedLoss:
    """The loss of `compute_loss_and_means` at ``beta @ x + offset``, plus a ridge penalty.

    The penalty is ``sum(penalties * beta**2) / 2``. `x` has shape (column_count, row_count),
    `penalties` (column_count,), and every `beta` (score_count, column_count).
    """

    family: str
    x: Floats
    y: Floats
    weights: Floats
    penalties: Floats
    offset: Floats | None = None

    def evaluate_at(self, beta: Floats) -> tuple[float, Floats]:
        """Return the value at `beta`, and the means."""
        eta = beta @ self.x if self.offset is None else beta @ self.x + self.offset
        loss, means = compute_loss_and_means(self.family, eta, self.y, self.weights)
        return loss + float(np.sum(self.penalties * beta * beta)) / 2, means

    def compute_information(self, means: Floats) -> Floats:
        """Return the Hessian at `means` of the loss without its penalty."""
        return compute_hessian(self.family, self.x, means, self.weights)

    def compute_step(
        self, beta: Floats, means: Floats, information: Floats
    ) -> tuple[Floats, float]:
        """Return the Newton step from `beta`, whose `means` and `information` are provided.

        The second result is the Newton decrement: twice the predicted decrease in the value.
        """
        x, weights, penalties = self.x, self.weights, self.penalties
        negative_gradient = (weights * (self.y - means)) @ x.T - penalties * beta
        damping = _MEAN_SQUARE_DAMPING * np.einsum("ji,ji,i->j", x, x, weights) + 1e-300
        hessian = information.copy()
        diagonal = np.einsum("ii->i", hessian)
        diagonal += np.tile(penalties + damping, len(beta)) + _DIAGONAL_DAMPING * diagonal
        factor = cho_factor(hessian.T, overwrite_a=True)
        step = cho_solve(factor, negative_gradient.ravel()).reshape(beta.shape)
        return step, float(np.sum(step * negative_gradient))

    def minimize_from(
        self, beta: Floats, min_decrement: float, min_value: float = -np.inf
    ) -> Floats:
        """Iterate from `beta` until the decrement is below `min_decrement`, and return the result.

        A value below `min_value` also ends the iteration.
        """
        value, means = self.evaluate_at(beta)
        for _ in range(_MAX_ITERATIONS):
            if value < min_value:
                break
            step, decrement = self.compute_step(beta, means, self.compute_information(means))
            if decrement < min_decrement:
                return np.asarray(beta + step)
            for _ in range(_MAX_STEP_HALVINGS):
                new_value, means = self.evaluate_at(beta + step)
                if new_value < value:
                    break
                step /= 2
            else:
                break
            beta, value = beta + step, new_value
        return beta
