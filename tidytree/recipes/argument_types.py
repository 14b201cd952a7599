"""Argument types and conversions that only steps use.

`tidytree.core.parameters.argument_types` describes how an annotation declares its validator.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any

from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.selectors import Columns, Selector, as_selector
from tidytree.core.validation import validate_instance, validate_integer, validate_number
from tidytree.numerics.bases import MAX_BASIS_COLUMNS
from tidytree.recipes.picklable_function import PicklableFunction


def _validate_numbers(value: Any, name: str, caller: str) -> tuple[float, ...]:
    """Return a number or an iterable of numbers as a tuple. Infinite values are valid."""
    numbers = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(
        number if number in (math.inf, -math.inf) else validate_number(number, name, caller)
        for number in numbers
    )


def _validate_interval(value: Any, name: str, caller: str) -> tuple[float, ...]:
    """Return two distinct finite numbers in ascending order."""
    bounds = sorted(set(_validate_numbers(value, name, caller)))
    if len(bounds) != 2 or not all(map(math.isfinite, bounds)):
        raise TidytreeValueError(
            f"{caller} needs {name} to be two distinct finite numbers, not {value!r}."
        )
    return tuple(bounds)


def _validate_selection(value: Any, name: str, caller: str) -> Selector:
    return as_selector(value, caller)


type Numbers = Annotated[float | Sequence[float], _validate_numbers]
type Interval = Annotated[tuple[float, float], _validate_interval]
type Selection = Annotated[Columns, _validate_selection]
type SamplingRatio = Annotated[float, partial(validate_number, low=0, high=1000)]
type BasisSize = Annotated[int, partial(validate_integer, low=1, high=MAX_BASIS_COLUMNS)]


def merge_options(
    options: Mapping[str, Any] | None, defaults: Mapping[str, Any], caller: str
) -> dict[str, Any]:
    """Return `defaults` updated with `options`, whose keys may use R's spelling (``scale.``)."""
    provided = validate_instance(options or {}, dict, "options", caller, "a dict")
    provided = {key.lower().replace(".", "_").rstrip("_"): value for key, value in provided.items()}
    if unknown_keys := [key for key in provided if key not in defaults]:
        raise TidytreeValueError(
            f"{caller} has no option {format_list(unknown_keys, 'or')}.\n"
            f"The valid options are {format_list(defaults)}."
        )
    return {**defaults, **provided}


def snapshot_argument(value: Any) -> Any:
    """Copy the containers in `value`, and wrap its functions so that lambdas can be pickled."""
    if callable(value) and not isinstance(value, type):
        return PicklableFunction(value)
    if isinstance(value, dict):
        return {key: snapshot_argument(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        items = value.tolist() if hasattr(value, "tolist") else value
        return tuple(map(snapshot_argument, items))
    return value
