"""The growth of a feature's time with the rows and the columns of its data."""

from tests.benchmarks.timing import Comparison, time_call

SCALE = 10
# Sorting and cache misses make even linear work somewhat slower than proportional.
TARGET = 1 / 1.5
_BUDGET_SECONDS = 0.02


def compare_growth(name, prepare_calls, row_count, column_count, *, row_power=1, column_power=1):
    """Yield the worst interface at `SCALE` times the rows, and at `SCALE` times the columns.

    ``prepare_calls(row_count, column_count)`` does the setup, which is not timed, and returns a
    dict from each interface's name to a function without arguments. An interface's limit is its
    time at the base size, times `SCALE` to the power that the algorithm needs. `row_power` and
    `column_power` are each a number, a dict by interface whose default is 1, or None to omit
    that dimension.
    """
    base_timings = _time_calls(prepare_calls(row_count, column_count))
    dimensions = (
        (row_power, (SCALE * row_count, column_count)),
        (column_power, (row_count, SCALE * column_count)),
    )
    for powers, shape in dimensions:
        if powers is None:
            continue
        comparisons = []
        for interface, timing in _time_calls(prepare_calls(*shape)).items():
            factor = SCALE ** (powers.get(interface, 1) if isinstance(powers, dict) else powers)
            title = f"{name}: {interface}, {shape[0]:,} x {shape[1]:,}"
            baseline_name = f"{factor:,.0f} times {row_count:,} x {column_count:,}"
            limit = factor * base_timings[interface]
            comparisons.append(Comparison(title, timing, baseline_name, limit, TARGET))
        yield min(comparisons, key=lambda comparison: comparison.ratio)


def _time_calls(calls):
    for call in calls.values():
        call()  # time_call would take a slow first call, which loads kernels, as the result
    return {interface: time_call(call, _BUDGET_SECONDS) for interface, call in calls.items()}
