import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidytree as tt


def test_grid_regular_varies_first_parameter_fastest_and_floors_integers():
    grid = tt.grid_regular(tt.tree_depth(), tt.penalty((-1, 0)), levels=(4, 2))
    assert grid.to_dict("list") == {
        "tree_depth": [1, 5, 10, 15] * 2,
        "penalty": [0.1] * 4 + [1] * 4,
    }


@pytest.mark.parametrize(
    "create_grid",
    [
        lambda: tt.grid_regular(tt.penalty(), levels=10**9),
        lambda: tt.grid_regular(tt.penalty(), tt.mixture(), tt.cost(), levels=1000),
        lambda: tt.grid_random(tt.penalty(), size=10**9),
        lambda: tt.grid_space_filling(tt.penalty(), tt.mixture(), size=10**9),
    ],
)
def test_grid_functions_report_candidate_count_when_above_limit(create_grid):
    with pytest.raises(ValueError, match="1,000,000,000 candidates"):
        create_grid()


def test_grid_regular_caps_levels_at_size_of_integer_range():
    assert tt.grid_regular(tt.neighbors(), levels=10**9)["neighbors"].tolist() == [*range(1, 11)]


@given(st.integers(-50, 50), st.integers(0, 60), st.integers(1, 90))
def test_value_seq_spans_integer_range_without_duplicates(low, width, levels):
    values = tt.min_n((low, low + width)).value_seq(levels)
    assert values == sorted(set(values))
    assert len(values) == min(levels, width + 1)
    assert (values[0], values[-1]) == (low, low + width * (levels > 1))


def test_grid_random_returns_one_row_when_range_is_one_integer():
    assert tt.grid_random(tt.min_n((5, 5)), size=9, seed=1)["min_n"].tolist() == [5]


def test_log_scale_parameter_suggests_exponents_when_range_is_untransformed():
    with pytest.raises(ValueError, match=r"1.002 to 1.259.*\n.*range=\(-3, -1\)"):
        tt.cost_complexity((0.001, 0.1))
