import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.recorded_results import load_recorded_results
from tidytree.numerics.contrasts import (
    build_one_hot_contrast,
    build_polynomial_contrast,
    build_treatment_contrast,
)


@pytest.mark.parametrize("expected", load_recorded_results("formulas")["polynomial"], ids=len)
def test_polynomial_contrast_matches_r(expected):
    codes = np.arange(len(expected))
    actual = build_polynomial_contrast(codes.astype(str)).encode_codes(codes)
    assert_allclose(actual, expected, atol=1e-11)


def test_polynomial_contrast_is_orthonormal_when_level_count_is_maximal():
    scores = build_polynomial_contrast(["level"] * 95).scores
    assert_allclose(scores.T @ scores, np.eye(94), atol=1e-12)


@pytest.mark.parametrize(
    ("build_contrast", "expected_suffixes"),
    [
        (build_treatment_contrast, "b c d e"),
        (build_one_hot_contrast, "a b c d e"),
        (build_polynomial_contrast, ".L .Q .C ^4"),
    ],
)
def test_contrast_has_r_suffixes_and_encodes_missing_as_nan(build_contrast, expected_suffixes):
    contrast = build_contrast(list("abcde"))
    assert " ".join(contrast.suffixes) == expected_suffixes
    missing_mask = np.isnan(contrast.encode_codes(np.array([4, -1])))
    assert missing_mask[1].all()
    assert not missing_mask[0].any()


def test_treatment_contrast_encodes_first_level_as_zeros():
    encoded = build_treatment_contrast(list("abc")).encode_codes(np.arange(3))
    assert encoded.tolist() == [[0, 0], [1, 0], [0, 1]]
