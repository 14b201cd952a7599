"""Data and a helper for comparing the fast paths of linear models with the general path."""

import math

import numpy as np
import pandas as pd
import pytest

from tidytree.core.errors import capture_warnings

ROW_COUNT = 3000
_RNG = np.random.default_rng(0)
_ROW_INDICES = np.arange(ROW_COUNT)

PREDICTORS = pd.DataFrame(_RNG.normal(size=(ROW_COUNT, 6))).add_prefix("x")
PREDICTORS["group"] = _RNG.choice(list("abcd"), ROW_COUNT)
OUTCOME = (
    PREDICTORS["x0"]
    - PREDICTORS["x1"] / 2
    + (PREDICTORS["group"] == "b")
    + _RNG.normal(size=ROW_COUNT)
)
LOW_NOISE_OUTCOME = np.exp(PREDICTORS["x0"] + _RNG.normal(size=ROW_COUNT) * 1e-4)
_WEIGHTS = _RNG.integers(0, 4, ROW_COUNT)

_EXTRA_COLUMNS = {
    "no extra column": {},
    "constant": {"extra": 0.1},
    "constant except in one row": {"extra": np.where(_ROW_INDICES == 7, 0.0, 0.1)},
    "constant up to rounding": {"extra": np.where(_ROW_INDICES % 2, 0.3, 0.1 + 0.2)},
    "timestamps": {"extra": 1.7e9 + 100 * OUTCOME + _RNG.normal(size=ROW_COUNT) * 300},
    "scale 1e-22": {"extra": _RNG.normal(size=ROW_COUNT) * 1e-22},
    "scale 1e22": {"extra": _RNG.normal(size=ROW_COUNT) * 1e22},
    "collinear": {"extra": PREDICTORS["x2"] + PREDICTORS["x3"]},
    "nearly collinear": {"extra": PREDICTORS["x0"] + _RNG.normal(size=ROW_COUNT) / 50},
    "quasi-separation": {"extra": 1.0 * ((_ROW_INDICES % 97 == 5) & (OUTCOME > 0))},
}

COUNT_OUTCOME = _RNG.poisson(np.exp(OUTCOME / 3))
LARGE_COUNT_OUTCOME = _RNG.poisson(1e9 * np.exp(PREDICTORS["x0"] / 9))

parametrize_extra_columns = pytest.mark.parametrize(
    "extra_columns", _EXTRA_COLUMNS.values(), ids=list(_EXTRA_COLUMNS)
)
parametrize_weights = pytest.mark.parametrize(
    "weights", [None, _WEIGHTS], ids=["unweighted", "weighted"]
)


def fit_without_and_with_fast_path(monkeypatch, module, threshold_names, fit_model):
    """Return ``fit_model()`` with the size thresholds of `module` at infinity, and then at 0.

    Both calls must emit the same warnings.
    """
    results, warnings = [], []
    for threshold in (math.inf, 0):
        for name in threshold_names:
            monkeypatch.setattr(module, name, threshold)
        with capture_warnings() as captured_warnings:
            results.append(fit_model())
        warnings.append(captured_warnings)
    assert warnings[0] == warnings[1]
    return results
