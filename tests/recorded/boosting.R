# xgboost 3.2 through parsnip, with every option that the builder computes. See model_cases.R.
#     Rscript boosting.R               boosting.json
#     Rscript boosting.R 600 out.json  600 cases, for a larger test
source("model_cases.R")
suppressMessages(library(parsnip))

# The tests generate the same rows, so that large data need not be stored.
generate_rows <- function(n, has_missing) {
  set.seed(1)
  u <- matrix(runif(8 * n), n)
  data <- data.frame(x1 = u[, 1] * 7 - 3, x2 = floor(u[, 2] * 20) / 4, x3 = u[, 3] * u[, 3],
    f = factor(letters[1 + floor(u[, 4] * 4)]), b = as.numeric(u[, 5] < 0.3))
  signal <- with(data, x1 * x3 + x2 / 2 - b + (f == "b") + 3 * u[, 6])
  if (has_missing) {
    data$x1[u[, 7] < 0.1] <- NA
    data$f[u[, 7] > 0.8 & signal > 3] <- NA
  }
  list(data = data, signal = signal, weights = 0.5 + 2 * u[, 8])
}

generate_case <- function(seed) {
  outcome <- c("numeric", "binary", "multiclass", "count", "quantile")[seed %% 5 + 1]
  n <- if (seed %% 12 == 0) 20000 else choose_one(80, 700)
  arguments <- drop_empty(trees = choose_or_null(0.5, 25), mtry = choose_or_null(0.4, 4),
    tree_depth = choose_or_null(0.5, choose_one(2, 9)), min_n = choose_or_null(0.3, 4),
    learn_rate = choose_or_null(0.5, 0.6), loss_reduction = choose_or_null(0.3, 0.5),
    sample_size = choose_or_null(0.4, 0.7), stop_iter = choose_or_null(0.5, 2))
  metrics <- switch(outcome, binary = c("auc", "error"), multiclass = "merror", "mae")
  options <- drop_empty(
    objective = switch(outcome, count = "count:poisson", quantile = "reg:quantileerror"),
    quantile_alpha = if (outcome == "quantile") 0.8,
    validation = if (length(arguments$stop_iter)) choose_or_null(0.8, 0.25),
    eval_metric = if (length(arguments$stop_iter)) choose_or_null(0.4, sample(metrics, 1)),
    alpha = choose_or_null(0.2, 0.5), lambda = choose_or_null(0.2, 3),
    max_bin = choose_or_null(0.2, choose_one(10, 400)), max_delta_step = choose_or_null(0.1, 0.4),
    colsample_bytree = choose_or_null(0.2, 6), colsample_bylevel = choose_or_null(0.1, 0.8),
    base_score = choose_or_null(0.15, 0.4), seed = choose_or_null(0.1, 7),
    scale_pos_weight = if (outcome == "binary") choose_or_null(0.4, 3),
    event_level = if (outcome == "binary") choose_or_null(0.4, "second"),
    monotone_constraints = if (outcome != "multiclass") choose_or_null(0.2, c(1, -1, rep(0, 6))))
  arguments$mode <- if (outcome %in% c("binary", "multiclass")) "classification" else "regression"
  case <- list(seed = seed, outcome = outcome, row_count = n, has_missing = runif(1) < 0.5,
    is_weighted = runif(1) < 0.35, arguments = arguments, options = options)

  rows <- generate_rows(n, case$has_missing)
  y <- switch(outcome, binary = factor(as.integer(rows$signal > 3)),
    multiclass = factor(findInterval(rows$signal, c(2, 3.5))), count = floor(abs(rows$signal)),
    rows$signal)
  x <- model.matrix(~ . - 1, model.frame(~ ., rows$data, na.action = na.pass))
  spec <- do.call(set_engine, c(list(do.call(boost_tree, arguments), "xgboost"), options))
  training_rows <- 7:n
  set.seed(seed)
  capture.output(fitted <- suppressWarnings(fit_xy(spec, x[training_rows, ], y[training_rows],
    case_weights = if (case$is_weighted) importance_weights(rows$weights[training_rows]))))
  predictions <- predict(fitted, x[1:6, ], if (is.factor(y)) "prob" else "numeric")
  importance <- vip::vi(fitted)
  c(case, list(next_uniform = runif(1), predictions = unname(as.matrix(predictions)),
    importance = as.list(setNames(importance$Importance, importance$Variable))))
}

arguments <- c(commandArgs(TRUE), 45, "boosting.json")
lines <- sapply(seq_len(as.integer(arguments[1])), function(seed) {
  set.seed(seed)
  toJSON(generate_case(seed), auto_unbox = TRUE, digits = I(8), null = "null")
})
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), arguments[2])
