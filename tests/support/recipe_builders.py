"""Small recipes and data sets for the tests of `tidytree.recipes`."""

import numpy as np
import pandas as pd

from tidytree import recipe
from tidytree.core.dataframes.conversion import read_table


def build_recipe(**columns):
    """Return a recipe with the predictors `columns` and the outcome y, numbered from 1."""
    data = pd.DataFrame(columns)
    return recipe("y ~ .", data.assign(y=np.arange(len(data)) + 1.0))


def bake_training_column(untrained, name="x"):
    """Train `untrained`, and return the processed training column `name` as a list."""
    return untrained.prep().bake(None)[name].tolist()


def build_data_with_ids():
    """Return data in which key (mixed types) and large_id (above 2**53) cannot be converted."""
    return pd.DataFrame(
        {
            "key": [1, "1", True, None],
            "large_id": 2**53 + np.arange(4),
            "x": [1.0, 2, 3, 6],
            "g": list("abab"),
            "y": [1.0, 10, 100, 1000],
        }
    )


def build_recipe_with_ids():
    """Return a recipe of `build_data_with_ids` in which key and large_id have the role "id"."""
    return recipe("y ~ .", build_data_with_ids()).update_role("key", "large_id", new_role="id")


def train_design(untrained, data, weights=None):
    """Train `untrained` as a workflow does, and return the trained recipe and the design."""
    table = read_table(data, untrained._resolve_inputs(list(data), "fit()"), "fit()")
    return untrained._train_design(table, weights, "fit()")
