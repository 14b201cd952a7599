# Helpers of the scripts that record models: data generation, fitting and JSON output.
#     Rscript knn.R                  the small set in knn.json
#     Rscript knn.R 300 200 out.json 300 cases of up to 200 rows, for a larger test
library(jsonlite)

choose_one <- function(...) { choices <- list(...); choices[[sample(length(choices), 1)]] }
choose_or_null <- function(p, value) if (runif(1) < p) value
drop_empty <- function(...) Filter(length, list(...))

# x1 is continuous, so that no two distances tie. `classes` is 0 for regression.
generate_data <- function(n, classes, kinds = 1:5) {
  column <- function(kind) {
    levels <- letters[seq_len(sample(2:4, 1))]
    labels <- sample(rep_len(levels, n))
    switch(kind, round(rnorm(n, 5, choose_one(0.5, 3, 20)), 4), sample(0:6, n, TRUE),
      factor(labels, sample(levels)), factor(labels, levels, ordered = TRUE), runif(n) < 0.4)
  }
  kinds <- c(1, sample(kinds, sample(3, 1), TRUE))
  data <- as.data.frame(setNames(lapply(kinds, column), paste0("x", seq_along(kinds))))
  signal <- rowSums(sapply(data, function(x) sin(scale(as.numeric(x))))) + rnorm(n, sd = 0.8)
  data$y <- if (classes) factor(LETTERS[cut(rank(signal), classes)]) else round(10 + 3 * signal, 2)
  data
}

encode_columns <- function(data) lapply(data, function(column) {
  if (!is.factor(column)) return(list(values = I(column), integer = is.integer(column)))
  list(values = I(as.character(column)), levels = I(levels(column)), ordered = is.ordered(column))
})

predict_with_parsnip <- function(case, data, new_data) {
  suppressMessages({ library(parsnip); library(workflows) })
  spec <- do.call(set_engine, c(list(do.call(case$model, case$arguments), case$engine), case$options))
  formula <- as.formula(case$formula)
  fitted <- if (case$in_workflow) fit(workflow(formula, spec), data) else fit(spec, formula, data)
  has_probabilities <- is.factor(data$y) && !is.ordered(data$y) && !startsWith(case$model, "svm")
  list(predict(fitted, new_data)[[1]], if (has_probabilities) predict(fitted, new_data, "prob"))
}

# The last 8 rows are predicted. `fit_and_predict` returns their estimates and any probabilities.
fit_case <- function(seed, model, arguments, engine, options, data, formula = "y ~ .",
                   in_workflow = FALSE, fit_and_predict = predict_with_parsnip) {
  new_data <- tail(data, 8)
  data <- head(data, -8)
  arguments$mode <- if (is.factor(data$y)) "classification" else "regression"
  case <- list(seed = seed, model = model, arguments = arguments, engine = engine,
    options = options, formula = formula, in_workflow = in_workflow)
  set.seed(seed)
  predictions <- suppressWarnings(fit_and_predict(case, data, new_data[names(new_data) != "y"]))
  c(case, list(data = encode_columns(data), new = encode_columns(new_data),
    estimate = predictions[[1]],
    probabilities = if (length(predictions[[2]])) unname(as.matrix(predictions[[2]]))))
}

record_cases <- function(generate_case, case_count, max_row_count, file) {
  arguments <- c(commandArgs(TRUE), case_count, max_row_count, file)
  lines <- lapply(seq_len(as.integer(arguments[1])), function(seed) {
    set.seed(seed)
    case <- generate_case(seed, sample(40:as.integer(arguments[2]), 1))
    if (!is.null(case)) toJSON(case, auto_unbox = TRUE, digits = 12, na = "null", null = "null")
  })
  writeLines(c("[", paste(unlist(lines), collapse = ",\n"), "]"), arguments[3])
}

# discrim and bonsai only rename arguments, so their engines' packages are called directly.
generate_bayes_case <- function(seed, n, engine) {
  classes <- choose_one(2, 3)
  data <- generate_data(n, classes, if (engine == "klaR") 1:4 else 1:5)
  data$x2[n - sample(0:7, choose_one(0, 2))] <- NA
  options <- drop_empty(usekernel = choose_or_null(0.5, FALSE),
    prior = choose_or_null(0.2, prop.table(1:classes)),
    usepoisson = if (engine == "naivebayes") choose_or_null(0.3, TRUE))
  arguments <- drop_empty(Laplace = choose_or_null(0.5, choose_one(0.5, 2)),
    smoothness = if (is.null(options$usekernel)) choose_or_null(0.6, choose_one(0.7, 1.4)))
  fit_case(seed, "naive_Bayes", arguments, engine, options, data,
    fit_and_predict = function(case, data, new_data) {
    common_arguments <- c(list(data[names(new_data)], data$y),
      modifyList(list(usekernel = TRUE), options),
      drop_empty(adjust = arguments$smoothness))
    if (engine == "klaR")
      return(predict(do.call(klaR::NaiveBayes,
        c(common_arguments, drop_empty(fL = arguments$Laplace))), new_data))
    fitted <- do.call(naivebayes::naive_bayes,
      c(common_arguments, drop_empty(laplace = arguments$Laplace)))
    list(predict(fitted, new_data), predict(fitted, new_data, "prob"))
  })
}
