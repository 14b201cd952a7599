"""Conversion of polars and Arrow data to pandas, where their own ``to_pandas()`` alters it.

That method converts integers to floats if one is null, and lists levels by first appearance.
"""

from typing import Any

import pandas as pd
lazy import polars as pl
lazy import pyarrow as pa  # type: ignore[import-untyped]

from tidytree.core.rcompat.collation import get_collation_key


def convert_to_pandas(data: Any) -> Any:
    """Convert a table or a vector that has a ``to_pandas`` method. Return other `data` as is."""
    if isinstance(data, pd.DataFrame | pd.Series) or not hasattr(data, "to_pandas"):
        return data
    library = type(data).__module__.partition(".")[0]
    if library == "polars":
        if isinstance(data, pl.Series):
            return _convert_polars_frame(data.to_frame()).iloc[:, 0]
        return _convert_polars_frame(data)
    if library == "pyarrow":
        if isinstance(data, pa.Array | pa.ChunkedArray):
            return _convert_arrow_table(pa.table({"": data})).iloc[:, 0]
        return _convert_arrow_table(data)
    return data.to_pandas()


def _convert_polars_frame(data: Any) -> pd.DataFrame:
    # Arrow has no 128-bit integers.
    if wide_names := [
        name for name, dtype in data.schema.items() if dtype in (pl.Int128, pl.UInt128)
    ]:
        data = data.cast(dict.fromkeys(wide_names, pl.Decimal(38, 0)))
    frame: pd.DataFrame = data.to_pandas()
    for column in data.iter_columns():
        if column.dtype == pl.Categorical:
            # Categorical columns share one set of categories, so an unused one is not a level.
            frame[column.name] = _sort_levels(frame[column.name].cat.remove_unused_categories())
        elif column.dtype.is_integer() and column.has_nulls():
            frame[column.name] = _convert_nullable_integers(column.to_arrow())
    return frame


def _convert_arrow_table(table: Any) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(date_as_object=False)
    if not frame.columns.is_unique:
        return frame
    labels = {str(label): label for label in frame.columns}
    # A table that came from pandas has the level order that the user declared there.
    pandas_columns = (table.schema.pandas_metadata or {}).get("columns", ())
    declared_names = {
        item["name"] for item in pandas_columns if item["pandas_type"] == "categorical"
    }
    for field, column in zip(table.schema, table.columns, strict=True):
        if (label := labels.get(field.name)) is None or field.name in declared_names:
            continue
        if pa.types.is_dictionary(field.type) and not field.type.ordered:
            frame[label] = _sort_levels(frame[label].astype("category"))
        elif pa.types.is_integer(field.type) and column.null_count:
            frame[label] = _convert_nullable_integers(column)
    return frame


def _convert_nullable_integers(array: Any) -> Any:
    dtype = pd.UInt64Dtype() if array.type == pa.uint64() else pd.Int64Dtype()
    return array.to_pandas(types_mapper=lambda _: dtype).array


def _sort_levels(series: pd.Series) -> pd.Series:
    """Sort the categories of `series`, with text in R's collation order."""
    categories = series.cat.categories
    key = get_collation_key if categories.inferred_type == "string" else None
    return series.cat.reorder_categories(sorted(categories, key=key))
