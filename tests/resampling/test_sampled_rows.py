import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.resampling_data import create_grouped_frame, list_row_indices
from tidytree.core.rcompat.random import resolve_stream
from tidytree.resampling import sampled_rows


@pytest.mark.parametrize("scheme", [tt.bootstraps, tt.mc_cv])
@pytest.mark.parametrize("strata", [None, "kind"])
def test_regenerated_samples_equal_stored_samples_in_any_thread(scheme, strata, monkeypatch):
    def create_resamples_and_draw_number():
        tt.set_seed(1)
        resamples = scheme(create_grouped_frame(5000), times=8, strata=strata)
        return resamples, resolve_stream(None, "test").draw_uniform(1)

    stored, expected_number = create_resamples_and_draw_number()
    monkeypatch.setattr(sampled_rows, "_MAX_STORED_ROWS", 0)
    regenerated, actual_number = create_resamples_and_draw_number()
    with ThreadPoolExecutor(4) as executor:
        splits = executor.map(regenerated.__getitem__, [*range(8)] * 2)
        assert list_row_indices(splits) == list_row_indices(stored) * 2
    assert actual_number == expected_number


@pytest.mark.parametrize(
    ("scheme", "row_count"), [(tt.loo_cv(), 100_000), (tt.bootstraps(times=500), 50_000)]
)
def test_memory_does_not_grow_with_rows_times_splits(scheme, row_count):
    data = pd.DataFrame({"x": np.arange(row_count)})
    # Load the kernels before measuring.
    scheme(data.head(5))[0]
    tracemalloc.start()
    try:
        assert len(scheme(data)[-1].analysis_rows) >= row_count - 1
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
