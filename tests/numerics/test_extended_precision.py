from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

from tidytree.numerics.extended_precision import compute_column_mean_and_variance, compute_sum


def round_to_64_bits(value):
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    unit = Fraction(2) ** (exponent - 63)
    return round(value / unit) * unit


def sum_sequentially(terms):
    return reduce(lambda total, term: round_to_64_bits(total + round_to_64_bits(term)), terms, 0)


@pytest.mark.parametrize(
    "draw_values",
    [
        lambda rng: rng.normal(size=300),
        lambda rng: 1e9 + rng.random(300),
        lambda rng: rng.normal(size=300) * 10 ** rng.uniform(-12, 12, 300),
        lambda rng: rng.choice([0.0, 0.0, 0.0, 1.0, np.nan], 300),
        # The total crosses a power of two, and many terms are half of its rounding unit.
        lambda rng: np.concatenate([[1.0], rng.integers(-3, 4, 298) * 2.0**-65, [-1.0]]),
    ],
)
def test_moments_match_exact_arithmetic_rounded_to_64_bits(draw_values):
    x = draw_values(np.random.default_rng(0))
    values = list(map(Fraction, x[~np.isnan(x)]))
    total, count = sum_sequentially(values), len(values)
    mean = round_to_64_bits(total / count)
    correction = round_to_64_bits(sum_sequentially(value - mean for value in values) / count)
    center = Fraction(float(round_to_64_bits(mean + correction)))
    squares = sum_sequentially(round_to_64_bits(value - center) ** 2 for value in values)
    variance = round_to_64_bits(squares / (count - 1))
    assert compute_sum(x) == float(total)
    assert compute_column_mean_and_variance(x) == (float(mean), float(variance))


@pytest.mark.parametrize("x", [[], [np.nan], [1.0, np.inf, 2.0]])
def test_moments_are_missing_when_undefined(x):
    assert np.isnan(compute_column_mean_and_variance(np.array(x))).all()
