"""Recorded yardstick and caret results on edge cases: ties, absent classes and zero weights."""

import numpy as np
import pandas as pd
import pytest

import tidytree as tt
from tests.support.recorded_results import load_recorded_results

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

RECORDED = load_recorded_results("scoring")


def build_case_frame(case):
    data = pd.DataFrame(case["data"])
    if "levels" not in case:
        return data
    return data.astype(dict.fromkeys(["truth", "estimate"], pd.CategoricalDtype(case["levels"])))


def parse_numbers(values):
    return [np.nan if value == "NA" else float(value) for value in np.ravel(values)]


def is_known_difference_from_r(call, data):
    options = call["options"] or {}
    if call["name"] == "brier_class":
        return options.get("event_level") == "second" or "case_weights" in options
    if call["name"] == "ccc":
        return options.get("bias") and "case_weights" in options
    if call["name"] == "rpiq":
        return "case_weights" in options and not data["w"].all()
    if call["name"] == "gain_capture":
        weights = data["w"] if "case_weights" in options else pd.Series(1, data.index)
        return (weights.groupby(data["truth"], observed=False).sum() == 0).any()
    return False


@pytest.mark.parametrize("case", RECORDED["classes"] + RECORDED["numbers"])
def test_metrics_and_curves_match_yardstick(case):
    data = build_case_frame(case)
    calls = [call for call in case["calls"] if not is_known_difference_from_r(call, data)]
    assert len(calls) > 15
    for call in calls:
        result = getattr(tt, call["name"])(data, *call["columns"], **(call["options"] or {}))
        for name, expected in call["expected"].items():
            context = f"{call['name']} {call['options']} {name}"
            if name in (".estimator", ".level"):
                assert list(result[name]) == list(np.ravel(expected)), context
            else:
                np.testing.assert_allclose(
                    result[name], parse_numbers(expected), 1e-9, 1e-11, err_msg=context
                )


@pytest.mark.parametrize("case", RECORDED["classes"])
def test_statistics_match_caret(case):
    matrix = tt.conf_mat(build_case_frame(case), "truth", "estimate")
    for report in case["reports"]:
        result = matrix.statistics(**(report["options"] or {}))
        np.testing.assert_allclose(result.overall, parse_numbers(report["overall"]), 1e-9, 1e-11)
        by_class = result.by_class.to_numpy().ravel()
        np.testing.assert_allclose(by_class, parse_numbers(report["by_class"]), 1e-9, 1e-11)
