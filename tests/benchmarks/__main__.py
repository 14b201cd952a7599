"""Time tidytree against other libraries: python -m tests.benchmarks [NAME ...]"""

import argparse
import importlib
import shutil
import sys
import warnings
from pathlib import Path

from tests.benchmarks import summary
from tests.benchmarks.formatting import format_cost, format_ratio, format_row, format_table
from tests.benchmarks.timing import Environment

ALIGNMENTS = {
    "Benchmark": "---",
    "tidytree": "--:",
    "Peak MB": "--:",
    "Baseline": "---",
    "Baseline cost": "--:",
    "Ratio": "--:",
    "Target": "--:",
}


def list_cells(comparison):
    ratio, target, peak = comparison.ratio, comparison.target, comparison.peak_megabytes
    return [
        comparison.name,
        format_cost(comparison.tidytree_cost, comparison.unit),
        "" if peak is None else f"{peak:,.0f}",
        comparison.baseline_name,
        format_cost(comparison.baseline_cost, comparison.unit),
        format_ratio(ratio),
        f"{target:,.4g}x{'' if ratio >= target else ', **missed**'}",
    ]


def main():
    paths = Path(__file__).parent.glob("bench_*.py")
    names = sorted(path.stem.removeprefix("bench_") for path in paths)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}; default: all")
    parser.add_argument("--summary", action="store_true", help="run only the table of the manual")
    parser.add_argument("--data", type=Path, help="directory of the tutorials' .csv.gz files")
    parser.add_argument(
        "--rscript", action="append", help="adds R as a baseline; repeat it for kknn and klaR"
    )
    arguments = parser.parse_args()
    rscripts = tuple(filter(None, arguments.rscript or [shutil.which("Rscript")]))
    environment = Environment(arguments.data, rscripts)

    warnings.simplefilter("ignore")
    modules = (
        [summary]
        if arguments.summary
        else (
            importlib.import_module(f"tests.benchmarks.bench_{name}")
            for name in arguments.names or names
        )
    )
    results = []
    for module in modules:
        for initial in module.run_benchmarks(environment):
            comparison = initial.repeat_if_noisy()
            cells = list_cells(comparison)
            print(format_row(cells), file=sys.stderr, flush=True)
            results.append((comparison.drop_results(), cells))
    if arguments.summary:
        print(summary.format_summary(comparison for comparison, _ in results))
    else:
        results.sort(key=lambda result: result[0].ratio / result[0].target)
        print(format_table(ALIGNMENTS, (cells for _, cells in results)))


main()
