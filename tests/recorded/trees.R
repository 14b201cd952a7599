# Fits rpart trees on random data with random options, and writes the data and the results.
#     Rscript trees.R                    the small set in trees.json
#     Rscript trees.R 600 400 out.json   600 cases of up to 400 rows, for a larger test
library(rpart)
library(jsonlite)

arguments <- c(commandArgs(TRUE), "48", "70", "trees.json")
choose_one <- function(...) { choices <- list(...); choices[[sample(length(choices), 1)]] }
choose_or_null <- function(p, value) if (runif(1) < p) value

generate_column <- function(n) {
  levels <- letters[seq_len(sample(2:7, 1))]
  column <- switch(sample(6, 1),
    round(rnorm(n), 3), round(rnorm(n), 1), sample(-3:6, n, TRUE), runif(n) < 0.4,
    factor(sample(levels, n, TRUE), sample(levels)),
    factor(sample(levels, n, TRUE), levels, ordered = TRUE))
  column[runif(n) < choose_one(0, 0, 0.05, 0.3)] <- NA
  column
}

encode_columns <- function(data) lapply(data, function(column) {
  if (!is.factor(column)) return(list(values = I(column)))
  list(values = I(as.character(column)), levels = I(levels(column)), ordered = is.ordered(column))
})

generate_case <- function(seed) {
  set.seed(seed)
  n <- sample(25:as.integer(arguments[2]), 1)
  p <- sample(6, 1)
  data <- as.data.frame(setNames(replicate(p, generate_column(n + 12), FALSE), paste0("x", 1:p)))
  effects <- sapply(data, function(x) ifelse(is.na(x), 0, sin(as.numeric(x) * runif(1, 0.5, 2))))
  signal <- rowSums(effects) + rnorm(n + 12, sd = 0.6)
  k <- choose_one(0, 0, 2, 2, 3, 5)
  data$y <- if (k) factor(LETTERS[cut(rank(signal), k)]) else round(signal, choose_one(0, 1, 3))
  data$y[runif(n + 12) < choose_one(0, 0, 0.03)] <- NA
  new_data <- data[-(1:n), ]
  data <- data[1:n, ]
  case_weights <- choose_or_null(0.4,
    choose_one(sample(1:4, n, TRUE), sample(0:3, n, TRUE), round(runif(n, 0.1, 2), 2)))

  # Omit the options for which tidytree intentionally differs from R.
  parms <- if (k) Filter(length, list(
    split = choose_or_null(0.3, "information"),
    prior = choose_or_null(0.25, (1 + tabulate(sample(k, 16 - k, TRUE), k)) / 16),
    loss = choose_or_null(0.25, matrix(sample(1:4, k * k, TRUE), k) * (1 - diag(k)))))
  control <- Filter(length, list(
    cp = choose_one(0, 0, 0.001, 0.01, 0.04), minsplit = choose_one(2, 2, 5, 10, 20),
    minbucket = choose_or_null(0.2, sample(1:6, 1)), maxdepth = choose_or_null(0.3, sample(1:6, 1)),
    maxcompete = choose_or_null(0.3, choose_one(0, 2, 8)),
      maxsurrogate = choose_or_null(0.3, choose_one(0, 1, 3)),
    usesurrogate = choose_or_null(0.25, choose_one(0, 1)), surrogatestyle = choose_or_null(0.2, 1)))
  control$xval <- if (is.null(parms$loss) && is.null(control$usesurrogate)) choose_one(0, 3,
    10) else 0
  cost <- choose_or_null(0.2, sample(1:3, p, TRUE))

  set.seed(seed)
  tree <- do.call(rpart, Filter(length, list(
    formula = y ~ ., data = data, weights = case_weights, parms = parms, cost = cost,
    control = do.call(rpart.control, control))))
  frame <- tree$frame
  list(
    seed = seed, data = encode_columns(data), new = encode_columns(new_data),
    options = c(control, parms, Filter(length, list(
      weights = case_weights, cost = if (length(cost)) I(cost)))),
    node = I(as.integer(rownames(frame))), var = I(frame$var), n = I(frame$n), dev = I(frame$dev),
    complexity = I(frame$complexity), cptable = unname(tree$cptable),
    split_var = I(as.character(rownames(tree$splits))),
    improve = I(as.numeric(tree$splits[, "improve"])), count = I(as.numeric(tree$splits[, "count"])),
    importance = as.list(tree$variable.importance),
    predictions = I(unname(predict(tree, new_data))), printed = I(capture.output(print(tree))))
}

cases <- lapply(seq_len(as.integer(arguments[1])), generate_case)
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = 12, na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), arguments[3])
