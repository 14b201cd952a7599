"""Seeded data sets of any size. The outcome is always the column ``y``."""

import numpy as np
import pandas as pd


def generate_numeric_data(row_count, column_count=20, class_count=2, seed=0):
    """Return normal predictors, eight of them informative; `class_count` 0 gives regression."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(column_count, row_count))
    y = (
        x[0]
        + np.sin(2 * x[1])
        + x[2] * x[3]
        + 0.4 * x[4:8].sum(axis=0)
        + rng.normal(size=row_count)
    )
    if class_count:
        y = pd.qcut(y, class_count, labels=[f"c{index}" for index in range(class_count)])
    return pd.DataFrame({**{f"x{index}": column for index, column in enumerate(x)}, "y": y})


def generate_factor_data(row_count, factor_count=12, class_count=2, seed=0):
    """Return numeric data whose first columns are binned into 3 to 8 levels in random order."""
    data = generate_numeric_data(row_count, class_count=class_count, seed=seed)
    rng = np.random.default_rng(seed)
    for index in range(factor_count):
        name, labels = f"x{index}", rng.permutation(list("abcdefgh"[: 3 + index % 6]))
        data[name] = pd.qcut(data[name], len(labels), labels).astype(str).astype("category")
    return data


def generate_wide_data(row_count=675, column_count=147, class_count=9, seed=0):
    """Return many rounded, correlated predictors of few rows, like the land-cover data."""
    rng = np.random.default_rng(seed)
    y = rng.integers(class_count, size=row_count)
    latent = rng.normal(size=(class_count, 12))[y] + rng.normal(size=(row_count, 12)) * 0.6
    x = latent @ rng.normal(size=(12, column_count)) + rng.normal(size=(row_count, column_count))
    return pd.DataFrame(x.round(2)).add_prefix("x").assign(y=pd.Categorical(y.astype(str)))


def add_missing_values(data, proportion=0.1, seed=0):
    """Return `data` with a random `proportion` of the predictor values set to missing."""
    predictors = data.drop(columns="y")
    missing_mask = np.random.default_rng(seed).random(predictors.shape) < proportion
    return predictors.mask(missing_mask).assign(y=data["y"])


def split_xy(data):
    """Return the predictors as a DataFrame and the outcome as an array."""
    return data.drop(columns="y"), data["y"].to_numpy()
