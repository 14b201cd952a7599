"""The bin edges of a feature, from xgboost's quantile sketch."""

import math

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.tree.boosting.kernels.sketch import (
    ENTRY_DTYPE,
    merge_summaries,
    prune_summary,
    summarize_sorted,
)
from tidytree.tree.boosting.kernels.state import Floats32, Records

# The sketch has this many entries per bin.
_SKETCH_FACTOR = 8
_BOUND_MARGIN = 1e-5
# Values that are closer than this differ only by float64 rounding error, like 0.1 + 0.2 and 0.3.
_RELATIVE_NOISE = 1e-14
# Outside this magnitude the outer edges would overflow float32.
_MAX_FLOAT32_MAGNITUDE = 1e38


def compute_edges(values: Floats, weights: Floats32 | None, max_bin_count: int) -> Floats:
    """Return a lower bound, the ascending cuts and an upper bound of the training `values`.

    xgboost compares float32 values with float32 cuts. The edges are the float64 thresholds that
    route every value in the same way, unless float32 would merge values that have separate bins in
    float64.
    """
    if (missing_mask := np.isnan(values)).any():
        values, weights = values[~missing_mask], None if weights is None else weights[~missing_mask]
    if not len(values):
        return np.array([-_BOUND_MARGIN, _BOUND_MARGIN])
    bin_count = min(len(values), max_bin_count)
    if max(-values.min(), values.max()) < _MAX_FLOAT32_MAGNITUDE:
        rounded = values.astype(np.float32)
        summary = _sketch_values(rounded, weights, bin_count)
        if not _has_merged_values(values, rounded, summary, max_bin_count):
            return _find_rounding_thresholds(_select_edges(summary, bin_count).astype(np.float32))
    return _select_edges(_sketch_values(values, weights, bin_count), bin_count)


def _has_merged_values(
    values: Floats, rounded: Floats32, summary: Records, max_bin_count: int
) -> bool:
    """Return whether distinct `values` share a `rounded` value that fills a bin on its own."""
    min_weight = 0 if len(summary) <= max_bin_count else summary["high"][-1] / max_bin_count
    full_values = summary["value"][summary["weight"] > min_weight]
    if not len(full_values) or (values == rounded).all():
        return False
    ordered = np.sort(values)
    ordered_rounded, differences = ordered.astype(np.float32), np.diff(ordered)
    merged_mask = ordered_rounded[1:] == ordered_rounded[:-1]
    merged_mask &= differences > np.minimum(_RELATIVE_NOISE * np.abs(ordered[1:]), 0.5)
    return bool(merged_mask.any() and np.isin(ordered_rounded[1:][merged_mask], full_values).any())


def _select_edges(summary: Records, bin_count: int) -> Floats:
    values = _prune(summary, bin_count + 1)["value"]
    low, high = float(values[0]), float(values[-1])
    lower_bound, upper_bound = low - abs(low) - _BOUND_MARGIN, high + (abs(high) + _BOUND_MARGIN)
    return np.concatenate([[lower_bound], values[1:bin_count], [upper_bound]])


def _find_rounding_thresholds(cuts: Floats32) -> Floats:
    """Return the smallest float64 that rounds to each of `cuts`."""
    midpoints: Floats = (cuts.astype(float) + np.nextafter(cuts, np.float32(-np.inf))) / 2
    np.nextafter(midpoints, np.inf, out=midpoints, where=midpoints.astype(np.float32) < cuts)
    return midpoints


def _sketch_values(values: Floats | Floats32, weights: Floats32 | None, bin_count: int) -> Records:
    """Return a summary of `values`, which are in row order, with `_SKETCH_FACTOR` entries per bin.

    Chunks of rows are summarized and merged like the digits of a binary counter.
    """
    row_count, entry_count, level_count = len(values), _SKETCH_FACTOR * bin_count, 1
    while (limit := math.ceil(level_count / (1 / entry_count)) + 1) << level_count < row_count:
        level_count += 1
    chunk_starts = [0]
    if row_count > 2 * limit:
        run_starts = np.flatnonzero(values[1:] != values[:-1])
        chunk_starts += (run_starts[2 * limit - 1 :: 2 * limit] + 1).tolist()
    levels: dict[int, Records] = {}
    for start, stop in zip(chunk_starts, [*chunk_starts[1:], row_count], strict=True):
        chunk_weights = None if weights is None else weights[start:stop]
        summary, level = _prune(_summarize(values[start:stop], chunk_weights), limit), 0
        if stop == row_count:
            break
        while level in levels:
            summary = _merge(summary, levels.pop(level))
            if len(summary) > limit:
                summary, level = _prune(summary, limit), level + 1
        levels[level] = summary
    for level in sorted(levels):
        summary = _prune(_merge(summary, levels[level]), limit)
    return _prune(summary, entry_count)


def _summarize(values: Floats | Floats32, weights: Floats32 | None) -> Records:
    if weights is None:
        values, weights = np.sort(values), np.ones(len(values), np.float32)
    else:
        order = np.argsort(values, kind="stable")
        values, weights = values[order], weights[order]
    out = np.empty(len(values), ENTRY_DTYPE)
    return out[: summarize_sorted(values.astype(float, copy=False), weights, out)]


def _prune(summary: Records, max_length: int) -> Records:
    if len(summary) <= max_length:
        return summary
    out = np.empty(max_length, ENTRY_DTYPE)
    return out[: prune_summary(summary, out)]


def _merge(a: Records, b: Records) -> Records:
    out = np.empty(len(a) + len(b), ENTRY_DTYPE)
    return out[: merge_summaries(a, b, out)]
