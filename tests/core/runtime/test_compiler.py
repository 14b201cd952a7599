"""The kernel compiler and its background process, against numba's own compiler."""

import gc
import sys
from subprocess import Popen

import numba
import numpy as np
import pytest

from tidytree.core.runtime import background_compiler, compiler, linking
from tidytree.core.runtime.jit import _NUMBA_OPTIONS, compile_inline
from tidytree.core.runtime.threads import ThreadPool, limit_threads


def compile_without_cache(function, **options):
    return numba.njit(**options, **_NUMBA_OPTIONS)(function)


def summarize_values(values, limit):
    low, high, previous, current = np.inf, -np.inf, 0.0, 0.0
    for i in range(len(values)):
        previous, current = current, values[i]
        low, high = min(low, values[i], limit), max(values[i], high)
    return low, high, previous, int(values[0]), int(np.uint8(limit)), min(np.int32(limit), 2.5)


def test_kernel_matches_numba_compiler():
    kernel, reference = compile_without_cache(summarize_values), numba.njit(summarize_values)
    for values in [-2.7], [1.5, np.nan, 7.0, 3.0], [4.0, 9.0, np.nan]:
        np.testing.assert_equal(kernel(np.array(values), 3), reference(np.array(values), 3))
    assert kernel.nopython_signatures == reference.nopython_signatures


def copy_elements(source, target):
    for i in range(-2, 2):
        target[i, np.uint8(1)] = source[np.int32(i), -1]
        target[i][0] += source[np.uint64(1), i]


@pytest.mark.parametrize("order", ["C", "F"])
def test_kernel_indexes_arrays_as_numpy_does(order):
    source = np.arange(0.5, 20).reshape((5, 4), order=order)
    actual, expected = np.ones((2, 6, 3), np.int16)
    compile_without_cache(copy_elements)(source, actual)
    copy_elements(source, expected)
    np.testing.assert_array_equal(actual, expected)


def test_kernel_raises_index_error_when_bounds_are_checked():
    with pytest.raises(IndexError):
        compile_without_cache(lambda values: values[3], boundscheck=True)(np.zeros(3))


def test_min_raises_typing_error_when_argument_is_a_tuple():
    with pytest.raises(numba.TypingError):
        compile_without_cache(lambda values: min(values))((1, 2))


def test_inline_function_has_no_machine_code_and_runs_in_its_caller():
    double_value = compile_inline(lambda value: 2 * value)
    kernel = compile_without_cache(lambda value: double_value(value) + double_value(1))
    assert kernel(3) == 8
    assert len(double_value.overloads) == 1
    assert not any(result.library.object_files for result in double_value.overloads.values())
    assert kernel.inspect_llvm(kernel.signatures[0]).count("\ndefine ") == 2  # with its wrapper


@pytest.fixture
def processes(monkeypatch):
    """Give every subroutine an object file, and list the background processes that start."""
    started = []

    def start_process(*arguments, **options):
        started.append(Popen(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(compiler, "_MAX_COPIED_INSTRUCTION_COUNT", 0)
    monkeypatch.setattr(background_compiler, "Popen", start_process)
    return started


def create_kernel():
    double_value = compile_without_cache(lambda value: 2 * value, no_cpython_wrapper=True)
    return compile_without_cache(lambda value: double_value(value) + 1)


def test_background_process_generates_the_code_that_the_caller_would():
    kernel = create_kernel()
    kernel(1)
    [result] = kernel.overloads.values()
    arguments, background = result.library._arguments, background_compiler.BackgroundCompiler()
    try:
        assert background.submit(arguments).result(60) == linking.generate_object_code(*arguments)
    finally:
        background.close()


@pytest.mark.parametrize("thread_limit", [1, 2])
def test_background_process_starts_within_thread_limit_and_ends_with_kernel(
    processes, thread_limit
):
    with limit_threads(thread_limit):
        assert create_kernel()(3) == 7
    assert [process.returncode is not None for process in processes] == [True] * (thread_limit - 1)


@pytest.mark.parametrize("thread_count", [1, 2])
def test_background_process_starts_when_a_pool_task_compiles(processes, thread_count):
    kernel = create_kernel()
    with limit_threads(2), ThreadPool(thread_count) as pool:
        assert pool.run_on_each_thread(kernel) == [1, 3][:thread_count]
    assert len(processes) == 1


@pytest.mark.parametrize("is_script_missing", [False, True])
def test_kernel_compiles_when_background_process_fails(
    processes, monkeypatch, tmp_path, is_script_missing
):
    target = (
        (background_compiler.code_generation, "__file__")
        if is_script_missing
        else (sys, "executable")
    )
    monkeypatch.setattr(*target, str(tmp_path / "missing"))
    with limit_threads(2):
        assert create_kernel()(3) == 7
    assert len(processes) == is_script_missing


def test_interrupted_compilation_ends_background_process_and_can_be_repeated(processes):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    kernel = create_kernel()
    with pytest.MonkeyPatch.context() as patch, limit_threads(2):
        patch.setattr(compiler.KernelLowering, "create_cpython_wrapper", interrupt)
        with pytest.raises(KeyboardInterrupt):
            kernel(3)
    assert [process.returncode is not None for process in processes] == [True]
    assert gc.isenabled()
    assert kernel(3) == 7
