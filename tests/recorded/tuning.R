# Tunes trees on bundled data under random schemes and grids, and writes the results.
#     Rscript tuning.R               the small set in tuning.json
#     Rscript tuning.R 40 out.json   40 cases, for a larger test
suppressMessages(library(tidymodels))
arguments <- commandArgs(TRUE)
if (!length(arguments)) arguments <- c("4", "tuning.json")

problems <- list(
  list(data = "credit_data", formula = "Status ~ .", mode = "classification", metric = "accuracy"),
  list(data = "concrete", formula = "compressive_strength ~ .", mode = "regression", metric = "rmse"),
  list(data = "hpc_data", formula = "class ~ .", mode = "classification", metric = "roc_auc"))
encode_columns <- function(table) lapply(as.list(table),
  function(x) I(if (is.factor(x)) as.character(x) else x))

generate_case <- function(seed) {
  problem <- problems[[seed %% 3 + 1]]
  data <- get(problem$data)
  data <- data[seq(1, nrow(data), length.out = 400) %/% 1, ]
  set.seed(seed)
  split <- initial_split(data)
  scheme <- c("vfold_cv", "bootstraps", "mc_cv", "repeated")[seed %% 4 + 1]
  resamples <- switch(scheme,
    vfold_cv = vfold_cv(training(split), 3), repeated = vfold_cv(training(split), 2, 2),
    bootstraps = bootstraps(training(split), 3, apparent = TRUE),
    mc_cv = mc_cv(training(split), times = 3))
  grid <- grid_random(cost_complexity(c(-4, -1)), tree_depth(c(2, 10)), min_n(), size = 3)
  tree_spec <- decision_tree(
    problem$mode, cost_complexity = tune(), tree_depth = tune(), min_n = tune())
  tree_workflow <- workflow(as.formula(problem$formula), tree_spec)
  tuned <- tune_grid(tree_workflow, resamples, grid = grid,
    control = control_grid(save_pred = TRUE))
  best <- select_best(tuned, metric = problem$metric)
  final_fit <- last_fit(finalize_workflow(tree_workflow, best), split)
  workflow_results <- workflow_set(list(tree_workflow$pre$actions$formula$formula),
    list(tree_spec)) |>
    workflow_map(resamples = resamples, grid = grid)
  results <- list(
    grid = grid, metrics = collect_metrics(tuned), best = best,
    per_resample = collect_metrics(tuned, summarize = FALSE), last = collect_metrics(final_fit),
    simplest = select_by_one_std_err(tuned, tree_depth, metric = problem$metric),
    predictions = head(collect_predictions(tuned, parameters = best), 6),
    ranks = rank_results(workflow_results, rank_metric = problem$metric))
  if (scheme != "bootstraps") {
    averaged <- collect_predictions(tuned, summarize = TRUE, parameters = best)
    results$averaged <- head(arrange(averaged, .row), 6)
    if (problem$mode != "regression") results$confusion <- conf_mat_resampled(tuned,
      parameters = best)
  }
  c(problem, list(seed = seed, scheme = scheme, next_draw = runif(1),
    expected = lapply(results, encode_columns)))
}

cases <- list()
for (seed in seq_len(as.integer(arguments[1]))) {
  cases[[seed]] <- suppressMessages(generate_case(seed))
  jsonlite::write_json(cases, arguments[2], digits = I(12), auto_unbox = TRUE, na = "null")
}
