"""`Executor`: runs the tasks of a search on local threads or on the user's joblib backend."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from operator import sub
from time import perf_counter, process_time, thread_time
from typing import Any

lazy from joblib import Parallel, delayed
lazy from joblib.parallel import get_active_backend

from tidytree.core.runtime.threads import (
    ThreadPool,
    get_native_pools,
    get_thread_limit,
    is_worker_thread,
    limit_threads,
    raise_if_cancelled,
    single_blas_thread,
)
lazy from tidytree.tuning.execution.dask_executor import DaskExecutor

# Takes the context of an `Executor`, and returns the function that runs one task.
type EvaluatorFactory[Context, T, R] = Callable[[Context], Callable[[T], R]]

_BATCHES_PER_WORKER = 8
# Short tasks are mostly Python, and threads that contend for the GIL are slower than one thread. A
# secondary thread exits if a window of such tasks used too few cores to need it.
_SHORT_TASK_SECONDS, _WINDOW_TASK_COUNT, _MIN_ADDED_CORES = 0.005, 16, 0.3


class Executor[Context]:
    """Workers that have access to one `context` during all rounds of a search.

    Attributes
    ----------
    worker_count
        The number of tasks that can run concurrently; 1 unless `allow_par`.
    """

    def __init__(self, context: Context, allow_par: bool) -> None:
        self._context = context
        self._backend, self.worker_count = _select_backend(allow_par)
        self._dask_executor: DaskExecutor | None = None

    @property
    def is_remote(self) -> bool:
        """Whether the workers are separate processes."""
        return self._backend is not None

    def run_tasks[T, R](
        self,
        create_evaluator: EvaluatorFactory[Context, T, R],
        tasks: Sequence[T],
        results: list[R],
        report_progress: Callable[[], None],
    ) -> None:
        """Run `tasks` with ``create_evaluator(context)``, calling `report_progress` periodically.

        Each result is appended to `results` on completion, so that it survives Ctrl-C.
        """
        if not self.is_remote:
            evaluate_task = create_evaluator(self._context)
            _run_on_threads(evaluate_task, tasks, results, report_progress, self.worker_count)
            return
        batch_count = min(len(tasks), _BATCHES_PER_WORKER * self.worker_count)
        batches = [
            partial(_run_batch, create_evaluator, tasks[batch_index::batch_count])
            for batch_index in range(batch_count)
        ]
        with closing(self._run_remote_batches(batches)) as completed_batches:
            for batch_results in completed_batches:
                results.extend(batch_results)
                report_progress()

    def close(self) -> None:
        """Release the context on the Dask workers, if there are any."""
        if self._dask_executor:
            self._dask_executor.close()

    def _run_remote_batches[R](self, batches: Sequence[Callable[[Context], R]]) -> Generator[R]:
        """Call each of `batches` with the context; yield the results in order of completion."""
        backend = self._backend
        if hasattr(backend, "client"):
            self._dask_executor = self._dask_executor or DaskExecutor(
                backend.client, backend.submit_kwargs, self._context
            )
            yield from self._dask_executor.run_batches(batches)
        else:
            pool = Parallel(self.worker_count, return_as="generator_unordered", batch_size=1)
            yield from pool(delayed(batch)(self._context) for batch in batches)


def _select_backend(allow_par: bool) -> tuple[Any, int]:
    """Return the user's joblib backend, or None for local threads, and the worker count."""
    if not allow_par or is_worker_thread():
        return None, get_thread_limit() if allow_par else 1
    # Only an explicitly configured backend overrides the preference for threads.
    backend, _ = get_active_backend(prefer="threads")
    if getattr(backend, "uses_threads", False):
        return None, backend.effective_n_jobs(get_thread_limit())
    return backend, backend.effective_n_jobs(get_active_backend()[1] or -1)


def _run_batch[Context, T, R](
    create_evaluator: EvaluatorFactory[Context, T, R], tasks: Sequence[T], context: Context
) -> list[R]:
    """Run `tasks` sequentially on one thread of a remote worker."""
    with limit_threads():
        return list(map(create_evaluator(context), tasks))


def _run_on_threads[T, R](
    evaluate_task: Callable[[T], R],
    tasks: Sequence[T],
    results: list[R],
    report_progress: Callable[[], None],
    worker_count: int,
) -> None:
    """Run `tasks` on at most `worker_count` threads, and append their outputs to `results`."""
    queue, thread_count = deque(tasks), min(worker_count, len(tasks))
    nested_thread_limit, openmp_pools = worker_count // thread_count, get_native_pools("openmp")

    def drain_queue(thread_index: int) -> None:
        with openmp_pools.limit(limits=nested_thread_limit):
            while True:
                start_seconds = _read_clocks()
                for _ in range(_WINDOW_TASK_COUNT):
                    raise_if_cancelled()
                    try:
                        task = queue.popleft()
                    except IndexError:
                        return
                    results.append(evaluate_task(task))
                elapsed, in_process, in_thread = map(
                    sub, _read_clocks(), start_seconds, strict=True
                )
                is_short = in_thread < _WINDOW_TASK_COUNT * _SHORT_TASK_SECONDS
                is_surplus = in_process < (thread_index + _MIN_ADDED_CORES) * elapsed
                if thread_index and is_short and is_surplus:
                    return

    with (
        single_blas_thread,
        ThreadPool(thread_count, nested_thread_limit, poll=report_progress) as pool,
    ):
        pool.run_on_each_thread(drain_queue)


def _read_clocks() -> tuple[float, float, float]:
    return perf_counter(), process_time(), thread_time()
