"""Correlation matrices, with the missing-value options of R's ``cor``."""

from itertools import combinations
from typing import Literal

import numpy as np
lazy from scipy.stats import kendalltau, weightedtau

from tidytree.core.arrays import Floats, Ints
from tidytree.core.runtime.threads import raise_if_cancelled
from tidytree.recipes.statistics import compute_mean, compute_range

type MissingValuePolicy = Literal[
    "pairwise.complete.obs", "complete.obs", "na.or.complete", "everything", "all.obs"
]
type CorrelationMethod = Literal["pearson", "spearman", "kendall"]

# A centered sum of squares below this fraction of the uncentered one is rounding error.
_MIN_RELATIVE_SUM_OF_SQUARES = 1e-12


def compute_correlations(
    x: Floats, weights: Floats | None, use: MissingValuePolicy, method: CorrelationMethod
) -> Floats:
    """Return the (columns, columns) correlations of `x` (rows, columns); NaN where undefined.

    A row counts as many times as its value in `weights`.
    """
    missing_mask = np.isnan(x)
    if use in ("complete.obs", "na.or.complete"):
        complete_mask = ~missing_mask.any(axis=1)
        x, weights = x[complete_mask], None if weights is None else weights[complete_mask]
    elif use == "everything":
        x = np.where(missing_mask.any(axis=0), np.nan, x)
    if method == "kendall":
        return _compute_kendall(x, weights)
    if method == "pearson":
        return _compute_pearson(x, weights)
    return _compute_spearman(x, weights)


def _compute_pearson(x: Floats, weights: Floats | None) -> Floats:
    """Compute every pair's correlation on its pairwise complete rows, using matrix products."""
    minimums, maximums = np.array([compute_range(column) for column in x.T]).T
    non_missing_mask = ~np.isnan(x)
    # Subtracting the minimum makes a constant column exactly 0; its mean has rounding error.
    centered = x - np.where(minimums < maximums, [compute_mean(column) for column in x.T], minimums)
    with np.errstate(invalid="ignore", divide="ignore"):
        if weights is None and non_missing_mask.all():
            products = centered.T @ centered
            return np.asarray(
                products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
            )
        centered[~non_missing_mask] = 0.0
        cell_weights = non_missing_mask * (1.0 if weights is None else weights[:, None])
        pair_weights = non_missing_mask.T @ cell_weights
        sums, squares = centered.T @ cell_weights, (centered**2).T @ cell_weights
        centered_squares = squares - sums**2 / pair_weights
        centered_squares[centered_squares <= _MIN_RELATIVE_SUM_OF_SQUARES * squares] = np.nan
        products = centered.T @ (centered * cell_weights) - sums * sums.T / pair_weights
        return np.asarray(products / np.sqrt(centered_squares * centered_squares.T))


def _compute_spearman(x: Floats, weights: Floats | None) -> Floats:
    """Compute every pair's correlation of the ranks among its pairwise complete rows."""
    columns = np.ascontiguousarray(x.T)
    non_missing_mask = ~np.isnan(columns)
    cell_weights = non_missing_mask * (1.0 if weights is None else weights)
    tie_codes = np.array([np.unique(column, return_inverse=True)[1] for column in columns])
    ranks = _compute_centered_ranks(tie_codes, cell_weights)
    correlations = _compute_pearson(np.where(non_missing_mask, ranks, np.nan).T, weights)
    # The ranks differ from pair to pair if either column has missing values.
    pending_mask = np.ones(len(columns), dtype=bool)
    for index in np.flatnonzero(~non_missing_mask.all(axis=1)):
        raise_if_cancelled()
        pending_mask[index] = False
        pair_weights = cell_weights[pending_mask] * non_missing_mask[index]
        left = _compute_centered_ranks(tie_codes[index], pair_weights)
        right = _compute_centered_ranks(tie_codes[pending_mask], pair_weights)
        products, left_squares, right_squares = (
            np.einsum("ij,ij,ij->i", a, b, pair_weights)
            for a, b in ((left, right), (left, left), (right, right))
        )
        with np.errstate(invalid="ignore"):
            values = products / np.sqrt(left_squares * right_squares)
        correlations[index, pending_mask] = correlations[pending_mask, index] = values
    return correlations


def _compute_centered_ranks(tie_codes: Ints, weights: Floats) -> Floats:
    """Return the average ranks minus their mean, for each row of `weights` (vectors, values).

    `tie_codes` broadcasts to `weights`, and numbers each vector's distinct values in order.
    """
    bins = tie_codes + np.arange(len(weights))[:, None] * weights.shape[1]
    totals = np.bincount(bins.ravel(), weights.ravel(), weights.size).reshape(weights.shape)
    cumulative_totals = totals.cumsum(axis=1)
    return np.asarray((cumulative_totals - (totals + cumulative_totals[:, -1:]) / 2).take(bins))


def _compute_kendall(x: Floats, weights: Floats | None) -> Floats:
    """Compute Kendall's tau for every pair of columns with more than 2 complete rows."""
    correlations = np.full((x.shape[1], x.shape[1]), np.nan)
    weighted_mask = True if weights is None else weights > 0
    for i, j in combinations(range(x.shape[1]), 2):
        raise_if_cancelled()
        rows = np.flatnonzero(~np.isnan(x[:, i] + x[:, j]) & weighted_mask)
        left, right = x[rows, i], x[rows, j]
        row_count = len(rows) if weights is None else weights[rows].sum()
        if row_count <= 2 or not (np.ptp(left) and np.ptp(right)):
            continue
        if weights is None:
            result = kendalltau(left, right)
        else:
            # Without ranking, the weigher receives row indices.
            weigher = weights[rows].tolist().__getitem__
            result = weightedtau(left, right, rank=False, weigher=weigher, additive=False)
        correlations[i, j] = correlations[j, i] = result.statistic
    return correlations
