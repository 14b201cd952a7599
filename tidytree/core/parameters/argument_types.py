"""Argument validation that is declared by type annotations, for steps, models and engine options.

``Annotated[int, validator, parameter]`` names a function ``validator(value, name, caller)`` that
returns the validated value, and optionally the `Parameter` whose range tuning uses by default.
``Literal``, ``bool`` and ``str`` validate themselves, and ``T | None`` also accepts None.
"""

from collections.abc import Callable, Mapping
from functools import partial
from types import NoneType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from tidytree.core.errors import TidytreeValueError
from tidytree.core.parameters.parameter import Parameter
from tidytree.core.parameters.placeholders import Placeholder
from tidytree.core.validation import (
    validate_choice,
    validate_instance,
    validate_integer,
    validate_number,
)

type Validator = Callable[[Any, str, str], Any]


def validate_positive(value: object, name: str, caller: str) -> float:
    """Return `value` as a number above 0, or raise an error that names `name` and `caller`."""
    if (number := validate_number(value, name, caller)) <= 0:
        raise TidytreeValueError(f"{caller} needs {name} to be above 0, not {value}.")
    return number


type Number = Annotated[float, validate_number]
type PositiveNumber = Annotated[float, validate_positive]
type NonNegativeNumber = Annotated[float, partial(validate_number, low=0)]
type Proportion = Annotated[float, partial(validate_number, low=0, high=1)]
type Integer = Annotated[int, validate_integer]
type PositiveInteger = Annotated[int, partial(validate_integer, low=1)]
type NonNegativeInteger = Annotated[int, partial(validate_integer, low=0)]


def get_validator(annotation: Any) -> Validator | None:
    """Return the validator that `annotation` declares, or None if it declares none."""
    base_type, metadata, is_optional = _unwrap_annotation(annotation)
    validator: Validator
    if functions := [item for item in metadata if callable(item)]:
        validator = functions[0]
    elif get_origin(base_type) is Literal:
        validator = partial(validate_choice, choices=get_args(base_type))
    elif base_type is bool:
        validator = _validate_boolean
    elif base_type is str:
        validator = _validate_string
    else:
        return None
    return partial(_validate_optional, validator) if is_optional else validator


def get_tuning_parameter(annotation: Any) -> Parameter | None:
    """Return the default tuning range that `annotation` declares, if any."""
    metadata = _unwrap_annotation(annotation)[1]
    return next((item for item in metadata if isinstance(item, Parameter)), None)


def strip_metadata(annotation: Any) -> Any:
    """Return the type in `annotation`, without aliases, validators and tuning ranges."""
    base_type, _, is_optional = _unwrap_annotation(annotation)
    return base_type | None if is_optional else base_type


def validate_arguments(
    values: Mapping[str, Any], annotations: Mapping[str, Any], caller: str
) -> dict[str, Any]:
    """Return `values`, each validated against the entry of the same name in `annotations`.

    A `tune()` placeholder, and a value whose annotation declares no validator, are unchanged.
    """
    validated = dict(values)
    for name, value in values.items():
        validator = get_validator(annotations.get(name))
        if validator and not isinstance(value, Placeholder):
            validated[name] = validator(value, name, caller)
    return validated


def _unwrap_annotation(annotation: Any) -> tuple[Any, tuple[Any, ...], bool]:
    """Return the base type of `annotation`, its metadata, and whether it accepts None."""
    metadata: tuple[Any, ...] = ()
    is_optional = False
    while True:
        if isinstance(annotation, TypeAliasType):
            annotation = annotation.__value__
        elif hasattr(annotation, "__metadata__"):
            annotation, metadata = annotation.__origin__, metadata + annotation.__metadata__
        elif isinstance(annotation, Union) and annotation.__args__[1:] == (NoneType,):  # type: ignore[arg-type]
            annotation, is_optional = annotation.__args__[0], True
        else:
            return annotation, metadata, is_optional


def _validate_boolean(value: object, name: str, caller: str) -> bool:
    return bool(validate_choice(value, name, caller, (True, False)))


def _validate_string(value: object, name: str, caller: str) -> str:
    return validate_instance(value, str, name, caller, "a string")


def _validate_optional(validator: Validator, value: object, name: str, caller: str) -> Any:
    return None if value is None else validator(value, name, caller)
