# ranger's results for each engine option: predictions, out-of-bag error, importance and the next draw.
suppressMessages({ library(parsnip); library(recipes); library(workflows) })

data(list = c("attrition", "cells", "concrete", "credit_data", "hpc_data", "Sacramento"), package = "modeldata")
add_columns <- function(data) transform(data, large = sqft > 1500, north = latitude > 38.6)
problems <- list(
  attrition = list("Attrition ~ .", attrition),
  cells = list("class ~ .", cells),
  concrete = list("compressive_strength ~ .", concrete),
  credit_data = list("Status ~ Income + Age + Job + Amount + Records", credit_data[!is.na(credit_data$Job), ]),
  hpc_data = list("class ~ .", hpc_data),
  Sacramento = list("latitude ~ type + beds + baths + sqft + price", Sacramento),
  booleans = list("price ~ type + large + beds * baths + north", add_columns(Sacramento)))

both_modes <- list(
  list(),
  list(importance = "permutation", scale.permutation.importance = TRUE),
  list(importance = "permutation", replace = FALSE, max.depth = 5),
  list(importance = "impurity_corrected"),
  list(respect.unordered.factors = "order", sample.fraction = 0.4),
  list(respect.unordered.factors = "partition"),
  list(splitrule = "extratrees"),
  list(splitrule = "extratrees", num.random.splits = 3, respect.unordered.factors = "ignore"),
  list(splitrule = "extratrees", num.random.splits = 2, min.bucket = 4),
  list(seed = 2147483001),
  list(weighted = TRUE, importance = "permutation"),
  list(weighted = TRUE, replace = FALSE))
options <- list(
  attrition = list(list(), list(class.weights = c(0.3, 2.1)), list(respect.unordered.factors = "partition")),
  cells = list(list(mtry = 3, importance = "permutation"), list(mtry = 40, min_n = 2)),
  concrete = list(list(min.bucket = 7), list(quantreg = TRUE), list(recipe = TRUE)),
  credit_data = list(list()),
  hpc_data = c(both_modes, list(list(class.weights = c(1, 0.7, 3.3, 5)), list(probability = FALSE))),
  Sacramento = c(both_modes, list(list(recipe = TRUE))),
  booleans = list(list()))

record_case <- function(option, name) {
  formula <- as.formula(problems[[name]][[1]])
  data <- problems[[name]][[2]]
  is_factor <- is.factor(data[[all.vars(formula)[1]]])
  main <- option[names(option) %in% c("mtry", "min_n")]
  engine <- modifyList(list(importance = "impurity"), option[!names(option) %in% c(names(main), "weighted", "recipe")])
  spec <- rlang::inject(rand_forest(if (is_factor) "classification" else "regression", trees = 6, !!!main) |>
    set_engine("ranger", !!!engine))
  flow <- workflow(if (isTRUE(option$recipe)) recipe(formula, data) else formula, spec)
  if (isTRUE(option$weighted)) {
    data$weight <- importance_weights(1 + seq_len(nrow(data)) %% 7 / 3)
    flow <- add_case_weights(flow, weight)
  }
  set.seed(11)
  forest <- extract_fit_engine(fit(flow, data) -> fitted)
  next_uniform <- runif(1)
  rows <- hardhat::forge(data[c(1, 201, 401, 601, 801), ], extract_mold(fitted)$blueprint)$predictors
  predictions <- if (isTRUE(option$quantreg)) {
    predict(forest, rows, type = "quantiles", quantiles = c(0.1, 0.9))$predictions
  } else if (isFALSE(option$probability)) {
    votes <- predict(forest, rows, predict.all = TRUE)$predictions
    sapply(seq_along(forest$forest$levels), function(code) rowMeans(votes == code))
  } else {
    suppressWarnings(predict(forest, rows)$predictions)
  }
  list(data = name, formula = problems[[name]][[1]], options = option, next_uniform = next_uniform,
    node_count = sum(lengths(forest$forest$split.values)), error = forest$prediction.error,
    importance = as.list(head(forest$variable.importance, 8)), predictions = as.vector(t(predictions)))
}

cases <- unlist(lapply(names(options), function(name) lapply(options[[name]], record_case, name)), FALSE)
jsonlite::write_json(cases, "forests.json", digits = I(17), auto_unbox = TRUE)
