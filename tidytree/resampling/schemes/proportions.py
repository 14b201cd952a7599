"""Validation of the ``prop`` argument of two-way and three-way splits."""

from collections.abc import Sequence

import numpy as np

from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_count
from tidytree.core.validation import validate_number


def compute_training_size(prop: float, row_count: int, caller: str) -> int:
    """Return ``floor(prop * row_count)`` in floating point, as in R. Raise if a set is empty."""
    size = int(row_count * validate_number(prop, "prop", caller))
    if not 0 < size < row_count:
        raise create_empty_set_error(prop, format_count(row_count, "row"), caller)
    return size


def compute_sequential_proportions(prop: Sequence[float], caller: str) -> tuple[float, float]:
    """Convert `prop` to the training proportion of all rows and the validation one of the rest."""
    if np.shape(prop) != (2,):
        raise TidytreeTypeError(
            f"{caller} needs prop to be two proportions, such as (0.6, 0.2), not {prop!r}."
        )
    training, validation = (validate_number(value, "prop", caller, 0, 1) for value in prop)
    if not (training and validation and training + validation < 1):
        raise TidytreeValueError(
            f"{caller} needs two positive proportions that sum to less than 1, not prop={prop!r}.\n"
            "The remaining rows are the test set."
        )
    return training, validation / (1 - training)


def create_empty_set_error(prop: float, data_description: str, caller: str) -> TidytreeValueError:
    """Return the error for a `prop` that leaves one set of `data_description` without rows."""
    return TidytreeValueError(
        f"{caller} cannot split {data_description} at prop={prop:.10g}: one set would be empty.\n"
        "prop is a proportion between 0 and 1, such as 0.8, and each set needs at least 1 row."
    )
