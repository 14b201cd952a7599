"""Class probabilities: the ``prior`` option, the softmax and the most probable level."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np

from tidytree.core.arrays import Floats
from tidytree.core.columns import Column, ColumnType
from tidytree.core.errors import TidytreeValueError
from tidytree.core.parameters.argument_types import validate_positive
from tidytree.core.predictions import Predictions
from tidytree.core.validation import validate_instance

_PRIOR_SUM_TOLERANCE = 1e-5


def _validate_priors(value: Any, name: str, caller: str) -> Any:
    """Return `value` unchanged if it holds positive probabilities that sum to 1, or raise."""
    validate_instance(value, Iterable, name, caller, "a list with one probability per class")  # type: ignore[type-abstract]
    total = sum(validate_positive(prior, f"each value of {name}", caller) for prior in value)
    if abs(total - 1) > _PRIOR_SUM_TOLERANCE:
        raise TidytreeValueError(f"{caller} needs {name} to sum to 1, not {total:g}.")
    return value


type ClassPriors = Annotated[Sequence[float], _validate_priors]


def compute_softmax(scores: Floats) -> Floats:
    """Return probabilities from unnormalized log probabilities, both of shape (rows, classes)."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def predict_most_probable_level(probabilities: Floats, outcome_type: ColumnType) -> Predictions:
    """Predict from `probabilities` of shape (rows, levels). The first of tied levels wins."""
    return Predictions(Column(probabilities.argmax(axis=1), outcome_type), probabilities)
