"""Exception classes, warnings, and formatting helpers for their messages."""

import difflib
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path

import pandas as pd

# Each suggestion requires a search through all available names.
_MAX_SUGGESTIONS = 5

# A warning is attributed to the first stack frame whose file name has none of these prefixes.
_LIBRARY_FILE_PREFIXES = (
    f"{Path(__file__).parents[1]}{os.sep}",
    "<attrs generated methods tidytree.",
    f"{Path(pd.__file__).parent}{os.sep}",  # DataFrame.pipe and GroupBy.pipe
)


class TidytreeError(Exception):
    """The base class of all exceptions that tidytree raises."""


class TidytreeValueError(TidytreeError, ValueError):
    """An argument or a column has an invalid value."""


class TidytreeTypeError(TidytreeError, TypeError):
    """An argument or a column has an invalid type."""


class TidytreeImportError(TidytreeError, ImportError):
    """An optional package is not installed."""


class TidytreeWarning(UserWarning):
    """A call succeeded, but its result may not be the intended one."""


_captured_warnings: ContextVar[list[str] | None] = ContextVar("captured_warnings", default=None)


def emit_warning(message: str) -> None:
    """Issue `message` as a `TidytreeWarning` at the user's line, unless it is being captured."""
    if (captured := _captured_warnings.get()) is None:
        warnings.warn(message, TidytreeWarning, skip_file_prefixes=_LIBRARY_FILE_PREFIXES)
    else:
        captured.append(message)


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Yield a list that receives the messages of `emit_warning`, which then issues no warning."""
    captured: list[str] = []
    with _captured_warnings.set(captured):
        yield captured


def format_list(items: Iterable[object], conjunction: str = "and", max_items: int = 20) -> str:
    """Format `items` as ``'a', 'b' and 'c'``. Items beyond `max_items` are only counted."""
    quoted = [repr(item) for item in items]
    if len(quoted) > max_items:
        quoted[max_items:] = [f"{len(quoted) - max_items:,} more"]
    if len(quoted) < 2:
        return quoted[0] if quoted else "none"
    return f"{', '.join(quoted[:-1])} {conjunction} {quoted[-1]}"


def truncate_text(text: str, max_length: int = 200) -> str:
    """Replace the middle of `text` with an ellipsis if it is longer than `max_length`."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length * 3 // 4]} ... {text[-max_length // 5 :]}"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format `count` with `noun` or its `plural`: ``1 row``, ``2,000 rows``."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggest_names(unknown_names: Iterable[str], available_names: Iterable[str]) -> str:
    """Return a sentence with the `available_names` closest to `unknown_names`, or with all."""
    names_by_lowercase = {name.lower(): name for name in available_names}
    suggestions = [
        names_by_lowercase[match]
        for name in islice(unknown_names, _MAX_SUGGESTIONS)
        for match in difflib.get_close_matches(name.lower(), names_by_lowercase, n=1, cutoff=0.75)
    ]
    if suggestions:
        return f"Did you mean {format_list(dict.fromkeys(suggestions))}?"
    return f"Available: {format_list(names_by_lowercase.values())}."
