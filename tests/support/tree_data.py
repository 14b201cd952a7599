"""Training data for the tests of the tree builder."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from tidytree import load_data

CREDIT_DATA = load_data("credit_data").iloc[:900]

# y is a step function of x, so a tree has one split, at 20.5.
STEP_DATA = pd.DataFrame({"x": np.arange(1, 41), "y": np.repeat([0.0, 10.0], 20)})

# y depends strongly on a, weakly on b, and not on the other two predictors.
_rng = np.random.default_rng(0)
LINEAR_DATA = pd.DataFrame(_rng.normal(size=(500, 4)), columns=["a", "b", "noise", "more noise"])
LINEAR_DATA["y"] = 3 * LINEAR_DATA["a"] + LINEAR_DATA["b"] + _rng.normal(size=500) / 4


@st.composite
def draw_training_data(draw):
    """Draw small (predictors, y, weights) with many ties, so that rounding selects the splits."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    row_count = draw(st.integers(2, 70))
    generators = {
        "continuous": lambda: rng.normal(size=row_count),
        "tied": lambda: rng.integers(-2, 4, row_count).astype(float),
        "factor": lambda: pd.Categorical(rng.choice(list("abcde"), row_count), list("ebdac")),
    }
    kinds = draw(st.lists(st.sampled_from(sorted(generators)), min_size=1, max_size=4))
    predictors = pd.DataFrame({f"x{index}": generators[kind]() for index, kind in enumerate(kinds)})
    missing_fraction = draw(st.sampled_from([0, 0, 0.15]))
    predictors = predictors.mask(rng.random(predictors.shape) < missing_fraction)
    class_count = draw(st.sampled_from([0, 2, 3, 6]))
    if class_count:
        y = pd.Series(pd.Categorical(rng.integers(0, class_count, row_count), range(class_count)))
    else:
        y = pd.Series(rng.integers(0, 9, row_count) / 10 + draw(st.sampled_from([0, 1e6])))
    weights = rng.integers(1, draw(st.sampled_from([2, 5])), row_count).astype(float)
    return predictors, y, weights
