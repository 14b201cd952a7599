# Fits linear models to random data with random options, and writes the data and the results.
#     Rscript linear.R                    the small set in linear.json
#     Rscript linear.R 600 400 out.json   600 cases of up to 400 rows, for a larger test
library(glmnet)
library(nnet)
library(broom)
library(jsonlite)

arguments <- c(commandArgs(TRUE), "48", "60", "linear.json")
max_row_count <- as.integer(arguments[2])
choose_one <- function(...) { choices <- list(...); choices[[sample(length(choices), 1)]] }
choose_or_null <- function(p, value) if (runif(1) < p) value
suppress_conditions <- function(value) suppressMessages(suppressWarnings(value))

generate_column <- function(n, latent) {
  levels <- letters[seq_len(sample(2:4, 1))]
  switch(sample(7, 1),
    round(rnorm(n), 2), round(latent + rnorm(n, sd = 0.4), 2), round(2000 + 5 * rnorm(n)),
    round(rexp(n) * 100), sample(rep_len(c(TRUE, FALSE, FALSE), n)),
    factor(sample(rep_len(levels, n)), sample(levels)),
    factor(sample(rep_len(levels, n)), levels, ordered = TRUE))
}

generate_data <- function(n, p, family) {
  latent <- rnorm(n)
  data <- as.data.frame(setNames(replicate(p, generate_column(n, latent), FALSE), paste0("x", 1:p)))
  generate_signal <- function() drop(scale(data.matrix(data)) %*% (rnorm(p) * (runif(p) < 4 / p))) / 2
  k <- if (family == "binomial") 2 else sample(2:5, 1)
  data$y <- switch(family,
    gaussian = round(20 + 3 * generate_signal() + rnorm(n), 2),
    poisson = rpois(n, exp(1 + generate_signal() / 2)),
    factor(LETTERS[c(rep(1:k, 2), max.col(replicate(k,
      generate_signal() + rnorm(n)))[-(1:(2 * k))])]))
  data
}

encode_columns <- function(data) lapply(data, function(column) {
  if (!is.factor(column)) return(list(values = I(column)))
  list(values = I(as.character(column)), levels = I(levels(column)), ordered = is.ordered(column))
})

fit_glmnet <- function(data, family, case_weights) {
  x <- model.matrix(y ~ ., data)[, -1]
  mixture <- choose_one(1, 1, 0.5, 0.05, 0, round(runif(1), 2))
  options <- Filter(Negate(is.null), list(
    standardize = choose_or_null(0.1, FALSE), intercept = choose_or_null(0.1, FALSE),
    penalty.factor = choose_or_null(0.15, c(sample(0:3, 1), sample(1:3, ncol(x) - 1, TRUE))),
    lambda = choose_or_null(0.1, c(0.3, 0.01, 0.1, 0.03))))
  if (is.null(options[["lambda"]]) && runif(1) < 0.15)
    options <- c(options, nlambda = 30, lambda.min.ratio = 0.005, thresh = 1e-9)
  fit <- do.call(glmnet, c(list(x, data$y, family, case_weights, alpha = mixture), options))
  penalty <- signif(max(sample(fit$lambda, 1) * runif(1, 0.9, 1), min(fit$lambda) * 1.001), 6)
  estimates <- coef(fit, s = penalty)
  names(options) <- sub("^lambda$", "path_values", chartr(".", "_", names(options)))
  list(arguments = list(penalty = penalty, mixture = mixture), options = options,
       steps = length(fit$lambda), lambda_range = range(fit$lambda), glance = glance(fit),
       estimates = unname(unlist(lapply(c(estimates), as.numeric))),
       predictions = as.numeric(predict(fit, x[1:4, ], s = penalty, type = "response")))
}

fit_glm <- function(data, formula, family, case_weights) {
  options <- switch(family,
    gaussian = choose_one(list(), list(link = "log"), list(family = "Gamma"),
                    list(family = "Gamma", link = "log"), list(link = "inverse"),
                    list(family = "Gamma", link = "identity")),
    binomial = choose_one(list(), list(), list(link = "probit"), list(link = "cloglog"),
                    list(family = "quasibinomial")),
    poisson = choose_one(list(), list(), list(family = "quasipoisson"), list(link = "sqrt"),
                   list(link = "identity")))
  family <- do.call(c(options$family, family)[1], as.list(options$link))
  fit <- do.call(glm, list(as.formula(formula), family, data, case_weights))
  table <- tidy(fit)
  table[c("conf.low", "conf.high")] <- tryCatch(confint(fit, level = 0.9), error = function(e) NA)
  link_predictions <- predict(fit, data[1:4, ], se.fit = TRUE)
  bounds <- family$linkinv(link_predictions$fit + outer(link_predictions$se.fit,
    qt(c(0.025, 0.975), fit$df.residual)))
  list(options = options, tidy = table, glance = glance(fit),
       predictions = unname(family$linkinv(link_predictions$fit)),
         conf_int = t(apply(bounds, 1, sort)))
}

fit_lm <- function(data, formula, case_weights) {
  fit <- do.call(lm, list(as.formula(formula), data, weights = case_weights))
  get_bounds <- function(type) unname(predict(fit, data[1:4, ], interval = type)[, -1])
  list(tidy = tidy(fit, conf.int = TRUE, conf.level = 0.9), glance = glance(fit),
       predictions = unname(predict(fit, data[1:4, ])),
       conf_int = get_bounds("confidence"), pred_int = get_bounds("prediction"))
}

fit_nnet <- function(data, formula, case_weights) {
  penalty <- choose_one(0, 0, 0.1, 1)
  fit <- do.call(multinom, list(as.formula(formula), data, case_weights, decay = penalty,
    trace = FALSE,
                                Hess = TRUE))
  list(arguments = list(penalty = penalty), estimates = as.numeric(t(coef(fit))),
       glance = glance(fit), predictions = as.numeric(predict(fit, data[1:4, ], type = "probs")))
}

generate_case <- function(seed) {
  set.seed(seed)
  engine <- c("glmnet", "lm", "glmnet", "glm", "glmnet", "glm", "glmnet", "nnet")[seed %% 8 + 1]
  family <- switch(engine, lm = "gaussian", nnet = "multinomial",
    glm = choose_one("gaussian", "binomial", "binomial", "poisson"),
    glmnet = choose_one("gaussian", "binomial", "multinomial", "poisson"))
  n <- sample(40:max_row_count, 1)
  p <- sample(2:(max_row_count %/% 40 + 3), 1)
  if (engine == "glmnet" && runif(1) < 0.2) { n <- max_row_count %/% 4; p <- choose_one(n, 4 * n) }
  data <- generate_data(n, p, family)
  case_weights <- choose_or_null(0.4, choose_one(sample(1:4, n, TRUE), round(runif(n, 0.1, 2), 2)))
  if (engine %in% c("lm", "glm") && runif(1) < 0.25) data$copy <- 2 * as.numeric(data$x1) + 1
  formula <- if (engine == "glmnet") "y ~ ." else choose_one("y ~ .", "y ~ .", "y ~ . - 1",
    "y ~ x1 * x2")
  state <- .Random.seed
  fit_rows <- function(rows) {
    assign(".Random.seed", state, globalenv())
    data <- data[rows, ]
    case_weights <- case_weights[rows]
    suppress_conditions(switch(engine,
      glmnet = fit_glmnet(data, family, case_weights),
        glm = fit_glm(data, formula, family, case_weights),
      lm = fit_lm(data, formula, case_weights), nnet = fit_nnet(data, formula, case_weights)))
  }
  results <- fit_rows(1:n)
  # Drop a case whose results depend on the row order, as those of an unconverged fit can.
  if (!isTRUE(all.equal(results, fit_rows(c(1:4, n:5)), tolerance = 1e-7))) return(NULL)
  c(list(seed = seed, engine = engine, family = family, formula = formula,
    data = encode_columns(data),
         weights = case_weights), results)
}

cases <- lapply(seq_len(as.integer(arguments[1])), function(seed) try(generate_case(seed)))
write_json(Filter(is.list, cases), arguments[3], auto_unbox = TRUE, digits = I(11), null = "null",
           na = "null", dataframe = "columns")
