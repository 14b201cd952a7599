import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidytree import TidytreeError
from tidytree.core.columns import ColumnType
from tidytree.tree.complexity import compute_complexities
from tidytree.tree.ensemble_tree import build_ensemble_tree
from tidytree.tree.kernels.routing import BRANCH_BITS, HIGH, LOW, ROUTING_SPLIT_DTYPE
from tidytree.tree.tree_arrays import TreeArrays

NUMBER = ColumnType("number")


def build_tree(column_type, splits, covers, values, level_branches=(), **statistics):
    """Build a regression tree on x from `splits` of (threshold, node, children)."""
    records = [(threshold, 0, 0, node, children) for threshold, node, children in splits]
    arrays = TreeArrays.from_tree(
        np.array(covers, float),
        np.array(values, float)[:, None],
        np.array(records, ROUTING_SPLIT_DTYPE),
        np.array(level_branches, np.uint32),
    )
    return build_ensemble_tree(arrays, {"x": column_type}, NUMBER, "y", **statistics)


def build_stump(column_type, threshold, **options):
    """Build a tree that predicts 0 for LOW and for MISSING, and 4 for the larger branch HIGH."""
    return build_tree(column_type, [(threshold, 0, (~1, ~2, ~1))], [4, 1, 3], [3, 0, 4], **options)


def predict_with_sql(tree, data):
    with closing(sqlite3.connect(":memory:")) as connection:
        data.to_sql("data", connection, index=False)
        return [row[0] for row in connection.execute(f"SELECT {tree.to_sql('sqlite')} FROM data")]


def test_ensemble_tree_prints_short_threshold_when_adjacent_values_are_known():
    threshold = np.nextafter(2.45, 3)
    tree = build_stump(NUMBER, threshold, values_below=np.array([1.9]))
    assert "x< 2.45 1 " in str(tree)
    assert tree.rules()["rule"].tolist() == ["x < 2.5", "x >= 2.5"]
    assert f"x< {float(threshold)} 1 " in str(build_stump(NUMBER, threshold))


def test_ensemble_tree_derives_statistics_from_covers_and_values():
    tree = build_stump(NUMBER, 2.0)
    assert tree.frame[["n", "dev", "complexity"]].to_numpy().tolist() == [
        [4, 12, 1],
        [1, 0, 0],
        [3, 0, 0],
    ]
    assert tree.variable_importance.to_dict() == {"x": 12}
    assert "left son=2 (1 obs)" in tree.summary()


@pytest.mark.parametrize(
    ("column_type", "threshold", "values", "expected"),
    [
        (NUMBER, 2.0, [1.0, 2.0, None], [0, 4, 0]),
        (ColumnType("boolean"), -1.0, pd.array([False, True, None]), [4, 4, 0]),
        (ColumnType("factor", ("a", "b", "c")), np.nan, ["a", "b", "c", None], [4, 0, 4, 0]),
    ],
)
def test_path_and_sql_follow_stored_missing_direction(column_type, threshold, values, expected):
    level_branches = [1 << BRANCH_BITS | HIGH, 1 << BRANCH_BITS | LOW] * column_type.is_factor
    tree = build_stump(column_type, threshold, level_branches=level_branches)
    data = pd.DataFrame({"x": values})
    assert tree.predict(data)[".pred"].tolist() == predict_with_sql(tree, data) == expected
    step = tree.path(data.tail(1)).iloc[-1]
    assert step[["node", "rule", "by"]].tolist() == [2, "x is missing", "default"]


def test_node_numbers_do_not_overflow_when_tree_is_deep():
    depth = 70
    # Split i separates the leaf x = i from the greater values.
    targets = [*range(1, depth), ~(2 * depth)]
    splits = [(i + 0.5, 2 * i, (~(2 * i + 1), targets[i], targets[i])) for i in range(depth)]
    covers, values = [depth + 1], [depth / 2]
    for i in range(depth):
        covers, values = [*covers, 1, depth - i], [*values, i, (i + 1 + depth) / 2]
    tree, data = build_tree(NUMBER, splits, covers, values), pd.DataFrame({"x": [0, depth]})
    last_number = 2 ** (depth + 1) - 1
    assert tree.predict(data, "node")[".pred_node"].tolist() == [2, last_number]
    assert tree.frame["node"].tolist()[-3:] == [last_number // 2, last_number - 1, last_number]
    assert tree.path(data.tail(1))["node"].iloc[-1] == tree.rules()["node"].max() == last_number
    assert tree.splits["node"].max() == last_number // 2
    assert predict_with_sql(tree, data) == [0, depth]
    assert tree.prune(nsplit=0).predict(data)[".pred"].tolist() == [depth / 2] * 2
    with pytest.raises(TidytreeError, match="depth 70"):
        tree.to_sql("sqlite", "node")


@settings(max_examples=30)
@given(st.lists(st.integers(0, 20), min_size=7, max_size=7), st.integers(0, 20))
def test_complexities_select_subtree_of_minimum_cost(gains, penalty):
    children = np.array([(2 * i + 1, 2 * i + 2) if i < 7 else (-1, -1) for i in range(15)])
    risks, min_costs = np.zeros(15), np.zeros(15)
    for i in reversed(range(7)):
        risks[i] = gains[i] + risks[children[i]].sum()
        min_costs[i] = min(risks[i], penalty + min_costs[children[i]].sum())
    retained_mask = compute_complexities(children, risks)[:7] > penalty
    assert risks[0] - (np.array(gains) - penalty)[retained_mask].sum() == min_costs[0]
