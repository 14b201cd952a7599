import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tidytree as tt
from tests.support.recorded_results import load_recorded_results
from tidytree.core.rcompat.random import resolve_stream
from tidytree.tuning.designs.stored import find_stored_design

PARAMETERS = (
    tt.penalty(),
    tt.mtry((1, 4)),
    tt.weight_func(),
    tt.trees(),
    tt.mixture(),
    tt.min_n((1, 5), "log2"),
    tt.cost(),
)


@pytest.mark.parametrize("case", load_recorded_results("grids"), ids=lambda case: case["seed"])
def test_grid_and_next_draw_match_r(case):
    tt.set_seed(case["seed"])
    grid = getattr(tt, case["fn"])(PARAMETERS[: case["count"]], **dict(case["arguments"]))
    assert len(grid) == case["row_count"]
    last_rows, expected = grid.tail(12).reset_index(drop=True), pd.DataFrame(case["expected"])
    pd.testing.assert_frame_equal(last_rows, expected, check_dtype=False, rtol=1e-10, atol=0)
    assert resolve_stream(None, "f()").peek_uniform() == pytest.approx(case["next_draw"])


@settings(max_examples=30)
@given(st.integers(2, 150), st.integers(2, 10))
def test_stored_design_uses_each_rank_once(point_count, dimension_count):
    design = find_stored_design("any", point_count, dimension_count)
    assert np.sort(design).tolist() == [list(range(point_count))] * dimension_count


def test_grid_space_filling_accepts_fewer_candidates_than_parameters():
    parameters = {f"x{index}": tt.mixture() for index in range(12)}
    assert tt.grid_space_filling(size=4, seed=1, **parameters).shape == (4, 12)


def test_grid_space_filling_is_latin_hypercube_when_above_max_entropy_limit():
    grid = tt.grid_space_filling(tt.mixture(), size=2001, seed=1)
    assert sorted((grid["mixture"] * 2001).astype(int)) == list(range(2001))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 2001, "type": "max_entropy"}, "limit of a maximum entropy design is 2,000"),
        ({"iter": 10**9}, "iter to be an integer from 1 to 1000000"),
        ({"variogram_range": 0}, "variogram_range to be a number"),
        ({"type": "sobol"}, "type to be 'any', 'audze_eglais'"),
    ],
)
def test_grid_space_filling_rejects_invalid_option(options, message):
    with pytest.raises(ValueError, match=message):
        tt.grid_space_filling(tt.mixture(), **options)
