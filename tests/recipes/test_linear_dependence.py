import numpy as np
import pytest

from tidytree.recipes import linear_dependence
from tidytree.recipes.linear_dependence import find_independent_columns, regress_on_other_columns


@pytest.mark.parametrize("row_count", [1, 4, 200])
@pytest.mark.parametrize("has_dependent_columns", [False, True])
def test_regress_on_other_columns_matches_separate_fits(
    row_count, has_dependent_columns, monkeypatch
):
    monkeypatch.setattr(linear_dependence, "_CELLS_PER_BLOCK", 1)
    x = np.random.default_rng(0).normal(size=(row_count, 9)) * np.logspace(-2, 2, 9)
    if has_dependent_columns:
        x[:, 3], x[:, 4], x[:, 7] = x[:, 1] - 2 * x[:, 2], 0, 3 * x[:, 1]
    actual = regress_on_other_columns(x, np.arange(9))
    for target in range(9):
        others = np.delete(np.arange(9), target)
        basis = others[find_independent_columns(x[:, others])]
        expected = np.zeros(9)
        expected[basis] = np.linalg.lstsq(x[:, basis], x[:, target])[0]
        np.testing.assert_allclose(actual[target], expected, rtol=1e-8, atol=1e-10)
