# naivebayes, LiblineaR and lightgbm, called directly. See model_cases.R.
source("model_cases.R")

generate_svm_case <- function(seed, n) {
  data <- generate_data(n, choose_one(0, 2, 3), 1:2)
  cost <- choose_one(0.25, 1, 4)
  fit_case(seed, "svm_linear", list(cost = cost), "LiblineaR", list(epsilon = 1e-9), data,
    fit_and_predict = function(case, data, new_data) {
      # Type 2 is parsnip's type 1 by the primal solver, which converges on unscaled data.
      fitted <- LiblineaR::LiblineaR(data[names(new_data)], data$y,
        if (is.factor(data$y)) 2 else 11,
        cost, epsilon = 1e-9, svr_eps = 0.1)
      list(predict(fitted, new_data)$predictions, NULL)
    })
}

generate_boosting_case <- function(seed, n) {
  classes <- choose_one(0, 2, 3)
  data <- generate_data(n, classes)
  data$x1[sample(n, choose_one(0, 5))] <- NA
  arguments <- list(trees = 20, min_n = 4, tree_depth = choose_one(2, 5),
    learn_rate = choose_one(0.1, 0.3))
  fit_case(seed, "boost_tree", arguments, "lightgbm", list(), data,
    fit_and_predict = function(case, data, new_data) {
    get_codes <- function(x) if (is.factor(x)) as.numeric(x) - 1 else as.numeric(x)
    dataset <- lightgbm::lgb.Dataset(sapply(data[names(new_data)], get_codes),
      label = get_codes(data$y),
      categorical_feature = if (any(sapply(new_data, is.factor))) names(Filter(is.factor,
        new_data)))
    fitted <- lightgbm::lgb.train(list(num_class = if (classes == 3) 3 else 1, num_threads = 1,
      objective = c("regression", "", "binary", "multiclass")[classes + 1], min_data_in_leaf = 4,
      max_depth = arguments$tree_depth, learning_rate = arguments$learn_rate), dataset, 20,
        verbose = -1)
    outputs <- predict(fitted, sapply(new_data, get_codes))
    if (classes == 2) outputs <- cbind(1 - outputs, outputs)
    if (classes) list(levels(data$y)[max.col(outputs, "first")], outputs) else list(outputs, NULL)
  })
}

record_cases(function(seed, n) switch(seed %% 4 + 1, generate_svm_case(seed, n),
  generate_boosting_case(seed, n),
  generate_bayes_case(seed, n, "naivebayes"), generate_bayes_case(seed, n, "naivebayes")), 20, 60,
    "direct_engines.json")
