# Records the summaries and rules of the trees of trees.R, and vip's permutation importance.
#     Rscript tree_exports.R                           the first 16 of trees.json, into tree_exports.json
#     Rscript tree_exports.R many.json 400 out.json    a larger test
library(rpart)
library(jsonlite)

arguments <- c(commandArgs(TRUE), "trees.json", "16", "tree_exports.json")

decode_column <- function(column) {
  values <- unlist(lapply(column$values, function(value) if (is.null(value)) NA else value))
  if (is.null(column$levels)) values else factor(values, unlist(column$levels), ordered = column$ordered)
}

read_case <- function(case) {
  options <- lapply(case$options, unlist)
  if (!is.null(options$loss)) options$loss <- matrix(options$loss, sqrt(length(options$loss)), byrow = TRUE)
  data <- as.data.frame(lapply(case$data, decode_column))
  parms <- options[intersect(names(options), c("split", "prior", "loss"))]
  control <- options[setdiff(names(options), c(names(parms), "weights", "cost"))]
  set.seed(case$seed)
  tree <- do.call(rpart, Filter(length, list(
    formula = y ~ ., data = data, weights = options$weights, parms = parms, cost = options$cost,
    control = do.call(rpart.control, control), model = TRUE)))
  tree$call <- quote(rpart())
  rules <- rpart.plot::rpart.rules(tree, cover = TRUE)
  list(
    summary = I(capture.output(summary(tree))[-(1:2)]),
    nodes = I(as.integer(rownames(rules))), cover = I(trimws(rules[[ncol(rules)]])))
}

cars <- mtcars[c("mpg", "disp", "wt", "hp", "qsec")]
tree <- rpart(mpg ~ wt + hp + qsec, cars, minsplit = 5)
permutation_scores <- lapply(list(c("rmse", "difference"), c("rsq", "ratio")), function(settings) {
  set.seed(3)
  scores <- vip::vi(
    tree, method = "permute", train = cars, target = "mpg", metric = settings[1],
      type = settings[2],
    pred_wrapper = function(object, newdata) predict(object, newdata), nsim = 3)
  c(list(metric = settings[1], type = settings[2]), as.list(scores[scores$Variable != "disp", ]))
})

cases <- head(read_json(arguments[1]), as.integer(arguments[2]))
write_json(
  list(trees = lapply(cases, read_case), permuted = permutation_scores), arguments[3],
  auto_unbox = TRUE, digits = 12)
