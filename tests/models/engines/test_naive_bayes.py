import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import norm

import tidytree as tt

IRIS = tt.load_data("iris")
KLAR_KERNEL = tt.naive_Bayes()
NAIVEBAYES_KERNEL = tt.naive_Bayes(engine="naivebayes")
KLAR_NORMAL = tt.naive_Bayes().set_engine("klaR", usekernel=False)
NAIVEBAYES_NORMAL = tt.naive_Bayes().set_engine("naivebayes", usekernel=False)
STANDARD_QUANTILES = norm.ppf(np.linspace(0.01, 0.99, 60))


def predict_probabilities(spec, data, new_data=None):
    return spec.fit("Species ~ .", data).predict(data if new_data is None else new_data, "prob")


@pytest.mark.parametrize("spec", [NAIVEBAYES_KERNEL, KLAR_NORMAL])
def test_probabilities_are_invariant_to_shift_and_scale(spec):
    data = IRIS[["Sepal.Width", "Sepal.Length", "Species"]]
    transformed = data.assign(**{"Sepal.Width": data["Sepal.Width"] * 1e-6 + 1})
    expected = predict_probabilities(spec, data)
    assert_allclose(predict_probabilities(spec, transformed), expected, atol=1e-6)


@pytest.mark.parametrize("spec", [KLAR_KERNEL, NAIVEBAYES_KERNEL, KLAR_NORMAL])
def test_predict_skips_missing_values(spec):
    actual = predict_probabilities(spec, IRIS, IRIS.assign(**{"Sepal.Width": np.nan}))
    expected = predict_probabilities(spec, IRIS.drop(columns="Sepal.Width"))
    assert_allclose(actual, expected, atol=1e-14)


@pytest.mark.parametrize("spec", [KLAR_KERNEL, NAIVEBAYES_KERNEL, KLAR_NORMAL])
def test_probabilities_do_not_depend_on_row_blocks(spec):
    fitted, repeat_count = spec.fit("Species ~ .", IRIS), 111
    expected = pd.concat([fitted.predict(IRIS, "prob")] * repeat_count)
    with parallel_config(n_jobs=7):
        actual = fitted.predict(pd.concat([IRIS] * repeat_count), "prob")
    assert_frame_equal(actual, expected, check_exact=True)


def predict_second_class(spec, first_values, second_values, new_values):
    """Return the probability of the class with `second_values` at each of `new_values`."""
    labels = np.repeat(["a", "b"], [len(first_values), len(second_values)])
    data = pd.DataFrame({"x": np.r_[first_values, second_values], "Species": labels})
    return predict_probabilities(spec, data, pd.DataFrame({"x": new_values}))[".pred_b"]


@pytest.mark.parametrize("spec", [KLAR_KERNEL, NAIVEBAYES_KERNEL, NAIVEBAYES_NORMAL])
@pytest.mark.parametrize("unit", [1e-170, 1, 1e60])
@pytest.mark.parametrize(
    ("first_values", "second_values", "new_values"),
    [
        pytest.param(STANDARD_QUANTILES, 9e3 + 2e3 * STANDARD_QUANTILES, [8e3, 4e4], id="narrow"),
        pytest.param(np.zeros(60), 9e3 + 2e3 * STANDARD_QUANTILES, [8e3, 4e4], id="constant"),
        pytest.param(np.full(600, 2020), np.full(6, 2021), [2021, 2030], id="both constant"),
    ],
)
def test_class_probability_is_negligible_far_from_its_values(
    spec, unit, first_values, second_values, new_values
):
    arrays = first_values, second_values, [first_values[30], *new_values]
    actual = predict_second_class(spec, *(unit * np.array(values, float) for values in arrays))
    # As in R, the other class may keep the small density at the end of its grid.
    assert_allclose(actual, [0, 1, 1], atol=1e-3)


@pytest.mark.parametrize("spec", [KLAR_KERNEL, NAIVEBAYES_KERNEL])
@pytest.mark.parametrize("outlier", [100, 1e8])
def test_kernel_density_is_negligible_between_the_bulk_and_an_outlier(spec, outlier):
    first_values, second_values = np.r_[STANDARD_QUANTILES, outlier], 50 + STANDARD_QUANTILES
    actual = predict_second_class(spec, first_values, second_values, np.linspace(46, 54, 99))
    assert_allclose(actual, 1, atol=1e-12)


@pytest.mark.parametrize("spec", [KLAR_KERNEL, NAIVEBAYES_KERNEL, NAIVEBAYES_NORMAL])
def test_constant_predictor_is_ignored(spec):
    data = IRIS.head(120)
    actual = predict_probabilities(spec, data.assign(k=3.0), data.assign(k=4.0))
    assert_frame_equal(actual, predict_probabilities(spec, data))


@pytest.mark.parametrize("spec", [KLAR_KERNEL, NAIVEBAYES_KERNEL, KLAR_NORMAL])
def test_probabilities_are_finite_when_values_are_extreme(spec):
    values = 1e-90 * STANDARD_QUANTILES
    actual = predict_second_class(spec, values, 2 * values, [1e99, -1e300, np.inf])
    assert actual.between(0, 1).all()


@pytest.mark.parametrize(
    ("first_size", "second_size", "expected"),
    [(100, 100, 2 / 2.1), (5000, 5000, 1 / 1.1), (5000, 100, 1 / 1.1)],
)
def test_absent_level_is_less_probable_than_a_rare_level(first_size, second_size, expected):
    second_values = ["rare"] * 2 + ["common"] * (second_size - 2)
    actual = predict_second_class(KLAR_KERNEL, ["common"] * first_size, second_values, ["rare"])
    assert_allclose(actual, expected)


@pytest.mark.parametrize("first_values", [[0, 0, 0], [1, 2, 1]])
def test_poisson_probability_is_not_replaced_by_a_larger_one_when_it_is_zero(first_values):
    spec = tt.naive_Bayes().set_engine("naivebayes", usepoisson=True)
    assert (predict_second_class(spec, first_values, [90, 100, 110], [300, 2000]) > 0.9).all()


def test_product_of_many_small_likelihoods_does_not_underflow():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 400)) * 1e3).add_prefix("x")
    probabilities = predict_probabilities(KLAR_NORMAL, data.assign(Species=["a", "b"] * 15))
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("spec", "data", "message"),
    [
        (KLAR_KERNEL, IRIS.head(101), "'Sepal.Length' has fewer than 2 values in 'virginica'"),
        (KLAR_NORMAL, IRIS.assign(k=0.1), "'k' is constant in 'setosa', 'versicolor' and"),
    ],
)
def test_fit_error_names_the_predictor_and_class(spec, data, message):
    with pytest.raises(tt.TidytreeError, match=message):
        spec.fit("Species ~ .", data)


def test_set_engine_rejects_invalid_settings():
    with pytest.raises(tt.TidytreeError, match="smoothness with usekernel=False"):
        tt.naive_Bayes(smoothness=2).set_engine("klaR", usekernel=False)
    with pytest.raises(tt.TidytreeError, match="prior to sum to 1"):
        tt.naive_Bayes().set_engine("klaR", prior=[1, 2])


@pytest.mark.parametrize("spec", [KLAR_KERNEL, NAIVEBAYES_KERNEL])
def test_grid_end_value_is_retained_when_it_neither_underflows_nor_ranks_first(spec):
    second_values = np.linspace(-5000, 5000, 600)
    first_values = np.r_[np.linspace(-1, 1, 599), 2]
    near, far, underflowed = predict_second_class(spec, first_values, second_values, [4, 6, 100])
    assert 0.5 < near < 0.9
    assert_allclose(far, near, rtol=1e-3)
    assert_allclose(underflowed, 1)
