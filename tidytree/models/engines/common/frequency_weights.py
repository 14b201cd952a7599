"""Frequency weights for the engines that draw bootstrap samples."""

import numpy as np
from attrs import evolve

from tidytree.core.errors import TidytreeValueError
from tidytree.core.preprocessor import Design
from tidytree.models.engine import FitContext

_MAX_TOTAL_FREQUENCY = 10_000_000


def expand_frequency_weights(design: Design, context: FitContext) -> Design:
    """Return the rows that the frequency weights of `design` count, so that trees sample those."""
    if not context.has_frequency_weights or design.weights is None or (design.weights % 1).any():
        return design
    if (total := design.weights.sum()) > max(_MAX_TOTAL_FREQUENCY, len(design.weights)):
        raise TidytreeValueError(
            f"{context.caller} can grow a forest on frequency weights that sum to at most "
            f"{_MAX_TOTAL_FREQUENCY:,}, not {total:,.0f}.\n"
            "Divide them by a common factor and round them, or use kind='importance'."
        )
    row_indices = np.arange(len(design.weights)).repeat(design.weights.astype(np.int64))
    return evolve(design.take_rows(row_indices), weights=None)
