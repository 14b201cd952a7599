"""Behavior that the lm, glm, multinom and glmnet engines have in common."""

import pickle

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import tidytree as tt
from tests.support.linear_cases import generate_linear_data, parametrize_linear_cases, predict_array
from tidytree import TidytreeError, TidytreeWarning

IRIS = tt.load_data("iris")

parametrize_all = parametrize_linear_cases()
parametrize_unpenalized = parametrize_linear_cases("lm", "logistic", "poisson")
parametrize_classifiers = parametrize_linear_cases(
    "logistic", "multinomial", "logistic_lasso", "multinomial_lasso"
)
parametrize_regressors = parametrize_linear_cases(
    "lm", "gaussian_glm", "poisson", "lasso", "poisson_lasso"
)


@parametrize_all
def test_fit_error_names_a_predictor_without_values(spec, outcome_kind):
    with pytest.raises(TidytreeError, match="every value of 'empty' is missing"):
        spec.fit("y ~ .", generate_linear_data(outcome_kind).assign(empty=np.nan))


@parametrize_all
@pytest.mark.parametrize("value", [0, 0.1, "only"])
def test_fit_warns_of_a_constant_predictor_and_ignores_it(spec, outcome_kind, value):
    data = generate_linear_data(outcome_kind).assign(constant=value)
    with pytest.warns(TidytreeWarning, match="only one value in 'constant'"):
        fitted = spec.fit("y ~ .", data)
    expected = predict_array(spec.fit("y ~ . - constant", data), data)
    assert_allclose(predict_array(fitted, data), expected, atol=1e-3)


@parametrize_unpenalized
def test_aliased_column_has_a_missing_coefficient(spec, outcome_kind):
    data = generate_linear_data(outcome_kind)
    data = data.assign(aliased=data["x0"] + data["x1"], square=data["x2"] ** 2)
    with pytest.warns(TidytreeWarning, match="'aliased' to be linearly dependent"):
        fitted = spec.fit("y ~ .", data)
    table = fitted.tidy(conf_int=True)
    expected = spec.fit("y ~ . - aliased", data).tidy(conf_int=True)
    assert table.iloc[4, 1:].isna().all()
    assert_allclose(table.dropna().iloc[:, 1:], expected.iloc[:, 1:], 1e-8)
    assert "aliased" not in fitted.extract_fit_engine().vi()["Variable"].tolist()


@pytest.mark.parametrize(
    ("spec", "formula", "message"),
    [
        (tt.logistic_reg(), "Species ~ .", "'setosa', 'versicolor' and 'virginica'.\nUse multinom"),
        (tt.logistic_reg(penalty=0.02, engine="glmnet"), "Species ~ .", "Use multinom_reg"),
        (tt.linear_reg(penalty=100), "Petal.Width ~ .", "cannot apply 'penalty' .* engine 'lm'"),
        (tt.multinom_reg(mixture=1), "Species ~ .", "cannot apply 'mixture'"),
        (tt.linear_reg(engine="glmnet"), "Petal.Width ~ .", "needs a penalty"),
        (tt.poisson_reg(), "I(Petal.Width - 0.15) ~ Species", "at least 0 .* in 5 rows"),
        (
            tt.linear_reg().set_engine("glm", link="log"),
            "I(Petal.Width - 2) ~ Species",
            "the log link",
        ),
        (
            tt.linear_reg(penalty=1).set_engine("glmnet", penalty_factor=[1]),
            "Petal.Width ~ Species",
            "each of 2 columns.*\n.*'Speciesversicolor'",
        ),
    ],
)
def test_fit_error_names_the_cause(spec, formula, message):
    with pytest.raises(TidytreeError, match=message):
        spec.fit(formula, IRIS)


@pytest.mark.parametrize(
    ("create_spec", "message"),
    [
        (lambda: tt.linear_reg(penalty=-3), "write 0.001"),
        (lambda: tt.linear_reg(mixture=2), "mixture to be a number from 0 to 1"),
        (lambda: tt.logistic_reg().set_engine("glm", link="log"), "'logit', 'probit' or"),
        (lambda: tt.logistic_reg().set_engine("glmnet", family="poisson"), "'binomial'"),
        (lambda: tt.linear_reg().set_engine("glmnet", path_values=0.1), "a list of numbers"),
        (lambda: tt.linear_reg().set_engine("glmnet", path_values=[1], nlambda=9), "'nlambda'"),
    ],
)
def test_invalid_setting_raises_before_fitting(create_spec, message):
    with pytest.raises(TidytreeError, match=message):
        create_spec()


@parametrize_all
def test_predict_rejects_an_unseen_level(spec, outcome_kind):
    data = generate_linear_data(outcome_kind).assign(group=["u", "v"] * 60)
    with pytest.raises(TidytreeError, match=r"'group' has 'w' in 120 rows.*\n.*step_novel"):
        spec.fit("y ~ .", data).predict(data.assign(group="w"))


@parametrize_classifiers
@pytest.mark.parametrize("levels", ["_abc", "a_bc", "abc_"])
def test_level_without_rows_has_probability_zero(spec, outcome_kind, levels):
    data = generate_linear_data(outcome_kind)
    data_with_extra_level = data.assign(y=data["y"].cat.set_categories(list(levels)))
    actual = spec.fit("y ~ .", data_with_extra_level).predict(data, "prob")
    expected = spec.fit("y ~ .", data).predict(data, "prob")
    assert list(actual) == [f".pred_{level}" for level in levels]
    assert_array_equal(actual[list(expected)], expected)
    assert (actual[".pred__"] == 0).all()


@parametrize_classifiers
def test_classifier_is_constant_when_one_class_has_rows(spec, outcome_kind):
    with pytest.warns(TidytreeWarning, match="only the class 'versicolor'"):
        fitted = spec.fit("Species ~ .", IRIS[50:100])
    assert_array_equal(predict_array(fitted, IRIS[:2]), [[0, 1, 0]] * 2)


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@parametrize_regressors
@pytest.mark.parametrize("value", [0, 3])
@pytest.mark.parametrize("row_count", [1, 30])
def test_regression_predicts_a_constant_outcome(spec, outcome_kind, value, row_count):
    data = generate_linear_data(outcome_kind, row_count).assign(y=value)
    specs = [spec, spec.set_args(mixture=0, penalty=0)] if "penalty" in spec.settings else [spec]
    for candidate in specs:
        fitted = candidate.fit("y ~ .", data)
        assert_allclose(predict_array(fitted, data), value, atol=1e-6)
        assert len(fitted.glance()) == 1


@parametrize_all
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ x0", "y ~ x0 - 1"])
def test_fit_accepts_zero_or_one_predictor(spec, outcome_kind, formula):
    data = generate_linear_data(outcome_kind)
    fitted = spec.fit(formula, data)
    distinct_count = len(np.unique(predict_array(fitted, data), axis=0))
    assert distinct_count == (1 if formula == "y ~ 1" else 120)
    assert "120 rows" in repr(fitted)


@parametrize_all
def test_weights_equal_replication_and_nobs_excludes_zero_weights(spec, outcome_kind):
    data = generate_linear_data(outcome_kind)
    weights = np.arange(len(data)) % 4
    weighted = spec.fit("y ~ .", data, case_weights=weights)
    replicated = spec.fit("y ~ .", data.loc[data.index.repeat(weights)])
    assert_allclose(predict_array(weighted, data), predict_array(replicated, data), atol=1e-6)
    assert weighted.glance()["nobs"].item() == 90


@parametrize_unpenalized
@pytest.mark.parametrize(("shift", "scale"), [(1e5, 1), (0, 1e-170), (0, 1e90)])
def test_slope_statistics_are_invariant_to_shift_and_scale(spec, outcome_kind, shift, scale):
    data = generate_linear_data(outcome_kind)
    actual = spec.fit("y ~ .", data.assign(x0=data["x0"] * scale + shift)).tidy()
    expected = spec.fit("y ~ .", data).tidy()
    assert_allclose(actual["statistic"][1:], expected["statistic"][1:], 1e-8)


@parametrize_linear_cases("lm", "logistic")
def test_large_fit_is_bit_identical_across_thread_counts(spec, outcome_kind):
    data, tables = generate_linear_data(outcome_kind, row_count=110_000, column_count=10), []
    for thread_count in (1, 3):
        with parallel_config(n_jobs=thread_count):
            tables.append(spec.fit("y ~ .", data).tidy())
    assert_frame_equal(*tables, check_exact=True)
    assert tables[0]["estimate"][1] / tables[0]["estimate"][2] == pytest.approx(-2, rel=0.03)


@parametrize_all
def test_predict_treats_infinity_as_the_limit_of_large_values(spec, outcome_kind):
    data = generate_linear_data(outcome_kind)
    fitted = spec.fit("y ~ .", data)
    infinite_predictions, finite_predictions = (
        fitted.predict(data[:1].assign(x0=x0)) for x0 in (np.inf, 1e6)
    )
    if spec.mode == "regression":
        assert infinite_predictions.iloc[0, 0] == np.inf
    else:
        assert_frame_equal(infinite_predictions, finite_predictions)


@parametrize_all
def test_fitted_model_neither_pickles_nor_aliases_training_rows(spec, outcome_kind):
    data = generate_linear_data(outcome_kind, row_count=5000)
    fitted, new_data = spec.fit("y ~ .", data), data[:5].copy()
    expected, pickled = predict_array(fitted, new_data), pickle.dumps(fitted)
    data.iloc[:, :3] = 0.0
    assert len(pickled) < 20_000
    assert_array_equal(predict_array(pickle.loads(pickled), new_data), expected)
    assert_array_equal(predict_array(fitted, new_data), expected)


@parametrize_all
def test_vi_ranks_columns_by_effect_size(spec, outcome_kind):
    fitted = spec.fit("y ~ .", generate_linear_data(outcome_kind, row_count=600))
    table = fitted.extract_fit_engine().vi()
    assert list(table) == ["Variable", "Importance", "Sign"]
    assert table["Variable"].tolist() == ["x0", "x1", "x2"]


@parametrize_regressors
@pytest.mark.parametrize(
    ("x_scale", "y_scale"), [(1e-170, 1), (1, 1e-170), (1e-170, 1e-170), (1e90, 1e90), (1, 1e-9)]
)
def test_regression_is_equivariant_to_extreme_scale(spec, outcome_kind, x_scale, y_scale):
    data = generate_linear_data(outcome_kind)
    expected = predict_array(spec.fit("y ~ .", data), data)
    data = data.assign(x0=data["x0"] * x_scale, y=data["y"] * y_scale)
    if "penalty" in spec.settings:
        spec = spec.set_args(penalty=spec.settings["penalty"] * y_scale)
    assert_allclose(predict_array(spec.fit("y ~ .", data), data) / y_scale, expected, atol=1e-6)


@parametrize_linear_cases("lm", "gaussian_glm", "lasso")
def test_fit_rejects_coefficients_that_overflow(spec, outcome_kind):
    data = generate_linear_data(outcome_kind)
    with pytest.raises(TidytreeError, match="cannot represent the coefficients"):
        spec.fit("y ~ .", data.assign(x0=data["x0"] * 1e-250, y=data["y"] * 1e90))


@pytest.mark.filterwarnings("ignore::tidytree.TidytreeWarning")
@parametrize_all
def test_level_has_no_effect_when_its_rows_have_zero_weight(spec, outcome_kind):
    data = generate_linear_data(outcome_kind).assign(group=list("uvw") * 40)
    data["group"], keep_mask = data["group"].astype("category"), data["group"] != "u"
    actual = spec.fit("y ~ .", data, case_weights=keep_mask.astype(float))
    assert_frame_equal(actual.tidy(), spec.fit("y ~ .", data[keep_mask]).tidy())
