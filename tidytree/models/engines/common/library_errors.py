"""Translation of another library's errors and warnings into those of tidytree."""

import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

from tidytree.core.errors import TidytreeError, TidytreeValueError, emit_warning

# A library may attribute its warning to the calling module, which is an engine.
_LIBRARY_MODULE_PATTERN = r"sklearn|scipy|xgboost|lightgbm|tidytree\.models\.engines"
# scikit-learn emits this if it finds no warning filters, which its tasks in other threads clear.
_SPURIOUS_WARNING_PREFIX = "`sklearn.utils.parallel.delayed` should be used with"

_captured_warnings: ContextVar[list[Warning] | None] = ContextVar("captured_warnings", default=None)


class _WarningRedirect:
    """A reference-counted `warnings.catch_warnings`, because warning filters are process-wide."""

    def __init__(self) -> None:
        self._lock, self._reference_count, self._exit_stack = threading.Lock(), 0, ExitStack()

    def add_reference(self) -> None:
        with self._lock:
            self._reference_count += 1
            if self._reference_count == 1:
                self._exit_stack.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("always", module=_LIBRARY_MODULE_PATTERN)
                warnings.showwarning = partial(_capture_or_show_warning, warnings.showwarning)

    def remove_reference(self) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._exit_stack.close()


def _capture_or_show_warning(
    show_warning: Callable[..., None], message: Any, *args: Any, **kwargs: Any
) -> None:
    if str(message).startswith(_SPURIOUS_WARNING_PREFIX):
        return
    captured_warnings = _captured_warnings.get()
    if captured_warnings is None:
        show_warning(message, *args, **kwargs)
    else:
        captured_warnings.append(message)


_warning_redirect = _WarningRedirect()


# Not a `contextmanager`, whose frame would be reported as the source of the warnings.
class translate_library_errors:
    """A context that reports the errors and warnings of `library_name` as those of `caller`.

    Warnings of the `ignored_categories` are discarded.
    """

    def __init__(
        self, library_name: str, caller: str, ignored_categories: tuple[type[Warning], ...] = ()
    ) -> None:
        self._library_name, self._caller = library_name, caller
        self._ignored_categories = ignored_categories
        self._warnings: list[Warning] = []

    def __enter__(self) -> None:
        self._token = _captured_warnings.set(self._warnings)
        _warning_redirect.add_reference()

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        _warning_redirect.remove_reference()
        _captured_warnings.reset(self._token)
        if error is None:
            messages = dict.fromkeys(
                _summarize_error(warning)
                for warning in self._warnings
                if not isinstance(warning, self._ignored_categories)
            )
            for message in messages:
                emit_warning(f"{self._caller} got a warning from {self._library_name}: {message}")
        elif isinstance(error, Exception) and not isinstance(error, TidytreeError | MemoryError):
            raise TidytreeValueError(
                f"{self._caller} failed in {self._library_name}: {_summarize_error(error)}\n"
                "Check the settings and the predictors."
            ) from None


def _summarize_error(error: Exception) -> str:
    """Return the message of `error` on one line, without xgboost's native stack trace."""
    return " ".join(str(error).partition("Stack trace:")[0].split())
