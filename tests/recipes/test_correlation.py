import numpy as np
import pandas as pd
import pytest

from tidytree.recipes.correlation import compute_correlations


@pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])
@pytest.mark.parametrize("missing_proportion", [0, 0.2])
def test_compute_correlations_treats_weights_as_row_counts(method, missing_proportion):
    rng = np.random.default_rng(0)
    x, counts = rng.integers(6, size=(40, 5)).astype(float), rng.integers(4, size=40)
    x[:, 1:3][rng.random((40, 2)) < missing_proportion] = np.nan
    x[counts > 0, 4] = 0.1
    repeated = x.repeat(counts, axis=0)
    pairs = np.triu_indices(5, 1)
    expected = pd.DataFrame(repeated).corr(method).to_numpy()[pairs]
    for values, weights in (x, counts.astype(float)), (repeated, None):
        actual = compute_correlations(values, weights, "pairwise.complete.obs", method)
        np.testing.assert_allclose(actual[pairs], expected, atol=1e-12)
