"""The kernel cache, and the private numba interfaces that `jit.py` depends on."""

import ast
import runpy
from pathlib import Path

import numba
import numpy as np
import pytest

import tidytree
from tests.support.subprocesses import run_python
from tidytree.core.runtime.jit import compile_kernel, compute_source_checksum

PACKAGE_PARENT = Path(tidytree.__file__).parents[1]
SPLIT_SCRIPT = "from tidytree import *; initial_split(load_data('iris'))"


@pytest.mark.slow
def test_compilation_prints_notice_only_when_cache_is_empty(tmp_path):
    runs = [run_python("-c", SPLIT_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [run.stderr.count("compiling") for run in runs] == [1, 0]


@pytest.mark.parametrize("pattern", ["*.nbc", "*.nbi"])
def test_truncated_cache_file_is_replaced(tmp_path, pattern):
    source = tmp_path / "kernel.py"
    source.write_text("def add_one(x):\n    return x + 1\n")

    def load_kernel():
        return compile_kernel(runpy.run_path(source, run_name=__name__)["add_one"])

    assert load_kernel()(1) == 2
    paths = list(Path(load_kernel().stats.cache_path).glob(f"kernel.{pattern}"))
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[:40])
    kernels = [load_kernel(), load_kernel()]
    assert [(kernel(1), len(kernel.stats.cache_hits)) for kernel in kernels] == [(2, 0), (2, 1)]


@pytest.mark.slow
def test_kernel_runs_when_no_cache_directory_is_writable(tmp_path):
    (regular_file := tmp_path / "file").touch()
    result = run_python(
        "-c",
        SPLIT_SCRIPT,
        NUMBA_CACHE_DIR=str(regular_file / "cache"),
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
    )
    assert "set NUMBA_CACHE_DIR" in result.stderr


def test_cached_kernel_loads_without_initializing_compiler_and_leaves_it_usable():
    script = """
import sys, numba, tidytree as tt
tt.rpart("Species ~ .", tt.load_data("iris"))
print("numba.np.arraymath" in sys.modules, numba.njit(eval("lambda x: x + 1", {}))(1))
"""
    run_python("-c", script)
    assert run_python("-c", script).stdout.split() == ["False", "2"]


def test_cached_kernel_contains_the_large_subroutines_that_it_calls_by_symbol(tmp_path):
    terms = " + ".join(f"x // {divisor}" for divisor in range(1, 51))
    (script := tmp_path / "kernel.py").write_text(f"""
from tidytree.core.runtime.jit import compile_inline, compile_kernel, compile_subroutine
large = compile_subroutine(lambda x: {terms})
small = compile_subroutine(lambda x: 2 * large(x))
inline = compile_inline(lambda x: small(x) + 1)
kernel = compile_kernel(lambda x: inline(x))
value = kernel(3)
[result] = kernel.overloads.values()
print(value, len(result.library.object_files), len(large.overloads))
""")
    outputs = [run_python(script, NUMBA_CACHE_DIR=str(tmp_path)).stdout.split() for _ in range(2)]
    expected = pytest.approx(2 * sum(3 // divisor for divisor in range(1, 51)) + 1)
    assert [list(map(float, output)) for output in outputs] == [[expected, 2, 1], [expected, 2, 0]]


def test_kernel_is_compiled_without_numba_runtime():
    @compile_kernel
    def allocate_array(size):
        return np.empty(size)[0]

    with pytest.raises(numba.TypingError):
        allocate_array(3)


@pytest.mark.parametrize(
    ("changed_file", "expected"),
    [("b/dtypes.py", True), ("b/limits.py", True), ("a/heap.py", True), ("b/unused.py", False)],
)
def test_source_checksum_changes_only_when_imported_module_changes(
    tmp_path, changed_file, expected
):
    sources = {
        "a/kernel.py": "from tidytree.a import (\n heap,\n)\nfrom tidytree.b.dtypes import NODE\n",
        "a/heap.py": "",
        "b/dtypes.py": "from tidytree.b.limits import MAX_DEPTH\n",
        "b/limits.py": "",
        "b/unused.py": "",
    }
    checksums = []
    for root, suffix in (tmp_path / "before", ""), (tmp_path / "after", "SIZE = 1\n"):
        for name, source in sources.items():
            path = root / "tidytree" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source + suffix * (name == changed_file))
        checksums.append(compute_source_checksum(root / "tidytree/a/kernel.py", root))
    assert (checksums[0] != checksums[1]) == expected


def is_hidden_from_checksum(node):
    """Return whether `node` imports tidytree code in a form that the checksum does not follow."""
    if isinstance(node, ast.Import):
        return any(alias.name.startswith("tidytree") for alias in node.names)
    if not isinstance(node, ast.ImportFrom):
        return False
    if node.level or not node.module.startswith("tidytree"):
        return bool(node.level)
    stem = PACKAGE_PARENT.joinpath(*node.module.split("."))
    is_reexport = stem.is_dir() and not all(
        (stem / f"{alias.name}.py").exists() for alias in node.names
    )
    return bool(node.is_lazy or node.col_offset or is_reexport)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("from tidytree.core.arrays import Floats", False),
        ("from tidytree.core import arrays", False),
        ("from tidytree.core import tune", True),
        ("lazy from tidytree.core.arrays import Floats", True),
        ("import tidytree.core.arrays", True),
        ("from .arrays import Floats", True),
    ],
)
def test_source_checksum_follows_only_eager_imports_from_modules(tmp_path, statement, expected):
    path = tmp_path / "kernel.py"
    path.write_text(statement)
    is_ignored = compute_source_checksum(path) == compute_source_checksum(path, tmp_path)
    assert is_ignored == is_hidden_from_checksum(ast.parse(statement).body[0]) == expected


def test_kernel_modules_have_no_import_that_is_hidden_from_checksum():
    sources = {path: path.read_bytes() for path in (PACKAGE_PARENT / "tidytree").rglob("*.py")}
    kernel_paths = [path for path, source in sources.items() if b"runtime.jit import" in source]
    assert kernel_paths
    hidden_imports = [
        f"{path}:{node.lineno}"
        for path in kernel_paths
        for node in ast.walk(ast.parse(sources[path]))
        if is_hidden_from_checksum(node)
    ]
    assert not hidden_imports
