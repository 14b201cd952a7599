# Runs simulated annealing on a model whose error is a known function of its parameters.
#     Rscript annealing.R     writes annealing.json; needs finetune and tune 2.0
suppressMessages(for (package in c("rsample", "parsnip", "workflows", "dials", "tune", "yardstick",
  "finetune")) library(package, character.only = TRUE))

# The model predicts this constant for an outcome of 0, so the constant is also its rmse.
fit_constant <- function(formula, data, rate = 1, fraction = 0, count = 0, size = 0, shape = "b",
  side = "l") {
  3 + sin(3 * log10(rate)) + cos(20 * fraction) / 2 + sin(count) / 4 + log1p(size) / 9 +
    nchar(shape) / 7 + nchar(side) / 11
}
set_model_engine("linear_reg", "regression", "constant")
set_dependency("linear_reg", "constant", "base")
set_fit("linear_reg", "regression", "constant", list(interface = "formula",
  protect = c("formula", "data"), func = c(fun = "fit_constant"), defaults = list()))
set_encoding("linear_reg", "regression", "constant", list(predictor_indicators = "none",
  compute_intercept = FALSE, remove_intercept = FALSE, allow_sparse_x = FALSE))
set_pred("linear_reg", "regression", "constant", "numeric", list(pre = NULL, post = NULL,
  func = c(fun = "rep"), args = list(x = quote(object$fit), times = quote(nrow(new_data)))))

ranges <- list(
  rate = penalty(c(-4, 0)), fraction = mixture(), count = min_n(), size = trees(),
  shape = weight_func(c("b", "aa", "dddd", "ccc")), side = weight_func(c("left", "right")))
folds <- vfold_cv(data.frame(x = 1:8, y = 0), 2)

cases <- list(
  list(ids = c("rate", "fraction", "count", "size"), control = list(restart = 3)),
  list(ids = "fraction", control = list(radius = c(0.1, 0.3))),
  list(ids = c("count", "size"), control = list(flip = 0.3)),
  list(ids = "count", initial = 3, control = list(restart = 2)),
  list(ids = c("rate", "shape", "side"), control = list(cooling_coef = 0.001)),
  list(ids = c("shape", "side"), control = list(flip = 0.3)),
  list(ids = c("rate", "fraction"), initial = 4, maximize = TRUE, control = list(restart = 4)),
  list(ids = c("rate", "fraction"), control = list(no_improve = 3)),
  list(ids = c("rate", "count"), initial = 3, resume = TRUE, control = list(restart = 3)),
  list(ids = c("rate", "fraction"), control = list(no_improve = 4, restart = 2, radius = c(0.1, 0.2))))

for (seed in seq_along(cases)) {
  case <- cases[[seed]]
  placeholders <- sapply(case$ids, function(id) quote(tune()), simplify = FALSE)
  flow <- workflow(y ~ x, set_engine(linear_reg(), "constant", !!!placeholders))
  search <- function(initial, iter) tune_sim_anneal(flow, folds, iter = iter, initial = initial,
    param_info = parameters(ranges[case$ids]),
    metrics = metric_set(rmse),
    control = do.call(control_sim_anneal, case$control))
  rmse <- new_numeric_metric(yardstick::rmse, if (isTRUE(case$maximize)) "maximize" else "minimize")
  set.seed(seed)
  results <- search(max(case$initial, 1), if (isTRUE(case$resume)) 7 else 14)
  if (isTRUE(case$resume)) results <- search(results, 7)
  table <- collect_metrics(results)
  cases[[seed]] <- c(case, list(seed = seed, next_draw = runif(1),
    expected = as.list(table[c(case$ids, "mean", ".config", ".iter")])))
  cases[[seed]]$ids <- I(case$ids)
}
jsonlite::write_json(cases, "annealing.json", digits = I(12), auto_unbox = TRUE)
