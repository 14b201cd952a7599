"""Conversion of a recipe's result to a DataFrame."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

from tidytree.core.column_matrix import get_name_indices
from tidytree.core.columns import Column
from tidytree.core.dataframes.conversion import get_column_names
from tidytree.core.dataframes.pandas_blocks import BlockView
from tidytree.core.table import Table
from tidytree.recipes.computations import MatrixComputation
from tidytree.recipes.execution_plan import Stage
from tidytree.recipes.operations import Operation


def build_baked_frame(
    names: Sequence[str],
    table: Table,
    computed_names: Collection[str],
    source: pd.DataFrame,
    stages: Iterable[Stage] = (),
) -> pd.DataFrame:
    """Return the columns `names`: those in `computed_names` from `table`, the rest from `source`.

    The result has the rows of `table`, and the index of `source` unless some rows are synthetic.
    It shares no memory with `source`, and with `table` only the matrices that `stages` created.
    """
    source_names = get_column_names(source)
    source_indices = get_name_indices(source_names)
    source_arrays = BlockView(source, range(len(source_names)))
    row_indices, row_count = table.row_indices, len(table)
    has_synthetic_rows = bool((row_indices < 0).any())
    has_source_rows = row_count == len(source) and (row_indices[1:] > row_indices[:-1]).all()

    def get_array(name: str) -> Any:
        if name in computed_names or (has_synthetic_rows and name in table.columns):
            return _convert_column(table[name])
        values = source_arrays[source_indices[name]]
        if has_synthetic_rows or not has_source_rows:
            array = pd.Series(values, dtype=values.dtype, copy=False).array
            return array.take(row_indices, allow_fill=has_synthetic_rows)
        return values if isinstance(values, np.ndarray) else values.copy()

    positions, blocks = dict(get_name_indices(names)), list[tuple[Any, list[int]]]()
    for matrix, matrix_names in _find_matrices(stages, table, positions):
        blocks.append((matrix, list(map(positions.pop, matrix_names))))
    arrays_by_dtype = defaultdict[np.dtype, dict[int, Any]](dict)
    for name, position in positions.items():
        array = get_array(name)
        if isinstance(array, np.ndarray) or type(array) is pd.arrays.NumpyExtensionArray:
            array = np.asarray(array)
            arrays_by_dtype[array.dtype][position] = array
        else:
            blocks.append((array, [position]))
    blocks += [(np.stack([*arrays.values()]), [*arrays]) for arrays in arrays_by_dtype.values()]

    index: pd.Index = pd.RangeIndex(row_count)
    if not has_synthetic_rows:
        index = source.index.view() if has_source_rows else source.index.take(row_indices)
    labels = dict(zip(source_names, source.columns.tolist(), strict=True))
    return create_dataframe_from_blocks(  # type: ignore[no-any-return]
        [(values, np.array(placement, np.intp)) for values, placement in blocks],
        index,
        pd.Index([labels.get(name, name) for name in names]),
    )


def _find_matrices(
    stages: Iterable[Stage], table: Table, names: Collection[str]
) -> Iterator[tuple[Any, Sequence[str]]]:
    """Yield each matrix of `stages` whose rows are all among `names` of `table`, and its names."""
    last_writers: dict[str, Operation] = {}
    for stage in stages:
        if stage.row_change:
            last_writers.clear()
        for operation in stage.operations:
            last_writers.update(dict.fromkeys(operation.output_names, operation))
    for operation in dict.fromkeys(last_writers.values()):
        outputs = operation.output_names
        if isinstance(operation.compute, MatrixComputation) and all(
            name in names and last_writers[name] is operation for name in outputs
        ):
            # Pickling replaces the views of the matrix with separate arrays.
            matrix = table[outputs[0]].values.base
            if isinstance(matrix, np.ndarray) and matrix.shape == (len(outputs), len(table)):
                yield matrix, outputs


def _convert_column(column: Column) -> Any:
    # Floats are copied into one block, so to_pandas() would copy them twice.
    dtype = column.type.dtype
    is_float = column.type.kind == "number" and (dtype is None or dtype.kind == "f")
    if is_float:
        return column.values
    array = column.to_pandas()
    # A Series infers the dtype `str` for Python strings.
    return pd.Series(array).array if type(array) is pd.arrays.NumpyExtensionArray else array
