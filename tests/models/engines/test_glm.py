import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import tidytree as tt
from tests.support.linear_cases import generate_linear_data

CARS = tt.load_data("mtcars")


def test_separation_warning_names_the_column():
    data = pd.DataFrame({"x": range(40), "y": ["a"] * 20 + ["b"] * 20})
    with pytest.warns(tt.TidytreeWarning, match="separation: 'x' can predict 'y'"):
        fitted = tt.logistic_reg().fit("y ~ x", data)
    assert fitted.predict(data)[".pred_class"].tolist() == data["y"].tolist()


@pytest.mark.parametrize(
    ("spec", "outcome_kind", "outcome_value"),
    [
        (tt.logistic_reg(), "binary", "b"),
        (tt.logistic_reg().set_engine("glm", link="probit"), "binary", "a"),
        (tt.logistic_reg().set_engine("glm", link="cloglog"), "binary", "b"),
        (tt.poisson_reg(), "count", 0),
    ],
)
def test_fit_warns_of_separation_when_a_level_has_one_outcome(spec, outcome_kind, outcome_value):
    data = generate_linear_data(outcome_kind).assign(group=["rare"] * 4 + ["common"] * 116)
    data.loc[:3, "y"] = outcome_value
    with pytest.warns(tt.TidytreeWarning, match="separation: 'grouprare' can"):
        spec.fit("y ~ .", data)


def test_fit_reduces_step_size_when_deviance_increases():
    # R's glm() ends here with an intercept of 7e13. Started from zero, it finds these estimates.
    data = pd.DataFrame({"x": [-12, 200, -10, -7, -5, 5], "y": [0, 1] * 3})
    fitted = tt.logistic_reg().fit("y ~ x", data, case_weights=[1, 1, 10, 100, 1000, 10])
    assert_allclose(fitted.tidy()["estimate"], [-2.1506611766, 0.0123353017], rtol=1e-5)


def test_fit_warns_when_maxit_is_reached():
    with pytest.warns(tt.TidytreeWarning, match="did not converge in 2 iterations"):
        tt.logistic_reg().set_engine("glm", maxit=2).fit("y ~ .", generate_linear_data("binary"))


def test_profile_intervals_of_odds_ratios_match_r():
    table = tt.logistic_reg().fit("am ~ wt", CARS).tidy(conf_int=True, exponentiate=True)
    expected = [0.01788183, 1.436416, -2.801396, 0.005088198, 0.0004533119, 0.1598747]
    assert_allclose(table.iloc[1, 1:].astype(float), expected, rtol=1e-6)


def test_tidy_supports_only_wald_intervals_when_unpickled():
    unpickled = pickle.loads(pickle.dumps(tt.logistic_reg().fit("am ~ wt", CARS)))
    with pytest.raises(tt.TidytreeError, match="conf_method='wald'"):
        unpickled.tidy(conf_int=True)
    table = unpickled.tidy(conf_int=True, conf_method="wald")
    assert_allclose(table["conf.high"], table["estimate"] + 1.959964 * table["std.error"], 1e-6)


def test_probability_intervals_match_r():
    bounds = tt.logistic_reg().fit("am ~ wt", CARS).predict(CARS[:1], type="conf_int")
    assert list(bounds) == [".pred_lower_0", ".pred_upper_0", ".pred_lower_1", ".pred_upper_1"]
    assert_allclose(bounds.iloc[0], [0.03319792, 0.5929972, 0.4070028, 0.9668021], rtol=1e-6)


def test_fast_solver_is_accurate_when_columns_are_nearly_collinear(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = pd.DataFrame({"a": x, "y": x > rng.normal(size=400)})
    data["b"] = x + 1e-5 * rng.normal(size=400)
    actual = tt.logistic_reg().fit("y ~ .", data).tidy()
    monkeypatch.setattr("tidytree.numerics.linear.least_squares._MAX_INTERMEDIATE_VIF", 0)
    assert_frame_equal(actual, tt.logistic_reg().fit("y ~ .", data).tidy(), rtol=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [0.05, 0.2])
def test_gamma_fit_solves_the_score_equations_when_the_outcome_is_skewed(seed, shape):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=100)
    data = pd.DataFrame({"x": x, "y": rng.gamma(shape, np.exp(x))})
    fitted = tt.linear_reg().set_engine("glm", family="Gamma", link="log").fit("y ~ x", data)
    residuals = data["y"] / fitted.predict(data)[".pred"] - 1
    assert_allclose([residuals.mean(), (residuals * x).mean()], 0, atol=1e-3)


@pytest.mark.parametrize(
    ("family", "link"), [("gaussian", "log"), ("Gamma", "inverse"), ("quasipoisson", "sqrt")]
)
def test_intervals_and_likelihood_are_equivariant_when_the_outcome_is_tiny(family, link):
    spec = tt.linear_reg().set_engine("glm", family=family, link=link)
    expected = spec.fit("mpg ~ wt", CARS)
    actual = spec.fit("mpg ~ wt", CARS.assign(mpg=CARS["mpg"] * 1e-170))
    assert_allclose(
        actual.predict(CARS, "conf_int") * 1e170, expected.predict(CARS, "conf_int"), 1e-4
    )
    assert_allclose(actual.glance()["logLik"], expected.glance()["logLik"] + 32 * np.log(1e170))
    slopes = [fitted.tidy(conf_int=True).iloc[1] for fitted in (actual, expected)]
    assert_allclose(*[slope["conf.low"] / slope["estimate"] for slope in slopes], rtol=1e-4)


def test_link_is_validated_against_the_tuned_family():
    spec = tt.linear_reg().set_engine("glm", family=tt.tune(), link="sqrt")
    assert len(spec.set_args(family="poisson").fit("carb ~ wt", CARS).tidy()) == 2
    with pytest.raises(tt.TidytreeError, match="link"):
        spec.set_args(family="Gamma")
