"""Validation of a grid against a workflow, and R's ``.config`` name for each candidate."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from typing import Any

import pandas as pd

from tidytree.core.dataframes.conversion import as_frame, get_column_names
from tidytree.core.errors import (
    TidytreeTypeError,
    TidytreeValueError,
    emit_warning,
    format_count,
    format_list,
)
from tidytree.tuning.grids import validate_grid_size
from tidytree.tuning.protocol import Candidate, Tunable, list_parameter_ids

type GridTable = pd.DataFrame | Mapping[str, Sequence[Any]]


def parse_grid(workflow: Tunable, grid: GridTable, caller: str) -> dict[str, Candidate]:
    """Validate `grid` against `workflow`; return its distinct rows, in order, by config."""
    parameter_ids = list_parameter_ids(workflow)
    rows = [
        frozendict(zip(parameter_ids, row, strict=True))
        for row in _read_grid_rows(grid, parameter_ids, caller)
    ]
    candidates = list({get_candidate_key(row, parameter_ids): row for row in rows}.values())
    if duplicate_count := len(rows) - len(candidates):
        emit_warning(
            f"{caller} removed {format_count(duplicate_count, 'duplicate row')} from the grid."
        )
    return dict(zip(format_config_names(workflow, candidates), candidates, strict=True))


def get_candidate_key(candidate: Candidate, parameter_ids: Iterable[str]) -> tuple[Hashable, ...]:
    """Return the values of `candidate` for `parameter_ids` as a hashable key.

    An unhashable value, such as a list or a dict, is represented by its repr.
    """
    values = (candidate[parameter_id] for parameter_id in parameter_ids)
    return tuple(value if isinstance(value, Hashable) else repr(value) for value in values)


def format_config_names(workflow: Tunable, candidates: Sequence[Candidate]) -> list[str]:
    """Return the ``.config`` name of each of `candidates`, such as ``pre0_mod03_post0``.

    The distinct value combinations of each stage of `workflow` are numbered from 1 in ascending
    order. A stage without tuning parameters has the number 0.
    """
    arguments_by_stage = workflow._group_tunable_arguments()
    labels_by_stage = []
    for stage in ("pre", "mod", "post"):
        parameter_ids = [argument.id for argument in arguments_by_stage.get(stage, ())]
        keys = [get_candidate_key(candidate, parameter_ids) for candidate in candidates]
        distinct_keys = sorted(dict.fromkeys(keys), key=lambda key: [*map(_get_sort_key, key)])
        digit_count = len(str(len(distinct_keys)))
        label_by_key = {
            key: stage + str(number).zfill(digit_count)
            for number, key in enumerate(distinct_keys, 1 if parameter_ids else 0)
        }
        labels_by_stage.append([label_by_key[key] for key in keys])
    return ["_".join(labels) for labels in zip(*labels_by_stage, strict=True)]


def _get_sort_key(value: object) -> tuple[float, str]:
    """Return a key that sorts numbers first, by value, and other values by their text."""
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value))


def _read_grid_rows(
    grid: GridTable, parameter_ids: Sequence[str], caller: str
) -> list[tuple[Any, ...]]:
    """Return the rows of `grid` as tuples of Python values, in the order of `parameter_ids`."""
    columns = _read_grid_columns(grid, caller)
    mismatches = []
    if missing_names := [name for name in parameter_ids if name not in columns]:
        mismatches.append(f"is missing {format_list(missing_names)}")
    if extra_names := [name for name in columns if name not in parameter_ids]:
        mismatches.append(f"has {format_list(extra_names)}, which no tune() refers to")
    if mismatches:
        raise TidytreeValueError(
            f"{caller} got a grid that {' and '.join(mismatches)}.\n"
            f"Pass one column for each tuning parameter: {format_list(parameter_ids)}."
        )
    if not validate_grid_size(len(columns[parameter_ids[0]]), caller):
        raise TidytreeValueError(f"{caller} got a grid with no rows.\nAdd at least one candidate.")
    values = (pd.Series(columns[name], dtype=object).tolist() for name in parameter_ids)
    return list(zip(*values, strict=True))


def _read_grid_columns(grid: GridTable, caller: str) -> Mapping[str, Any]:
    """Return the columns of `grid` by name, after validating its type and column lengths."""
    if isinstance(grid, Mapping):
        lengths = [
            len(column)
            for column in grid.values()
            if isinstance(column, Sized) and not isinstance(column, str)
        ]
        if len(lengths) < len(grid) or len(set(lengths)) > 1:
            raise TidytreeValueError(
                f"{caller} needs the columns of grid to be lists of equal length, with one row for "
                "each candidate.\nFor every combination of values, use grid_regular()."
            )
        return grid
    if not isinstance(grid, pd.DataFrame) and not hasattr(grid, "to_pandas"):
        raise TidytreeTypeError(
            f"{caller} needs grid to be a number of candidates or a table of candidates, such as "
            f"the result of grid_regular(), not a {type(grid).__name__}."
        )
    frame = as_frame(grid, caller)
    return {name: frame.iloc[:, index] for index, name in enumerate(get_column_names(frame))}
