"""Validation of new data against the schema of the training data."""

from collections.abc import Hashable
from itertools import compress
from operator import is_not
from typing import Literal

import numpy as np

from tidytree.core.columns import Column, ColumnType
from tidytree.core.dataframes.conversion import require_columns
from tidytree.core.dataframes.data_quality import format_level_hint
from tidytree.core.errors import (
    TidytreeTypeError,
    TidytreeValueError,
    emit_warning,
    format_count,
    format_list,
)
from tidytree.core.table import Schema, Table
from tidytree.core.times import cast_dates, parse_iso_dates


def validate_schema(
    table: Table, schema: Schema, caller: str, unseen: Literal["missing", "error", "keep"]
) -> Table:
    """Return the columns of `table` with the order and types of `schema`. Levels match by label.

    A date may be ISO 8601 text, because JSON has no dates.

    `unseen` is the policy for a level that is not in `schema`: ``"missing"`` replaces it with a
    missing value and warns, ``"error"`` raises, and ``"keep"`` appends it to the trained levels.
    """
    if list(schema) != list(table.columns):
        require_columns(schema, table.columns, caller)
        table = table.select_columns(schema)
    changed_mask = map(is_not, table.schema.values(), schema.values(), strict=True)
    converted, type_mismatches, unseen_descriptions = {}, [], []
    for name in compress(schema, changed_mask):
        column, trained_type = table[name], schema[name]
        if trained_type.kind == "date" and _has_text_values(column):
            column = parse_iso_dates(column, name, caller)
        if column.type == trained_type and trained_type.kind != "date":
            converted[name] = Column(column.values, trained_type)
        elif not _is_convertible(column, trained_type):
            type_mismatches.append(_format_type_mismatch(name, column.type, trained_type))
        elif trained_type.is_factor:
            converted[name], unseen_levels, row_count = _recode_levels(
                column, trained_type, keep_unseen=unseen == "keep"
            )
            if unseen_levels and unseen != "keep":
                unseen_descriptions.append(
                    f"{name!r} has {format_list(unseen_levels)} in {format_count(row_count, 'row')}"
                    + format_level_hint(unseen_levels, trained_type.levels)
                )
        elif column.type.is_factor:
            # A factor is convertible to another kind only if all its values are missing.
            converted[name] = Column(np.full(len(column), np.nan), trained_type)
        elif trained_type.kind == "date":
            converted[name] = cast_dates(column, trained_type)
        else:
            converted[name] = Column(column.values, trained_type)
    if type_mismatches:
        raise TidytreeTypeError(
            f"{caller} needs the column types of the training data, but "
            f"{'; '.join(type_mismatches)}.\nApply the same conversions as to the training data."
        )
    if unseen_descriptions:
        message = (
            f"{caller} found levels that are not in the training data: "
            f"{'; '.join(unseen_descriptions)}."
        )
        if unseen == "error":
            raise TidytreeValueError(f"{message}\nAdd step_novel() to a recipe to accept them.")
        emit_warning(f"{message} They are treated as missing.")
    return table.assign_columns(converted) if converted else table


def _is_convertible(column: Column, trained_type: ColumnType) -> bool:
    """Return whether `column` can have `trained_type`. An all-missing column can have any type."""
    actual_type = column.type
    if trained_type.is_factor:
        has_text_levels = actual_type.is_factor and _has_text_levels(actual_type)
        is_compatible = has_text_levels == _has_text_levels(trained_type) or not trained_type.levels
    elif trained_type.kind == "boolean" and actual_type.kind == "number":
        is_compatible = bool((np.isin(column.values, (0, 1)) | column.get_missing_mask()).all())
    else:
        zones_match = (actual_type.zone is None) == (trained_type.zone is None)
        is_compatible = actual_type.kind == trained_type.kind and zones_match
    return is_compatible or bool(column.get_missing_mask().all())


def _has_text_values(column: Column) -> bool:
    return _has_text_levels(column.type) and not column.get_missing_mask().all()


def _has_text_levels(column_type: ColumnType) -> bool:
    return any(isinstance(level, str) for level in column_type.levels)


def _format_type_mismatch(name: str, actual_type: ColumnType, trained_type: ColumnType) -> str:
    if actual_type.kind == trained_type.kind == "date":
        article = "no" if actual_type.zone is None else "a"
        return f"{name!r} has {article} time zone, unlike in training"
    if actual_type.is_factor and trained_type.is_factor:
        return (
            f"{name!r} has the labels {format_list(actual_type.levels, max_items=3)} "
            f"but had {format_list(trained_type.levels, max_items=3)}"
        )
    return f"{name!r} is {actual_type} but was {trained_type}"


def _recode_levels(
    column: Column, trained_type: ColumnType, keep_unseen: bool
) -> tuple[Column, list[Hashable], int]:
    """Return `column` with the codes of `trained_type`, its unseen levels and their row count.

    Unseen levels are appended to the trained levels if `keep_unseen`, and else become missing.
    """
    column = column.as_factor()
    levels = column.type.levels
    if levels == trained_type.levels:
        return Column(column.values, trained_type), [], 0
    # The last element maps the missing code, -1, to itself.
    code_map = np.concatenate([trained_type._find_codes(levels), [-1]])
    if np.count_nonzero(code_map < 0) == 1:
        return Column(code_map[column.values], trained_type), [], 0
    level_counts = np.bincount(column.values + 1, minlength=len(levels) + 1)[1:]
    unseen_codes = np.flatnonzero((code_map[:-1] < 0) & (level_counts > 0))
    unseen_levels = [levels[code] for code in unseen_codes]
    result_type = trained_type
    if keep_unseen and unseen_levels:
        code_map[unseen_codes] = len(trained_type.levels) + np.arange(len(unseen_codes))
        dtype = None if trained_type.is_categorical else trained_type.dtype
        all_levels = (*trained_type.levels, *unseen_levels)
        result_type = ColumnType(trained_type.kind, all_levels, dtype=dtype)
    unseen_row_count = int(level_counts[unseen_codes].sum())
    return Column(code_map[column.values], result_type), unseen_levels, unseen_row_count
