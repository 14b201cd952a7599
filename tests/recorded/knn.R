# kknn through parsnip, on random data with every kernel. See model_cases.R.
source("model_cases.R")
library(kknn)

kernels <- c("rectangular", "triangular", "epanechnikov", "biweight", "triweight", "cos", "inv",
  "gaussian", "rank", "optimal")

record_cases(function(seed, n) {
  data <- generate_data(n, choose_one(0, 2, 3))
  if (runif(1) < 0.15) data$constant <- c(rep(2, n - 4), 1:4)
  if (is.factor(data$y) && runif(1) < 0.2) data$y <- as.ordered(data$y)
  arguments <- drop_empty(neighbors = choose_or_null(0.8, sample(12, 1)),
    weight_func = choose_or_null(0.85, kernels[seed %% 10 + 1]),
      dist_power = choose_one(2, 2, 1, 0.4, 1.5, 3))
  formula <- choose_one("y ~ .", "y ~ .", "y ~ .", "y ~ x1 * x2", "y ~ poly(x1, 2) + x2")
  fit_case(seed, "nearest_neighbor", arguments, "kknn", list(), data, formula, runif(1) < 0.35)
}, 30, 50, "knn.json")
