import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidytree as tt
from tests.support.instrumented_engines import create_instrumented_spec
from tests.support.tuning_data import NEAR_CONSTANT_DATA, NEAR_CONSTANT_FOLDS
from tidytree.tuning.search.racing import compute_keep_mask

FLOW = tt.workflow("y ~ x", create_instrumented_spec(value=tt.tune()))


def test_race_finds_best_candidate_with_under_half_the_fits():
    fits = []
    flow = FLOW.update_model(create_instrumented_spec(lambda *_: fits.append(1), value=tt.tune()))
    grid = {"value": np.linspace(0, 1, 21)}
    race_results = flow.tune_race_anova(NEAR_CONSTANT_FOLDS, grid=grid, metrics=tt.rmse, seed=1)
    assert len(fits) < 21 * 10 / 2
    grid_results = FLOW.tune_grid(NEAR_CONSTANT_FOLDS, grid=grid, metrics=tt.rmse)
    pd.testing.assert_frame_equal(race_results.show_best(n=1), grid_results.show_best(n=1))
    assert set(race_results.collect_metrics()["n"]) == {10}
    assert race_results.collect_metrics(all_configs=True)["n"].sum() == len(fits)


@given(st.integers(0, 999), st.integers(2, 8), st.integers(2, 8))
def test_keep_mask_includes_best_and_ignores_resample_effects(
    seed, resample_count, candidate_count
):
    rng = np.random.default_rng(seed)
    losses = rng.normal(size=(resample_count, candidate_count)) + rng.normal(size=candidate_count)
    resample_effects = 100 * np.arange(resample_count)[:, None]
    keep_mask = compute_keep_mask(losses + resample_effects, 0.05)
    assert keep_mask[losses.mean(axis=0).argmin()]
    assert (keep_mask == compute_keep_mask(losses + 2 * resample_effects, 0.05)).all()


def test_race_eliminates_failing_candidate():
    spec = create_instrumented_spec(lambda _, options: 1 / options["value"], value=tt.tune())
    with pytest.warns(tt.TidytreeWarning, match="failed in 3 of 10"):
        results = FLOW.update_model(spec).tune_race_anova(
            NEAR_CONSTANT_FOLDS, grid={"value": [0, 0.3]}, metrics=tt.rmse
        )
    assert results.select_best()["value"][0] == 0.3


@pytest.mark.parametrize(
    ("resamples", "message"),
    [
        (NEAR_CONSTANT_FOLDS[:3], "more than burn_in"),
        (tt.loo_cv(NEAR_CONSTANT_DATA), "leave-one-out"),
    ],
)
def test_race_raises_when_too_few_resamples_have_scores(resamples, message):
    with pytest.raises(ValueError, match=message):
        FLOW.tune_race_anova(resamples)
