# kernlab and xgboost through parsnip, and the discriminants of MASS. See model_cases.R.
source("model_cases.R")

generate_svm_case <- function(seed, n, model) {
  in_workflow <- runif(1) < 0.3
  data <- generate_data(n, choose_one(0, 0, 2, 3), if (in_workflow) 1:4 else 1:5)
  arguments <- drop_empty(cost = choose_or_null(0.6, choose_one(0.25, 4)),
    margin = if (is.numeric(data$y)) choose_or_null(0.5, 0.2),
    rbf_sigma = if (model == "svm_rbf") choose_or_null(0.5, 0.1),
    degree = if (model == "svm_poly") choose_or_null(0.6, 2),
    scale_factor = if (model == "svm_poly") choose_or_null(0.6, 0.1))
  fit_case(seed, model, arguments, "kernlab", list(tol = 1e-6), data, "y ~ .", in_workflow)
}

generate_discriminant_case <- function(seed, n, model, method) {
  classes <- choose_one(2, 3)
  data <- generate_data(n, classes, if (model == "discrim_quad") 1:2 else 1:5)
  options <- drop_empty(prior = choose_or_null(0.3, prop.table(1:classes)))
  fit_case(seed, model, list(), "MASS", options, data,
    fit_and_predict = function(case, data, new_data)
    predict(do.call(method, c(list(y ~ ., data), options)), new_data))
}

generate_boosting_case <- function(seed, n) {
  data <- generate_data(n, choose_one(0, 2, 3))
  arguments <- drop_empty(trees = choose_or_null(0.6, 30), tree_depth = choose_or_null(0.5, 2),
    min_n = choose_or_null(0.4, 2), learn_rate = choose_or_null(0.5, 0.2),
    loss_reduction = choose_or_null(0.3, 0.5), stop_iter = choose_or_null(0.4, 3))
  options <- drop_empty(validation = if (length(arguments$stop_iter)) choose_or_null(0.7, 0.25),
    alpha = choose_or_null(0.2, 0.5),
      scale_pos_weight = if (nlevels(data$y) == 2) choose_or_null(0.4, 3))
  fit_case(seed, "boost_tree", arguments, "xgboost", options, data, in_workflow = runif(1) < 0.3)
}

record_cases(function(seed, n) switch(seed %% 8 + 1,
  generate_svm_case(seed, n, "svm_rbf"), generate_svm_case(seed, n, "svm_rbf"),
  generate_svm_case(seed, n, "svm_poly"), generate_svm_case(seed, n, "svm_linear"),
  generate_discriminant_case(seed, n, "discrim_linear", MASS::lda),
  generate_discriminant_case(seed, n, "discrim_quad", MASS::qda), generate_boosting_case(seed, n),
    generate_boosting_case(seed, n)
), 32, 60, "parsnip_engines.json")
