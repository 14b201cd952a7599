import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidytree as tt
from tests.support.linear_cases import generate_linear_data, predict_array

IRIS = tt.load_data("iris")


def test_tidy_matches_broom():
    table = tt.multinom_reg(penalty=0.1).fit("Species ~ Sepal.Length", IRIS).tidy()
    assert table["y.level"].tolist() == ["versicolor"] * 2 + ["virginica"] * 2
    assert_allclose(table["std.error"], [1.7351348, 0.3109112, 1.9886320, 0.3433557], rtol=1e-6)


def test_estimates_match_r_when_it_reaches_maxit_near_the_optimum():
    fitted = tt.multinom_reg().fit("Species ~ .", IRIS)
    expected = [18.690374, -5.458424, -8.707401, 14.244770, -3.097684]
    assert_allclose(fitted.tidy()["estimate"][:5], expected, rtol=1e-5)


@pytest.mark.parametrize("penalty", [0, 0.01])
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - 1"])
def test_gradient_is_zero_when_predictors_are_unscaled(penalty, formula):
    data = generate_linear_data("multiclass", row_count=300, column_count=40)
    x = data.drop(columns="y") * np.geomspace(0.1, 1e7, 40) + np.geomspace(2000, 1, 40)
    fitted = tt.multinom_reg(penalty=penalty).fit(formula, data := x.assign(y=data["y"]))
    residuals = (pd.get_dummies(data["y"]).to_numpy() - predict_array(fitted, data))[:, 1:]
    slopes = fitted.extract_fit_engine().coefficients[:, -40:]
    gradient = residuals.T @ x.to_numpy() - 2 * penalty * slopes
    assert_allclose(gradient / np.linalg.norm(x, axis=0), 0, atol=1e-7)


@pytest.mark.parametrize("scale", [1e-170, 1e90])
def test_slope_statistics_are_invariant_to_extreme_scale(scale):
    data = generate_linear_data("multiclass")
    actual = tt.multinom_reg().fit("y ~ .", data.assign(x0=data["x0"] * scale)).tidy()
    expected = tt.multinom_reg().fit("y ~ .", data).tidy()
    assert_allclose(actual["statistic"], expected["statistic"], atol=1e-3)


def test_information_is_the_inverse_covariance():
    fitted = tt.multinom_reg().fit("Species ~ Sepal.Length", IRIS)
    covariance = np.linalg.inv(fitted.extract_fit_engine().information)
    assert_allclose(np.sqrt(covariance.diagonal()), fitted.tidy()["std.error"])


def test_fit_warns_when_a_reduced_maxit_is_reached():
    with pytest.warns(tt.TidytreeWarning, match="stopped after 5 iterations"):
        tt.multinom_reg().set_engine("nnet", maxit=5).fit("Species ~ .", IRIS)
