# R's score on each of five folds of five bundled data sets: the Brier score or the RMSE.
suppressMessages({ library(parsnip); library(recipes); library(rsample); library(workflows) })

data(list = c("cells", "credit_data", "hpc_data", "concrete", "Sacramento"), package = "modeldata")
problems <- list(
  cells = list(class ~ ., cells[names(cells) != "case"]),
  credit_data = list(Status ~ ., na.omit(credit_data)),
  hpc_data = list(class ~ ., hpc_data),
  concrete = list(compressive_strength ~ ., concrete),
  Sacramento = list(price ~ beds + baths + sqft + type + latitude + longitude, Sacramento))
specs <- list(
  rand_forest = rand_forest(trees = 100),
  boost_tree = boost_tree(trees = 100, learn_rate = 0.1),
  svm_rbf = svm_rbf(),
  mlp = mlp(),
  mlp_penalized = mlp(hidden_units = 8, penalty = 0.1, epochs = 200),
  randomForest = rand_forest(engine = "randomForest", trees = 100))

score_split <- function(split, formula, name) {
  train <- analysis(split)
  new_data <- assessment(split)
  truth <- new_data[[all.vars(formula)[1]]]
  spec <- set_mode(specs[[name]], if (is.factor(truth)) "classification" else "regression")
  if (name == "randomForest") set.seed(1)
  preprocessor <- recipe(formula, train)
  # nnet does not scale its inputs, so the recipe normalizes them.
  if (startsWith(name, "mlp")) preprocessor <- preprocessor |> step_normalize(all_numeric_predictors())
  if (name == "boost_tree") preprocessor <- preprocessor |> step_dummy(all_nominal_predictors(),
    one_hot = TRUE)
  fitted <- fit(workflow(preprocessor, spec), train)
  if (!is.factor(truth)) return(yardstick::rmse_vec(truth, predict(fitted, new_data)$.pred))
  probabilities <- as.matrix(predict(fitted, new_data, "prob"))
  if (startsWith(name, "mlp")) {
    # Use nnet's probabilities, because parsnip applies a second softmax to them.
    probabilities <- predict(extract_fit_engine(fitted), bake(extract_recipe(fitted), new_data))
    if (ncol(probabilities) == 1) probabilities <- cbind(1 - probabilities, probabilities)
  }
  mean(rowSums((probabilities - diag(nlevels(truth))[as.integer(truth), ])^2)) / 2
}

scores <- lapply(problems, function(problem) {
  set.seed(1)
  folds <- vfold_cv(problem[[2]], v = 5)
  sapply(names(specs), simplify = FALSE,
    function(name) unname(sapply(folds$splits, score_split, problem[[1]], name)))
})
jsonlite::write_json(scores, "quality.json", digits = I(5))
