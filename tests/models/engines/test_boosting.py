import sys

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.generated_data import generate_factor_data, generate_numeric_data

DATA = generate_numeric_data(400, 8)

parametrize_engines = pytest.mark.parametrize("engine", ["xgboost", "lightgbm"])


def create_spec(engine, **settings):
    return tt.boost_tree("classification", engine).set_args(**settings)


def predict_probabilities(spec, data=DATA, seed=1):
    return spec.fit("y ~ .", data, seed=seed).predict(data, "prob")


@parametrize_engines
def test_early_stopping_predicts_from_the_best_round(engine):
    spec = create_spec(engine, trees=500, stop_iter=4, validation=0.25)
    model = spec.fit("y ~ .", DATA, seed=1).extract_fit_engine()
    assert model.trees == model.history.argmin() + 1 == len(model.history) - 4
    expected = predict_probabilities(spec.set_args(trees=model.trees, stop_iter=None))
    assert predict_probabilities(spec).equals(expected)


@pytest.mark.parametrize(
    "spec",
    [
        create_spec("xgboost", stop_iter=6, validation=0.3, sample_size=0.6, mtry=2),
        create_spec("xgboost", stop_iter=6, validation=0.3, eval_metric="auc"),
        create_spec("xgboost", booster="dart", rate_drop=0.3),
        create_spec("lightgbm", stop_iter=6, validation=0.3, sample_size=0.6, mtry=2),
        create_spec("lightgbm", stop_iter=6, validation=0.3, metric="auc"),
        create_spec("lightgbm", boosting="dart"),
    ],
)
def test_tree_counts_from_one_fit_equal_separate_fits(spec):
    folds, tree_counts = tt.vfold_cv(DATA, v=2, seed=1), [1, 5, 9, 14, 40]

    def create_workflow(trees):
        return tt.workflow("y ~ .", spec.set_args(trees=trees))

    tuned = create_workflow(tt.tune()).tune_grid(
        folds, grid={"trees": tree_counts}, metrics=tt.brier_class, seed=1
    )
    separate_results = [
        create_workflow(tree_count).fit_resamples(folds, metrics=tt.brier_class, seed=1)
        for tree_count in tree_counts
    ]
    expected = [results.collect_metrics()["mean"].item() for results in separate_results]
    assert tuned.collect_metrics()["mean"].tolist() == expected


@parametrize_engines
def test_subsampling_depends_on_the_seed_and_not_on_thread_count(engine):
    spec = create_spec(engine, trees=10, sample_size=0.5, mtry=3)
    data = generate_numeric_data(6000, 8)
    with parallel_config(n_jobs=1):
        expected = predict_probabilities(spec, data)
    with parallel_config(n_jobs=2):
        assert predict_probabilities(spec, data).equals(expected)
    assert not predict_probabilities(spec, data, seed=2).equals(expected)


@parametrize_engines
def test_vi_returns_fractions_of_the_total_gain(engine):
    table = create_spec(engine).fit("y ~ .", DATA.assign(constant=1.0)).extract_fit_engine().vi()
    assert table["Variable"][0] == "x0"
    assert "constant" not in set(table["Variable"])
    assert_allclose(table["Importance"].sum(), 1)


@parametrize_engines
def test_predict_treats_infinity_as_above_every_threshold(engine):
    fitted = create_spec(engine).fit("y ~ .", DATA)
    expected = fitted.predict(DATA.assign(x0=99), "prob")
    assert fitted.predict(DATA.assign(x0=np.inf), "prob").equals(expected)


@parametrize_engines
def test_mtry_is_a_count_unless_counts_is_false(engine):
    expected = predict_probabilities(create_spec(engine, mtry=4))
    assert predict_probabilities(create_spec(engine, mtry=0.5, counts=False)).equals(expected)
    with pytest.raises(tt.TidytreeError, match="counts=False"):
        predict_probabilities(create_spec(engine, mtry=0.5))
    with pytest.warns(tt.TidytreeWarning, match="only 8 columns"):
        predict_probabilities(create_spec(engine, mtry=9))


@pytest.mark.parametrize(
    ("engine", "option", "expected"),
    [
        ("xgboost", "alpha", tt.penalty_L1()),
        ("xgboost", "reg_alpha", tt.penalty_L1()),
        ("xgboost", "lambda", tt.penalty_L2()),
        ("xgboost", "lambda_", tt.penalty_L2()),
        ("xgboost", "reg_lambda", tt.penalty_L2()),
        ("xgboost", "scale_pos_weight", tt.scale_pos_weight()),
        ("lightgbm", "num_leaves", tt.num_leaves()),
        ("lightgbm", "lambda_l1", tt.penalty_L1()),
        ("lightgbm", "lambda_l2", tt.penalty_L2()),
        ("lightgbm", "scale_pos_weight", tt.scale_pos_weight()),
    ],
)
def test_option_has_a_default_tuning_range(engine, option, expected):
    spec = create_spec(engine, **{option: tt.tune()})
    actual = spec.extract_parameter_dials(option)
    assert (actual.label, actual.range) == (expected.label, expected.range)


@pytest.mark.parametrize(
    ("engine", "settings", "message"),
    [
        ("xgboost", {"alpha": -1}, "alpha to be a number of at least 0"),
        ("lightgbm", {"num_leaves": 1}, r"fit\(\) failed in lightgbm.*num_leaves"),
        ("xgboost", {"objective": "reg:squarederror"}, "in classification mode needs objective"),
        ("xgboost", {"lambda": 1, "lambda_": 2}, "one setting"),
        ("xgboost", {"rate_drop": 0.1}, "rate_drop"),
        ("lightgbm", {"sample_size": 30}, "from 0 to 1"),
    ],
)
def test_error_names_the_invalid_setting(engine, settings, message):
    with pytest.raises(tt.TidytreeError, match=message):
        predict_probabilities(create_spec(engine, **settings))


@pytest.mark.parametrize(("engine", "option"), [("xgboost", "booster"), ("lightgbm", "boosting")])
def test_import_error_names_the_missing_package(engine, option, monkeypatch):
    monkeypatch.setitem(sys.modules, engine, None)
    with pytest.raises(ImportError, match=f"pip install {engine}") as error_info:
        predict_probabilities(create_spec(engine, **{option: "dart"}))
    assert isinstance(error_info.value, tt.TidytreeError)


@parametrize_engines
@pytest.mark.parametrize(("event_level", "column"), [("first", ".pred_c0"), ("second", ".pred_c1")])
def test_scale_pos_weight_raises_the_event_probability(engine, event_level, column):
    spec = create_spec(engine, trees=5, event_level=event_level)
    weighted = predict_probabilities(spec.set_args(scale_pos_weight=8))
    assert weighted[column].mean() > predict_probabilities(spec)[column].mean() + 0.05


@parametrize_engines
def test_monotone_constraint_applies_to_the_event_when_factors_precede_the_predictor(engine):
    data = generate_factor_data(400, factor_count=3)
    fitted = create_spec(engine, trees=20, monotone_constraints={"x5": -1}).fit("y ~ .", data)
    grid = pd.concat([data[:40].assign(x5=value) for value in np.linspace(-2, 2, 9)])
    steps = np.diff(fitted.predict(grid, "prob")[".pred_c0"].to_numpy().reshape(9, 40), axis=0)
    assert steps.max() <= 0 < -steps.min()


@parametrize_engines
@pytest.mark.parametrize(
    ("formula", "constraints", "message"),
    [
        ("y ~ x0 + x5", {"x0": 1}, "to the categorical 'x0'"),
        ("y ~ x0 + x5", {"x6": 1}, "for 'x6', but the predictors are"),
        ("y ~ x4 + x5", [1], "1 value in monotone_constraints, but the model has 2 columns"),
        ("y ~ x4 + x5", "(1, 0, -1)", "3 values in monotone_constraints"),
        ("y ~ x4 + x5", {"x5": 2}, "integer from -1 to 1, not 2"),
        ("y ~ x4 * x5", {"x5": 1}, "part of an interaction"),
        ("x0 ~ x5", {"x5": 1}, "not to 3 classes"),
    ],
)
def test_invalid_monotone_constraint_raises(engine, formula, constraints, message):
    data = generate_factor_data(60, factor_count=1)
    with pytest.raises(tt.TidytreeError, match=message):
        create_spec(engine, monotone_constraints=constraints).fit(formula, data)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ x0 + x4:x5", ["x0", "x4_x5"]),
        ("y ~ x0:x4", ["x0a_x4", "x0b_x4", "x0c_x4"]),
    ],
)
def test_lightgbm_fits_the_terms_of_the_formula(formula, expected):
    fitted = create_spec("lightgbm", trees=2).fit(formula, generate_factor_data(100, 1))
    assert fitted.extract_fit_engine().booster.feature_name() == expected


@parametrize_engines
def test_weights_that_sum_to_one_equal_unit_weights(engine):
    spec = create_spec(engine, trees=5)
    fitted = spec.fit("y ~ .", DATA.assign(w=1 / 512), case_weights="w", seed=1)
    assert_allclose(fitted.predict(DATA, "prob"), predict_probabilities(spec), atol=1e-6)


@parametrize_engines
def test_validation_rows_have_no_upsampled_copy_among_the_training_rows(engine):
    # The outcome is noise, so only a copy of a validation row can make the validation loss small.
    data = DATA.assign(y=np.where(np.arange(len(DATA)) % 8, "common", "rare"))
    spec = create_spec(engine, trees=40, learn_rate=0.3, stop_iter=40, validation=0.3)
    fitted = tt.workflow(tt.recipe("y ~ .", data).step_upsample("y"), spec).fit(data, seed=1)
    assert fitted.extract_fit_engine().history.min() > 0.3


@parametrize_engines
def test_fit_learns_from_rows_whose_only_predictor_is_missing(engine):
    data = pd.DataFrame({"x": [1.0, 2.0, np.nan] * 30, "y": [0.0, 1.0, 9.0] * 30})
    fitted = tt.boost_tree("regression", engine, trees=20, learn_rate=0.5).fit("y ~ x", data)
    assert_allclose(fitted.predict(data)[".pred"], data["y"], atol=0.01)
