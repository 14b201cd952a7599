"""Both index types must return the neighbors that a stable sort of all distances gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tidytree.numerics.neighbors.brute_force import BruteForceIndex
from tidytree.numerics.neighbors.heap import Minkowski
from tidytree.numerics.neighbors.kd_tree import KdTree
from tidytree.numerics.neighbors.search import build_neighbor_index, find_nearest_rows

TRANSFORMS = {
    "continuous": lambda x: x,
    "tied": np.rint,
    "identical": np.zeros_like,
    "sorted": lambda x: np.sort(x, axis=0),
    "skewed": lambda x: np.exp(8 * x),
    "below float32 resolution": lambda x: np.sign(x) * 1e3 + x * 1e-6,
    "float32 overflow": lambda x: x * 1e40,
    "float32 underflow": lambda x: x * 1e-40,
}


def find_neighbors_by_sorting(points, queries, metric, neighbor_count):
    """Return the indices of the nearest rows, and the power sums to all rows."""
    power_sums = np.zeros((len(queries), len(points)))
    for column_index, (scale, weight) in enumerate(zip(metric.scales, metric.weights, strict=True)):
        differences = np.abs(points[:, column_index] - queries[:, column_index, None]) * scale
        power_sums += differences**metric.power * weight
    return np.argsort(power_sums, axis=1, kind="stable")[:, :neighbor_count], power_sums


@pytest.mark.parametrize("index_type", [BruteForceIndex, KdTree])
@settings(max_examples=300)
@given(
    seed=st.integers(0, 2**32),
    row_count=st.sampled_from([1, 2, 15, 16, 17, 100, 700]),
    column_count=st.sampled_from([1, 2, 5, 23]),
    neighbor_count=st.sampled_from([1, 2, 6, 40, 700]),
    power=st.sampled_from([2.0, 2.0, 1.0, 0.1, 0.5, 1.5, 3.0]),
    transform_name=st.sampled_from(list(TRANSFORMS)),
)
def test_find_nearest_rows_matches_stable_sort(
    index_type, seed, row_count, column_count, neighbor_count, power, transform_name
):
    rng, neighbor_count = np.random.default_rng(seed), min(neighbor_count, row_count)
    points, queries = (
        TRANSFORMS[transform_name](rng.normal(size=(point_count, column_count)))
        for point_count in (row_count, 19)
    )
    metric = Minkowski(
        rng.choice([0, 1, 0.3], column_count), rng.choice([1, 1 / 3], column_count), power
    )
    index = index_type.from_points(points, metric)
    actual_indices, actual_sums = find_nearest_rows(index, queries, neighbor_count)
    expected_indices, all_sums = find_neighbors_by_sorting(points, queries, metric, neighbor_count)
    assert_allclose(actual_sums, np.take_along_axis(all_sums, expected_indices, 1), rtol=1e-13)
    assert_allclose(actual_sums, np.take_along_axis(all_sums, actual_indices, 1), rtol=1e-13)
    # numpy's pow() differs from numba's in the last digit, which can reorder near ties.
    if power in (1, 2):
        assert_array_equal(actual_indices, expected_indices)


@pytest.mark.parametrize(("column_count", "index_type"), [(2, KdTree), (30, BruteForceIndex)])
def test_find_nearest_rows_matches_stable_sort_when_data_spans_blocks(column_count, index_type):
    rng = np.random.default_rng(1)
    points, queries = (
        rng.integers(9, size=(point_count, column_count)).astype(float)
        for point_count in (5000, 600)
    )
    metric = Minkowski(np.ones(column_count), np.ones(column_count), 2.0)
    index = build_neighbor_index(points, metric)
    assert isinstance(index, index_type)
    expected_indices, _ = find_neighbors_by_sorting(points, queries, metric, 7)
    assert_array_equal(find_nearest_rows(index, queries, 7)[0], expected_indices)
