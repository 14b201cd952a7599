import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.reference_tree import sort_like_rpart
from tidytree.core.columns import Column
from tidytree.core.table import Table
from tidytree.tree.cart.sorted_data import sort_training_data


@given(st.lists(st.sampled_from([-1.5, -0.0, 0.0, 1.0, np.nextafter(1, 2), 3.0]), min_size=1))
def test_sort_training_data_reproduces_rpart_tie_order(values):
    values = values * 5
    table = Table({"x": Column(np.array(values))}, np.arange(len(values)))
    data = sort_training_data(table, np.zeros(len(values)), None, uses_rpart_tie_order=True)
    assert data.order.tolist() == sort_like_rpart(range(len(values)), values.__getitem__)


@pytest.mark.parametrize("distinct_count", [2, 40, 900])
@pytest.mark.parametrize("arrangement", [np.asarray, np.sort, lambda values: -np.sort(values)])
def test_sort_training_data_reproduces_rpart_tie_order_when_segments_are_long(
    distinct_count, arrangement
):
    values = arrangement(np.random.default_rng(1).integers(distinct_count, size=1000) / 7)
    table = Table({"x": Column(values)}, np.arange(len(values)))
    data = sort_training_data(table, np.zeros(len(values)), None, uses_rpart_tie_order=True)
    assert data.order.tolist() == sort_like_rpart(range(len(values)), values.__getitem__)
