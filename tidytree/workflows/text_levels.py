"""The levels of text columns in a resample, which must come from its analysis rows alone."""

from itertools import compress

import numpy as np
from attrs import evolve

from tidytree.core.columns import Column
from tidytree.core.dataframes.schema_validation import validate_schema
from tidytree.core.errors import emit_warning, format_count
from tidytree.core.table import Table


def drop_unused_text_levels(table: Table, outcome_name: str | None = None) -> Table:
    """Return `table` as if its text columns, except `outcome_name`, were read from its own rows."""
    recoded = {}
    for name, column in table.get_non_numeric_columns().items():
        if not column.type.is_factor or column.type.is_categorical or name == outcome_name:
            continue
        levels = column.type.levels
        used_mask = np.bincount(column.values + 1, minlength=len(levels) + 1)[1:] > 0
        if not used_mask.all():
            # The last element maps the missing code, -1, to itself.
            code_map = np.append(np.cumsum(used_mask) - 1, -1)
            column_type = evolve(column.type, levels=tuple(compress(levels, used_mask.tolist())))
            recoded[name] = Column(code_map[column.values], column_type)
    return table.assign_columns(recoded) if recoded else table


def replace_unseen_levels(
    predictors: Table, training: Table, takes_missing: bool, caller: str
) -> Table:
    """Replace the levels of the assessment `predictors` that the `training` predictors lack.

    They become missing if the engine `takes_missing` values. For another engine, `predict` would
    raise an error. They then become the reference level, so that every row is still scored.
    """
    replaced = {}
    for name, trained in training.get_non_numeric_columns().items():
        if not trained.type.is_factor or predictors[name].type is trained.type:
            continue
        column = validate_schema(predictors, {name: trained.type}, caller, unseen="keep")[name]
        unseen_mask = column.values >= len(trained.type.levels)
        replacement_code = -1 if takes_missing else 0
        if not takes_missing and unseen_mask.any():
            emit_warning(
                f"{caller} predicted {format_count(int(unseen_mask.sum()), 'row')} with the "
                f"reference level of {name!r}, because the analysis rows lack the actual level. "
                "Add step_other() or step_novel() to a recipe to predict such rows in new data."
            )
        codes = np.where(unseen_mask, replacement_code, column.values)
        replaced[name] = Column(codes, trained.type)
    return predictors.assign_columns(replaced) if replaced else predictors
