"""A process that generates the machine code of subroutines while numba translates the next ones.

A thread would not run concurrently, because llvmlite has a global lock. The process is only an
optimization: if it fails, the caller does the same work.
"""

import os
import pickle
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, cast

import llvmlite

from tidytree.core.runtime import code_generation


class BackgroundCompiler:
    """Runs `generate_object_code` in a process that lives from the first `submit` until `close`."""

    def __init__(self) -> None:
        self._process: Any = None
        self._executor = ThreadPoolExecutor(1)  # pipes block, so a thread does the I/O

    def submit(self, arguments: tuple[Any, ...]) -> Future[bytes] | None:
        """Queue a call with `arguments`. Return None if no process or thread can be started."""
        with suppress(OSError, RuntimeError):
            # Unlike multiprocessing, this runs neither `__main__` nor `site`, nor forks threads.
            self._process = self._process or Popen(
                [sys.executable or "", "-P", "-S", code_generation.__file__],
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                env=os.environ | {"PYTHONPATH": str(Path(llvmlite.__file__).parents[1])},
            )
            return self._executor.submit(self._send_request, arguments)
        return None

    def _send_request(self, arguments: tuple[Any, ...]) -> bytes:
        pickle.dump(arguments, self._process.stdin)
        self._process.stdin.flush()
        return cast(bytes, pickle.load(self._process.stdout))

    def close(self) -> None:
        """End the process, and cancel or fail the unfinished calls."""
        if self._process:
            # Closing stdin raises an error if it has unsent bytes.
            with suppress(OSError), self._process:
                self._process.kill()
                self._executor.shutdown(cancel_futures=True)
