"""Decorators that compile kernels with numba. Import kernel modules lazily: they import numba."""

import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, cast

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache

from tidytree.core.runtime.compiler import KernelCompiler, KernelSerializer, is_compiling

# Kernels write to arrays that Python allocates, so they need no numba runtime (`_nrt`).
# `_FastLoadingCache` depends on that, because it does not initialize the runtime.
_NUMBA_OPTIONS = {"error_model": "numpy", "_nrt": False, "pipeline_class": KernelCompiler}

_PACKAGE_PARENT = Path(__file__).parents[3]
_IMPORT_PATTERN = re.compile(r"^from (tidytree[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_UNWRITABLE_CACHE_HINT = "set NUMBA_CACHE_DIR to a writable directory so that later runs skip this"

# `index & UNSIGNED_INDEX_MASK` is provably non-negative, so LLVM omits the wraparound check.
UNSIGNED_INDEX_MASK = 2**62 - 1


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a `function` that Python calls: on first use, with a disk cache, without the GIL."""
    return _compile_with_cache(function, nogil=True)


def compile_subroutine[F: Callable[..., Any]](function: F) -> F:
    """Compile a `function` that only kernels call."""
    return _compile_with_cache(function, no_cpython_wrapper=True)


def compile_inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a `function` that is inlined into each kernel that calls it."""
    return cast(F, njit(no_cpython_wrapper=True, forceinline=True, **_NUMBA_OPTIONS)(function))


def _compile_with_cache[F: Callable[..., Any]](function: F, **options: bool) -> F:
    # numba invalidates its cache only when the function's own file changes, but the machine code
    # also contains imported subroutines, dtypes and constants.
    function.__qualname__ += f"_{compute_source_checksum(Path(function.__code__.co_filename))}"
    # A callee would otherwise inherit `forceinline` from its caller.
    dispatcher = njit(forceinline=False, **options, **_NUMBA_OPTIONS)(function)
    # numba raises this if no cache directory is writable; each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher._cache = _FastLoadingCache(function)
    return cast(F, dispatcher)


class _FastLoadingCache(FunctionCache):  # type: ignore[misc]
    """The cache of ``cache=True``, without the compiler initialization that precedes a load.

    That initialization imports most of numba and scipy.linalg. A cache file that cannot be read or
    written costs a compilation, and is not an error.
    """

    _impl_class = KernelSerializer
    _pending_saves: ClassVar[list[Callable[[], None]]] = []

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh = lambda: None
        try:
            result = super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise any exception
            with suppress(OSError):
                self.flush()
            return None
        finally:
            del context.refresh
        # Processes that save concurrently can write two signatures to one file.
        return result if result and result.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        # Saving a subroutine needs its machine code, which is complete only with the kernel's.
        self._pending_saves.append(partial(super().save_overload, signature, result))
        while self._pending_saves and not is_compiling():
            with suppress(OSError):
                self._pending_saves.pop()()


@cache
def compute_source_checksum(path: Path, root: Path = _PACKAGE_PARENT) -> str:
    """Return a checksum of the module at `path` and of the tidytree modules that it imports.

    Eager top-level imports are followed transitively, and resolved in the directory `root`.
    """
    sources: dict[Path, bytes] = {}
    pending = [path]
    while pending:
        if (current := pending.pop()) not in sources:
            sources[current], imported_paths = _read_module(current, root)
            pending += imported_paths
    return f"{zlib.crc32(b''.join(sources.values())):08x}"


@cache
def _read_module(path: Path, root: Path) -> tuple[bytes, list[Path]]:
    """Return the source at `path`, and the paths of the tidytree modules that it imports."""
    source = path.read_bytes()
    stems: list[Path] = []
    for module, names in _IMPORT_PATTERN.findall(source.decode()):
        stem = root.joinpath(*module.split("."))
        # A name that is imported from a package may be a submodule.
        stems += map(stem.joinpath, re.findall(r"\w+", names)) if stem.is_dir() else [stem]
    return source, [file for stem in stems if (file := stem.with_suffix(".py")).exists()]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Prints one notice per process when a kernel is not in the cache and must be compiled."""

    is_printed = False

    def on_start(self, start_event: Any) -> None:
        dispatcher = start_event.data["dispatcher"]
        if not self.is_printed and str(dispatcher.__module__).startswith("tidytree."):
            self.is_printed = True
            is_cached = isinstance(dispatcher._cache, FunctionCache)
            hint = "later runs skip this" if is_cached else _UNWRITABLE_CACHE_HINT
            print(f"tidytree: compiling for this machine; {hint}.", file=sys.stderr)

    def on_end(self, end_event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
