"""The step that adds values from earlier rows. It is the only one that is not row-wise."""

from collections.abc import Collection, Hashable, Sequence
from typing import Annotated, Any, override

import numpy as np
from attrs import frozen
from pandas.api.types import is_list_like

from tidytree.core.arrays import Ints
from tidytree.core.columns import Column
from tidytree.core.errors import (
    TidytreeError,
    TidytreeValueError,
    emit_warning,
    format_count,
    format_list,
)
from tidytree.core.expressions import as_expression
from tidytree.core.selectors import Columns
from tidytree.core.storable import require, storable
from tidytree.core.table import Schema
from tidytree.core.validation import validate_integer
from tidytree.recipes.computations import Computation
from tidytree.recipes.operations import Learned, Operation
from tidytree.recipes.training_data import TrainingData

_SHIFT_HINT = 'Compute the lag in the data before splitting it, as in data["x"].shift(1).'


def _validate_lags(value: Any, name: str, caller: str) -> tuple[int, ...]:
    """Return one positive integer or several as a tuple without duplicates."""
    lags = value if is_list_like(value) else [value]
    return tuple({validate_integer(lag, name, caller, 1): None for lag in lags})


def step_lag(
    training: TrainingData,
    *columns: Columns,
    lag: Annotated[int | Sequence[int], _validate_lags] = (1,),
    prefix: str = "lag_",
    default: Hashable = None,
    keep_original_cols: bool = True,
) -> Learned:
    """Add columns with the values of earlier rows, named like ``lag_1_sales``.

    As in R, the rows must be in order, and each call lags only the rows that it is given: include
    the preceding rows in new data. A workflow rejects a lag of its outcome, and resamples whose
    rows are not consecutive. It also rejects permutation importance and `plot_regions`, which
    combine unrelated rows. For those, compute the lags in the data with `pandas.Series.shift`.

    Parameters
    ----------
    lag
        The number of rows to look back, or several such numbers.
    prefix
        The prefix of the new names.
    default
        The value in the first rows, which have no predecessor; by default, a missing value.
    keep_original_cols
        Whether to keep the selected columns.
    """
    selected, lags = training.select_columns(columns), _validate_lags(lag, "lag", training.caller)
    fill_values = {name: _encode_default(default, column) for name, column in selected.items()}
    training.reject_columns(
        (name for name, value in fill_values.items() if value is None),
        f"cannot use default={default!r} for {{}}",
        "Pass a value of the column's type, or an existing level.",
    )
    operations = [
        Operation(
            (name,),
            tuple(f"{prefix}{count}_{name}" for count in lags),
            _Lags(lags, fill_value, f"{training.caller} on {name!r}"),
            is_row_wise=False,
        )
        for name, fill_value in fill_values.items()
        if lags and fill_value is not None
    ]
    return Learned(operations, removed_names=() if keep_original_cols else list(selected))


def reject_outcome_lags(outcome_inputs: Collection[str], caller: str) -> None:
    """Raise an error if there are any `outcome_inputs`, the outcomes that predictors read."""
    if outcome_inputs:
        raise TidytreeValueError(
            f"{caller} cannot use step_lag() on the outcome ({format_list(outcome_inputs)}), "
            f"which is absent from new data.\n{_SHIFT_HINT}"
        )


def require_consecutive_rows(row_indices: Ints, caller: str) -> None:
    """Raise an error unless each of the training `row_indices` follows the previous one."""
    if (np.diff(row_indices) != 1).any():
        raise TidytreeValueError(
            f"{caller} cannot use step_lag(), because the training rows are not consecutive rows "
            f"of the data.\n{_SHIFT_HINT} Or split it in order, as sliding_window() does."
        )


def _encode_default(default: Hashable, column: Column) -> float | None:
    """Return `default` as a number or a code of `column`, or None if it has another type."""
    try:
        constant: Any = as_expression(default)
    except TidytreeError:
        return None
    if np.isnan(constant.value):
        return -1 if column.type.is_factor else np.nan
    if column.type.is_factor:
        return column.type.levels.index(default) if default in column.type.levels else None
    return constant.value if constant.type.kind == column.type.kind else None


@storable("recipe_lags")
@frozen(eq=False)
class _Lags(Computation):
    """One column shifted by each of `lags`. The first rows get the number or code `fill_value`."""

    lags: tuple[int, ...]
    fill_value: float
    caller: str

    @override
    def __call__(self, *columns: Column) -> Sequence[Column]:
        (column,) = columns
        if 0 < len(column) <= max(self.lags):
            emit_warning(
                f"{self.caller} has only {format_count(len(column), 'row')}, so a lag of "
                f"{max(self.lags):,} has no values. Include the preceding rows in the data."
            )
        results = []
        for lag in self.lags:
            shifted = _shift_column(column, min(lag, len(column)))
            shifted.values[:lag] = self.fill_value
            results.append(shifted)
        return results

    @override
    def validate_inputs(self, schema: Schema) -> None:
        (column_type,) = schema.values()
        is_valid = not column_type.is_factor or self.fill_value in range(
            -1, len(column_type.levels)
        )
        require(is_valid, "fill_value must be the code of a level")
        require(min(self.lags) > 0, "lags must be positive")


def _shift_column(column: Column, lag: int) -> Column:
    """Return a copy of `column` that is rotated by `lag` rows."""
    # A subclass has further arrays, such as UTC offsets.
    if type(column) is Column:
        return Column(np.roll(column.values, lag), column.type)
    return column.take_rows(np.roll(np.arange(len(column)), lag))
