"""The thread scheduler. Kernels release the GIL, so threads run them in parallel."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from threading import Event, Lock, Thread, current_thread, main_thread
from typing import Any, Self

lazy from joblib import cpu_count
lazy from joblib.parallel import get_active_backend
lazy from threadpoolctl import ThreadpoolController

# A wait without a timeout can miss Ctrl-C, and always does once polars is imported.
_POLL_INTERVAL_SECONDS = 0.1
_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_outer_thread_limit: ContextVar[int] = ContextVar("outer_thread_limit", default=1)
_cancel_events: ContextVar[tuple[Event, ...]] = ContextVar("cancel_events", default=())


def get_thread_limit() -> int:
    """Return the number of threads that the caller may use.

    In a worker, this is the worker's limit. Otherwise it is the ``n_jobs`` of
    `joblib.parallel_config`, and by default the number of available cores.
    """
    if limit := _thread_limit.get():
        return limit
    backend, job_count = get_active_backend()
    if job_count and job_count > 0:
        return int(job_count)
    core_count = _count_available_cores(is_joblib_worker=bool(backend.nesting_level))
    return int(max(core_count + 1 + (job_count or -1), 1))


def get_total_thread_limit() -> int:
    """Return the thread limit outside every `ThreadPool`, for work that blocks the other tasks."""
    return max(get_thread_limit(), _outer_thread_limit.get())


def _count_available_cores(is_joblib_worker: bool) -> int:
    """Return the number of cores that the limits in the environment leave to the caller.

    joblib sets those limits in its worker processes. A worker that is a thread, or that has no such
    limit, cannot know how many others are running, so it gets one core.
    """
    if is_joblib_worker and current_thread() is not main_thread():
        return 1
    # OMP_NUM_THREADS may list a count for each nesting level.
    values = (os.environ.get(name, "").partition(",")[0].strip() for name in _LIMIT_VARIABLES)
    if limits := [int(value) for value in values if value.isdecimal() and int(value)]:
        return min(*limits, _count_cores())
    return 1 if is_joblib_worker else _count_cores()


@cache
def _count_cores() -> int:
    return int(cpu_count())


def is_worker_thread() -> bool:
    """Return whether the caller runs in a `ThreadPool` task or under `limit_threads`."""
    return _thread_limit.get() is not None


@contextmanager
def limit_threads(thread_limit: int = 1) -> Iterator[None]:
    """Run the enclosed block as a worker that may use at most `thread_limit` threads."""
    with _thread_limit.set(thread_limit):
        yield


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if an enclosing `ThreadPool` was cancelled by an error or Ctrl-C."""
    for cancel_event in _cancel_events.get():
        if cancel_event.is_set():
            raise CancelledError


class ThreadPool:
    """Threads that run tasks in a copy of the caller's context. Use it in a ``with`` statement.

    An exception in any thread, or leaving the ``with`` block, cancels the running tasks at their
    next `raise_if_cancelled`.

    Parameters
    ----------
    thread_count
        The number of threads that run tasks.
    nested_thread_limit
        The value of `get_thread_limit` inside a task.
    poll
        If None, the calling thread is one of the `thread_count` threads. Otherwise it only calls
        `poll` periodically, so Ctrl-C returns at once even if a task cannot be interrupted.
    """

    def __init__(
        self,
        thread_count: int,
        nested_thread_limit: int = 1,
        poll: Callable[[], None] | None = None,
    ) -> None:
        self._nested_thread_limit, self._poll = nested_thread_limit, poll
        self._background_indices = range(0 if poll else 1, thread_count)
        self._outer_thread_limit = max(thread_count, get_total_thread_limit())
        self._executor = ThreadPoolExecutor(len(self._background_indices) or 1)
        self._cancel_event = Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._cancel_event.set()
        self._executor.shutdown(wait=self._poll is None)

    def run_on_each_thread[R](self, task: Callable[[int], R]) -> list[R]:
        """Call ``task(thread_index)`` on every thread, and return the results in index order."""
        futures = [
            self._executor.submit(copy_context().run, self._run_task, task, thread_index)
            for thread_index in self._background_indices
        ]
        results, cancellations = [], []
        if self._poll is None:
            try:
                results.append(copy_context().run(self._run_task, task, 0))
            except CancelledError as cancellation:
                cancellations.append(cancellation)
        running = set(futures)
        while running:
            finished, running = wait(running, _POLL_INTERVAL_SECONDS, FIRST_EXCEPTION)
            for future in finished:
                # A cancellation is the effect of another error, which takes precedence.
                if isinstance(error := future.exception(), CancelledError):
                    cancellations.append(error)
                elif error is not None:
                    raise error
            if self._poll:
                self._poll()
        if cancellations:
            raise cancellations[0]
        return results + [future.result() for future in futures]

    def _run_task[R](self, task: Callable[[int], R], thread_index: int) -> R:
        _thread_limit.set(self._nested_thread_limit)
        _outer_thread_limit.set(self._outer_thread_limit)
        _cancel_events.set((self._cancel_event, *_cancel_events.get()))
        try:
            return task(thread_index)
        except BaseException:
            self._cancel_event.set()
            raise


def map_threads[T, R](
    function: Callable[[T], R], items: Sequence[T], is_large: bool = True
) -> list[R]:
    """Return ``[function(item) for item in items]``, computed in parallel if `is_large`.

    An error cancels the remaining items. Of several errors, that of the lowest index is raised.
    """
    thread_count = min(get_thread_limit(), len(items)) if is_large and len(items) > 1 else 1
    if thread_count == 1:
        return [function(item) for item in items]
    queue = enumerate(items)
    results: dict[int, R] = {}
    errors: dict[int, Exception] = {}

    def drain_queue(thread_index: int) -> None:
        for index, item in queue:
            try:
                results[index] = function(item)
                raise_if_cancelled()
            except CancelledError:
                raise
            except Exception as error:
                errors[index] = error
                raise CancelledError from None

    try:
        with ThreadPool(thread_count) as pool:
            pool.run_on_each_thread(drain_queue)
    except CancelledError:
        if not errors:
            raise
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]


def run_interruptibly[R](task: Callable[[], R]) -> R:
    """Return ``task()``, for a task that stays in native code for too long to notice Ctrl-C.

    Ctrl-C or a cancelled `ThreadPool` ends the wait at once. The abandoned task then runs until its
    next `raise_if_cancelled`, so it must write only to arrays that it owns.
    """
    future: Future[R] = Future()
    cancel_event, thread_limit = Event(), get_thread_limit()

    def run_task() -> None:
        _thread_limit.set(thread_limit)
        _cancel_events.set((cancel_event, *_cancel_events.get()))
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    try:
        # Unlike an executor's thread, a daemon does not delay the exit of the process.
        Thread(target=copy_context().run, args=(run_task,), daemon=True).start()
        while not wait([future], _POLL_INTERVAL_SECONDS).done:
            raise_if_cancelled()
    finally:
        cancel_event.set()
    return future.result()


def partition_rows(
    row_count: int, max_block_size: int, thread_count: int | None = None
) -> list[slice]:
    """Split `row_count` rows into equal blocks of at most `max_block_size` rows.

    If several blocks are needed, their number is a multiple of `thread_count`, which defaults to
    `get_thread_limit`, so that the threads have equal loads.
    """
    block_count = -(-row_count // max_block_size)
    if block_count > 1:
        block_count += -block_count % (thread_count or get_thread_limit())
        block_count = min(block_count, row_count)
    return [
        slice(row_count * index // block_count, row_count * (index + 1) // block_count)
        for index in range(block_count)
    ]


class _BlasThreadLimit:
    """A reference-counted limit of one BLAS thread, because the setting is process-wide."""

    def __init__(self) -> None:
        self._lock, self._reference_count, self._exit_stack = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                self._exit_stack.enter_context(get_native_pools("blas").limit(limits=1))
            self._reference_count += 1

    def include_new_libraries(self) -> None:
        """Extend the limit, if it is in effect, to the libraries that were loaded since."""
        with self._lock:
            if self._reference_count:
                self._exit_stack.enter_context(get_native_pools("blas").limit(limits=1))

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._exit_stack.close()


# In this context BLAS does not oversubscribe the cores, and its sums have a fixed order.
single_blas_thread = _BlasThreadLimit()


def get_native_pools(api: str) -> Any:
    """Return a threadpoolctl controller of the loaded libraries with `api` "blas" or "openmp"."""
    return _find_native_pools(api, len(sys.modules))


@lru_cache(maxsize=2)
def _find_native_pools(api: str, module_count: int) -> Any:
    # The search is slow, and only an import can load another library: hence `module_count`.
    return ThreadpoolController().select(user_api=api)
