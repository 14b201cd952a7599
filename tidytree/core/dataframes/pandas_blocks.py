"""Direct access to the arrays of a DataFrame. No other module uses pandas' private attributes.

The public API creates a Series per column, which on wide data takes longer than fitting a tree.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from tidytree.core.arrays import Floats


class BlockView:
    """The arrays of selected columns. ``view[i]`` is the array of column ``column_indices[i]``.

    Parameters
    ----------
    data
        The DataFrame.
    column_indices
        The positions in `data` of the selected columns.

    Attributes
    ----------
    block_indices
        The index of the pandas block that stores each selected column.
    numeric_dtypes
        The dtype of each of those blocks that is a numpy array of numbers, by block index.
    """

    def __init__(self, data: pd.DataFrame, column_indices: Sequence[int]) -> None:
        manager, indices = data._mgr, np.array(column_indices, dtype=np.int64)
        self._blocks, self._block_offsets = manager.blocks, manager.blklocs[indices].tolist()
        self.block_indices: list[int] = manager.blknos[indices].tolist()
        self.numeric_dtypes = {
            block_index: values.dtype
            for block_index in set(self.block_indices)
            if isinstance(values := self._blocks[block_index].values, np.ndarray)
            and values.dtype.kind in "fiu"
        }

    def __getitem__(self, index: int) -> Any:
        return self._blocks[self.block_indices[index]].iget(self._block_offsets[index])

    def to_numeric_matrix(self) -> Floats:
        """Copy the columns of numeric blocks to a matrix of shape (column_count, row_count)."""
        numeric_mask = list(map(self.numeric_dtypes.__contains__, self.block_indices))
        if len(self.numeric_dtypes) == 1:
            (block_index,) = self.numeric_dtypes
            offsets = list(compress(self._block_offsets, numeric_mask))
            return np.ascontiguousarray(self._blocks[block_index].values[offsets], dtype=np.float64)
        arrays = [self[index] for index in compress(range(len(numeric_mask)), numeric_mask)]
        return np.array(arrays, dtype=np.float64)
