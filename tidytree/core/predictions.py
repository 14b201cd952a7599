"""Predictions as arrays, and their conversion to result columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from attrs import frozen

from tidytree.core.arrays import Floats, Ints
from tidytree.core.columns import Column, ColumnType
from tidytree.core.dataframes.construction import build_frame
from tidytree.core.dataframes.conversion import get_column_names
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.rcompat.collation import format_level
from tidytree.core.validation import validate_choice


@frozen(eq=False)
class Predictions:
    """The predictions of a model for a set of rows.

    Parameters
    ----------
    estimate
        Numbers, or a factor with the levels of the outcome. A row without a prediction has a
        missing value.
    probabilities
        Class probabilities of shape (row_count, level_count). None in regression, and if they
        were not requested.
    """

    estimate: Column
    probabilities: Floats | None = None

    def scatter_rows(self, row_indices: Ints, row_count: int) -> Predictions:
        """Return these predictions within a larger set of rows, in which the others are missing.

        Parameters
        ----------
        row_indices
            The index in the result of each prediction.
        row_count
            The number of rows in the result.
        """
        is_ascending = not np.count_nonzero(row_indices[1:] <= row_indices[:-1])
        if len(row_indices) == row_count and is_ascending:
            return self
        values = np.full(row_count, -1 if self.estimate.type.is_factor else np.nan)
        values[row_indices] = self.estimate.values
        probabilities = None
        if self.probabilities is not None:
            probabilities = np.full((row_count, self.probabilities.shape[1]), np.nan)
            probabilities[row_indices] = self.probabilities
        return Predictions(Column(values, self.estimate.type), probabilities)

    def to_columns(self, type: str = "all") -> dict[str, Any]:
        """Return the result columns by name, such as ``.pred_class``.

        Parameters
        ----------
        type
            ``"prob"`` for the probabilities, ``"all"`` for the estimate and the probabilities,
            or another prediction type for the estimate alone.
        """
        columns = {}
        if type != "prob":
            name = ".pred_class" if self.estimate.type.is_factor else ".pred"
            columns[name] = self.estimate.to_pandas()
        if type in ("prob", "all") and self.probabilities is not None:
            names = get_probability_names(self.estimate.type)
            columns.update(zip(names, self.probabilities.T, strict=True))
        return columns


def get_probability_names(outcome_type: ColumnType) -> list[str]:
    """Return the name of the probability column for each level of `outcome_type`."""
    return [f".pred_{format_level(level)}" for level in outcome_type.levels]


def resolve_prediction_type(
    requested_type: str | None,
    outcome_type: ColumnType,
    caller: str,
    extra_types: tuple[str, ...] = (),
) -> str:
    """Return `requested_type` if it is valid for `outcome_type` or is one of `extra_types`.

    None selects ``"class"`` for a factor outcome, and otherwise ``"numeric"``.
    """
    types = ("class", "prob") if outcome_type.is_factor else ("numeric",)
    if requested_type is None:
        return types[0]
    return validate_choice(requested_type, "type", caller, types + extra_types)


def prepend_predictions(
    columns: Mapping[str, Any], data: pd.DataFrame, caller: str
) -> pd.DataFrame:
    """Return `data` with `columns` before its own, which must have other names."""
    if name_conflicts := [name for name in get_column_names(data) if name in columns]:
        raise TidytreeValueError(
            f"{caller} would add {format_list(name_conflicts)}, which the data already has.\n"
            "Drop or rename the earlier predictions."
        )
    return pd.concat([build_frame(pd.DataFrame, columns, data.index), data], axis=1)
