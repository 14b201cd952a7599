"""Millions of rows, and the speedup from a second core."""

from joblib import cpu_count, parallel_config

import tidytree as tt
from tests.benchmarks.bench_trees import compare_memory, compare_tree_fit, create_fit_functions
from tests.benchmarks.bench_tuning import tune_tree
from tests.benchmarks.timing import Comparison, time_call
from tests.support.generated_data import generate_numeric_data


def compare_core_counts(name, function):
    def run_on_cores(core_count):
        with parallel_config(n_jobs=core_count):
            return function()

    parallel, serial = time_call(lambda: run_on_cores(2), 3), time_call(lambda: run_on_cores(1), 3)
    return Comparison(f"Two cores: {name}", parallel, "one core", serial, 1.6, is_noisy=True)


def run_benchmarks(environment):
    large = generate_numeric_data(1_000_000, seed=4)
    yield from compare_tree_fit(environment, "Tree, 1,000,000 x 20, depth 10", large, 20, depth=10)
    if cpu_count() > 1:
        yield compare_core_counts("tree, 1,000,000 x 20", create_fit_functions(large, depth=10)[0])
        small, forest = large.head(20_000), tt.rand_forest("classification", trees=100)
        yield compare_core_counts("100 trees, 20,000 x 20", lambda: forest.fit("y ~ .", small))
        yield compare_core_counts("tune a tree, 20,000 x 20", lambda: tune_tree(small))
    largest = generate_numeric_data(5_000_000, seed=4)
    timing = time_call(create_fit_functions(largest, depth=10)[0], 0.1)
    yield compare_memory("tree, 5,000,000 x 20", largest, timing)
