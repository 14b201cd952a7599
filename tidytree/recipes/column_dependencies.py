"""Conservative analysis, before training, of the columns that a step can read or modify."""

from collections.abc import Sequence

from tidytree.core.errors import TidytreeError
from tidytree.core.selectors import Columns, SelectorScope, resolve_columns
from tidytree.recipes.step import Step


def list_possible_inputs(step: Step, scope: SelectorScope) -> Sequence[str]:
    """Return the original columns in `scope` that `step` can read in addition to predictors."""
    selections = step.list_selections()
    if selections is None:
        return scope.names
    return [name for columns in selections for name in _resolve_original_columns(columns, scope)]


def can_modify_outcome(step: Step, outcome_name: str, scope: SelectorScope) -> bool:
    """Return whether `step` can modify the column `outcome_name` or create another outcome."""
    if step.changes_rows:
        return False
    if step.role == "outcome" or outcome_name in step.arguments:
        return True
    return step.has_selection and outcome_name in _resolve_original_columns(step.columns, scope)


def _resolve_original_columns(columns: Columns, scope: SelectorScope) -> Sequence[str]:
    """Resolve `columns` in `scope`, ignoring names that earlier steps create during training."""
    try:
        return resolve_columns(columns, scope, "", strict=False)
    except TidytreeError:
        return scope.names
