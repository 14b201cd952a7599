import numpy as np
import pandas as pd
import pytest


def simulate_predictions(levels, row_count=300, seed=1):
    rng = np.random.default_rng(seed)
    truth = rng.integers(len(levels), size=row_count)
    scores = rng.random((row_count, len(levels))) + 0.5 * np.eye(len(levels))[truth]
    columns = [f".pred_{level}" for level in levels]
    data = pd.DataFrame(scores / scores.sum(axis=1, keepdims=True), columns=columns)
    data["truth"] = pd.Categorical.from_codes(truth, levels)
    data[".pred_class"] = pd.Categorical.from_codes(scores.argmax(axis=1), levels)
    return data.assign(
        fold=rng.choice(["b", "a"], row_count), weight=rng.integers(4, size=row_count)
    )


@pytest.fixture
def binary_data():
    return simulate_predictions(["yes", "no"])


@pytest.fixture
def multiclass_data():
    return simulate_predictions(["low", "mid", "high"])


@pytest.fixture
def nine_class_data():
    """The last label is invalid mathtext, so a plot that does not escape it fails to render."""
    return simulate_predictions([*"abcdefgh", r"$\invalid$"])
