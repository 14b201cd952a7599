"""model_profile() against averaged predictions and R's DALEX."""

import json
import pickle
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidytree as tt

RECORDED = json.loads((Path(__file__).parents[1] / "recorded" / "profiles.json").read_text())


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(1)
    a, b, noise = generator.normal(size=(3, 90))
    g = generator.choice(list("pqr"), 90)
    y = a * b + a + (g == "q") + noise / 3
    return pd.DataFrame(
        {
            "a": a,
            "b": np.where(noise > 1.2, np.nan, b),
            "g": g,
            "count": generator.choice([2, 5, 9], 90),
            "y": y,
            "two": np.where(y + noise > 0, "hi", "lo"),
            "three": pd.cut(y + noise, [-99, -0.5, 1, 99], labels=list("uvw")),
        }
    )


def fit_case(name, data):
    def create_recipe(outcome):
        return tt.recipe(f"{outcome} ~ a + b + g", data)

    encoded = create_recipe("two").step_impute_mean("b").step_dummy("g").step_normalize("a")
    rotated = create_recipe("y").step_impute_median("b").step_pca("a", "b", num_comp=2)
    tree = tt.decision_tree("regression", min_n=6, cost_complexity=0)
    preprocessor, spec = {
        "tree": ("y ~ a + b + g", tree),
        "forest": ("three ~ a + b + g", tt.rand_forest(trees=7).set_mode("classification")),
        "boosting": (encoded, tt.boost_tree("classification", trees=5)),
        "lm": ("y ~ poly(a, 2) * g + a:b", tt.linear_reg()),
        "glm": ("two ~ a + b + g", tt.logistic_reg()),
        "gam": ("two ~ s(a, k=4) + s(exp(b), k=4) + g", tt.gen_additive_mod("classification")),
        "multinom": ("three ~ a + b + g", tt.multinom_reg()),
        "neighbors": (encoded, tt.nearest_neighbor("classification")),
        "rotated tree": (rotated, tree),
        "imputing model": (create_recipe("y").step_impute_knn("b"), tree),
        "lag": (create_recipe("y").step_lag("a", "b"), tree),
    }[name]
    return tt.workflow(preprocessor, spec).fit(data, seed=1)


def predict_at(fitted, data, **values):
    return fitted.augment(data.assign(**values)).filter(regex=r"^\.pred(?!_class)")


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@pytest.mark.parametrize(
    "name",
    [
        *("tree", "forest", "boosting", "lm", "glm", "gam", "multinom", "neighbors"),
        *("rotated tree", "imputing model", "lag"),
    ],
)
def test_partial_profile_equals_averaged_predictions(data, name):
    fitted = fit_case(name, data)
    profile = fitted.model_profile(data, grid_points=3)
    assert set(profile["variable"]) == {"a", "b", "g"}
    expected = [
        predict_at(fitted, data, **{variable: value}).mean()
        for variable, value in zip(profile["variable"], profile["value"], strict=True)
    ]
    assert_allclose(profile.filter(like=".pred"), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["tree", "forest", "lag"])
def test_individual_profile_equals_predictions_of_sampled_rows(data, name):
    fitted = fit_case(name, data)
    profile = fitted.model_profile(data, "b", "individual", N=20, seed=2, grid_points=9, groups="g")
    assert profile[".row"].nunique() == 20
    assert profile["group"].tolist() == data["g"].iloc[profile[".row"]].tolist()
    for value, rows in profile.groupby("value"):
        expected = predict_at(fitted, data, b=value).iloc[rows[".row"]]
        np.testing.assert_array_equal(rows.filter(like=".pred"), expected)


@pytest.mark.parametrize("name", ["tree", "forest", "boosting"])
def test_profile_is_equal_when_a_small_grid_descends_together(data, name, monkeypatch):
    fitted = fit_case(name, data)
    expected = fitted.model_profile(data, grid_points=3)
    monkeypatch.setattr(
        "tidytree.inspection.profiles.grid_evaluation._MIN_POINTS_FOR_GRID_DESCENT", 1
    )
    pd.testing.assert_frame_equal(
        fitted.model_profile(data, grid_points=3), expected, check_exact=True
    )


def test_joint_profile_equals_weighted_group_means_in_small_blocks(data, monkeypatch):
    monkeypatch.setattr("tidytree.inspection.profiles.profiler._MAX_CELLS_PER_BLOCK", 30)
    monkeypatch.setattr("tidytree.inspection.profiles.profiler._BLOCKS_PER_BATCH", 4)
    fitted, data = fit_case("tree", data), data.assign(part=data["two"].mask(data["a"] > 1))
    profile = fitted.model_profile(
        data, ["a", "g"], joint=True, groups="part", grid_points=3, case_weights="count"
    )
    assert profile["group"].fillna("none").unique().tolist() == ["hi", "lo", "none"]
    for _, row in profile.fillna("none").iterrows():
        rows = data[data["part"].fillna("none") == row["group"]]
        predictions = predict_at(fitted, rows, a=row["value"], g=row["value2"])[".pred"]
        assert row[".pred"] == pytest.approx(np.average(predictions, weights=rows["count"]))


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: str(case["options"]))
def test_profile_matches_dalex(case):
    cars = tt.load_data("mtcars").astype({"cyl": int, "am": int}).astype({"cyl": str, "am": str})
    spec = tt.decision_tree("regression", min_n=4, cost_complexity=0.001)
    profile = spec.fit("mpg ~ wt + hp + cyl + am", cars).model_profile(
        cars, seed=7, **case["options"]
    )
    assert profile["value"].tolist() == pytest.approx(case["value"])
    assert_allclose(profile[".pred"], case["prediction"], rtol=1e-10)


@pytest.mark.parametrize("span", [0, 0.25])
@pytest.mark.parametrize(
    ("formula", "joint"), [("y ~ a + I(a^2) + count", False), ("y ~ a * count", True)]
)
def test_accumulated_profile_recovers_polynomial(data, formula, joint, span):
    fitted = tt.linear_reg().fit(formula, data)
    options = {"variables": ["a", "count"][: 1 + joint], "joint": joint, "grid_points": 3}
    options["variable_splits"] = {"a": [-1, 0, 1]} | ({"count": [2, 5, 9]} if joint else {})
    accumulated = fitted.model_profile(data, type="accumulated", span=span, **options)[".pred"]
    partial = fitted.model_profile(data, **options)[".pred"]
    assert_allclose(accumulated, partial - partial.mean() + fitted.predict(data)[".pred"].mean())


def test_accumulated_profile_averages_rows_of_each_interval_when_span_is_zero(data):
    fitted = fit_case("tree", data)
    profile = fitted.model_profile(data, "a", "accumulated", span=0, grid_points=3)
    _, low, high = profile["value"]
    rows = data[(data["a"] > low) & (data["a"] <= high)]
    changes = predict_at(fitted, rows, a=high) - predict_at(fitted, rows, a=low)
    assert profile[".pred"].diff()[2] == pytest.approx(changes[".pred"].mean())


def test_profile_uses_observed_values_when_number_is_a_label(data):
    fitted = tt.linear_reg().fit("y ~ a + factor(count)", data)
    profile = fitted.model_profile(data, "count", variable_splits_type="uniform")
    assert profile["value"].tolist() == [2, 5, 9]


def test_profile_inverts_outcome_before_averaging(data):
    fitted = tt.linear_reg().fit("log(count) ~ a + g", data)
    profile = fitted.model_profile(data, variable_splits={"a": [2]}, original_scale=True)
    expected = fitted.predict(data.assign(a=2), original_scale=True)[".pred"].mean()
    assert profile[".pred"].tolist() == pytest.approx([expected])


def test_profile_memory_is_independent_of_rows_times_points(data):
    fitted, rows = fit_case("tree", data), data.sample(60_000, replace=True, random_state=1)
    fitted.model_profile(data, "a")
    tracemalloc.start()
    with joblib.parallel_config(n_jobs=2):
        fitted.model_profile(rows, variable_splits={"a": np.linspace(-2, 2, 400)})
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 60_000 * 400 * 8 / 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "y"}, "does not read 'y'"),
        ({"variables": []}, "at least one variable"),
        ({"variables": "a", "joint": True}, "two variables"),
        ({"type": "ale"}, "'accumulated'"),
        ({"variable_splits": {"a": []}}, "list of finite"),
        ({"variable_splits": {"g": ["z"]}}, "'z'"),
        ({"variables": "b", "variable_splits": {"a": [1]}}, "variables omits"),
        ({"groups": ["g"]}, "one column"),
        ({"N": 0}, "N to be"),
        ({"variable_splits": {"a": range(400), "b": range(400)}, "joint": True}, "at most 100,000"),
    ],
)
def test_model_profile_rejects_invalid_option(data, options, message):
    with pytest.raises(tt.TidytreeError, match=message):
        fit_case("tree", data).model_profile(data, **options)


def test_autoplot_shows_event_and_mean_of_all_rows(data):
    fitted = fit_case("boosting", data)
    profile = pickle.loads(
        pickle.dumps(fitted.model_profile(data, type="individual", grid_points=4))
    )
    plot = profile[profile["variable"] != "b"].autoplot(event="lo", max_curves=5)
    assert plot.labels.y == "Probability of “lo”"
    expected = fitted.model_profile(data, ["a", "g"], grid_points=4)[".pred_lo"]
    assert_allclose(plot.data["prediction"], expected)
    plot.draw()


def test_autoplot_draws_cell_per_pair_when_joint(data):
    profile = fit_case("tree", data).model_profile(data, ["a", "b"], joint=True, grid_points=4)
    cells = profile.autoplot().data
    assert_allclose(cells["prediction"], profile[".pred"])
    assert cells.eval("(xmax - xmin) * (ymax - ymin)").sum() == pytest.approx(1)
