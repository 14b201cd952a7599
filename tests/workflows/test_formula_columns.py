"""The columns that a workflow's formula passes to a tree ensemble. The names are hardhat's."""

import numpy as np
import pandas as pd
import pytest

from tidytree import boost_tree, rand_forest, workflow

_ROW_INDICES = np.arange(60)
DATA = pd.DataFrame(
    {
        "y": np.sin(_ROW_INDICES),
        "k": _ROW_INDICES % 3,
        "flag": _ROW_INDICES % 2 == 0,
        "group": np.where(_ROW_INDICES % 5 < 2, "a", "b"),
        "day": pd.date_range("2020-01-01", periods=60),
    }
)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ group + factor(k)", {"factor(k)0", "factor(k)1", "factor(k)2", "group"}),
        ("y ~ flag + factor(k)", {"flagFALSE", "flagTRUE", "factor(k)1", "factor(k)2"}),
    ],
)
def test_ranger_receives_dummy_columns_when_formula_computes_factor(formula, expected):
    fitted = workflow(formula, rand_forest("regression", trees=3)).fit(DATA, seed=1)
    assert set(fitted.vi()["Variable"]) == expected
    assert fitted.predict(DATA)[".pred"].notna().all()


def test_xgboost_receives_one_boolean_column_when_factor_precedes_it():
    data = DATA.assign(y=DATA["flag"] + DATA["y"] / 10)
    fitted = workflow("y ~ group + flag", boost_tree("regression", trees=2)).fit(data, seed=1)
    assert fitted.vi()["Variable"].iloc[0] == "flagTRUE"


def test_extracted_tree_keeps_date_type_when_formula_has_boolean():
    model = rand_forest("regression", trees=1, mtry=3)
    fitted = workflow("y ~ day + flag", model).fit(DATA, seed=1)
    tree = fitted.extract_fit_engine().tree(0)
    assert "day< 2020-" in str(tree)
    pd.testing.assert_frame_equal(tree.predict(DATA), fitted.predict(DATA))
