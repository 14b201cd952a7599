# Writes formulas.json: R's model matrices on generated data.
# Usage: Rscript formulas.R [random formulas] [seed] [output file]
library(splines)
arguments <- commandArgs(trailingOnly = TRUE)
get_argument <- function(index, default) if (length(arguments) >= index) arguments[index] else default
set.seed(as.integer(get_argument(2, 1)))

generate_data <- function(n, std_dev) {
  data.frame(
    y = round(runif(n, 1, 9), 2),
    x = round(rnorm(n, 5, std_dev), 2),
    a = factor(sample(rep_len(c("lo", "hi"), n)), c("lo", "hi")),
    z = round(runif(n, 1, 20), 3),
    b = factor(sample(rep_len(c("p", "q", "r"), n))),
    l = sample(rep_len(c(TRUE, FALSE), n)),
    o = ordered(sample(rep_len(c("s", "m", "xl", "l"), n)), c("s", "m", "l", "xl")),
    n.beds = sample(rep_len(c(1, 1, 1, 1, 1, 2, 3, 10), n)),
    gap = replace(round(rnorm(n), 2), c(2, 5), NA)
  )
}
train <- generate_data(32, 1)
new_data <- generate_data(8, 3)
new_data$x <- abs(new_data$x)

fixed_formulas <- c(
  ".", ". - x", ". - x + x", "b + .", "log(x) + .", ". - x + log(x)", "1", "0 + a", "a - 1",
  "-1 + l + a", "x + a + 0", "o - 1", "a + 0 + 1", "a - 1 + 1", "a - 0", "(a - 1) + b", "a:b",
  "a:b - 1", "a + a:b", "x:a + x:b", "x:z + x:a", "a/b", "a/(b + x)", "(a + b)/x", "a/b/l",
  "a + b %in% a", "(a + x) %in% (b + l)", "(a + b + x)^2", "(a + b + x + l)^3", ".^2", "x^2",
  "(x + a)^9", "x * .", "a * b - a", "a * b - b:a", "b:a + a + b", "x + (z - x)", "x - (z - x)",
  "(. - a - b - o)^2", "x ** 2 + I(x ** 2)", "-x + z", "`x` + log(`z`)",
  "I(x^2) + I(-x^2) + I(2^-x) + I((x + 1) * z / 3)", "I(x %% 2) + I(z %/% 3) + I(-z %% 3)",
  "I(x * 100000 + 0.0001 - 123456 + .5 + 1e3 + 1.50)", "I(x * pi)", "log(x, 2) + log(z, base = 10)",
  "sqrt(x) + exp(gap) + log1p(z) + log2(z) + log10(z) + abs(gap) + expm1(gap)",
  "sin(x) + cos(x) + tan(x) + atan(x) + tanh(gap) + asinh(gap) + asin(z / 20) + acos(z / 20)",
  "floor(x) + ceiling(x) + trunc(gap) + sign(gap) + round(x) + round(x, 1) + round(z, digits = 2)",
  "round(z, -1)", "pmin(x, 5) + pmax(x, z, 6) + pmax(gap, 0)", "I(x > 5) + I(x <= z) + I(gap >= 0)",
  "I(gap > 0 & l) + I(gap > 0 | l) + I(!l) + I(!gap > 0)", "I(a == 'hi') + I(b != \"q\")",
  "I(o > 'm') + I(o <= 'l')", "I(b %in% c('p', 'r')) + I(n.beds %in% 2:3) + I(gap %in% c(0, 1))",
  "is.na(gap) + ifelse(is.na(gap), 0, gap)", "ifelse(gap > 0, x, z)", "ifelse(l, TRUE, x > 5)",
  "ifelse(x > 5, 'up', 'Down')", "ifelse(x > 5, 'up', ifelse(l, 'flat', 'down'))", "I(l * 2)",
  "as.numeric(o) + as.integer(x) + as.numeric(l)", "as.numeric(factor(n.beds))", "I(l) + I(b)",
  "factor(n.beds)", "as.factor(n.beds) * x", "factor(l)", "factor(o)", "ordered(n.beds)",
  "factor(n.beds, ordered = TRUE)", "factor(o, ordered = FALSE)", "factor(n.beds / 4)",
  "factor(b, levels = c('r', 'q', 'p'))", "factor(n.beds, levels = c(10, 1, 2, 3))",
  "factor(a, labels = c('u', 'v'))", "factor(b, c('p', 'q', 'r'), c('u', 'v', 'u'))",
  "relevel(b, ref = 'q')", "relevel(b, 3)", "relevel(factor(n.beds), ref = '3')",
  "cut(z, c(0, 5, 12.345, 20))", "cut(x, breaks = c(-Inf, 5, Inf))", "cut(gap, c(-Inf, 0, Inf))",
  "cut(n.beds, c(1, 2, 10), include.lowest = TRUE)", "cut(z, c(0, 10, 2000), right = FALSE)",
  "cut(n.beds, c(1, 2, 10), include.lowest = TRUE, right = FALSE)",
  "cut(z, c(0, 9, 20), labels = c('small', 'big'), ordered_result = TRUE)",
  "scale(x) + scale(z, scale = FALSE) + scale(gap, center = FALSE)", "scale(x, center = 2, scale = 3):a",
  "poly(x, 1)", "poly(x, 3)", "poly(z, degree = 5)", "poly(x, 2, raw = TRUE)", "poly(x, 2, raw = T)",
  "poly(log(z), 2) * b", "poly(x, 2):poly(z, 2)", "stats::poly(x, 2)", "ns(x)", "ns(x, 2)",
  "ns(x, df = 5)", "ns(gap, 3)", "ns(x, knots = c(4.5, 5.5))", "ns(x, 4, intercept = TRUE)",
  "ns(z, 3, Boundary.knots = c(4, 16))", "ns(n.beds, 4)", "splines::ns(z, 3):a", "bs(x)",
  "bs(x, df = 6)", "bs(gap, 5)", "bs(x, 4, degree = 1)", "bs(x, degree = 2, knots = 5)",
  "bs(z, 5, intercept = TRUE)", "bs(z, 5, Boundary.knots = c(4, 16))", "bs(n.beds, 6)",
  "bs(-n.beds, 6)", "bs(n.beds, 4)"
)
# R recomputes these terms from the new rows, so only the training matrix is compared.
batch_formulas <- c(
  "I(x - mean(x)) + I(x / sd(x)) + I(z / var(z)) + I(x > median(x))", "cut(x, 3)", "cut(z, 4) - 1",
  "I((x - min(x)) / (max(x) - min(x)))", "I(gap - mean(gap, na.rm = TRUE))", "I(scale(x)^2)",
  "cut(z, quantile(z), include.lowest = TRUE)", "cut(z, quantile(z, 0:3 / 3), include.lowest = TRUE)",
  "pmin(z, quantile(z, 0.9))"
)

variables <- c("x", "z", "a", "b", "l", "o", "gap", "log(z)", "poly(x, 2)", "factor(n.beds > 1)")
generate_terms <- function(depth) {
  if (depth == 0 || runif(1) < 0.15) return(sample(variables, 1))
  operator <- sample(c("+", "-", ":", "*", "/", "%in%", "^"), 1, prob = c(6, 1, 3, 3, 1, 0.5, 1))
  if (operator == "^") return(sprintf("(%s)^%d", generate_terms(depth - 1), sample(2:3, 1)))
  right_side <- paste(generate_terms(depth - 1), operator, generate_terms(depth - 1))
  if (runif(1) < 0.5) sprintf("(%s)", right_side) else right_side
}
random_formulas <- replicate(
  as.integer(get_argument(1, 120)),
  paste0(generate_terms(sample(2:3, 1)), sample(c("", " - 1"), 1, prob = c(3, 1)))
)

# Record one weighted sum per column instead of the matrix, to keep the file small.
compute_checksums <- function(matrix) {
  matrix[is.na(matrix)] <- 100
  I(signif(unname(colSums(matrix * cos(seq_len(nrow(matrix))))), 10))
}
compute_case <- function(right_side) {
  formula <- paste("y ~", right_side)
  frame <- model.frame(as.formula(formula), train, na.action = na.pass)
  terms <- terms(frame)
  matrix <- model.matrix(terms, frame)
  if (ncol(matrix) > 70) return(NULL)
  result <- list(
    formula = formula, names = I(as.character(colnames(matrix))), terms = I(labels(terms)),
    assign = I(attr(matrix, "assign")), train = compute_checksums(matrix)
  )
  if (right_side %in% batch_formulas) return(result)
  new_frame <- model.frame(terms, new_data, na.action = na.pass, xlev = .getXlevels(terms, frame))
  c(result, list(new = compute_checksums(model.matrix(terms, new_frame))))
}
cases <- suppressWarnings(lapply(unique(c(fixed_formulas, batch_formulas, random_formulas)),
  compute_case))

jsonlite::write_json(
  list(
    train = as.list(train), new = as.list(new_data),
      levels = lapply(Filter(is.factor, train), levels),
    cases = Filter(Negate(is.null), cases),
    polynomial = lapply(c(2, 3, 7, 12), function(n) unname(contr.poly(n)))
  ),
  get_argument(3, "formulas.json"),
  auto_unbox = TRUE, digits = NA, na = "null"
)
