"""Linear dependence among the columns of a matrix, and the regression of each on the others."""

import numpy as np

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.runtime.threads import raise_if_cancelled

# As in R's qr(), a column is dependent if its residual norm is at most this fraction of its norm.
_RANK_TOLERANCE = 1e-7
# LAPACK cannot be interrupted, so it factors a tall matrix in blocks of rows.
_CELLS_PER_BLOCK = 2**20
_MIN_BLOCK_ASPECT_RATIO = 8


def compress_rows(x: Floats) -> Floats:
    """Return a triangular matrix whose columns have the inner products of the columns of `x`."""
    column_count = x.shape[1]
    block_size = max(_CELLS_PER_BLOCK // column_count, _MIN_BLOCK_ASPECT_RATIO * column_count)
    factor = np.asarray(np.linalg.qr(x[:block_size], mode="r"))
    for start in range(block_size, len(x), block_size):
        raise_if_cancelled()
        block = np.vstack([factor, x[start : start + block_size]])
        factor = np.asarray(np.linalg.qr(block, mode="r"))
    return factor


def find_independent_columns(x: Floats) -> Bools:
    """Return a mask of the columns of `x` (rows, columns) that earlier columns do not span."""
    basis, rank = np.empty((min(x.shape), len(x))), 0
    independent_mask = np.zeros(x.shape[1], dtype=bool)
    for index, column in enumerate(x.T):
        residual = column
        for _ in range(2):  # The second Gram-Schmidt pass removes the rounding error of the first.
            residual = residual - (basis[:rank] @ residual) @ basis[:rank]
        residual_norm = np.linalg.norm(residual)
        if rank < len(basis) and residual_norm > _RANK_TOLERANCE * np.linalg.norm(column):
            basis[rank], independent_mask[index] = residual / residual_norm, True
            rank += 1
    return independent_mask


def regress_on_other_columns(x: Floats, target_indices: Ints) -> Floats:
    """Regress each of the columns `target_indices` of `x` on all others, with one factorization.

    Returns the least-squares coefficients, of shape (targets, columns). They are 0 for the target
    and, as in R's ``lm``, for each column that the earlier columns of that regression span.
    """
    factor = compress_rows(x)
    norms = np.linalg.norm(factor, axis=0)
    norms[norms == 0] = 1.0
    factor = factor / norms
    independent_mask = find_independent_columns(factor)
    orthonormal, triangular = np.linalg.qr(factor[:, independent_mask])
    inverse = np.linalg.inv(triangular)
    # Column j has the coefficients of column j of `factor` on the independent columns.
    expansions = inverse @ (orthonormal.T @ factor)
    inverse_gram = inverse @ inverse.T
    ranks = independent_mask.cumsum() - 1
    coefficients = np.zeros((len(target_indices), x.shape[1]))
    for row, target in zip(coefficients, target_indices, strict=True):
        if not independent_mask[target]:
            row[independent_mask] = expansions[:, target]
            continue
        rank = ranks[target]
        # A dependent column that has a residual without the target replaces it in the basis.
        residual_norms = np.abs(expansions[rank]) / np.sqrt(inverse_gram[rank, rank])
        replacements = np.flatnonzero(~independent_mask & (residual_norms > _RANK_TOLERANCE))
        if len(replacements):
            expansion = expansions[:, replacements[0]]
            row[independent_mask] = -expansion / expansion[rank]
            row[replacements[0]] = 1 / expansion[rank]
        else:
            row[independent_mask] = -inverse_gram[rank] / inverse_gram[rank, rank]
        row[target] = 0.0
    return np.asarray(coefficients * norms[target_indices, None] / norms)
