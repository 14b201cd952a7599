"""`Ranking`, against counting the rows at or above each threshold."""

import numpy as np
import pytest

from tidytree.scoring import ranking as ranking_module
from tidytree.scoring.ranking import Ranking

EXTREME_SCORES = [-np.inf, -1e308, -5e-324, -0.0, 0.0, 5e-324, 1e308, np.inf]


@pytest.mark.parametrize("method", ["argsort", "packed keys", "weighted"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x[:1],
        lambda x: abs(x)[::2],
        lambda x: -abs(x),
        lambda x: x.round(),
        lambda x: np.r_[x, EXTREME_SCORES, EXTREME_SCORES],
    ],
)
def test_from_scores_counts_rows_at_or_above_each_distinct_score(convert, method, monkeypatch):
    if method == "packed keys":
        monkeypatch.setattr(ranking_module, "_MIN_ROWS_FOR_PACKED_KEYS", 0)
    is_weighted = method == "weighted"
    rng = np.random.default_rng(0)
    scores = convert(rng.normal(size=60))
    event_mask, original_scores = rng.random(len(scores)) < 0.4, scores.copy()
    weights = rng.integers(4, size=len(scores)) / 2 if is_weighted else np.ones(len(scores))
    ranking = Ranking.from_scores(event_mask, scores, weights if is_weighted else None)
    thresholds = np.unique(scores)[::-1]
    above_mask = scores >= thresholds[:, None]
    expected = thresholds, above_mask @ (weights * event_mask), above_mask @ (weights * ~event_mask)
    np.testing.assert_array_equal(np.array(ranking)[:, 1:], expected)
    np.testing.assert_array_equal(scores, original_scores)
