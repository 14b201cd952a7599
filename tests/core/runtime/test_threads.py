import signal
import threading
import time
from concurrent.futures import CancelledError

import pytest
from joblib import Parallel, delayed, parallel_config
from joblib.parallel import ThreadingBackend
from threadpoolctl import threadpool_limits

from tidytree.core.errors import capture_warnings, emit_warning
from tidytree.core.runtime import threads
from tidytree.core.runtime.threads import (
    ThreadPool,
    get_native_pools,
    get_thread_limit,
    is_worker_thread,
    map_threads,
    raise_if_cancelled,
    run_interruptibly,
    single_blas_thread,
)

TIMEOUT_SECONDS = 60


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in get_native_pools("blas").info()}


def wait_until_cancelled():
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        raise_if_cancelled()
        time.sleep(0.01)


def test_single_blas_thread_restores_limit_when_outermost_block_exits():
    with threadpool_limits(2, "blas"):
        original = get_blas_thread_counts()
        with single_blas_thread:
            with single_blas_thread:
                assert get_blas_thread_counts() <= {1}
            assert get_blas_thread_counts() <= {1}
        assert get_blas_thread_counts() == original


@pytest.mark.parametrize("poll", [None, lambda: None])
def test_thread_pool_runs_task_on_each_thread_with_nested_limit(poll):
    barrier = threading.Barrier(3, timeout=TIMEOUT_SECONDS)

    def run_task(thread_index):
        barrier.wait()
        return thread_index, get_thread_limit(), threading.get_ident()

    with ThreadPool(3, nested_thread_limit=2, poll=poll) as pool:
        indices, limits, thread_ids = zip(*pool.run_on_each_thread(run_task), strict=True)
    assert (indices, limits) == ((0, 1, 2), (2, 2, 2))
    assert (threading.get_ident() in thread_ids) == (poll is None)
    assert not is_worker_thread()


@pytest.mark.parametrize("poll", [None, lambda: None])
@pytest.mark.parametrize("failing_index", [0, 1])
def test_thread_pool_raises_original_error_when_other_tasks_are_cancelled(failing_index, poll):
    def run_task(thread_index):
        if thread_index == failing_index:
            raise ZeroDivisionError
        wait_until_cancelled()

    with pytest.raises(ZeroDivisionError), ThreadPool(2, poll=poll) as pool:
        pool.run_on_each_thread(run_task)


def test_map_threads_cancels_running_items_when_one_fails():
    has_started, completed = threading.Event(), []

    def process_item(should_fail):
        if should_fail:
            has_started.wait(TIMEOUT_SECONDS)
            raise ZeroDivisionError
        has_started.set()
        wait_until_cancelled()
        completed.append(True)

    with parallel_config(n_jobs=2), pytest.raises(ZeroDivisionError):
        map_threads(process_item, [True, False])
    assert not completed


def test_map_threads_raises_error_of_lowest_index_when_later_item_fails_first():
    has_later_item_failed = threading.Event()

    def process_item(item):
        if item == 0:
            has_later_item_failed.wait(TIMEOUT_SECONDS)
            time.sleep(0.02)
        has_later_item_failed.set()
        raise ValueError(f"item {item}")

    with parallel_config(n_jobs=2), pytest.raises(ValueError, match="item 0"):
        map_threads(process_item, range(5))


def test_map_threads_preserves_order_and_propagates_context():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def process_item(item):
        barrier.wait()
        emit_warning(item)
        return item

    with parallel_config(n_jobs=2), capture_warnings() as captured_warnings:
        assert map_threads(process_item, "abcdef") == list("abcdef")
    assert sorted(captured_warnings) == list("abcdef")


@pytest.mark.parametrize("poll", [None, lambda: None])
def test_thread_pool_cancels_tasks_when_interrupted(poll):
    is_cancelled = threading.Event()

    def run_task(thread_index):
        if thread_index == 1:
            signal.raise_signal(signal.SIGINT)
            with pytest.raises(CancelledError):
                wait_until_cancelled()
            is_cancelled.set()

    with pytest.raises(KeyboardInterrupt), ThreadPool(2, poll=poll) as pool:
        pool.run_on_each_thread(run_task)
    assert is_cancelled.wait(TIMEOUT_SECONDS)


def test_thread_pool_cancels_nested_pool_when_outer_task_fails():
    barrier, completed = threading.Barrier(3, timeout=TIMEOUT_SECONDS), []

    def process_item(item):
        barrier.wait()
        wait_until_cancelled()
        completed.append(item)

    def run_task(thread_index):
        if thread_index == 0:
            map_threads(process_item, range(2))
        else:
            barrier.wait()
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), ThreadPool(2, nested_thread_limit=2) as pool:
        pool.run_on_each_thread(run_task)
    assert not completed


def test_run_interruptibly_returns_the_result_or_raises_the_error():
    with parallel_config(n_jobs=3):
        assert run_interruptibly(get_thread_limit) == 3
    with pytest.raises(ZeroDivisionError):
        run_interruptibly(lambda: 1 / 0)


def test_run_interruptibly_abandons_and_cancels_a_blocked_task_on_sigint():
    release_event, cancelled_event = threading.Event(), threading.Event()

    def run_blocked_task():
        signal.raise_signal(signal.SIGINT)
        release_event.wait(TIMEOUT_SECONDS)
        try:
            raise_if_cancelled()
        except CancelledError:
            cancelled_event.set()

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_interruptibly(run_blocked_task)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        release_event.set()
    assert cancelled_event.wait(TIMEOUT_SECONDS)


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_count_cores", lambda: 8)
    for name in threads._LIMIT_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
@pytest.mark.parametrize(
    ("value", "nesting_level", "job_count", "expected"),
    [
        ("3", 0, None, 3),
        ("4,2", 0, -2, 3),
        ("64", 0, None, 8),
        ("0", 0, None, 8),
        ("many", 0, None, 8),
        ("1", 0, 5, 5),
        # joblib configures a nested backend in its worker processes.
        ("2", 1, None, 2),
        ("", 1, None, 1),
    ],
)
def test_get_thread_limit_follows_environment(
    name, value, nesting_level, job_count, expected, monkeypatch
):
    monkeypatch.setenv(name, value)
    with parallel_config(ThreadingBackend(nesting_level=nesting_level), n_jobs=job_count):
        assert get_thread_limit() == expected


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize(("job_count", "expected"), [(1, 8), (2, 1)])
def test_get_thread_limit_is_one_in_concurrent_joblib_threads(job_count, expected):
    tasks = [delayed(get_thread_limit)()] * 2
    assert Parallel(job_count, backend="threading")(tasks) == [expected] * 2
