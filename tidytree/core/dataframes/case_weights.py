"""Reading and validation of case weights."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tidytree.core.arrays import Floats
from tidytree.core.columns import Column
from tidytree.core.dataframes.arrow_conversion import convert_to_pandas
from tidytree.core.dataframes.conversion import as_frame, get_column_names, read_column, read_table
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_count
from tidytree.core.preprocessor import Preprocessor
from tidytree.core.table import Table

type Weights = str | int | ArrayLike | None


def read_weighted_table(
    data: pd.DataFrame, preprocessor: Preprocessor, weights: Weights, caller: str
) -> tuple[Table, Floats | None]:
    """Return the columns of `data` that `preprocessor` trains on, and the validated weights.

    `weights` is a column name, an array of shape (row_count,), or None.
    """
    data = as_frame(data, caller)
    names = get_column_names(data)
    if not isinstance(weights, str | int):
        table = read_table(data, preprocessor._resolve_inputs(names, caller), caller)
        return table, None if weights is None else _read_weight_array(weights, data, caller)
    weight_name = str(weights)
    weight_column = read_table(data, [weight_name], caller)[weight_name]
    weight_values = validate_case_weights(weight_column, weight_name, caller)
    available = [name for name in names if name != weight_name]
    inputs = preprocessor._resolve_inputs(available, caller, [weight_name])
    return read_table(data, inputs, caller), weight_values


def _read_weight_array(weights: ArrayLike, data: pd.DataFrame, caller: str) -> Floats:
    if isinstance(weights, pd.Series) and not weights.index.equals(data.index):
        raise TidytreeValueError(
            f"{caller} got weights whose index differs from the index of the data.\n"
            "Add them to the data as a column, and pass its name."
        )
    if np.shape(weights) != (len(data),):
        raise TidytreeValueError(
            f"{caller} needs a weight for each of {format_count(len(data), 'row')}, or a column "
            f"name; it got {format_count(np.size(weights), 'value')}."
        )
    column = read_column(pd.Series(convert_to_pandas(weights)), "weights", caller)
    return validate_case_weights(column, "weights", caller)


def validate_case_weights(column: Column, name: str, caller: str) -> Floats:
    """Return the values of `column`, named `name`, if they are all finite and non-negative."""
    if column.type.kind not in ("number", "boolean"):
        raise TidytreeTypeError(f"{caller} needs numeric weights, but {name!r} is {column.type}.")
    weights: Floats = column.values
    invalid_masks = {
        "missing": np.isnan(weights),
        "negative": weights < 0,
        "infinite": weights == np.inf,
    }
    problems = [
        format_count(int(mask.sum()), f"{problem} value")
        for problem, mask in invalid_masks.items()
        if mask.any()
    ]
    if problems:
        raise TidytreeValueError(
            f"{caller} needs weights of 0 or more, but {name!r} has {' and '.join(problems)}.\n"
            "Correct or drop those rows."
        )
    return weights
