"""Timing of Python and R calls, result checks, and the rows of the benchmark table."""

import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

# A wrapper may take 10% longer than the library that it calls.
WRAPPER_TARGET = 1 / 1.1
# A ratio within this factor of its target is measured in several interleaved rounds.
_NOISE_FACTOR = 1.25
_ROUND_COUNT = 5
_MAX_REPETITIONS = 200

_R_TIMING_TEMPLATE = """
time_once <- function() {
  start <- Sys.time()
  value <<- eval(quote({TIMED_EXPRESSION}), globalenv())
  as.numeric(Sys.time() - start, units = "secs")
}
first <- time_once()
times <- if (first > 5) first
while (sum(times) < 1) times <- c(times, time_once())
cat("\\n", format({RESULT_EXPRESSION}, digits = 15), median(times))
"""
# Both measure the resident memory that a statement adds at its peak. They need Linux.
_R_MEMORY_TEMPLATE = """
read_kilobytes <- function(key) {
  as.numeric(gsub("[^0-9]", "", grep(key, readLines("/proc/self/status"), value = TRUE)))
}
invisible(gc())
cat("5", file = "/proc/self/clear_refs")
before <- read_kilobytes("VmRSS")
value <- STATEMENT
cat("\\n", read_kilobytes("VmHWM") - before)
"""
_PYTHON_MEMORY_TEMPLATE = """
import pathlib, re, sys, pandas as pd, tidytree as tt
def read_kilobytes(key):
    return int(re.search(key + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
all_rows = pd.read_pickle(sys.argv[1])
for data in all_rows.head(len(all_rows) // 20), all_rows:  # the first run loads the libraries
    SETUP
    pathlib.Path("/proc/self/clear_refs").write_text("5")
    before = read_kilobytes("VmRSS")
    STATEMENT
print(read_kilobytes("VmHWM") - before)
"""


def measure_memory(statement, data, setup="pass"):
    """Return the megabytes that `statement` on `data` adds to a new process, after `setup`."""
    script = _PYTHON_MEMORY_TEMPLATE.replace("SETUP", setup).replace("STATEMENT", statement)
    with tempfile.TemporaryDirectory() as directory:
        data.to_pickle(path := Path(directory, "data.pkl"))
        return int(subprocess.check_output([sys.executable, "-c", script, path])) * 1024 / 1e6


class Timing(float):
    """A duration in seconds, with the `function` that was timed and its `result`."""

    @cached_property
    def peak_megabytes(self):
        """The peak allocation by Python and numpy. tidytree's kernels allocate nothing else."""
        tracemalloc.start()
        self.function()
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes / 1e6


def time_call(function, budget_seconds=1.0):
    """Return the median time of `function` after a warm-up call, or of that call if it is slow."""
    first_seconds, result = _time_once(function)
    durations = [first_seconds] if first_seconds > 15 * budget_seconds else []
    while sum(durations) < budget_seconds and len(durations) < _MAX_REPETITIONS:
        durations.append(_time_once(function)[0])
    timing = Timing(statistics.median(durations))
    timing.function, timing.result = function, result
    return timing


def time_process(*command):
    """Return the time of one run of `command`. The timing's result is its output."""
    run = partial(subprocess.run, command, capture_output=True, text=True, check=True)
    seconds, process = _time_once(run)
    timing = Timing(seconds)
    timing.result = process.stdout
    return timing


def _time_once(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


@dataclass(frozen=True)
class Environment:
    """The optional inputs: a directory with the tutorials' data sets, and paths of Rscript."""

    data_directory: Path | None
    rscripts: tuple[str, ...]

    def load_tutorial_data(self, name):
        return pd.read_csv(self.data_directory / f"{name}.csv.gz")

    def filter_by_r_package(self, package):
        """Return the environment with only the R installations that have `package`."""
        query = ["-e", f"cat(requireNamespace('{package}', quietly = TRUE))"]
        rscripts = [
            rscript
            for rscript in self.rscripts
            if subprocess.check_output([rscript, *query], text=True) == "TRUE"
        ]
        return replace(self, rscripts=tuple(rscripts))

    def time_in_r(self, setup_code, timed_expression, result_expression, **frames):
        """Time `timed_expression` in R, after loading `frames` and running `setup_code`.

        The timing's result is the number `result_expression`, in which ``value`` is the value of
        the timed expression.
        """
        timing_code = _R_TIMING_TEMPLATE.replace("TIMED_EXPRESSION", timed_expression)
        timing_code = timing_code.replace("RESULT_EXPRESSION", result_expression)
        *_, result, seconds = self._run_r(setup_code + "\n" + timing_code, frames).split()
        timing = Timing(seconds)
        timing.result = float(result)
        return timing

    def measure_memory_in_r(self, setup_code, statement, **frames):
        """Return the megabytes that `statement` adds to R, after `frames` and `setup_code`."""
        code = setup_code + _R_MEMORY_TEMPLATE.replace("STATEMENT", statement)
        return float(self._run_r(code, frames).split()[-1]) * 1024 / 1e6

    def _run_r(self, code, frames):
        """Run `code` in R with the data frames `frames`, and return its output."""
        with tempfile.TemporaryDirectory() as directory:
            lines = []
            for name, frame in frames.items():
                frame.to_csv(Path(directory, f"{name}.csv"), index=False)
                lines.append(
                    f'{name} <- read.csv("{name}.csv", stringsAsFactors = TRUE, na.strings = "")'
                )
            Path(directory, "baseline.R").write_text("\n".join([*lines, code]))
            command = [self.rscripts[0], "baseline.R"]
            return subprocess.check_output(command, cwd=directory, text=True)


@dataclass(frozen=True)
class Comparison:
    """The cost of tidytree and of a baseline, in `unit`. Their ratio should reach `target`."""

    name: str
    tidytree_cost: float
    baseline_name: str
    baseline_cost: float
    target: float
    unit: str = "s"
    is_noisy: bool = False

    @property
    def ratio(self):
        return self.baseline_cost / self.tidytree_cost

    @property
    def peak_megabytes(self):
        cost = self.tidytree_cost
        return cost.peak_megabytes if isinstance(cost, Timing) else None

    def drop_results(self):
        """Return the comparison without the references of its timings to data and models."""
        return replace(
            self, tidytree_cost=float(self.tidytree_cost), baseline_cost=float(self.baseline_cost)
        )

    def repeat_if_noisy(self):
        """Return the medians of interleaved rounds, if noise could move the ratio past target."""
        costs = self.tidytree_cost, self.baseline_cost
        is_near_target = 1 / _NOISE_FACTOR < self.ratio / self.target < _NOISE_FACTOR
        is_repeatable = all(hasattr(cost, "function") for cost in costs)
        if not (is_repeatable and (is_near_target or self.is_noisy)):
            return self
        rounds = [costs]
        while len(rounds) < _ROUND_COUNT:
            rounds.append([time_call(cost.function, 0.5) for cost in costs])
        tidytree_cost, baseline_cost = map(statistics.median_low, zip(*rounds, strict=True))
        return replace(self, tidytree_cost=tidytree_cost, baseline_cost=baseline_cost)


def assert_same_result(name, actual, expected, tolerance=1e-6):
    """Check that both sides of the benchmark `name` computed the same numbers."""
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=name)
