"""Tuning a tree: ten values of cost_complexity on ten folds."""

from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import tidytree as tt
from tests.benchmarks.bench_trees import load_wide_data
from tests.benchmarks.timing import Comparison, assert_same_result, time_call

R_TUNING_CODE = """
tree_spec <- decision_tree(cost_complexity = tune(), min_n = 2) |> set_mode("classification")
flow <- workflow() |> add_recipe(recipe(y ~ ., data = d)) |> add_model(tree_spec)
set.seed(253)
tuned <- tune_grid(flow, resamples = vfold_cv(d, v = 10), metrics = metric_set(accuracy),
  grid = grid_regular(cost_complexity(range = c(-5, 0.1)), levels = 10))
collect_metrics(tuned)
"""


def tune_tree(data):
    tree_spec = tt.decision_tree("classification", cost_complexity=tt.tune(), min_n=2)
    workflow = tt.workflow(tt.recipe("y ~ .", data), tree_spec)
    return workflow.tune_grid(
        tt.vfold_cv(data, v=10, seed=253),
        grid=tt.grid_regular(tt.cost_complexity(range=(-5, 0.1)), levels=10),
        metrics=tt.metric_set(tt.accuracy),
    ).collect_metrics()


def run_benchmarks(environment):
    data_name, data = load_wide_data(environment)
    name = f"Tune a tree, 10 folds x 10 values, {data_name}"
    timing = time_call(lambda: tune_tree(data))
    resamples = tt.vfold_cv(data, v=10, seed=253)
    folds = [(split.analysis_rows, split.assessment_rows) for split in resamples]
    grid = {"ccp_alpha": timing.result["cost_complexity"].tolist()}
    search = GridSearchCV(DecisionTreeClassifier(), grid, cv=folds, n_jobs=-1, refit=False)
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    baseline, best_score = time_call(lambda: search.fit(x, y)), timing.result["mean"].max()
    assert_same_result(name, best_score, search.best_score_, tolerance=0.02)
    yield Comparison(name, timing, "GridSearchCV, all cores", baseline, 75)
    if environment.rscripts:
        setup_code = "suppressMessages(library(tidymodels)); d$y <- factor(d$y)"
        baseline = environment.time_in_r(setup_code, R_TUNING_CODE, "max(value$mean)", d=data)
        assert_same_result(name, best_score, baseline.result)
        yield Comparison(name, timing, "tidymodels", baseline, 1000)
