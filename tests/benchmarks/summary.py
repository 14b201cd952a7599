"""The table of the manual: one benchmark for each common task, beside its fastest peer."""

from dataclasses import replace
from itertools import groupby, islice

import tidytree as tt
from tests.benchmarks import (
    bench_additive,
    bench_analyses,
    bench_boosting,
    bench_contributions,
    bench_deployment,
    bench_forests,
    bench_linear,
    bench_metrics,
    bench_models,
    bench_recipes,
    bench_searches,
    bench_startup,
    bench_trees,
    bench_tuning,
)
from tests.benchmarks.formatting import format_cost, format_ratio, format_table
from tests.support.generated_data import generate_numeric_data


def find_comparison(prefix, comparisons):
    return next(comparison for comparison in comparisons if comparison.name.startswith(prefix))


def run_benchmarks(environment):
    # These figures are published, so each one is the median of interleaved rounds.
    return (replace(comparison, is_noisy=True) for comparison in compare_tasks(environment))


def compare_tasks(environment):
    has_r = bool(environment.rscripts)
    if has_r:
        yield from bench_analyses.run_benchmarks(environment)
    yield from bench_tuning.run_benchmarks(environment)
    yield bench_searches.compare_bootstraps(environment)
    yield from bench_trees.compare_full_tree(environment)
    yield from bench_trees.compare_large_tree(environment)
    forest_fit, _, forest_prediction = bench_forests.compare_with_sklearn(2)
    yield forest_fit
    if has_r:
        data, shape = generate_numeric_data(20_000), "20,000 x 20, 2 classes"
        yield bench_forests.compare_with_ranger(environment, shape, data, 100, 5)
    yield from bench_boosting.compare_fit("numeric", generate_numeric_data(10_000), 3)
    yield from bench_boosting.compare_fit("numeric", generate_numeric_data(300_000), 1.5)
    yield from bench_linear.compare_logistic(environment, 200_000, 20)
    name, data = "Lasso path, 50,000 x 100", generate_numeric_data(50_000, 100, 0)
    yield from bench_linear.compare_lasso(environment, name, tt.linear_reg, 0, data)
    if has_r:
        yield bench_additive.compare_fit(environment, *next(bench_additive.list_cases()))
    yield bench_models.compare_neighbors(generate_numeric_data(20_000), "brute", "kd_tree")
    yield bench_recipes.compare_recipe(bench_recipes.generate_mixed_data(400_000, 15, 5))
    yield find_comparison("roc_auc", bench_metrics.compare_metrics(3_000_000))
    yield from islice(bench_trees.compare_tree_predictions(), 2)
    yield forest_prediction
    yield find_comparison("Predict", bench_deployment.run_benchmarks(environment))
    yield bench_contributions.compare_boosting(generate_numeric_data(5_000, 20, 0), 100, 6, 2_000)
    yield from bench_startup.run_benchmarks(environment)


def format_summary(comparisons):
    """Return a table with a row for each run of `comparisons` that have the same name."""
    rows = []
    for name, group in groupby(comparisons, lambda comparison: comparison.name):
        # Only the first comparison, which is with Python, has several rounds.
        first, *rest = group
        peers = [first, *(replace(other, tidytree_cost=first.tidytree_cost) for other in rest)]
        fastest, *others = sorted(peers, key=lambda comparison: comparison.baseline_cost)
        rows.append(
            [
                name,
                format_cost(fastest.tidytree_cost, fastest.unit),
                fastest.baseline_name,
                format_ratio(fastest.ratio),
                "; ".join(
                    f"{other.baseline_name}: {format_ratio(other.ratio)}" for other in others
                ),
            ]
        )
    header = {"Task": "---", "tidytree": "--:", "Fastest peer": "---", "Speedup": "--:"}
    return format_table(header | {"Other peer": "---"}, rows)
