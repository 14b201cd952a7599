"""The Gaussian process of Bayesian optimization, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from tidytree.tuning.search.gaussian_process import predict_posterior


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("point_count", "dimension_count"), [(1, 1), (6, 1), (25, 3)])
def test_predict_posterior_matches_sklearn(point_count, dimension_count):
    rng = np.random.default_rng(0)
    points, new_points = (rng.random((count, dimension_count)) for count in (point_count, 20))
    y = 3 + np.sin(5 * points).sum(axis=1) + rng.normal(0, 0.1, point_count)
    correlation = Matern(np.full(dimension_count, 0.5), (0.05, 5), nu=2.5)
    kernel = ConstantKernel(1, (0.1, 10)) * correlation + WhiteKernel(1e-3, (1e-6, 0.2))
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(points, y)
    expected_mean, predictive_std = process.predict(new_points, return_std=True)
    noise_variance = process.kernel_.k2.noise_level * (y.var() or 1)

    mean, std_dev = predict_posterior(points, y, new_points)
    assert mean == pytest.approx(expected_mean, abs=1e-6)
    assert std_dev**2 == pytest.approx(predictive_std**2 - noise_variance, abs=1e-6)


def test_predict_posterior_is_finite_when_points_coincide():
    mean, std_dev = predict_posterior(np.zeros((30, 2)), np.ones(30), np.eye(2))
    assert mean.tolist() == [1, 1]
    assert (std_dev > 0).all()
