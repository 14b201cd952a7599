"""Candidate selection: sort keys, the ordering by simplicity, and the selected row."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd
from attrs import frozen

from tidytree.core.errors import TidytreeValueError, format_list, suggest_names
from tidytree.core.parameters.parameter import Parameter
from tidytree.core.validation import validate_instance
from tidytree.tuning.protocol import Tunable

# Only for the return annotation of `SelectedCandidate.finalize_workflow`.
lazy from tidytree.workflows.workflow import Workflow


@frozen(repr=False)
class Descending:
    """A sort key for the parameter `name`, in descending order."""

    name: str

    def __repr__(self) -> str:
        return f"desc({self.name!r})"


def desc(name: str) -> Descending:
    """Sort by a parameter in descending order, as in ``desc("cost_complexity")``.

    Parameters
    ----------
    name
        The id of a tuned parameter.
    """
    return Descending(validate_instance(name, str, "name", "desc()", "a parameter id as a string"))


class SelectedCandidate(pd.DataFrame):
    """A one-row table of a candidate's parameters and ``.config``, which stores its workflow."""

    _metadata: ClassVar[list[str]] = ["_workflow"]
    _workflow: Any

    def finalize_workflow(self) -> Workflow:
        """Return the tuned workflow, with each `tune()` replaced by this candidate's value."""
        finalized: Workflow = self._workflow.finalize_workflow(self)
        return finalized


def create_selected_candidate(row: pd.DataFrame, workflow: Tunable) -> SelectedCandidate:
    """Bind the one-row table `row` to the `workflow` for which it was selected."""
    candidate = SelectedCandidate(row.reset_index(drop=True))
    candidate._workflow = workflow
    return candidate


def sort_by_simplicity(
    table: pd.DataFrame,
    keys: Sequence[str | Descending],
    parameters: Mapping[str, Parameter | None],
    caller: str,
) -> pd.DataFrame:
    """Stably sort the candidates in `table` by `keys`, simplest first.

    If `keys` is empty, each of `parameters` that declares a `simpler` direction is a key.
    """
    parameter_ids = list(parameters)
    if not keys:
        keys = [
            desc(parameter_id) if parameter.simpler == "larger" else parameter_id
            for parameter_id, parameter in parameters.items()
            if parameter and parameter.simpler
        ]
        if parameter_ids and not keys:
            raise TidytreeValueError(
                f"{caller} needs sort keys, because no order of simplicity is defined for "
                f"{format_list(parameter_ids)}.\nPass keys that sort the simplest candidate first, "
                f"such as {parameter_ids[0]!r} or desc({parameter_ids[0]!r})."
            )
    names = [key.name if isinstance(key, Descending) else key for key in keys]
    if unknown_names := [str(name) for name in names if name not in parameter_ids]:
        raise TidytreeValueError(
            f"{caller} cannot sort by {format_list(unknown_names)}, which is not a tuned parameter."
            f"\n{suggest_names(unknown_names, parameter_ids)} To specify a metric, use metric=."
        )
    ascending = [not isinstance(key, Descending) for key in keys]
    return table.sort_values(names, ascending=ascending, kind="stable") if names else table
