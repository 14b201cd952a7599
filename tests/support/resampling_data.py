"""Data sets and helpers for the resampling tests."""

import numpy as np
import pandas as pd


def create_grouped_frame(row_count=60):
    """Return rows with a position `x`, a group `site`, a group-level class `kind` and a `day`."""
    x = np.arange(row_count)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(x * 3, "D")
    return pd.DataFrame({"x": x, "site": x // 4, "kind": x // 4 % 2, "day": day})


def list_row_indices(splits):
    return [(split.analysis_rows.tolist(), split.assessment_rows.tolist()) for split in splits]
