"""The data that a recipe was declared on, and the kinds of its columns."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd
from attrs import frozen
from pandas.api.types import infer_dtype

from tidytree.core.dataframes.conversion import get_column_names, read_array
from tidytree.core.dataframes.pandas_blocks import BlockView
from tidytree.core.errors import TidytreeError, TidytreeTypeError, format_list
from tidytree.core.table import Table


@frozen(eq=False)
class TemplateData:
    """A snapshot of the user's data, shared by every recipe derived from one `recipe` call."""

    frame: pd.DataFrame

    @cached_property
    def kinds(self) -> frozendict[str, str]:
        """The kind of each column that can be converted to a `Column`."""
        names = get_column_names(self.frame)
        arrays = BlockView(self.frame, range(len(names)))
        kinds = {name: _infer_kind(arrays[index]) for index, name in enumerate(names)}
        return frozendict({name: kind for name, kind in kinds.items() if kind})


def _infer_kind(array: Any) -> str | None:
    """Return the column kind of `array`, or None if it cannot be converted."""
    # Converting text sorts its levels, which is slow for a high-cardinality column.
    if array.dtype.kind not in "fiu" and infer_dtype(array) == "string":
        return "factor"
    try:
        return read_array(array, "", "").type.kind
    except TidytreeError:
        return None


def require_converted_columns(names: Iterable[str], table: Table, caller: str) -> None:
    """Raise an error if any of `names` is a pass-through column, which `table` does not contain."""
    if unconverted_names := [name for name in names if name not in table.columns]:
        raise TidytreeTypeError(
            f"{caller} cannot use {format_list(unconverted_names)}: a column must contain only "
            "booleans, only text, only dates, or only numbers that remain distinct as floats.\n"
            "Convert it with pd.to_numeric() or .astype(str), or assign it another role with "
            "update_role()."
        )
