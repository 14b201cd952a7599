import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidytree as tt
from tidytree.core.parameters.dials import KERNELS
from tidytree.numerics.neighbors.weight_functions import compute_neighbor_weights

DATA = pd.DataFrame(
    {"x": [1, 2.1, 3.3, 4.6, 6, 7.5, 9.1, 10.8, 12.6, 14.5], "y": list("bacabcabac")}
)
NEW_DATA = pd.DataFrame({"x": [1.2, 2, 3, 4.5, 7]})


def fit_classifier(data, **arguments):
    return tt.nearest_neighbor("classification", **arguments).fit("y ~ x", data)


def predict_classes(data, **arguments):
    return "".join(fit_classifier(data, **arguments).predict(NEW_DATA)[".pred_class"])


def predict_by_sorting(x, y, queries, kernel, neighbor_count, power):
    """Return weighted means of `y`, after replacing each value with the mean of its tie group."""
    all_sums = ((np.abs(queries[:, None] - x) / x.std(axis=0, ddof=1)) ** power).sum(axis=2)
    predictions = []
    for sums in all_sums:
        group_means = [
            y[np.isclose(sums, value, rtol=1e-11, atol=0)].mean()
            for value in np.sort(sums)[:neighbor_count]
        ]
        weights = compute_neighbor_weights(
            np.sort(sums)[None],
            kernel=kernel,
            neighbor_count=neighbor_count,
            power=power,
            dimension=x.shape[1],
        )
        predictions.append(np.average(group_means, weights=weights[0]))
    return predictions


@pytest.mark.parametrize("seed", range(len(KERNELS)))
@pytest.mark.parametrize(
    ("row_count", "column_count", "value_count"), [(40, 1, 3), (700, 2, 25), (60, 9, 2)]
)
def test_tied_neighbors_share_the_weights_of_their_ranks(
    seed, row_count, column_count, value_count
):
    rng, kernel = np.random.default_rng(seed), KERNELS[seed]
    # Equal variances create ties across columns, and differences of tenths are rounded unequally.
    column = np.arange(row_count) % value_count
    x = np.column_stack([rng.permutation(column) for _ in range(column_count)])
    y, queries = rng.integers(2, size=row_count), rng.integers(value_count, size=(8, column_count))
    neighbor_count, power = int(rng.integers(1, 20)), float(rng.choice([0.5, 1, 2, 3]))
    expected = predict_by_sorting(x, y, queries, kernel, neighbor_count, power)
    data, new_data = (pd.DataFrame(7 + values / 10).add_prefix("x") for values in (x, queries))
    spec = tt.nearest_neighbor(neighbors=neighbor_count, weight_func=kernel, dist_power=power)
    for mode, prediction_type in [("regression", "numeric"), ("classification", "prob")]:
        actual = spec.set_mode(mode).fit_xy(data, y).predict(new_data, prediction_type)
        assert_allclose(actual.iloc[:, -1], expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore:.*distinct values")
def test_prediction_is_the_mean_of_all_rows_when_they_are_distinct_and_equidistant():
    y = np.arange(150.0)
    data = pd.DataFrame({"g": pd.Categorical(range(150), range(151)), "y": y})
    fitted = tt.nearest_neighbor("regression").fit("y ~ g", data)
    assert_allclose(fitted.predict(data.head(1).assign(g=150)), y.mean())


def test_fitted_model_stores_duplicate_rows_once():
    data = pd.DataFrame({"x": np.arange(20_000) % 2, "y": list("aabbb") * 4000})
    fitted = fit_classifier(data)
    assert len(pickle.dumps(fitted)) < 20_000
    assert_allclose(fitted.predict(NEW_DATA, "prob")[".pred_a"], 0.4)


def test_vote_ties_match_r():
    assert predict_classes(DATA, neighbors=2, weight_func="rectangular") == "bacac"
    assert predict_classes(DATA, neighbors=3, weight_func="rank") == "baaac"


def test_ordered_outcome_has_the_median_class_and_non_cumulative_probabilities():
    data = DATA.assign(y=pd.Categorical(DATA["y"], ordered=True))
    assert predict_classes(data, neighbors=4) == "bbabb"
    probabilities = fit_classifier(data, neighbors=4).predict(NEW_DATA, "prob")
    assert_allclose(probabilities.iloc[0], [0.40625, 0.3671875, 0.2265625])


def test_fit_warns_and_limits_neighbors_when_rows_are_too_few():
    with pytest.warns(tt.TidytreeWarning, match="neighbors = 9, .* for 10 rows.*uses 5"):
        assert predict_classes(DATA, neighbors=9) == predict_classes(DATA)


@pytest.mark.parametrize("kernel", KERNELS)
def test_fit_accepts_a_single_training_row(kernel):
    spec = tt.nearest_neighbor("regression", neighbors=1, weight_func=kernel)
    assert_allclose(spec.fit("y ~ x", pd.DataFrame({"x": [2], "y": [7.0]})).predict(NEW_DATA), 7)


def test_prediction_is_missing_when_row_has_an_infinite_value():
    fitted = fit_classifier(DATA)
    with pytest.warns(tt.TidytreeWarning, match="1 row with an infinite value in 'x'"):
        probabilities = fitted.predict(pd.DataFrame({"x": [np.inf, 2]}), "prob")
    assert probabilities.isna().any(axis=1).tolist() == [True, False]


@pytest.mark.parametrize("kernel", KERNELS)
def test_probabilities_sum_to_one_when_distances_overflow(kernel):
    fitted = fit_classifier(DATA, weight_func=kernel)
    assert_allclose(fitted.predict(pd.DataFrame({"x": [1e300]}), "prob").to_numpy().sum(), 1)


def test_fitted_model_does_not_alias_training_data():
    data = pd.DataFrame({"x": np.arange(20.0), "y": np.arange(20.0)})
    fitted = tt.nearest_neighbor("regression").fit("y ~ x", data)
    expected = fitted.predict(NEW_DATA)
    data.iloc[:, :] = 0.0
    assert fitted.predict(NEW_DATA).equals(expected)


def test_predictions_are_unchanged_when_the_variance_underflows():
    fitted = fit_classifier(DATA.assign(x=1e-170 * DATA["x"]))
    expected = fit_classifier(DATA).predict(NEW_DATA, "prob")
    assert_allclose(fitted.predict(1e-170 * NEW_DATA, "prob"), expected)
