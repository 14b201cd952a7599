"""The rows that a final fit receives from a three-way split."""

import numpy as np
import pandas as pd
import pytest

from tidytree import decision_tree, initial_validation_split, linear_reg, tune, workflow

DATA = pd.DataFrame({"x": np.arange(120.0), "y": np.sin(np.arange(120))})
SPLIT = initial_validation_split(DATA, seed=42)


@pytest.mark.parametrize(("add_validation_set", "row_count"), [(False, 72), (True, 96)])
def test_last_fit_trains_on_rows_in_sampling_order(add_validation_set, row_count):
    """The expected rows are rsample's ``train_id`` and ``val_id``, which start at 1."""
    result = workflow("y ~ x", linear_reg()).last_fit(SPLIT, add_validation_set=add_validation_set)
    rows = next(iter(result.resamples)).analysis_rows + 1
    assert len(rows) == row_count
    assert rows[:4].tolist() == [49, 101, 65, 25]
    assert rows[72:76].tolist() == ([14, 72, 7, 55] if add_validation_set else [])


def test_fit_best_excludes_validation_rows_unless_requested():
    model = decision_tree("regression", min_n=tune())
    results = model.tune_grid("y ~ x", SPLIT.validation_set(), grid=pd.DataFrame({"min_n": [5]}))
    assert str(results.fit_best().extract_fit_engine()).startswith("n= 72")
    assert str(results.fit_best(add_validation_set=True).extract_fit_engine()).startswith("n= 96")
