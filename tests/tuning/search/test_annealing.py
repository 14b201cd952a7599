import math

import pandas as pd
import pytest
from attrs import evolve

import tidytree as tt
from tests.support.instrumented_engines import ConstantModel, create_instrumented_spec
from tests.support.recorded_results import load_recorded_results
from tidytree.core.rcompat.random import resolve_stream

RANGES = frozendict(
    rate=tt.penalty((-4, 0)),
    fraction=tt.mixture(),
    count=tt.min_n(),
    size=tt.trees(),
    shape=tt.Parameter("shape", "Shape", values=["b", "aa", "dddd", "ccc"]),
    side=tt.Parameter("side", "Side", values=["left", "right"]),
)
FOLDS = tt.vfold_cv(pd.DataFrame({"x": range(8), "y": 0.0}), 2, seed=1)


def compute_error(rate=1, fraction=0, count=0, size=0, shape="b", side="l"):
    """The function of annealing.R."""
    real_terms = math.sin(3 * math.log10(rate)) + math.cos(20 * fraction) / 2
    integer_terms = math.sin(count) / 4 + math.log1p(size) / 9
    return 3 + real_terms + integer_terms + len(shape) / 7 + len(side) / 11


def create_spec(parameter_ids, compute_value=compute_error):
    """Create a spec whose rmse on `FOLDS` is ``compute_value(**settings)``."""

    def fit_constant(design, settings, context):
        return ConstantModel(design.outcome.type, compute_value(**settings))

    spec = create_instrumented_spec()
    engine = evolve(spec.engine, fit=fit_constant, parameters=RANGES)
    return spec.set_engine(engine, **dict.fromkeys(parameter_ids, tt.tune()))


@tt.numeric_metric(direction="maximize")
def maximized_error(truth, estimate, weights):
    return float(abs(truth - estimate).mean())


@pytest.mark.parametrize("case", load_recorded_results("annealing"), ids=lambda case: case["seed"])
def test_tune_sim_anneal_matches_r(case):
    tt.set_seed(case["seed"])
    results = case.get("initial", 1)
    for iteration_count in [7, 7] if case.get("resume") else [14]:
        results = create_spec(case["ids"]).tune_sim_anneal(
            "y ~ x",
            FOLDS,
            iter=iteration_count,
            initial=results,
            metrics=maximized_error if case.get("maximize") else tt.rmse,
            control=tt.control_sim_anneal(**case.get("control", {})),
        )
    expected = pd.DataFrame(case["expected"])
    actual = results.collect_metrics()[expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-9)
    assert resolve_stream(None, "f()").peek_uniform() == pytest.approx(case["next_draw"])


def test_tune_sim_anneal_discards_failed_candidates(capsys):
    spec = create_spec(["fraction"], lambda fraction: 1 / (fraction == 0.5))
    with pytest.warns(tt.TidytreeWarning, match="ZeroDivisionError"):
        results = spec.tune_sim_anneal(
            "y ~ x", FOLDS, iter=3, initial={"fraction": [0.5]}, metrics=tt.rmse, seed=1
        )
    assert capsys.readouterr().out.count("(discarded)") == 3
    assert results.collect_metrics()["n"].tolist() == [2, 0, 0, 0]


def test_tune_sim_anneal_moves_into_ranges_when_initial_candidate_is_outside():
    results = create_spec(["rate", "fraction"]).tune_sim_anneal(
        "y ~ x", FOLDS, iter=1, initial={"rate": [1e5], "fraction": [7]}, metrics=tt.rmse, seed=1
    )
    assert results.candidates["Iter1"] == {"rate": 1, "fraction": 1}


def test_workflow_map_runs_tune_sim_anneal():
    flows = tt.workflow_set({"a": "y ~ x"}, {"b": create_spec(["fraction"])})
    mapped = flows.workflow_map("tune_sim_anneal", resamples=FOLDS, iter=2, metrics=tt.rmse)
    assert mapped.extract_workflow_set_result("a_b").collect_metrics()[".iter"].tolist() == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize(
    "options", [{"radius": (0.1, 0.2, 0.3)}, {"radius": 2}, {"flip": 2}, {"cooling_coef": 0}]
)
def test_control_sim_anneal_rejects_invalid_option(options):
    with pytest.raises(ValueError, match=f"needs {next(iter(options))} to be"):
        tt.control_sim_anneal(**options)
