"""The linear engines give R's predictions, tables and intervals on random problems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.recorded_fits import build_recorded_frame
from tests.support.recorded_results import load_recorded_results

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

MODELS_BY_FAMILY = frozendict(
    gaussian=tt.linear_reg,
    binomial=tt.logistic_reg,
    poisson=tt.poisson_reg,
    multinomial=tt.multinom_reg,
)
NEW_ROW_COUNT = 4
# A year column makes R stop far from the optimum.
NON_OPTIMAL_CASES = {("nnet", 7), ("nnet", 15)}


def parametrize_recorded_cases(*engines, is_optimal=True):
    cases = [case for case in load_recorded_results("linear") if case["engine"] in engines]
    cases = [
        case
        for case in cases
        if ((case["engine"], case["seed"]) in NON_OPTIMAL_CASES) != is_optimal
    ]
    return pytest.mark.parametrize(
        "case", cases, ids=lambda case: f"{case['engine']}-{case['seed']}"
    )


def fit_recorded_case(case):
    """Return the fitted model, and the rows that R predicted."""
    spec = MODELS_BY_FAMILY[case["family"]](**case.get("arguments", {}))
    spec = spec.set_engine(case["engine"], **dict(case.get("options", {})))
    data = build_recorded_frame(case["data"])
    return spec.fit(case["formula"], data, case_weights=case["weights"]), data.head(NEW_ROW_COUNT)


def assert_values_close(actual, expected, tolerance=1e-7):
    actual, expected = (np.ravel(np.array(values, dtype=float)) for values in (actual, expected))
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_table_close(actual, expected):
    assert list(actual) == list(expected)
    for name, expected_values in expected.items():
        if name == "term":
            assert actual[name].tolist() == expected_values
        else:
            assert_values_close(actual[name], expected_values)


@parametrize_recorded_cases("lm", "glm", "glmnet", "nnet")
def test_predictions_match_r(case):
    fitted, new_data = fit_recorded_case(case)
    actual = fitted.predict(new_data, "prob" if case["family"].endswith("nomial") else "numeric")
    # With two classes, R returns only the probability of the second.
    column_count = len(case["predictions"]) // NEW_ROW_COUNT
    assert_values_close(actual.T[-column_count:], case["predictions"], 1e-6)


@parametrize_recorded_cases("lm", "glm")
def test_tables_and_intervals_match_r(case):
    fitted, new_data = fit_recorded_case(case)
    assert_table_close(fitted.tidy(conf_int=True, conf_level=0.9), case["tidy"])
    assert_table_close(fitted.glance(), case["glance"])
    for interval_type in {"conf_int", "pred_int"} & set(case):
        bounds = fitted.predict(new_data, type=interval_type).iloc[:, -2:]
        assert_values_close(bounds, case[interval_type])


@parametrize_recorded_cases("glmnet")
def test_glmnet_path_matches_r_in_penalties_and_passes(case):
    fitted, _ = fit_recorded_case(case)
    assert_values_close(fitted.tidy()["estimate"], case["estimates"])
    full_path_model = fitted.extract_fit_engine().with_penalty(0)
    assert len(full_path_model.path.penalties) == case["steps"]
    assert_values_close(full_path_model.path.penalties[[-1, 0]], case["lambda_range"])
    assert_table_close(full_path_model.glance(), case["glance"])


@parametrize_recorded_cases("nnet")
def test_multinom_stops_at_the_same_iterate_as_r(case):
    fitted, _ = fit_recorded_case(case)
    assert_values_close(fitted.tidy()["estimate"], case["estimates"], 1e-4)
    assert_table_close(fitted.glance(), case["glance"])


@parametrize_recorded_cases("nnet", is_optimal=False)
def test_multinom_has_a_lower_deviance_when_r_stops_far_from_the_optimum(case):
    fitted, _ = fit_recorded_case(case)
    assert fitted.glance()["deviance"].item() < case["glance"]["deviance"][0] - 0.1
