"""Requests above the size limits raise before any sampling."""

import pandas as pd
import pytest

import tidytree as tt

DATA = pd.DataFrame({"x": range(30), "site": list("abcde") * 6})


@pytest.mark.parametrize(
    ("scheme", "arguments", "size"),
    [
        (tt.bootstraps, {"times": 10**9}, "1,000,000,000 splits"),
        (tt.mc_cv, {"times": 10**9}, "1,000,000,000 splits"),
        (tt.vfold_cv, {"repeats": 10**9}, "10,000,000,000 splits"),
        (tt.group_vfold_cv, {"group": "site", "v": 2, "repeats": 10**9}, "2,000,000,000 splits"),
        (
            tt.nested_cv,
            {"outside": tt.bootstraps(times=2000), "inside": tt.bootstraps(times=1000)},
            "2,000,000 splits",
        ),
        (tt.slice_sample, {"n": 10**9, "replace": True}, "1,000,000,000 rows"),
    ],
)
def test_size_limit_error_reports_requested_size(scheme, arguments, size):
    with pytest.raises(tt.TidytreeError, match=f"would create {size}"):
        scheme(DATA, **arguments)


def test_size_limit_includes_row_count():
    with pytest.raises(tt.TidytreeError, match="1,000,000 splits of 200,000 rows"):
        tt.bootstraps(pd.DataFrame({"x": range(200_000)}), times=10**6)


def test_slice_sample_returns_all_rows_when_n_exceeds_row_count():
    assert len(tt.slice_sample(DATA, n=10**12)) == 30
