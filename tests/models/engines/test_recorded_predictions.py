"""The engines that are neither trees nor linear models, and xgboost, give R's predictions."""

import pytest
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.recorded_fits import build_recorded_frame
from tests.support.recorded_results import load_recorded_results

RECORDING_NAMES = ("knn", "klar", "parsnip_engines", "direct_engines")
# Iterative solvers stop near the optimum, and xgboost computes in single precision.
TOLERANCES = frozendict(kernlab=1e-4, LiblineaR=1e-6, xgboost=1e-5)


def create_test_parameter(case):
    return pytest.param(case, id=f"{case['model']}-{case['engine']}-{case['seed']}")


def fit_recorded_case(case):
    spec = getattr(tt, case["model"])(**case["arguments"])
    spec = spec.set_engine(case["engine"], **dict(case["options"]))
    data = build_recorded_frame(case["data"])
    tt.set_seed(case["seed"])
    if case["in_workflow"]:
        return tt.workflow().add_formula(case["formula"]).add_model(spec).fit(data)
    return spec.fit(case["formula"], data)


@pytest.mark.parametrize(
    "case",
    [
        create_test_parameter(case)
        for name in RECORDING_NAMES
        for case in load_recorded_results(name)
    ],
)
def test_predictions_match_r(case):
    fitted, tolerance = fit_recorded_case(case), TOLERANCES.get(case["engine"], 1e-9)
    new_data = build_recorded_frame(case["new"]).drop(columns="y")
    if case["probabilities"]:
        probabilities = fitted.predict(new_data, type="prob")
        assert_allclose(probabilities, case["probabilities"], rtol=0, atol=tolerance)
    estimates = fitted.predict(new_data).iloc[:, 0]
    if fitted.extract_spec_parsnip().mode == "regression":
        assert_allclose(estimates, case["estimate"], rtol=tolerance)
    else:
        assert estimates.tolist() == case["estimate"]
