"""The `tune()` placeholder, and the arguments that are marked with it."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from attrs import frozen

from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.parameters.parameter import Parameter
from tidytree.core.validation import validate_instance


@frozen(repr=False)
class Placeholder:
    """The value of an argument that is marked with `tune()`.

    Parameters
    ----------
    id
        The name of the parameter in grids and results, or ``""`` for the argument's name.
    """

    id: str = ""

    def __repr__(self) -> str:
        return f"tune({self.id!r})" if self.id else "tune()"


def tune(id: str = "") -> Any:
    """Mark an argument of a model or a step for tuning, as by `Workflow.tune_grid`.

    Parameters
    ----------
    id
        The name of the parameter in grids and results. The default is the argument's name.
    """
    return Placeholder(validate_instance(id, str, "id", "tune()", "a name"))


@frozen
class TunableArgument:
    """An argument that is marked with `tune()`.

    Parameters
    ----------
    id
        The name of its column in a grid.
    name
        The name of the argument.
    owner
        The model or step that has the argument, such as ``"decision_tree"``.
    parameter
        The default tuning range, or None if the owner declares none.
    """

    id: str
    name: str
    owner: str
    parameter: Parameter | None = None


def reject_tunable_arguments(arguments: Sequence[TunableArgument], caller: str) -> None:
    """Raise an error unless `arguments`, those that are still marked with `tune()`, is empty."""
    if arguments:
        ids = format_list(argument.id for argument in arguments)
        raise TidytreeValueError(
            f"{caller} needs a value for {ids}, which is still set to tune().\n"
            "Select values with tune_grid() and select_best(), then call finalize_workflow(); "
            "or replace tune() with a value."
        )


def extract_parameter_values(
    parameters: pd.DataFrame | Mapping[str, Any], arguments: Sequence[TunableArgument], caller: str
) -> dict[str, Any]:
    """Return the values by id in `parameters`, a one-row DataFrame or a mapping.

    Raise an error unless there is a value for each of `arguments`.
    """
    if isinstance(parameters, pd.DataFrame):
        if len(parameters) != 1:
            raise TidytreeValueError(
                f"{caller} needs one row of parameters, not {len(parameters):,}.\n"
                "Select one with select_best()."
            )
        values = {str(name): column.tolist()[0] for name, column in parameters.items()}
    else:
        validate_instance(parameters, Mapping, "parameters", caller, "a table or a dict")  # type: ignore[type-abstract]
        values = dict(parameters)
    ids = [argument.id for argument in arguments]
    if missing_ids := [id for id in ids if id not in values]:
        raise TidytreeValueError(
            f"{caller} got no value for {format_list(missing_ids)}; it got {format_list(values)}.\n"
            f"The tunable parameters are {format_list(ids)}."
        )
    return values
