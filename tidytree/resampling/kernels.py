"""Numba kernels that assign rows and groups to folds."""

from tidytree.core.arrays import Bools, Floats, Ints
from tidytree.core.runtime.jit import UNSIGNED_INDEX_MASK, compile_kernel


@compile_kernel
def assign_balanced_folds(group_sizes: Ints, fold_sizes: Floats, folds: Ints) -> None:
    """Assign each group greedily to the fold that it brings nearest to 1 / v of all rows.

    `group_sizes` and the output `folds` have shape (groups,). `fold_sizes` has shape (v,) and is
    initially 0. The first v groups go to one fold each, and the lowest of tied folds is selected.
    Ties match R's only if the floating-point expressions keep this form.
    """
    v, row_count = len(fold_sizes), 0
    for size in group_sizes:
        row_count += size
    for group_index, size in enumerate(group_sizes):
        best_fold, min_change = group_index, 2.0
        if group_index >= v:
            for fold in range(v):
                imbalance = abs(fold_sizes[fold] / row_count - 1 / v)
                change = abs((fold_sizes[fold] + size) / row_count - 1 / v) - imbalance
                if change < min_change:
                    best_fold, min_change = fold, change
        folds[group_index] = best_fold
        fold_sizes[best_fold] += size


@compile_kernel
def partition_rows(assessment_mask: Bools, analysis: Ints, assessment: Ints) -> None:
    """Write row indices to `assessment` where `assessment_mask` is true, else to `analysis`.

    `assessment_mask` has shape (rows,). The loop is branchless, to avoid mispredictions, and
    writes to both outputs, so each needs one more element than its number of rows.
    """
    assessment_count = 0
    for row_index in range(len(assessment_mask)):
        analysis[(row_index - assessment_count) & UNSIGNED_INDEX_MASK] = row_index
        assessment[assessment_count & UNSIGNED_INDEX_MASK] = row_index
        assessment_count += assessment_mask[row_index]
