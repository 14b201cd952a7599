import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

from tests.support.recorded_results import load_recorded_results
from tidytree.numerics.kernel_density import (
    add_kernel_log_density,
    compute_bandwidth,
    estimate_kernel_densities,
)


def estimate_grid_densities(values, smoothness=1):
    values = np.sort(values)
    bandwidths = np.array([smoothness * compute_bandwidth(values)])
    return estimate_kernel_densities([values], bandwidths, True).grid_values[0]


@pytest.mark.parametrize("case", load_recorded_results("densities"))
def test_kernel_density_matches_r(case):
    x, expected = (np.array([float.fromhex(text) for text in case[name]]) for name in "xy")
    actual = estimate_grid_densities(x, case["adjust"])[7::8]
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-13)


def test_kernel_density_is_shift_invariant():
    values = np.array([0.0, 1, 1, 2, 4, 7])
    assert_allclose(estimate_grid_densities(values + 2.0**50), estimate_grid_densities(values))


@pytest.mark.parametrize("is_interpolated", [False, True])
def test_log_density_is_the_kernel_sum_when_the_grid_is_too_coarse(is_interpolated):
    samples = [np.array([0.0, 1, 1, 2, 5, 1e7]), np.array([-1e9, 3, 4, 8])]
    bandwidths, x = np.array([1.0, 0.5]), np.array([-40, 0.3, 3, 6.5, 900, 1e7 + 1])
    densities = estimate_kernel_densities(samples, bandwidths, is_interpolated)
    actual, scratch = np.zeros((2, len(x))), (np.empty(2), np.empty(2, dtype=bool))
    add_kernel_log_density(x, densities, np.zeros(2), actual, *scratch)
    expected = [
        logsumexp(norm.logpdf(x[:, None], values, bandwidth), axis=1) - np.log(len(values))
        for values, bandwidth in zip(samples, bandwidths, strict=True)
    ]
    assert_allclose(actual[0] - actual[1], expected[0] - expected[1], rtol=1e-9)
