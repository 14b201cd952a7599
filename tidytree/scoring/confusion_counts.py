"""Confusion matrices and binary confusion counts, as arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Floats

# Conditions under which a one-vs-rest metric is undefined, for warnings.
CLASS_ABSENT = "the class does not occur in truth"
CLASS_ABSENT_OR_CONSTANT = "the class occurs in no row or in every row of truth"

# On larger inputs, narrow integer codes save more time than their conversion costs.
_MAX_ROWS_FOR_INT64_CODES = 10_000
_MAX_COMPARED_BYTES_PER_ROW = 32


class ConfusionCounts(NamedTuple):
    """The cells of binary confusion matrices, with one element per class or per threshold."""

    true_positive: Floats
    false_positive: Floats
    false_negative: Floats
    true_negative: Floats

    @property
    def event_count(self) -> Floats:
        """The number of rows whose true class is the event."""
        return self.true_positive + self.false_negative

    @property
    def non_event_count(self) -> Floats:
        """The number of rows whose true class is not the event."""
        return self.false_positive + self.true_negative

    @property
    def predicted_event_count(self) -> Floats:
        """The number of rows whose predicted class is the event."""
        return self.true_positive + self.false_positive

    @property
    def total_count(self) -> Floats:
        """The number of rows."""
        return self.event_count + self.non_event_count


def count_codes(codes: NDArray[Any], code_count: int, weights: Floats | None = None) -> Floats:
    """Return the total of `weights` for each code from 0 to `code_count` - 1 in `codes`."""
    if (
        weights is None
        and len(codes) > _MAX_ROWS_FOR_INT64_CODES
        and code_count * codes.itemsize <= _MAX_COMPARED_BYTES_PER_ROW
    ):
        # A few comparisons of narrow codes are faster than bincount's conversion to int64.
        counts = [np.count_nonzero(codes == code) for code in range(code_count)]
        return np.array(counts, dtype=float)
    return np.bincount(codes, weights, code_count).astype(float)


def compute_confusion_matrix(
    truth: NDArray[Any], estimate: NDArray[Any], class_count: int, weights: Floats | None
) -> Floats:
    """Cross-tabulate the codes `estimate` (rows) and `truth` (columns), summing `weights`."""
    cell_count = class_count * class_count
    is_large = len(estimate) > _MAX_ROWS_FOR_INT64_CODES
    cell_indices = estimate.astype(np.min_scalar_type(-cell_count) if is_large else np.int64)
    cell_indices *= class_count
    cell_indices += truth
    return count_codes(cell_indices, cell_count, weights).reshape(class_count, class_count)


def compute_one_vs_rest_counts(matrix: Floats) -> ConfusionCounts:
    """Return the counts of each class against the rest. `matrix` has predictions in rows."""
    true_positive = matrix.diagonal()
    # Fractional counts have rounding error. Each subtraction is arranged so that a cell with no
    # rows is exactly 0.
    row_remainders = matrix.sum(axis=1, keepdims=True) - matrix
    return ConfusionCounts(
        true_positive,
        matrix.sum(axis=1) - true_positive,
        matrix.sum(axis=0) - true_positive,
        row_remainders.sum(axis=0) - row_remainders.diagonal(),
    )


def pool_counts(counts: ConfusionCounts) -> ConfusionCounts:
    """Sum `counts` over all classes, to arrays of shape (1,)."""
    return ConfusionCounts(*np.sum(counts, axis=1, keepdims=True))


def swap_event(counts: ConfusionCounts) -> ConfusionCounts:
    """Return `counts` with the roles of the event and the non-event exchanged."""
    return ConfusionCounts(*counts[::-1])


def rescale_to_prevalence(counts: ConfusionCounts, prevalence: Floats) -> ConfusionCounts:
    """Return the cell proportions at `prevalence`, keeping the sensitivity and specificity."""
    event_scale = prevalence / counts.event_count
    non_event_scale = (1 - prevalence) / counts.non_event_count
    return ConfusionCounts(
        counts.true_positive * event_scale,
        counts.false_positive * non_event_scale,
        counts.false_negative * event_scale,
        counts.true_negative * non_event_scale,
    )
