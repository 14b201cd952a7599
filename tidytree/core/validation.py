"""Validation of single arguments.

Each function returns the valid `value` or raises an error. The message shows `name`, the name of
the argument, and `caller`, the user's call, such as ``"vfold_cv()"``.
"""

import math
from collections.abc import Collection
from numbers import Real

from tidytree.core.errors import TidytreeTypeError, TidytreeValueError, format_list


def validate_number(
    value: object, name: str, caller: str, low: float = -math.inf, high: float = math.inf
) -> float:
    """Return `value` as a finite float from `low` to `high`, inclusive."""
    return _validate_range(value, name, caller, low, high, requires_integer=False)


def validate_integer(
    value: object, name: str, caller: str, low: float = -math.inf, high: float = math.inf
) -> int:
    """Return `value` as an integer from `low` to `high`, inclusive. ``3.0`` is accepted."""
    return int(_validate_range(value, name, caller, low, high, requires_integer=True))


def validate_choice[T](value: T, name: str, caller: str, choices: Collection[object]) -> T:
    """Return `value` if it is one of `choices`."""
    if value not in tuple(choices):
        raise TidytreeValueError(
            f"{caller} needs {name} to be {format_list(choices, 'or')}, not {value!r}."
        )
    return value


def validate_instance[T](
    value: object, expected_type: type[T], name: str, caller: str, description: str
) -> T:
    """Return `value` if it is an `expected_type`, which the message calls `description`."""
    if not isinstance(value, expected_type):
        raise TidytreeTypeError(
            f"{caller} needs {name} to be {description}, not a {type(value).__name__}."
        )
    return value


def _validate_range(
    value: object, name: str, caller: str, low: float, high: float, requires_integer: bool
) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    x = float(value) if isinstance(value, Real) and is_number else math.nan
    if math.isfinite(x) and low <= x <= high and (x.is_integer() or not requires_integer):
        return x
    expected = "an integer" if requires_integer else "a number"
    if high < math.inf:
        expected += f" from {low:.10g} to {high:.10g}" if low > -math.inf else f" up to {high:.10g}"
    elif low > -math.inf:
        expected += f" of at least {low:.10g}"
    if is_number:
        raise TidytreeValueError(f"{caller} needs {name} to be {expected}, not {value}.")
    raise TidytreeTypeError(f"{caller} needs {name} to be {expected}, not {value!r}.")
