"""Ctrl-C during a search: the interrupt propagates, and the completed results are saved."""

from typing import Any

from tidytree.core.errors import TidytreeValueError

# Empty, or the partial results of the last interrupted search.
_last_partial_results: list[Any] = []


class TuningInterrupted(KeyboardInterrupt):
    """Raised when Ctrl-C interrupts a search.

    Parameters
    ----------
    caller
        The interrupted call, such as ``"tune_grid()"``.
    results
        The results of the completed resamples, which become the ``results`` attribute.
    """

    def __init__(self, caller: str, results: Any) -> None:
        super().__init__(
            f"{caller} was interrupted; last_tune_result() returns the completed results."
        )
        self.results = results
        _last_partial_results[:] = [results]


def last_tune_result() -> Any:
    """Return the partial results of the last search that Ctrl-C interrupted."""
    if not _last_partial_results:
        raise TidytreeValueError("last_tune_result() has no results: no search was interrupted.")
    return _last_partial_results[0]
