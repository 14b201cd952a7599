# Tunes trees on bundled data by racing, and writes the resample count of each candidate.
#     Rscript racing.R               the small set in racing.json
#     Rscript racing.R 20 out.json   20 races, for a larger test
suppressMessages(for (name in c("parsnip", "workflows", "rsample", "yardstick", "tune", "finetune"))
  library(name, character.only = TRUE))
arguments <- commandArgs(TRUE)
if (!length(arguments)) arguments <- c("6", "racing.json")

data(Sacramento, package = "modeldata")
tree_spec <- decision_tree("regression", cost_complexity = tune(), min_n = tune())
tree_workflow <- workflow(price ~ beds + baths + sqft + latitude + longitude, tree_spec)
grid <- expand.grid(cost_complexity = c(1e-4, 0.003, 0.01, 0.03), min_n = c(4, 40))

races <- list()
for (seed in seq_len(as.integer(arguments[1]))) {
  set.seed(seed)
  options <- list(
    randomize = seed %% 2 == 0, alpha = c(0.05, 0.2, 0.01)[seed %% 3 + 1],
    num_ties = if (seed > 3) 2 else 10)
  repeats <- if (seed %% 6 == 0) 2 else 1
  folds <- vfold_cv(Sacramento, 10 / repeats, repeats)
  race <- tune_race_anova(
    tree_workflow, folds, grid = grid, metrics = metric_set(rmse),
      control = do.call(control_race, options))
  table <- collect_metrics(race, all_configs = TRUE)
  races[[seed]] <- list(
    seed = seed, options = options, repeats = repeats, next_draw = runif(1),
    order = trimws(paste(race$id, race[["id2"]])), table = as.list(table[c(".config", "mean", "n")]))
  jsonlite::write_json(races, arguments[2], digits = NA, auto_unbox = TRUE)
}
