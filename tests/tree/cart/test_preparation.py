import numpy as np
import pytest

from tests.support.tree_data import STEP_DATA
from tidytree import TidytreeError, load_data, rpart


@pytest.mark.parametrize(
    "options",
    [
        {"prior": [0.5, 0.5]},
        {"prior": [0.5, 0.4, 0.4]},
        {"prior": {"rose": 1}},
        {"loss": [[0, 1], [1, 0]]},
        {"loss": np.ones((3, 3))},
        {"cost": [1, 1, 1, 0]},
        {"xval": 1},
        {"xval": [1, 2]},
        {"split": "entropy"},
        {"usesurrogate": 3},
    ],
)
def test_rpart_error_names_invalid_option(options):
    with pytest.raises(TidytreeError, match=next(iter(options))):
        rpart("Species ~ .", load_data("iris"), **options)


def test_rpart_rejects_prior_when_outcome_is_numeric():
    with pytest.raises(TidytreeError, match="'prior' in regression"):
        rpart("y ~ x", STEP_DATA, prior=[0.5, 0.5])


def test_rpart_rejects_interaction_terms():
    with pytest.raises(TidytreeError, match="interaction 'x:z'"):
        rpart("y ~ x * z", STEP_DATA.assign(z=1))
