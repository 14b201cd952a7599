import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tidytree.numerics.neighbors.gower import predict_from_gower_neighbors

VALUES = st.sampled_from([0.0, 1.0, 2.0, 4.0, np.nan])


@given(st.lists(st.tuples(VALUES, VALUES, VALUES), min_size=2, max_size=12), st.integers(1, 5))
def test_tied_gower_neighbors_share_their_ranks(rows, neighbor_count):
    x = np.array(rows)
    # Two numeric columns with a range of 4, and one factor.
    ranges = np.array([[0, 4], [0, 4], [np.nan, np.nan]])
    differences = np.abs(x[:, None] - x[None])
    terms = np.concatenate([differences[..., :2] / 4, np.minimum(differences[..., 2:], 1)], axis=2)
    term_counts = (~np.isnan(terms)).sum(axis=2)
    distances = np.where(term_counts, np.nansum(terms, axis=2) / np.maximum(term_counts, 1), np.inf)
    # Of the ranks that a row's tie group occupies, this fraction is among the neighbors.
    nearer_counts = (distances[:, None, :] < distances[:, :, None]).sum(axis=2)
    tied_counts = (distances[:, None, :] == distances[:, :, None]).sum(axis=2)
    weights, y = (
        np.clip((neighbor_count - nearer_counts) / tied_counts, 0, 1),
        np.arange(len(x)) % 3,
    )
    means, modes = (
        predict_from_gower_neighbors(x, x, ranges, y.astype(float), level_count, neighbor_count)
        for level_count in (0, 3)
    )
    assert_allclose(means, weights @ y / weights.sum(axis=1))
    assert_array_equal(modes, (weights @ np.eye(3)[y]).round(9).argmax(axis=1))
