"""`Parameter`, the range or set of values that tuning tries for an argument."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from attrs import evolve, field, frozen

from tidytree.core.arrays import Floats
from tidytree.core.base import Value
from tidytree.core.dataframes.conversion import as_frame
from tidytree.core.errors import TidytreeValueError, format_list
from tidytree.core.rcompat.collation import get_collation_key
from tidytree.core.rcompat.random import RandomStream, resolve_stream
from tidytree.core.validation import validate_choice, validate_integer, validate_number

type Range = Sequence[float | None]
type Transform = Literal["log10", "log2"] | None

_LOG_BASES = frozendict(log10=10.0, log2=2.0)
_MAX_SAMPLE_SIZE = 10**7


class Bounds(NamedTuple):
    """The result of `Parameter.range_get`."""

    lower: float | None
    upper: float | None


def _to_tuple(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str | int | float) else tuple(values)


def _get_sort_key(value: object) -> tuple[float, tuple[str, ...]]:
    """Return a key that sorts numbers first, by value, and other values by their collated text."""
    return (
        (value, ()) if isinstance(value, int | float) else (math.inf, get_collation_key(str(value)))
    )


@frozen(repr=False)
class Parameter(Value):
    """A range or a list of values for tuning. Functions such as `min_n` return one.

    Parameters
    ----------
    name
        The name of its column in a grid.
    label
        Its title in plots.
    range
        The lower and upper bound, on the scale of `trans`. A bound that depends on the data is
        None.
    trans
        The scale of `range`: ``"log10"``, ``"log2"``, or None for a linear scale.
    is_integer
        Whether the values must be integers.
    values
        The choices, instead of `range`: those of a non-numeric parameter, or of `value_set`.
    simpler
        Whether ``"smaller"`` or ``"larger"`` values give a simpler model, or None if neither do.
    """

    name: str
    label: str
    range: tuple[float | None, ...] = field(default=(), converter=_to_tuple)
    trans: Transform = None
    is_integer: bool = False
    values: tuple[Any, ...] = field(default=(), converter=_to_tuple)
    simpler: Literal["smaller", "larger"] | None = None

    def __attrs_post_init__(self) -> None:
        caller = f"{self.name}()"
        validate_choice(self.trans, "trans", caller, (*_LOG_BASES, None))
        if self.values:
            return
        validator = validate_integer if self.is_integer and not self.trans else validate_number
        bounds = [
            validator(bound, "each bound of range", caller)
            for bound in self.range
            if bound is not None
        ]
        if len(self.range) != 2 or bounds != sorted(bounds):
            raise TidytreeValueError(
                f"{caller} needs range to be a lower and an upper bound, not {self.range}."
            )

    def __repr__(self) -> str:
        if self.values:
            return f"{self.label} ({self.name}): {format_list(self.values, 'or')}"
        low, high = ("?" if bound is None else f"{bound:g}" for bound in self.range)
        scale = f", as powers of {_LOG_BASES[self.trans]:g}" if self.trans else ""
        return f"{self.label} ({self.name}): {low} to {high}{scale}"

    def finalize(self, x: pd.DataFrame) -> Self:
        """Set an unknown upper bound, such as that of `mtry`, to the number of predictors.

        Parameters
        ----------
        x
            The predictors, without the outcome.

        Examples
        --------
        >>> mtry().finalize(load_data("iris").drop(columns="Species")).range
        (1, 4)
        """
        return self._with_upper_bound(as_frame(x, "finalize()").shape[1])

    def value_seq(self, n: int, original: bool = True) -> list[Any]:
        """Return distinct, evenly spaced values from the lower to the upper bound.

        Parameters
        ----------
        n
            The maximum number of values. A parameter with `values` returns the first `n`.
        original
            If False, the values are on the scale of `trans`, like `range`.
        """
        caller = "value_seq()"
        if original is not True:
            return self._select_scale(original, caller).value_seq(n)
        n = validate_integer(n, "n", caller, 1)
        if self.values:
            return list(self.values[:n])
        if self.is_integer and not self.trans:
            n = self._count_levels(n, caller)
        return list(dict.fromkeys(self._space_values(n, caller)))

    def value_sample(self, n: int, original: bool = True, seed: int | None = None) -> list[Any]:
        """Draw values uniformly on the scale of `trans`, or from `values`, with replacement.

        Parameters
        ----------
        n
            The number of values.
        original
            As in `value_seq`.
        seed
            The seed of a separate random stream. By default, the global stream is used.
        """
        caller = "value_sample()"
        n, stream = (
            validate_integer(n, "n", caller, 1, _MAX_SAMPLE_SIZE),
            resolve_stream(seed, caller),
        )
        return self._select_scale(original, caller)._sample_values(n, stream, caller)

    def value_set(self, values: Sequence[Any]) -> Self:
        """Restrict the parameter to a list of values.

        Parameters
        ----------
        values
            The choices. For a numeric parameter, they are on the scale of `trans`.
        """
        caller, values = "value_set()", _to_tuple(values)
        if not values:
            raise TidytreeValueError(f"{caller} needs at least 1 value.")
        if not self.range:
            return evolve(self, values=values)
        validator = validate_integer if self.is_integer and not self.trans else validate_number
        numbers = [validator(value, "each value", caller) for value in values]
        return evolve(
            self, range=(min(numbers), max(numbers)), values=self._inverse_transform(numbers)
        )

    def value_transform(self, values: Sequence[float]) -> list[float]:
        """Convert values of the argument to the scale of `trans`.

        Parameters
        ----------
        values
            Numbers in the argument's units, which must be positive on a logarithmic scale.
        """
        caller, low = "value_transform()", math.ulp(0) if self.trans else -math.inf
        return self._transform_values(
            validate_number(value, "each value", caller, low) for value in _to_tuple(values)
        )

    def value_inverse(self, values: Sequence[float]) -> list[float]:
        """Convert values from the scale of `trans` to the argument's units.

        Parameters
        ----------
        values
            Numbers on the scale of `trans`.
        """
        return evolve(self, is_integer=False)._inverse_transform(
            validate_number(value, "each value", "value_inverse()") for value in _to_tuple(values)
        )

    def range_get(self, original: bool = True) -> Bounds:
        """Return the ``lower`` and ``upper`` bound. A bound that depends on the data is None.

        Parameters
        ----------
        original
            As in `value_seq`.

        Examples
        --------
        >>> penalty().range_get()
        Bounds(lower=1e-10, upper=1.0)
        """
        self._require_range("range_get()")
        parameter = self._select_scale(original, "range_get()")
        if not parameter.trans:
            return Bounds(*parameter.range)
        return Bounds(*(x if x is None else self.value_inverse([x])[0] for x in self.range))

    def range_set(self, range: Range) -> Self:
        """Replace the range, and any values of `value_set`.

        Parameters
        ----------
        range
            The lower and upper bound, on the scale of `trans`.
        """
        self._require_range("range_set()")
        return evolve(self, range=range, values=())

    def _require_range(self, caller: str) -> None:
        if not self.range:
            raise TidytreeValueError(
                f"{caller} needs a numeric parameter, but {self.name!r} has a list of values.\n"
                "Use .values or value_set()."
            )

    def _select_scale(self, original: bool, caller: str) -> Self:
        """Return this parameter if `original`, else one whose values are on its scale `trans`."""
        if validate_choice(original, "original", caller, (True, False)) or not self.trans:
            return self
        return evolve(
            self, trans=None, is_integer=False, values=self._transform_values(self.values)
        )

    @property
    def _is_finalized(self) -> bool:
        """Whether both bounds are known."""
        return None not in self.range

    def _with_name(self, name: str) -> Self:
        """Return a copy named `name`, to match the id in ``tune(name)``."""
        return evolve(self, name=name)

    def _with_upper_bound(self, upper_bound: int) -> Self:
        """Return a copy with the untransformed `upper_bound`, unless that bound is known."""
        if self.values or self.range[1] is not None:
            return self
        return evolve(self, range=(self.range[0], *self._transform_values([upper_bound])))

    def _get_bounds(self, caller: str) -> tuple[float, float]:
        """Return `range`, or raise an error if a bound is unknown."""
        low, high = self.range
        if low is None or high is None:
            raise TidytreeValueError(
                f"{caller} needs both bounds of the range of {self.name!r}, which depends on the "
                "data.\nPass a range, or call .finalize(predictors) on the parameter or its set."
            )
        return low, high

    def _transform_values(self, values: Iterable[float]) -> list[float]:
        """Convert argument `values` to the scale of `trans`."""
        return [math.log(x, _LOG_BASES[self.trans]) if self.trans else x for x in values]

    def _inverse_transform(
        self, transformed: Iterable[float], to_integer: Callable[[float], int] = math.floor
    ) -> list[Any]:
        """Convert `transformed` values from the scale of `trans` to argument values."""
        # Python's scalar power matches R in the last digit; numpy's array power does not.
        values = [
            _LOG_BASES[self.trans] ** float(x) if self.trans else float(x) for x in transformed
        ]
        return [to_integer(value) for value in values] if self.is_integer else values

    def _count_levels(self, n: int, caller: str) -> int:
        """Return an upper limit on the length of ``value_seq(n)``, without computing the values."""
        n = validate_integer(n, "levels", caller, 1)
        if self.values:
            return min(n, len(self.values))
        low, high = self._inverse_transform(self._get_bounds(caller))
        return min(n, high - low + 1) if self.is_integer else n

    def _list_ranked_values(self, n: int) -> list[Any]:
        """Return the value for each of the `n` ranks of a design: `value_seq`, recycled, sorted."""
        values = self.value_seq(n)
        return sorted((values[rank % len(values)] for rank in range(n)), key=_get_sort_key)

    def _space_values(self, n: int, caller: str) -> list[Any]:
        """Return exactly `n` evenly spaced values of `range`. Integers may repeat."""
        low, high = self._get_bounds(caller)
        step = (high - low) / max(n - 1, 1)
        return self._inverse_transform(
            [low + i * step for i in range(n - 1)] + [high if n > 1 else low]
        )

    def _sample_values(self, n: int, stream: RandomStream, caller: str) -> list[Any]:
        """Return `n` random values from `stream`, with the same draws as R."""
        if self.values:
            indices = stream.sample_with_replacement(len(self.values), n)
            return [self.values[index] for index in indices]
        low, high = self._get_bounds(caller)
        if self.is_integer and not self.trans:
            offsets = stream.sample_with_replacement(int(high - low) + 1, n)
            return list((int(low) + offsets).tolist())
        return self._inverse_transform(low + (high - low) * stream.draw_uniform(n))

    def _from_unit_coordinates(self, coordinates: Floats, caller: str) -> list[Any]:
        """Return the value at each of `coordinates`, where 0 to 1 spans the range or choices."""
        if self.values:
            return [self.values[math.ceil(x * len(self.values)) - 1] for x in coordinates.tolist()]
        low, high = self._get_bounds(caller)
        return self._inverse_transform((coordinates * (high - low) + low).tolist(), round)

    def _to_unit_coordinates(self, values: Sequence[Any], caller: str) -> Floats:
        """Return a matrix with one row for each of `values`.

        A row is the value scaled so that `range` is 0 to 1, or a one-hot encoding of the choice.
        """
        if self.values:
            return np.array([[x == choice for choice in self.values] for x in values], dtype=float)
        low, high = self._get_bounds(caller)
        coordinates = np.array(values, dtype=float)
        if self.trans:
            # A user's grid may contain 0, which has no logarithm and becomes the lower bound.
            coordinates[coordinates <= 0] = self._inverse_transform([low])[0]
            coordinates = np.log(coordinates) / math.log(_LOG_BASES[self.trans])
        coordinates -= low
        coordinates /= high - low or 1
        return coordinates.reshape(-1, 1)
