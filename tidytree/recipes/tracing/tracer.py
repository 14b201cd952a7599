"""`trace_function`, which returns the verified expression of a function of a DataFrame."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tidytree.core.columns import Column
from tidytree.core.expressions import Cast, ColumnReference, Expression, evaluate_expression
from tidytree.core.table import Table
from tidytree.recipes.function_copies import copy_function
from tidytree.recipes.tracing.proxies import (
    FrameProxy,
    SeriesProxy,
    get_expression,
    trace_library_function,
    untraced_operations,
)
from tidytree.recipes.tracing.values import Traced, UntraceableError

# An expression may add in another order than pandas does.
_RELATIVE_TOLERANCE = 1e-12


class _PandasProxy:
    """The pandas module, whose functions do not dispatch on their arguments as numpy's do."""

    def __getattr__(self, name: str) -> Any:
        return trace_library_function(getattr(pd, name))


class _InputProxies(Mapping[str, SeriesProxy]):
    """The proxy of each of the columns `names` of `frame`, which is created on first access."""

    def __init__(self, frame: pd.DataFrame, names: Collection[str]) -> None:
        self._frame, self._proxies = frame, dict[str, SeriesProxy | None].fromkeys(names)

    def __getitem__(self, name: str) -> SeriesProxy:
        if (proxy := self._proxies[name]) is None:
            traced = Traced(self._frame[name], ColumnReference(name))
            proxy = self._proxies[name] = SeriesProxy(traced)
        return proxy

    def __iter__(self) -> Iterator[str]:
        return iter(self._proxies)

    def __len__(self) -> int:
        return len(self._proxies)


def trace_function(
    function: Callable[..., Any], table: Table, frame: pd.DataFrame, expected: Column
) -> Expression:
    """Return the expression of `function`, whose real result for `table` is `expected`.

    `frame` is `table` as a DataFrame. Raises an `UntraceableError` with the reason if no
    expression reproduces `expected`.
    """
    columns = _InputProxies(frame, table.columns)
    operations: list[str] = []
    try:
        with untraced_operations.set(operations), np.errstate(all="ignore"):
            result = copy_function(function, _replace_pandas)(
                FrameProxy(frame.copy(deep=False), columns)
            )
            expression = get_expression(result)
        actual = evaluate_expression(expression, table.columns, len(table))
        if not _has_same_type(actual, expected):
            expression = Cast(expression, expected.type)
            actual = expression.compute(actual)
    except Exception as error:
        # The real call succeeded, so any error is due to a proxy.
        reason = f"it uses {operations[0]}" if operations else "it uses unsupported code"
        raise UntraceableError(reason) from error
    if not has_equal_values(actual, expected, _RELATIVE_TOLERANCE):
        raise UntraceableError("its expression would not reproduce the training values")
    return expression


def has_equal_values(actual: Column, expected: Column, tolerance: float) -> bool:
    """Return whether two columns have the same labels, or numbers within a relative `tolerance`."""
    if actual.type.is_factor or expected.type.is_factor:
        actual, expected = actual.as_factor(), expected.as_factor()
        codes = expected.type._find_codes(actual.type.levels)
        # A label that `expected` lacks must not match its missing values.
        code_map = np.append(np.where(codes < 0, -2, codes), -1)
        return np.array_equal(code_map[actual.values], expected.values)
    x, y = actual.values, expected.values
    if np.array_equal(x, y, equal_nan=True):
        return True
    # A sum whose terms cancel has the rounding error of a typical value.
    magnitudes = np.abs(y[np.isfinite(y)])
    scale = np.median(magnitudes) if len(magnitudes) else 0.0
    return np.allclose(x, y, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def _has_same_type(actual: Column, expected: Column) -> bool:
    if actual.type.kind == "date":
        return actual.type == expected.type
    # A factor always needs the cast, so that its levels do not depend on the batch.
    is_same = actual.type == expected.type and str(actual.type.dtype) == str(expected.type.dtype)
    return is_same and not expected.type.is_factor


def _replace_pandas(value: Any) -> Any:
    return _PandasProxy() if value is pd else trace_library_function(value)
