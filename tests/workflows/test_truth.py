"""The truth of held-out rows, and ``original_scale``."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tidytree as tt
from tidytree.recipes.operations import Learned, on_numbers
from tidytree.recipes.step import step_method

pytestmark = pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")

RNG = np.random.default_rng(3)
X = np.sort(RNG.uniform(1, 4, 60))
# The test rows of SPLIT have the largest outcomes, which exceed the training range.
DATA = pd.DataFrame({"x": X, "y": np.exp(X / 2 + RNG.normal(0, 0.1, 60))})
SPLIT = tt.initial_time_split(DATA)
TEST_OUTCOME = SPLIT.testing()["y"]
RECIPE = tt.recipe("y ~ x", DATA)
CLASSES = pd.DataFrame({"x": np.arange(48.0) % 8, "y": list("aaabbbcd") * 6})
ORIGINAL_SCALE = tt.control_last_fit(original_scale=True)


def clip_to_training_range(training, *columns):
    selected = training.numeric(columns)
    return Learned([on_numbers(name, np.clip, x.min(), x.max()) for name, x in selected.items()])


def multiply(training, *columns):
    return Learned(
        [on_numbers(name, np.multiply, -3, inverse=np.divide) for name in training.numeric(columns)]
    )


def run_last_fit(preprocessor, split=SPLIT, control=None, model_spec=None):
    return tt.workflow(preprocessor, model_spec or tt.linear_reg()).last_fit(split, control=control)


def get_scored_truth(results):
    table = results.collect_predictions()
    return table.iloc[:, table.columns.get_loc(".row") - 1]


INVERTIBLE = {
    "center_scale": RECIPE.step_center("y").step_scale("y", factor=2),
    "log_normalize": RECIPE.step_log("y", base=3, offset=1, skip=True).step_normalize("y"),
    "signed_log": RECIPE.step_log("y", signed=True),
    "range": RECIPE.step_range("y", min=-2, max=5),
    "sqrt": RECIPE.step_sqrt("y"),
    "inverse": RECIPE.step_inverse("y", offset=20),
    "BoxCox": RECIPE.step_BoxCox("y"),
    "YeoJohnson": RECIPE.step_center("y").step_YeoJohnson("y"),
    "custom": RECIPE.pipe(step_method(multiply), "y"),
    **{
        left: f"{left} ~ x"
        for left in (
            *("log(y)", "log10(y + 1)", "log(y, base = 0.5)", "log1p(y)", "sqrt(y)", "scale(y)"),
            *("I(2 - y * 3)", "I(5 / (y + 20))", "I(-y^3)", "I((y - mean(y)) / sd(y))"),
            *("asin(sqrt(y / 20))", "exp(y / 9)"),
        )
    },
}


@pytest.mark.parametrize("preprocessor", INVERTIBLE.values(), ids=INVERTIBLE)
def test_original_scale_inverts_predictions_and_intervals(preprocessor):
    results = run_last_fit(preprocessor, control=ORIGINAL_SCALE)
    fitted, test_rows = pickle.loads(pickle.dumps(results.extract_workflow())), SPLIT.testing()
    inverted = fitted.predict(test_rows, original_scale=True)[".pred"]
    # The forward transformation of an inverted prediction is the model's prediction.
    assert_allclose(fitted.augment(test_rows.assign(y=inverted))[".resid"], 0, atol=1e-10)
    assert_array_equal(results.collect_predictions()[[".pred", "y"]].T, [inverted, TEST_OUTCOME])
    assert_allclose(results.augment()[".resid"], TEST_OUTCOME - inverted)
    lower, upper = fitted.predict(test_rows, "pred_int", original_scale=True).to_numpy().T
    assert ((lower < inverted) & (inverted < upper)).all()


def test_original_scale_applies_to_resampling_metrics_and_augment():
    control = tt.control_resamples(save_pred=True, original_scale=True)
    folds = tt.vfold_cv(DATA, 3, seed=1)
    results = tt.linear_reg().fit_resamples("log(y) ~ x", folds, metrics=tt.mae, control=control)
    fits = [tt.linear_reg().fit("log(y) ~ x", fold.analysis()) for fold in folds]
    tables = [fit.augment(fold.assessment()) for fit, fold in zip(fits, folds, strict=True)]
    expected = np.mean([(np.exp(table[".pred"]) - table["y"]).abs().mean() for table in tables])
    assert results.collect_metrics()["mean"].item() == pytest.approx(expected)
    assert_array_equal(results.augment()[".truth"], DATA["y"])


def test_original_scale_is_monotonic_when_prediction_is_outside_range():
    far_row = pd.DataFrame({"x": [-50.0]})
    fitted = tt.linear_reg().fit("sqrt(y) ~ x", DATA)
    assert fitted.predict(far_row, original_scale=True)[".pred"].item() == 0
    fitted = tt.linear_reg().fit("I(1 / y) ~ x", DATA)
    row = pd.DataFrame({"x": [4.0]})
    lower, upper = fitted.predict(row, "pred_int").iloc[0]
    assert lower < 0 < lower + upper
    bounds = fitted.predict(row, "pred_int", original_scale=True).iloc[0]
    assert bounds.tolist() == [1 / upper, np.inf]


@pytest.mark.parametrize(
    ("preprocessor", "label", "expected"),
    [
        (RECIPE.step_mutate(y=lambda d: np.log(d.y)), r"step_mutate\(\)", np.log(DATA.y)),
        (RECIPE.step_mutate(y=lambda d: d.y / d.x), r"step_mutate\(\)", DATA.y / X),
        (
            RECIPE.step_mutate(z=lambda d: d.y**2, role="outcome").step_rm("y").step_log("z"),
            r"step_mutate\(\)",
            np.log(DATA.y**2),
        ),
        ("abs(y - 3) ~ x", r"abs\(y - 3\)", abs(DATA.y - 3)),
        ("log(y / x) ~ x", "y/x", np.log(DATA.y / X)),
        ("I(y + log(y)) ~ x", r"y \+ log\(y\)", DATA.y + np.log(DATA.y)),
    ],
)
def test_truth_passes_through_function_without_known_inverse(preprocessor, label, expected):
    results = run_last_fit(preprocessor)
    assert_allclose(get_scored_truth(results), expected[TEST_OUTCOME.index])
    with pytest.raises(tt.TidytreeError, match=f"no inverse is known for '{label}'"):
        results.extract_workflow().predict(DATA, original_scale=True)


@pytest.mark.parametrize(
    ("preprocessor", "function"),
    [
        (RECIPE.step_mutate(y=lambda d: d.y.clip(upper=3)), np.positive),
        (RECIPE.step_mutate(y=lambda d: d.y.where(d.y < 4)).step_log("y"), np.log),
        (RECIPE.step_mutate(y=lambda d: d.y.round()), np.positive),
        (RECIPE.pipe(step_method(clip_to_training_range), "y"), np.positive),
        ("log(pmin(y, quantile(y, 0.8))) ~ x", np.log),
        ("ifelse(y > 3, 3, y) ~ x", np.positive),
        ("round(y) ~ x", np.positive),
    ],
)
def test_truth_is_not_clipped_or_rounded(preprocessor, function):
    results = run_last_fit(preprocessor)
    assert_allclose(get_scored_truth(results), function(TEST_OUTCOME))
    assert_allclose(results.augment()[".truth"], function(TEST_OUTCOME))


def test_step_range_extrapolates_truth():
    low, high = SPLIT.training()["y"].agg(["min", "max"])
    actual = get_scored_truth(run_last_fit(RECIPE.step_range(tt.all_numeric())))
    assert_allclose(actual, (TEST_OUTCOME - low) / (high - low))
    assert actual.max() > 1


@pytest.mark.parametrize("limit", [3, 7], ids=["reached_in_training", "reached_in_test"])
def test_last_fit_raises_when_one_function_clips_and_transforms(limit):
    recipe = RECIPE.step_mutate(y=lambda d: np.log(d.y.clip(upper=limit)))
    with pytest.raises(tt.TidytreeError, match=r"step_mutate\(\) maps distinct outcomes"):
        run_last_fit(recipe)


@pytest.mark.parametrize(
    "preprocessor",
    ["pmin(y, 1.5 * x) ~ x", RECIPE.step_mutate(y=lambda d: d.y.clip(upper=1.5 * d.x))],
)
def test_last_fit_raises_when_outcome_is_clipped_by_another_column(preprocessor):
    with pytest.raises(tt.TidytreeError, match="maps distinct outcomes"):
        run_last_fit(preprocessor)


def test_outcome_can_be_computed_from_transformed_column_with_another_role():
    recipe = tt.recipe(DATA, roles=["predictor", "raw"]).step_log("y")
    results = run_last_fit(recipe.step_mutate(z=lambda d: 2 * d.y, role="outcome"))
    assert_allclose(get_scored_truth(results), 2 * np.log(TEST_OUTCOME))


def test_resampled_augment_averages_truth_when_scale_differs_by_resample():
    flow = tt.workflow(RECIPE.step_center("y"), tt.linear_reg())
    folds = tt.vfold_cv(DATA, 2, repeats=2, seed=1)
    residuals = [
        flow.fit_resamples(folds, control=control).augment()[".resid"]
        for control in (
            tt.control_resamples(save_pred=True),
            tt.control_resamples(save_pred=True, original_scale=True),
        )
    ]
    assert_allclose(*residuals)


@pytest.mark.parametrize("preprocessor", ["log(y) ~ x", RECIPE.step_sqrt("y")])
def test_outcome_outside_domain_is_an_error_unless_scale_is_original(preprocessor):
    split = tt.initial_time_split(DATA.assign(y=[*DATA["y"][:-1], -1.0]))
    with pytest.raises(tt.TidytreeError, match=r"(?s)undefined for 1 outcome.*original_scale=True"):
        run_last_fit(preprocessor, split)
    assert get_scored_truth(run_last_fit(preprocessor, split, ORIGINAL_SCALE)).iloc[-1] == -1


@pytest.mark.parametrize(
    "preprocessor",
    [
        tt.recipe("y ~ x", CLASSES).step_other("y", threshold=0.2),
        tt.recipe("y ~ x", CLASSES).step_mutate(y=lambda d: d.y.replace({"d": "c"})),
        "factor(y, levels = c('a', 'b', 'c')) ~ x",
    ],
)
def test_pooled_or_dropped_class_counts_as_error(preprocessor):
    model_spec = tt.decision_tree("classification", min_n=2)
    results = run_last_fit(preprocessor, tt.initial_time_split(CLASSES), None, model_spec)
    table, expected = results.collect_predictions(), CLASSES["y"].tail(12)
    assert get_scored_truth(results).tolist() == expected.tolist()
    assert (table[".pred_d"] == 0).all()
    accuracy = np.mean(table[".pred_class"].to_numpy() == expected.to_numpy())
    assert results.collect_metrics()[".estimate"][0] == pytest.approx(accuracy)
    assert accuracy < 1


@pytest.mark.parametrize(
    ("preprocessor", "expected_class_count"),
    [
        (RECIPE.step_cut("y", breaks=[3]), 1),
        ("cut(y, 3) ~ x", 1),
        (RECIPE.step_mutate(y=lambda d: d.y > 6), 2),
        (RECIPE.step_mutate(y=lambda d: d.y.floordiv(3).astype("category")), 2),
    ],
)
def test_computed_classes_cover_exactly_the_rows_with_an_outcome(
    preprocessor, expected_class_count
):
    split = tt.initial_time_split(DATA.assign(y=[*DATA["y"][:-1], np.nan]))
    truth = get_scored_truth(
        run_last_fit(preprocessor, split, None, tt.decision_tree("classification"))
    )
    assert truth.isna().tolist() == [False] * 14 + [True]
    assert truth.nunique() == expected_class_count


def test_missingness_indicator_is_a_valid_outcome():
    data = DATA.assign(y=DATA["y"].where(DATA.index % 3 > 0))
    results = run_last_fit("is.na(y) ~ x", tt.initial_time_split(data), None, tt.logistic_reg())
    assert get_scored_truth(results).tolist() == data["y"].tail(15).isna().tolist()


def test_permutation_importance_excludes_imputed_outcomes():
    data = DATA.assign(y=DATA["y"].where(DATA.index % 2 == 0))
    importances = [
        tt.workflow(recipe, tt.linear_reg()).fit(data).vi(method="permute", data=data, seed=1)
        for recipe in (RECIPE, RECIPE.step_impute_linear("y"))
    ]
    assert_allclose(*(table["Importance"] for table in importances))
