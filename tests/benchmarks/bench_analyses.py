"""Whole analyses as new processes with a full kernel cache, against the same scripts in R."""

import compileall
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tidytree as tt
from tests.benchmarks.timing import Comparison, assert_same_result, time_call, time_process
from tests.support.subprocesses import run_python

PYTHON_TEMPLATE = """
import sys
import pandas as pd
from tidytree import *

data = pd.read_csv(sys.argv[1])
set_seed(1)
split = initial_split(data, strata="{outcome}")
train = split.training()
folds = vfold_cv(train, v=5, strata="{outcome}")
{body}
results = workflow(rec, spec).tune_grid(folds, grid=grid)
final = results.select_best(metric="{metric}").finalize_workflow().last_fit(split)
print(final.collect_metrics().set_index(".metric").loc["{metric}", ".estimate"])
"""
R_TEMPLATE = """
library(tidymodels)

data <- read.csv(commandArgs(trailingOnly = TRUE), stringsAsFactors = TRUE, na.strings = "")
set.seed(1)
split <- initial_split(data, strata = {outcome})
train <- training(split)
folds <- vfold_cv(train, v = 5, strata = {outcome})
{body}
results <- workflow(rec, spec) |> tune_grid(folds, grid = grid)
best <- select_best(results, metric = "{metric}")
final <- workflow(rec, spec) |> finalize_workflow(best) |> last_fit(split)
cat("\\n", format(filter(collect_metrics(final), .metric == "{metric}")$.estimate, digits = 15))
"""


@dataclass(frozen=True)
class Analysis:
    """A script in both languages. Each body defines ``rec``, ``spec`` and ``grid``."""

    name: str
    dataset: str
    outcome: str
    metric: str
    r_package: str
    python_body: str
    r_body: str

    def format_script(self, template, body):
        return template.format(outcome=self.outcome, metric=self.metric, body=body)


TREE = Analysis(
    "a tree on cells, 25 candidates",
    "cells",
    "class",
    "roc_auc",
    "rpart",
    """
rec = recipe("class ~ .", train).step_rm("case")
spec = decision_tree("classification", cost_complexity=tune(), tree_depth=tune())
grid = grid_regular(cost_complexity(), tree_depth(), levels=5)
""",
    """
rec <- recipe(class ~ ., train) |> step_rm(case)
spec <- decision_tree("classification", cost_complexity = tune(), tree_depth = tune())
grid <- grid_regular(cost_complexity(), tree_depth(), levels = 5)
""",
)
LASSO = Analysis(
    "a lasso on credit_data, 30 candidates",
    "credit_data",
    "Status",
    "roc_auc",
    "glmnet",
    """
rec = (
    recipe("Status ~ .", train)
    .step_impute_median(all_numeric_predictors())
    .step_impute_mode(all_nominal_predictors())
    .step_dummy(all_nominal_predictors())
    .step_zv(all_predictors())
    .step_normalize(all_predictors())
)
spec = logistic_reg(penalty=tune(), mixture=1).set_engine("glmnet")
grid = grid_regular(penalty((-4, -1)), levels=30)
""",
    """
rec <- recipe(Status ~ ., train) |>
  step_impute_median(all_numeric_predictors()) |>
  step_impute_mode(all_nominal_predictors()) |>
  step_dummy(all_nominal_predictors()) |>
  step_zv(all_predictors()) |>
  step_normalize(all_predictors())
spec <- logistic_reg(penalty = tune(), mixture = 1) |> set_engine("glmnet")
grid <- grid_regular(penalty(c(-4, -1)), levels = 30)
""",
)
FOREST = Analysis(
    "a forest on concrete, 9 candidates",
    "concrete",
    "compressive_strength",
    "rmse",
    "ranger",
    """
rec = recipe("compressive_strength ~ .", train)
spec = rand_forest("regression", mtry=tune(), min_n=tune())
grid = grid_regular(mtry((2, 6)), min_n(), levels=3)
""",
    """
rec <- recipe(compressive_strength ~ ., train)
spec <- rand_forest("regression", mtry = tune(), min_n = tune())
grid <- grid_regular(mtry(c(2, 6)), min_n(), levels = 3)
""",
)
BOOSTING = Analysis(
    "boosting on attrition, 9 candidates",
    "attrition",
    "Attrition",
    "roc_auc",
    "xgboost",
    """
rec = recipe("Attrition ~ .", train).step_dummy(all_nominal_predictors())
spec = boost_tree("classification", trees=200, tree_depth=tune(), learn_rate=tune())
grid = grid_regular(tree_depth((2, 6)), learn_rate((-2, -1)), levels=3)
""",
    """
rec <- recipe(Attrition ~ ., train) |> step_dummy(all_nominal_predictors())
spec <- boost_tree("classification", trees = 200, tree_depth = tune(), learn_rate = tune())
grid <- grid_regular(tree_depth(c(2, 6)), learn_rate(c(-2, -1)), levels = 3)
""",
)
ANALYSES = (TREE, LASSO, FOREST, BOOSTING)


def compare_analysis(analysis, environment):
    """Return the comparison of `analysis` with the first R in `environment`, which runs once."""
    # pip compiles the bytecode of a wheel, but not of an editable install.
    compileall.compile_dir(tt.__path__[0], quiet=1)
    python_script = analysis.format_script(PYTHON_TEMPLATE, analysis.python_body)
    with tempfile.TemporaryDirectory() as directory:
        data_path, r_path = Path(directory, "data.csv"), Path(directory, "analysis.R")
        tt.load_data(analysis.dataset).to_csv(data_path, index=False)
        r_path.write_text(analysis.format_script(R_TEMPLATE, analysis.r_body))
        timing = time_call(lambda: run_python("-c", python_script, data_path).stdout, 5)
        baseline = time_process(environment.rscripts[0], r_path, data_path)
    name = f"Whole script: {analysis.name}"
    assert_same_result(name, float(timing.result), float(baseline.result.split()[-1]))
    # A float has no peak memory, which tracemalloc cannot measure in another process.
    return Comparison(name, float(timing), "tidymodels", baseline, 15)


def run_benchmarks(environment):
    for analysis in ANALYSES:
        if (r_environment := environment.filter_by_r_package(analysis.r_package)).rscripts:
            yield compare_analysis(analysis, r_environment)
