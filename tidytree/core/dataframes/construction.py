"""Fast construction of the DataFrames that small, frequent calls return."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

# Below this row count, copying float columns into one block is faster than one block per column.
_SINGLE_BLOCK_ROW_LIMIT = 5_000
_LABEL_ARRAY_TYPES = (pd.Categorical, pd.arrays.ArrowStringArray, pd.arrays.StringArray)


def build_frame[F: pd.DataFrame](
    frame_class: type[F], columns: Mapping[str, Any], index: pd.Index | None = None
) -> F:
    """Return a `frame_class` with `index` that takes ownership of the arrays in `columns`."""
    arrays, labels = list(columns.values()), _get_column_labels(tuple(columns)).view()
    if (block := _create_block(arrays)) is not None:
        if frame_class is pd.DataFrame and index is not None:
            # The constructor takes four times as long, which matters when predicting one record.
            blocks = [(block, np.arange(len(arrays)))]
            return create_dataframe_from_blocks(blocks, index.view(), labels)  # type: ignore[no-any-return]
        if isinstance(block, np.ndarray):
            return frame_class(block.T, index, labels, copy=False)
    frame = frame_class(dict(enumerate(arrays)), index, copy=False)
    frame.columns = labels
    return frame


def _create_block(arrays: list[Any]) -> Any:
    """Return `arrays` as the values of one pandas block, or None if they need several."""
    first = arrays[0]
    if len(first) < _SINGLE_BLOCK_ROW_LIMIT and all(map(_is_float_array, arrays)):
        return np.array(arrays)
    if len(arrays) > 1:
        return None
    if isinstance(first, np.ndarray) and first.dtype.kind in "iub":
        return first[None]
    return first if isinstance(first, _LABEL_ARRAY_TYPES) else None


def _is_float_array(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == np.float64


@lru_cache(maxsize=64)
def _get_column_labels(names: tuple[str, ...]) -> pd.Index:
    """Return `names` as an index. Inferring its dtype would take half of `build_frame`'s time."""
    return pd.Index(names)
