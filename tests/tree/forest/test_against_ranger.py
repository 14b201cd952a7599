"""Forests against the results of R's ranger 0.18."""

import numpy as np
import pytest

from tests.support.recorded_results import load_recorded_results
from tidytree import load_data, rand_forest, recipe, set_seed, workflow
from tidytree.core.rcompat.random import resolve_stream


def load_case_data(name):
    if name == "booleans":
        data = load_data("Sacramento")
        return data.assign(large=data["sqft"] > 1500, north=data["latitude"] > 38.6)
    return load_data(name).dropna(subset=["Job"] if name == "credit_data" else [])


@pytest.mark.parametrize(
    "case", load_recorded_results("forests"), ids=lambda case: f"{case['data']}-{case['options']}"
)
def test_ranger_equals_recorded_results(case):
    data = load_case_data(case["data"])
    options = {name.replace(".", "_"): value for name, value in dict(case["options"]).items()}
    is_classification = data[case["formula"].split()[0]].dtype == "category"
    arguments = {name: options.pop(name) for name in ("mtry", "min_n") if name in options}
    is_weighted = options.pop("weighted", False)
    spec = rand_forest(
        "classification" if is_classification else "regression", trees=6, **arguments
    )
    preprocessor = (
        recipe(case["formula"], data) if options.pop("recipe", False) else case["formula"]
    )
    flow = workflow(preprocessor, spec.set_engine("ranger", **options))
    if is_weighted:
        data = data.assign(weight=1 + np.arange(1, len(data) + 1) % 7 / 3)
        flow = flow.add_case_weights("weight")
    set_seed(11)
    fitted = flow.fit(data)
    assert resolve_stream(None, "test").draw_uniform(1)[0] == case["next_uniform"]

    forest = fitted.extract_fit_engine()
    assert sum(len(chunk.arrays.covers) for chunk in forest._chunks) == case["node_count"]
    if options.get("probability", True):  # R breaks tied votes at random
        assert forest.out_of_bag["brier" if is_classification else "mse"] == case["error"]
    importance = forest.vi().set_index("Variable")["Importance"]
    assert importance[list(case["importance"])].to_dict() == case["importance"]
    rows = data.iloc[:801:200]
    if options.get("quantreg"):
        bounds = fitted.predict(rows, "conf_int", level=0.8)
        np.testing.assert_allclose(bounds.to_numpy().ravel(), case["predictions"], rtol=1e-14)
    else:
        predictions = fitted.predict(rows, "prob" if is_classification else "numeric")
        assert predictions.to_numpy().ravel().tolist() == case["predictions"]


@pytest.mark.parametrize(
    ("platform", "outcome", "node_counts", "error"),
    [
        ("linux", "Species", [9, 17, 11], 0.033005291880470036),
        ("linux", "Sepal.Length", [99, 103, 91], 0.11143215723032618),
        ("macos", "Species", [7, 9, 9], 0.03358290494574555),
        ("macos", "Sepal.Length", [81, 89, 99], 0.11122868189279217),
    ],
)
def test_ranger_equals_r_on_each_platform(platform, outcome, node_counts, error):
    mode, score = ("classification", "brier") if outcome == "Species" else ("regression", "mse")
    set_seed(1, platform=platform)
    forest = rand_forest(mode).fit(f"{outcome} ~ .", load_data("iris")).extract_fit_engine()
    set_seed(1)
    assert [len(forest.tree(index).frame) for index in range(3)] == node_counts
    assert forest.out_of_bag[score] == error
