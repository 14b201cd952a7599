"""Small data sets for tuning tests."""

import numpy as np
import pandas as pd

import tidytree as tt

SINE_DATA = pd.DataFrame({"x": np.arange(60.0), "y": np.sin(np.arange(60))})
ZERO_OUTCOME_DATA = pd.DataFrame({"x": np.arange(20.0), "y": 0.0})
# The best constant prediction of y is approximately 0.3.
NEAR_CONSTANT_DATA = pd.DataFrame({"x": np.arange(80.0), "y": 0.3 + 0.02 * np.sin(np.arange(80))})
NEAR_CONSTANT_FOLDS = tt.vfold_cv(NEAR_CONSTANT_DATA, 10, seed=1)
