"""Access to the process-wide random number generators of liblinear and libsvm.

Every fit seeds its library's generator, and some solvers then draw from it without the GIL.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Condition

from tidytree.core.runtime.threads import raise_if_cancelled

_POLL_INTERVAL_SECONDS = 0.1

_condition = Condition()
# For each running fit, whether it draws random numbers.
_running_fits: list[bool] = []
_is_lock_held = ContextVar("is_native_generator_lock_held", default=False)


@contextmanager
def lock_native_generators(is_exclusive: bool) -> Iterator[None]:
    """Hold a reentrant readers-writer lock; `is_exclusive` for a fit that draws random numbers."""
    if _is_lock_held.get():
        yield
        return
    with _condition:
        while _running_fits and (is_exclusive or _running_fits[0]):
            _condition.wait(_POLL_INTERVAL_SECONDS)
            raise_if_cancelled()
        _running_fits.append(is_exclusive)
    try:
        with _is_lock_held.set(True):
            yield
    finally:
        with _condition:
            _running_fits.pop()
            _condition.notify_all()
