"""Parallel prediction with trees, on blocks of rows that fit in the processor's cache."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidytree.core.runtime.threads import get_thread_limit, map_threads, partition_rows
from tidytree.core.table import Table

# An ensemble's block is larger, because each block reloads every tree.
_MAX_VALUES_PER_BLOCK = 2**18
_MAX_VALUES_PER_ENSEMBLE_BLOCK = 2**19
_MIN_ROWS_PER_BLOCK = 2**13
_MIN_ROWS_PER_ENSEMBLE_BLOCK = 2**10
# Below this, starting threads takes more time than they save.
_MIN_VALUES_FOR_THREADING = 2**21
# Routing a row through a tree costs about as much as reading this many values.
_VALUES_PER_PATH = 32


def map_row_blocks[T: NDArray[Any]](
    function: Callable[[Table], T],
    predictors: Table,
    tree_count: int,
    variable_count: int | None = None,
) -> T:
    """Apply `function` to each block of rows of `predictors`, in parallel, and join the results.

    `function` routes its rows through `tree_count` trees, and returns an array with one row each.
    `variable_count` is the width of the matrix that it builds, if not that of `predictors`.
    """
    row_count, variable_count = len(predictors), variable_count or len(predictors.columns)
    cost_per_row = variable_count + _VALUES_PER_PATH * tree_count
    is_large = row_count * cost_per_row > _MIN_VALUES_FOR_THREADING
    block_size = (
        max(_MAX_VALUES_PER_BLOCK // variable_count, _MIN_ROWS_PER_BLOCK)
        if tree_count == 1
        else max(_MAX_VALUES_PER_ENSEMBLE_BLOCK // variable_count, _MIN_ROWS_PER_ENSEMBLE_BLOCK)
    )
    if is_large:
        block_size = min(block_size, -(-row_count // get_thread_limit()))
    if row_count <= block_size:
        return function(predictors)
    blocks = partition_rows(row_count, block_size)
    results = map_threads(lambda rows: function(predictors.take_rows(rows)), blocks, is_large)
    return np.concatenate(results)  # type: ignore[return-value]
