"""The negative log-likelihood and its Hessian for families with a canonical link.

`family` is "gaussian", "poisson", "binomial", "multinomial" or "reference_multinomial". In the
last, as in "binomial", the first class has the score 0 and is omitted. `eta`, `y` and `means` have
shape (score_count, row_count), and `weights` (row_count,).
"""

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.numerics.linear.matrix_products import allocate_packing_buffer, compute_cross_products


@np.errstate(over="ignore", invalid="ignore")
def compute_loss_and_means(
    family: str, eta: Floats, y: Floats, weights: Floats
) -> tuple[float, Floats]:
    """Return the weighted negative log-likelihood at `eta`, up to a constant, and the means."""
    if family == "gaussian":
        log_partition, means = eta[0] * eta[0] / 2, eta
    elif family == "poisson":
        means = np.exp(eta)
        log_partition = means[0]
    else:
        reference_eta = -np.inf if family == "multinomial" else 0.0
        max_eta = eta.max(axis=0, initial=reference_eta)
        exp_eta = np.exp(eta - max_eta)
        normalizer = exp_eta.sum(axis=0) + np.exp(reference_eta - max_eta)
        log_partition, means = max_eta + np.log(normalizer), exp_eta / normalizer
    return float(np.einsum("i,i", weights, log_partition - np.einsum("ki,ki->i", y, eta))), means


def compute_hessian(family: str, x: Floats, means: Floats, weights: Floats) -> Floats:
    """Return the Hessian of the loss at `means`, for `x` of shape (column_count, row_count).

    The Hessian is square, and its coefficients are ordered by score and then by column.
    """
    score_count, column_count = len(means), len(x)
    hessian = np.empty((score_count, column_count, score_count, column_count))
    columns, packing_buffer = np.arange(column_count), allocate_packing_buffer(column_count)
    gram, unused_moments = np.empty((column_count, column_count)), np.empty(column_count)
    for a in range(score_count):
        for b in range(a + 1):
            raise_if_cancelled()
            # The kernel needs non-negative weights, so off-diagonal blocks are negated afterward.
            if family.endswith("nomial"):
                row_weights = weights * means[a] * abs((a == b) - means[b])
            else:
                row_weights = weights * means[a] if family == "poisson" else weights
            compute_cross_products(
                x, columns, row_weights, row_weights, 0, gram, unused_moments, packing_buffer
            )
            hessian[a, :, b] = hessian[b, :, a] = gram if a == b else -gram
    return hessian.reshape(score_count * column_count, score_count * column_count)
