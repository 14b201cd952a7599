import pickle

import numpy as np
import pandas as pd
import pytest

import tidytree as tt

DATA = pd.DataFrame({"x": np.arange(20.0) ** 2})


def compute_mean(split):
    return split.data["x"].to_numpy()[split.analysis_rows].mean()


@pytest.fixture(scope="module")
def resamples():
    return tt.bootstraps(DATA, 1000, apparent=True, seed=1)


@pytest.mark.parametrize(
    "wrap_value",
    [
        lambda value: value,
        lambda value: {"mean": value},
        lambda value: [value],
        lambda value: pd.Series({"mean": value}),
        lambda value: {"term": "mean", "estimate": value},
        lambda value: pd.DataFrame({"estimate": [value]}, index=["mean"]),
        lambda value: {".metric": "mae", ".estimator": "standard", ".estimate": value},
    ],
)
def test_int_pctl_is_independent_of_result_type(resamples, wrap_value):
    interval = resamples.map(lambda split: wrap_value(compute_mean(split))).int_pctl(alpha=0.2)
    expected = np.quantile([compute_mean(split) for split in resamples[:-1]], [0.1, 0.9])
    assert interval[[".lower", ".upper"]].to_numpy().tolist() == [pytest.approx(expected)]


def test_map_labels_rows_and_forwards_arguments():
    table = tt.vfold_cv(DATA, 2, repeats=2).map(
        lambda split, value: {"value": [value] * 2}, value=3
    )
    assert table.columns.tolist() == ["id", "id2", "value"]
    assert table["id2"].tolist() == ["Fold1", "Fold1", "Fold2", "Fold2"] * 2


def test_int_bca_requires_fn_after_unpickling(resamples):
    estimates = resamples.map(compute_mean)
    restored = pickle.loads(pickle.dumps(estimates))
    with pytest.raises(tt.TidytreeError, match="fn="):
        restored.int_bca()
    assert restored.int_bca(fn=compute_mean).equals(estimates.int_bca())


def test_int_bca_returns_nan_and_warns_when_estimates_are_constant(resamples):
    with pytest.warns(tt.TidytreeWarning, match="no interval.*constant"):
        assert resamples.map(lambda split: 1.0).int_bca()[".lower"].isna().all()


def test_int_pctl_warns_when_there_are_too_few_resamples():
    with pytest.warns(tt.TidytreeWarning, match="fewer than 1,000"):
        tt.bootstraps(DATA).map(compute_mean).int_pctl()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: tt.vfold_cv(DATA).map(compute_mean).int_pctl(), "needs bootstraps"),
        (lambda: tt.bootstraps(DATA).map(compute_mean).int_bca(), "apparent=True"),
        (lambda: tt.bootstraps(DATA).map(compute_mean).int_t(), "standard error"),
        (lambda: tt.bootstraps(DATA).map(lambda split: "text").int_pctl(), "numeric estimates"),
        (lambda: tt.bootstraps(DATA).map(tt.Split.analysis).int_pctl(), "several"),
    ],
)
def test_intervals_reject_invalid_estimates(action, message):
    with pytest.raises(tt.TidytreeError, match=message):
        action()
