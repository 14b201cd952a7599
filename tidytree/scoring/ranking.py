"""Cumulative counts by descending score, the input of curves and of their areas."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidytree.core.arrays import Bools, Floats
from tidytree.scoring.confusion_counts import ConfusionCounts

# For fewer rows, packing the keys takes longer than an argsort.
_MIN_ROWS_FOR_PACKED_KEYS = 1_000


class Ranking(NamedTuple):
    """The total weight of events and of non-events with a score at or above each threshold.

    All arrays have shape (distinct scores + 1,). `thresholds` descends from infinity, where both
    counts are 0.
    """

    thresholds: Floats
    event_counts: Floats
    non_event_counts: Floats

    @classmethod
    def from_scores(cls, event_mask: Bools, scores: Floats, weights: Floats | None) -> Ranking:
        """Rank the rows by `scores`. All arguments have shape (rows,), with at least one row."""
        if weights is None and len(scores) >= _MIN_ROWS_FOR_PACKED_KEYS:
            sorted_scores, event_flags = _sort_packed_keys(scores, event_mask)
            event_sums = np.add.accumulate(event_flags, out=event_flags)
        else:
            order = scores.argsort()[::-1]
            sorted_scores, event_mask = scores[order], event_mask[order]
            weights = None if weights is None else weights[order]
            event_weights = event_mask.astype(float) if weights is None else weights * event_mask
            event_sums = np.add.accumulate(event_weights)
        stop_indices = _get_run_boundary_mask(sorted_scores).nonzero()[0][1:]
        # Without ties, a slice avoids copies.
        ends = slice(None) if len(stop_indices) == len(scores) else stop_indices - 1
        arrays = np.empty((3, len(stop_indices) + 1))
        arrays[:, 0] = np.inf, 0, 0
        arrays[0, 1:], arrays[1, 1:] = sorted_scores[ends], event_sums[ends]
        if weights is None:
            np.subtract(stop_indices, arrays[1, 1:], out=arrays[2, 1:])
        else:
            arrays[2, 1:] = (weights * ~event_mask).cumsum()[ends]
        return cls(*arrays)

    @classmethod
    def create_empty(cls) -> Ranking:
        """Return the ranking of zero rows."""
        return cls(np.array([np.inf]), np.zeros(1), np.zeros(1))

    def drop_zero_weight_thresholds(self) -> Ranking:
        """Return the ranking without the scores that occur only in rows of weight 0."""
        keep_mask = _get_run_boundary_mask(self.event_counts + self.non_event_counts)[:-1]
        if np.count_nonzero(keep_mask) == len(keep_mask):
            return self
        return Ranking(*(values[keep_mask] for values in self))

    def compute_recall_and_precision(self) -> tuple[Floats, Floats]:
        """Return recall and precision at each threshold.

        Precision is undefined at infinity, where recall is 0. If the highest score has a positive
        recall, its precision extends to that point, because R's value of 1 would add area for
        tying many rows. Otherwise the point adds no area, and has the conventional value of 1.
        """
        precision = self.event_counts / (self.event_counts + self.non_event_counts)
        precision[0] = precision[1] if len(precision) > 1 and precision[1] > 0 else 1
        return normalize_cumulative_counts(self.event_counts), precision

    def compute_confusion_counts(self, cutoffs: Floats) -> ConfusionCounts:
        """Return the counts for each of `cutoffs`; a score at or above it predicts the event."""
        indices = len(self.thresholds) - 1 - self.thresholds[::-1].searchsorted(cutoffs)
        true_positive, false_positive = self.event_counts[indices], self.non_event_counts[indices]
        return ConfusionCounts(
            true_positive,
            false_positive,
            self.event_counts[-1] - true_positive,
            self.non_event_counts[-1] - false_positive,
        )


def normalize_cumulative_counts(counts: Floats) -> Floats:
    """Scale `counts` to range from 0 to 1. If the total is 0, all but the first value is NaN."""
    proportions: Floats = counts / counts[-1]
    proportions[0] = 0
    return proportions


def _sort_packed_keys(scores: Floats, event_mask: Bools) -> tuple[Floats, NDArray[Any]]:
    """Return `scores` in descending order, and `event_mask` in that order as 0 and 1.

    A value sort is several times faster than an argsort, so each key is the bits of a score's
    magnitude, which have its order, followed by the row's flag.
    """
    keys = scores.view(np.uint64) << 1
    keys |= event_mask
    if negative_count := np.count_nonzero(negative_mask := scores < 0.0):
        parts = np.sort(keys[~negative_mask])[::-1], np.sort(keys[negative_mask])
        keys = np.concatenate(parts)
    else:
        keys.sort()
        keys = keys[::-1]
    sorted_scores = (keys >> 1).view(np.float64)
    if negative_count:
        sorted_scores[-negative_count:] *= -1
    keys &= 1
    return sorted_scores, keys


def _get_run_boundary_mask(sorted_values: Floats) -> Bools:
    """Return whether a run of equal `sorted_values` starts or ends at each of n + 1 boundaries."""
    boundary_mask = np.empty(len(sorted_values) + 1, dtype=bool)
    boundary_mask[0] = boundary_mask[-1] = True
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=boundary_mask[1:-1])
    return boundary_mask
