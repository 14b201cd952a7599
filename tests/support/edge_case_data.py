"""Data with every column type, missing values, and names and levels that need escaping."""

import warnings

import numpy as np
import pandas as pd

from tidytree import rpart

LEVELS = ["it's", 'say "hi"', "a\\b", "100%", "$5 < $6", "'); DROP TABLE rows; --", "é", "É", "a,b"]
CLASSES = ["won't", 'a "b"', "$x$"]
COLUMN_NAME_WITH_QUOTES = "o'clock \"`; --"


def generate_edge_case_rows(row_count, seed, missing_fraction=0.15):
    """Return predictors with a `missing_fraction` of missing values, and a numeric outcome y."""
    rng = np.random.default_rng(seed)
    dates = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 60, row_count), "D")
    timestamps = dates + pd.to_timedelta(rng.integers(0, 86_400, row_count), "s")
    columns = {
        "select": rng.normal(size=row_count).round(2),
        "small_scale": rng.normal(size=row_count) * 1e-9,
        "count": rng.integers(0, 9, row_count).astype(float),
        COLUMN_NAME_WITH_QUOTES: rng.choice(LEVELS, row_count),
        "grade": pd.Categorical(rng.choice(list("abcde"), row_count), list("edcba"), ordered=True),
        "code": pd.Categorical(rng.choice([10, 20, 30], row_count)),
        "flag": pd.array(rng.random(row_count) < 0.5, dtype="boolean"),
        "day": dates,
        "timestamp": timestamps.tz_localize("UTC").tz_convert("America/Chicago"),
    }
    data = pd.DataFrame(columns)
    signal = sum(
        np.sin(pd.factorize(data[name], sort=True)[0] * 5 / data[name].nunique()) for name in data
    )
    data = data.mask(rng.random(data.shape) < missing_fraction)
    return data.assign(y=signal + rng.normal(size=row_count, scale=0.3))


def fit_edge_case_tree(data, is_classification, **options):
    """Fit a deep tree to `data`; with `is_classification`, to y's tertiles labeled `CLASSES`."""
    if is_classification:
        data = data.assign(y=pd.qcut(data["y"], 3, labels=CLASSES))
    with warnings.catch_warnings(action="ignore"):
        return rpart("y ~ .", data, **{"cp": 0, "minsplit": 4, "xval": 0} | options)


def generate_new_rows(tree, seed):
    """Return rows with many missing values, an unseen level, and values equal to `tree`'s cuts."""
    new_data = generate_edge_case_rows(300, seed + 1000, missing_fraction=0.35).drop(columns="y")
    new_data.loc[::11, COLUMN_NAME_WITH_QUOTES] = "never seen"
    thresholds = tree.splits.query("var == 'select'")["threshold"].to_numpy()[:100]
    new_data.loc[: len(thresholds) - 1, "select"] = thresholds
    return new_data


def fit_level_tree(levels):
    """Fit a tree that predicts the index in `levels` of the factor x."""
    codes = np.arange(len(levels)).repeat(4)
    data = pd.DataFrame({"x": pd.Categorical.from_codes(codes, levels), "y": codes})
    with warnings.catch_warnings(action="ignore"):
        return rpart("y ~ x", data, cp=0, minsplit=2, xval=0)
