import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.instrumented_engines import create_tree_workflow
from tests.support.recorded_results import load_recorded_results
from tidytree.core.rcompat.random import resolve_stream

SCHEMES = {
    "vfold_cv": lambda data: tt.vfold_cv(data, 3),
    "repeated": lambda data: tt.vfold_cv(data, 2, 2),
    "bootstraps": lambda data: tt.bootstraps(data, 3, apparent=True),
    "mc_cv": lambda data: tt.mc_cv(data, times=3),
}


def draw_from_shared_stream():
    return resolve_stream(None, "").draw_uniform(1)[0]


def assert_matches_r_table(actual, expected):
    assert list(actual.columns) == list(expected)
    for name, values in expected.items():
        # R's row numbers start at 1.
        column = actual[name] + 1 if name == ".row" else actual[name]
        if column.dtype.kind in "if":
            np.testing.assert_allclose(column, np.array(values, float), 1e-9, 1e-12, err_msg=name)
        else:
            assert column.tolist() == values, name


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize("case", load_recorded_results("tuning"), ids=lambda case: case["scheme"])
def test_seeded_tuning_script_matches_r(case):
    data, metric = tt.load_data(case["data"]), case["metric"]
    data = data.iloc[np.linspace(1, len(data), 400).astype(int) - 1]
    tt.set_seed(case["seed"])
    split = tt.initial_split(data)
    resamples = SCHEMES[case["scheme"]](split.training())
    grid = tt.grid_random(tt.cost_complexity((-4, -1)), tt.tree_depth((2, 10)), tt.min_n(), size=3)
    flow = create_tree_workflow(case["formula"], case["mode"], **dict.fromkeys(grid, tt.tune()))
    results = flow.tune_grid(resamples, grid=grid, control=tt.control_grid(save_pred=True))
    best = results.select_best(metric)
    last_fit = best.finalize_workflow().last_fit(split)
    flows = tt.workflow_set([case["formula"]], [flow.extract_spec_parsnip()])
    flows = flows.workflow_map(resamples=resamples, grid=grid)
    table_getters = {
        "grid": lambda: grid,
        "metrics": results.collect_metrics,
        "best": lambda: best,
        "per_resample": lambda: results.collect_metrics(summarize=False),
        "last": last_fit.collect_metrics,
        "simplest": lambda: results.select_by_one_std_err("tree_depth", metric=metric),
        "predictions": lambda: results.collect_predictions(parameters=best).head(6),
        "ranks": lambda: flows.rank_results(metric),
        "averaged": lambda: results.collect_predictions(True, best).head(6),
        "confusion": lambda: results.conf_mat_resampled(best),
    }
    for name, expected in case["expected"].items():
        assert_matches_r_table(table_getters[name](), expected)
    assert draw_from_shared_stream() == pytest.approx(case["next_draw"])


@pytest.mark.parametrize("case", load_recorded_results("racing"), ids=lambda case: case["seed"])
def test_race_eliminates_same_candidates_as_r(case):
    formula = "price ~ beds + baths + sqft + latitude + longitude"
    flow = create_tree_workflow(formula, "regression", cost_complexity=tt.tune(), min_n=tt.tune())
    grid = {"cost_complexity": [1e-4, 0.003, 0.01, 0.03] * 2, "min_n": [4] * 4 + [40] * 4}
    tt.set_seed(case["seed"])
    folds = tt.vfold_cv(tt.load_data("Sacramento"), 10 // case["repeats"], case["repeats"])
    control = tt.control_race(**case["options"])
    results = flow.tune_race_anova(folds, grid=grid, metrics=tt.rmse, control=control)
    assert folds.labels().agg(" ".join, axis=1)[results.order].tolist() == case["order"]
    table = results.collect_metrics(all_configs=True)
    assert_matches_r_table(table[list(case["table"])], case["table"])
    assert draw_from_shared_stream() == pytest.approx(case["next_draw"])


def test_grid_random_matches_r_for_qualitative_and_log_integer_parameters():
    grid = tt.grid_random(
        tt.weight_func(), tt.trees((1, 3), "log10"), tt.sample_prop(), size=4, seed=1
    )
    assert grid["weight_func"].tolist() == ["rank", "biweight", "inv", "rectangular"]
    assert grid["trees"].tolist() == [25, 626, 775, 209]
    assert grid["sample_size"].round(3).tolist() == [0.666, 0.156, 0.285, 0.259]


def test_rank_results_breaks_ties_as_r():
    flows = tt.as_workflow_set(tree=create_tree_workflow("Species ~ .", cost_complexity=tt.tune()))
    folds = tt.vfold_cv(tt.load_data("iris"), 2, seed=1)
    grid = pd.DataFrame({"cost_complexity": 10.0 ** -np.arange(3, 10)})
    ranks = flows.workflow_map(resamples=folds, grid=grid, metrics=tt.accuracy).rank_results()
    assert [config[8] for config in ranks[".config"]] == list("5123647")
