# Writes scoring.json: Rscript scoring.R [number of data sets] [output file]
suppressMessages(library(yardstick))
arguments <- c(commandArgs(trailingOnly = TRUE), NA, NA)
data_set_count <- if (is.na(arguments[1])) 8 else as.integer(arguments[1])
output <- if (is.na(arguments[2])) "scoring.json" else arguments[2]
set.seed(4)

call_yardstick <- function(name, data, columns, ...) {
  options <- list(...)
  result <- tryCatch(
    suppressWarnings(do.call(getExportedValue("yardstick", name), c(list(data), columns, options))),
    error = function(e) NULL
  )
  if (is.null(result)) return(NULL)
  expected <- as.list(result[names(result) != ".metric"])
  list(list(name = name, columns = columns, options = options, expected = expected))
}

compute_report <- function(data, ...) {
  statistics <- caret::confusionMatrix(data$estimate, data$truth, ...)
  list(options = list(...), overall = unname(statistics$overall),
    by_class = unname(rbind(statistics$byClass)))
}

generate_class_case <- function(i) {
  k <- c(2, 3, 2, 4)[i %% 4 + 1]
  n <- sample(c(6, 12, 25), 1)
  levels <- letters[1:k]
  truth <- factor(sample(levels, n, TRUE, runif(k)^2 + 0.05), levels)
  scores <- matrix(sample(0:4, n * k, TRUE) + 0.5, n) + 2 * outer(truth, levels, "==")
  data <- data.frame(truth, estimate = factor(levels[max.col(scores * runif(n * k))], levels))
  data[paste0(".pred_", levels)] <- round(scores / rowSums(scores), 3)
  data$w <- c(1, sample(c(0, 0.3, 1, 2.5), n - 1, TRUE))
  weights <- if (i %% 3 == 0) list(case_weights = "w")
  event <- if (k == 2 && i %% 4 == 2) list(event_level = "second")
  class_columns <- list("truth", "estimate")
  probability_columns <- as.list(c("truth",
    paste0(".pred_", if (k > 2) levels else levels[1 + length(event)])))
  calls <- NULL
  add_call <- function(name, columns, ...) {
    calls <<- c(calls, do.call(call_yardstick,
      c(list(name, data, columns), list(...), weights, event)))
  }
  for (name in c("accuracy", "kap", "mcc")) add_call(name, class_columns)
  for (weighting in c("linear", "quadratic")) add_call("kap", class_columns, weighting = weighting)
  for (estimator in c(if (k == 2) "binary" else c("macro", "micro"), "macro_weighted")) {
    for (name in c("sens", "spec", "precision", "f_meas", "ppv", "npv", "j_index",
                   "bal_accuracy", "detection_prevalence")) add_call(name, class_columns,
                     estimator = estimator)
  }
  add_call("f_meas", class_columns, beta = 0.5)
  for (name in c("ppv", "npv")) add_call(name, class_columns, prevalence = 0.2)
  for (name in c("roc_auc", "pr_auc", "average_precision", "gain_capture")) {
    add_call(name, probability_columns)
    if (k > 2) add_call(name, probability_columns, estimator = "macro_weighted")
  }
  for (name in c("roc_aunu", "roc_aunp", "mn_log_loss", "brier_class")) add_call(name,
    probability_columns)
  add_call("mn_log_loss", probability_columns, sum = TRUE)
  for (name in c("roc_curve", "pr_curve", "gain_curve", "lift_curve")) add_call(name,
    probability_columns)
  reports <- list(compute_report(data))
  if (k == 2) reports[[2]] <- compute_report(data, positive = "b", prevalence = 0.3)
  list(data = data, levels = levels, calls = calls, reports = reports)
}

generate_numeric_case <- function(i) {
  n <- sample(c(3, 8, 20), 1)
  data <- data.frame(truth = rpois(n, 4), w = c(1, sample(c(0, 0.3, 1, 2.5), n - 1, TRUE)))
  data$estimate <- round(data$truth + rnorm(n, sd = 1.5), 1)
  weights <- if (i %% 2 == 0) list(case_weights = "w")
  add_call <- function(name, ...) {
    do.call(call_yardstick, c(list(name, data, list("truth", "estimate")), list(...), weights))
  }
  names <- c("rmse", "mae", "rsq", "rsq_trad", "msd", "mpe", "mape", "smape", "mase", "ccc",
             "rpd", "rpiq", "huber_loss", "huber_loss_pseudo", "iic", "poisson_log_loss")
  list(data = data, calls = c(
    do.call(c, lapply(names, add_call)), add_call("mase", m = 2), add_call("mase", mae_train = 0.7),
    add_call("ccc", bias = TRUE), add_call("huber_loss", delta = 0.4),
      add_call("huber_loss_pseudo", delta = 2)
  ))
}

results <- list(classes = lapply(seq_len(data_set_count), generate_class_case),
  numbers = lapply(seq_len(data_set_count), generate_numeric_case))
jsonlite::write_json(
  results, output, digits = I(12), auto_unbox = TRUE, dataframe = "columns", na = "string"
)
