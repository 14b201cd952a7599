import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec
from tests.support.tuning_data import ZERO_OUTCOME_DATA
from tidytree.core.rcompat.random import resolve_stream


def test_search_does_not_advance_shared_stream(folds):
    tt.set_seed(1)
    forest = tt.rand_forest("classification", trees=2, min_n=tt.tune())
    forest.tune_grid("Status ~ .", folds, grid={"min_n": [2, 40]})
    assert resolve_stream(None, "").draw_uniform(1)[0] == pytest.approx(0.2655086631421)


def test_search_raises_before_any_fit_when_above_size_limit(credit, folds):
    flow = tt.workflow("Amount ~ Time", create_instrumented_spec(pytest.fail, value=tt.tune()))
    with pytest.raises(ValueError, match="1,000,000,000 candidates"):
        flow.tune_grid(folds, grid=10**9)
    bootstraps = tt.bootstraps(credit.head(5), 6000, seed=1)
    with pytest.raises(ValueError, match="120,000,000 scores"):
        flow.tune_grid(bootstraps, grid={"value": range(10_000)})


def test_search_reports_first_error_when_every_fit_fails():
    spec = create_instrumented_spec(lambda *_: 1 / 0)
    with pytest.raises(ValueError, match="first error:\nZeroDivisionError"):
        spec.fit_resamples("y ~ x", tt.vfold_cv(ZERO_OUTCOME_DATA, 4))


def test_undefined_metric_warns_once_and_prevents_selection():
    resamples = tt.vfold_cv(ZERO_OUTCOME_DATA, 4)
    with pytest.warns(tt.TidytreeWarning, match="In 4 of 4 resamples") as captured_warnings:
        results = create_instrumented_spec().fit_resamples("x ~ y", resamples)
    assert len(captured_warnings) == 1
    assert results.collect_metrics()["n"].tolist() == [4, 0]
    with pytest.raises(ValueError, match="'rsq', which is undefined on every resample"):
        results.select_best("rsq")
