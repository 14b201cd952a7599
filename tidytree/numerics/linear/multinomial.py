"""The loss of a multinomial model whose reference class has score 0, as a BFGS objective.

In the kernels, `x` has shape (column_count, row_count); `y`, `eta`, `eta_direction` and `means`
have shape (score_count, row_count); and `weights` has shape (row_count,).
"""

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.jit import compile_kernel
from tidytree.numerics.simd import add_scaled_vector, compute_dot, compute_exp, compute_log

_BLOCK_ROWS = 512
_MIN_EXP_ARGUMENT = -300.0


class MultinomialLoss:
    """The negative log-likelihood plus `decay` times the sum of squared coefficients.

    `y` has an indicator for every class but the first. The coefficients, `point`, start at 0. Only
    `set_direction` and `take_step` read `x`, so a trial step needs no pass over it.
    """

    def __init__(self, x: Floats, y: Floats, weights: Floats, decay: float) -> None:
        self._x, self._y, self._weights, self._decay = x, y, weights, decay
        self._coefficient_shape = len(y), len(x)
        self.point = self._direction = np.zeros(len(y) * len(x))
        self._eta, self._eta_direction, self.means = np.zeros((3, *y.shape))
        self._scratch = np.empty((3, _BLOCK_ROWS))

    def set_direction(self, direction: Floats) -> None:
        """Set the search `direction` from the current point."""
        self._direction = direction
        _compute_scores(direction.reshape(self._coefficient_shape), self._x, self._eta_direction)

    def evaluate_step(self, step_size: float) -> float:
        """Return the loss at ``point + step_size * direction``, and set `means` to its means."""
        point = self.point + step_size * self._direction
        row_arrays = self._eta, self._eta_direction, self._y, self._weights
        loss = _compute_loss(*row_arrays, step_size, self.means, self._scratch)
        return loss + self._decay * float(point @ point)

    def take_step(self, step_size: float) -> Floats:
        """Move by `step_size`, which was evaluated last, and return the gradient there."""
        self.point = self.point + step_size * self._direction
        self._eta_direction *= step_size
        self._eta += self._eta_direction
        gradient = 2 * self._decay * self.point
        row_arrays = self._x, self._y, self._weights, self.means
        _add_gradient(*row_arrays, gradient.reshape(self._coefficient_shape), self._scratch[0])
        return gradient


@compile_kernel
def _compute_scores(coefficients: Floats, x: Floats, out: Floats) -> None:
    """Write ``coefficients @ x`` to `out`, of shape (score_count, row_count), in one pass."""
    for start in range(0, x.shape[1], _BLOCK_ROWS):
        for score_index in range(len(out)):
            block = out[score_index][start : start + _BLOCK_ROWS]
            for i in range(len(block)):
                block[i] = 0.0
            for column in range(len(x)):
                add_scaled_vector(block, coefficients[score_index, column], x[column][start:])


@compile_kernel
def _add_gradient(
    x: Floats, y: Floats, weights: Floats, means: Floats, gradient: Floats, scratch: Floats
) -> None:
    """Add the gradient of the negative log-likelihood at `means` to `gradient`.

    `gradient` has shape (score_count, column_count), and `scratch` (_BLOCK_ROWS,).
    """
    for start in range(0, len(weights), _BLOCK_ROWS):
        block_weights = weights[start : start + _BLOCK_ROWS]
        residuals = scratch[: len(block_weights)]
        for score_index in range(len(y)):
            fitted, observed = means[score_index][start:], y[score_index][start:]
            for i in range(len(block_weights)):
                residuals[i] = block_weights[i] * (fitted[i] - observed[i])
            for column in range(len(x)):
                gradient[score_index, column] += compute_dot(residuals, x[column][start:])


@compile_kernel
def _compute_loss(
    eta: Floats,
    eta_direction: Floats,
    y: Floats,
    weights: Floats,
    step_size: float,
    means: Floats,
    scratch: Floats,
) -> float:
    """Return the negative log-likelihood at the scores ``eta + step_size * eta_direction``.

    Their softmax probabilities are written to `means`. `scratch` has shape (3, _BLOCK_ROWS).
    """
    loss, max_scores, normalizers, row_losses = 0.0, scratch[0], scratch[1], scratch[2]
    for start in range(0, len(weights), _BLOCK_ROWS):
        block_weights = weights[start : start + _BLOCK_ROWS]
        rows = range(len(block_weights))
        # `row_losses` first accumulates the score of each row's observed class.
        for i in rows:
            max_scores[i] = row_losses[i] = 0.0
        for score_index in range(len(y)):
            origin, direction = eta[score_index][start:], eta_direction[score_index][start:]
            out, observed = means[score_index][start:], y[score_index][start:]
            for i in rows:
                out[i] = origin[i] + step_size * direction[i]
            for i in rows:
                max_scores[i] = max(max_scores[i], out[i])
                row_losses[i] += observed[i] * out[i]
        for i in rows:
            normalizers[i] = compute_exp(max(-max_scores[i], _MIN_EXP_ARGUMENT))
        for score_index in range(len(y)):
            out = means[score_index][start:]
            for i in rows:
                out[i] = compute_exp(max(out[i] - max_scores[i], _MIN_EXP_ARGUMENT))
                normalizers[i] += out[i]
        for i in rows:
            row_losses[i] = max_scores[i] - row_losses[i] + compute_log(normalizers[i])
            normalizers[i] = 1 / normalizers[i]
        for score_index in range(len(y)):
            out = means[score_index][start:]
            for i in rows:
                out[i] *= normalizers[i]
        loss += compute_dot(block_weights, row_losses)
    return loss
