"""The option ``monotone_constraints`` of the boosting engines."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np

from tidytree.core.arrays import Ints
from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_count, format_list
from tidytree.core.preprocessor import Design
from tidytree.core.validation import validate_integer
from tidytree.numerics.model_matrix import ModelMatrix

_NAME = "monotone_constraints"


def _validate_constraints(value: Any, name: str, caller: str) -> Any:
    """Return `value` as a mapping or a tuple of the directions -1, 0 and 1."""

    def validate_direction(direction: object) -> int:
        return validate_integer(direction, f"each value of {name}", caller, -1, 1)

    if isinstance(value, Mapping):
        return frozendict({key: validate_direction(item) for key, item in value.items()})
    # Both libraries also accept a list as text, such as "(1, 0, -1)".
    if isinstance(value, str) and re.fullmatch(r"[(\[]?(\s*[+-]?\d+\s*(,|\b))+\s*[)\]]?", value):
        value = map(int, re.findall(r"-?\d+", value))
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise TidytreeTypeError(
            f"{caller} needs {name} to be a dict such as {{'age': 1}}, not {value!r}."
        )
    return tuple(map(validate_direction, value))


type MonotoneConstraints = Annotated[Any, _validate_constraints]


def resolve_monotone_constraints(
    constraints: Mapping[str, int] | tuple[int, ...],
    design: Design,
    model_matrix: ModelMatrix,
    class_count: int,
    caller: str,
) -> Ints:
    """Return the direction of each column of `model_matrix`: -1, 1, or 0 if unconstrained.

    `constraints` has a direction for some predictors by name, or for every column in order.
    """
    directions = np.zeros(len(model_matrix.names), np.int64)
    if isinstance(constraints, Mapping):
        if unknown_names := [name for name in constraints if name not in design.predictors.columns]:
            raise TidytreeValueError(
                f"{caller} got {_NAME} for {format_list(unknown_names)}, but the predictors are "
                f"{format_list(design.predictors.columns)}."
            )
        for name, direction in constraints.items():
            if direction:
                _reject_factors([name], design, caller)
                column_indices = _find_main_effect(name, design, model_matrix, caller)
                # A boolean may have an indicator for False before the one for True.
                directions[column_indices] = -direction
                directions[column_indices[-1]] = direction
    elif len(constraints) != len(directions):
        raise TidytreeValueError(
            f"{caller} got {format_count(len(constraints), 'value')} in {_NAME}, but the model has "
            f"{format_count(len(directions), 'column')}: {format_list(model_matrix.names)}.\n"
            "Pass a dict by predictor name, such as {'age': 1}."
        )
    else:
        directions[:] = constraints
        terms = _get_terms(design)
        term_indices = np.unique(model_matrix.term_indices[directions != 0]) - 1
        _reject_factors([name for index in term_indices for name in terms[index]], design, caller)
    if class_count > 2 and directions.any():
        raise TidytreeValueError(
            f"{caller} can apply {_NAME} only to a numeric outcome or to two classes, not to "
            f"{class_count} classes.\nRemove the setting."
        )
    return directions


def _get_terms(design: Design) -> tuple[tuple[str, ...], ...]:
    return design.terms or tuple(zip(design.predictors.columns))


def _reject_factors(names: list[str], design: Design, caller: str) -> None:
    schema = design.predictors.schema
    if factor_names := [name for name in names if name in schema and schema[name].is_factor]:
        raise TidytreeValueError(
            f"{caller} cannot apply {_NAME} to the categorical {format_list(factor_names)}.\n"
            "Convert the levels to numbers, or remove the constraint."
        )


def _find_main_effect(name: str, design: Design, model_matrix: ModelMatrix, caller: str) -> Ints:
    """Return the indices of the columns of predictor `name`, which must be a term of its own."""
    terms = _get_terms(design)
    if [term for term in terms if name in term] != [(name,)]:
        raise TidytreeValueError(
            f"{caller} cannot apply {_NAME} to {name!r}, which is part of an interaction or of a "
            "term with several columns.\nUse it only as a main effect."
        )
    return np.flatnonzero(model_matrix.term_indices == terms.index((name,)) + 1)
