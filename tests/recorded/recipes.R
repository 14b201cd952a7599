# Writes recipes.json. The steps use a syntax that both R and the Python test can evaluate.
suppressMessages({library(recipes); library(modeldata)})

convert_integers <- function(d) as.data.frame(lapply(d,
  function(x) if (is.integer(x)) as.numeric(x) else x))
data_sets <- lapply(list(credit_data = credit_data, penguins = modeldata::penguins,
  concrete = concrete,
                    attrition = attrition, Sacramento = Sacramento), convert_integers)
data_sets$dates <- data.frame(y = 1:900, day = as.Date("2019-12-25") + 3 * (0:899))

cases <- list(
  "credit_data: Status ~ ." = c(
    'step_center("Income") |> step_scale("Income", "Age", factor=2)',
    'step_normalize(all_numeric(), -starts_with("a"))',
    'step_range("Price", "Income", min=-2, max=3) |> step_range("Assets", clipping=FALSE)',
    'step_log("Debt", offset=1, base=3) |> step_center("Age") |> step_log("Age", signed=TRUE)',
    'step_sqrt("Debt") |> step_inverse("Assets", offset=2)',
    'step_BoxCox("Price", "Age", "Seniority", "Time")',
    'step_center("Price") |> step_YeoJohnson(all_numeric_predictors())',
    'step_impute_mean("Income", "Assets", trim=0.2)',
    'step_impute_median(all_numeric_predictors())',
    'step_impute_mode(all_nominal_predictors())',
    'step_impute_linear("Income", "Assets", impute_with=imp_vars("Age", "Records", "Price"))',
    'step_indicate_na("Income", "Job", prefix="gap", keep_original_cols=FALSE)',
    'step_other(all_nominal_predictors(), threshold=0.1, other="rare")',
    'step_other("Home", "Job", threshold=0.9)',
    'step_unknown("Home", new_level="?") |> step_novel("Home") |> step_dummy("Home")',
    'step_relevel("Job", ref_level="partime") |> step_dummy("Job", keep_original_cols=TRUE)',
    'step_integer("Home", "Price", "Income")',
    'step_integer("Home", "Price", zero_based=TRUE)',
    'step_cut("Age", "Income", breaks=c(30, 45.5))',
    'step_cut("Price", breaks=c(1000.25, 2000), include_outside_range=TRUE) |> step_dummy("Price")',
    'step_discretize("Price", "Income", "Time")',
    'step_discretize("Assets", "Amount", num_breaks=11, min_unique=2)',
    'step_nzv(all_predictors(), freq_cut=3, unique_cut=2)',
    'step_zv(all_predictors(), group="Home")',
    'step_filter_missing(all_predictors(), threshold=0.005)',
    'step_corr(all_numeric_predictors(), threshold=0.2)',
    'step_corr(all_numeric_predictors(), threshold=0.2, use="complete.obs")',
    'step_corr(all_numeric_predictors(), threshold=0.3, method="spearman")',
    'step_naomit(everything(), skip=FALSE) |> step_dummy(all_nominal_predictors(), one_hot=TRUE) |> step_lincomb(all_predictors())',
    'step_dummy("Job") |> step_interact(formula("~ starts_with(\'Job_\'):Age + Debt:Age:Time"))',
    'step_interact(formula("~ (Age + Time + Price)^2"), sep="_by_", keep_original_cols=FALSE)',
    'step_interact(formula("~ Records:Age"))',
    'step_ns("Price", "Age", deg_free=11)',
    'step_bs("Price", "Age", degree=2, deg_free=4)'
  ),
  "penguins: species ~ ." = c(
    'step_naomit("bill_length_mm", skip=FALSE) |> step_pca(all_numeric_predictors(), num_comp=2)',
    'step_impute_mode("sex") |> step_dummy(all_nominal_predictors(), one_hot=TRUE)',
    'step_corr(all_numeric_predictors(), threshold=0.45, method="kendall")',
    'step_select("sex", ends_with("_mm"), all_outcomes())'
  ),
  "concrete: compressive_strength ~ ." = c(
    'step_normalize(all_predictors()) |> step_pca(all_predictors(), threshold=0.8)',
    'step_pca(all_predictors(), options=list(center=TRUE, scale.=TRUE), prefix="c")',
    'step_poly("cement", "water", degree=10)',
    'step_poly("cement", options=list(raw=TRUE), keep_original_cols=TRUE)',
    'step_ns("cement", options=list(knots=c(200, 300)))',
    'step_bs("water") |> step_bs("fly_ash", deg_free=5)',
    'step_ns("superplasticizer", deg_free=4) |> step_spline_natural("fly_ash", deg_free=4)',
    'step_spline_natural("cement", "water")',
    'step_spline_natural("cement", deg_free=2)',
    'step_spline_natural("cement", deg_free=2, complete_set=TRUE)',
    'step_spline_natural("cement", deg_free=3)',
    'step_log(all_outcomes(), base=10)'
  ),
  "attrition: Attrition ~ Age + Education + JobRole + JobSatisfaction" = c(
    'step_dummy(all_nominal_predictors())',
    'step_dummy("Education", one_hot=TRUE)',
    'step_other("Education", threshold=0.15) |> step_dummy("Education")',
    'step_novel("Education") |> step_unknown("JobSatisfaction") |> step_dummy("Education", "JobSatisfaction")',
    'step_dummy(all_nominal_predictors()) |> step_pca(all_predictors(), num_comp=12)'
  ),
  "Sacramento: price ~ ." = c(
    'step_other("city", "zip", threshold=0.02) |> step_dummy("city", "zip")',
    'step_integer("city", "zip")',
    'step_dummy("city") |> step_nzv(all_predictors())',
    'step_dummy("city") |> step_zv(all_predictors()) |> step_corr(all_numeric_predictors(), threshold=0.3)'
  ),
  "dates: y ~ ." = c(
    'step_date("day", keep_original_cols=FALSE)',
    'step_date("day", features=c("doy", "week", "decimal", "quarter", "semester", "mday"), keep_original_cols=FALSE)',
    'step_date("day", features=c("month", "dow"), label=FALSE, keep_original_cols=FALSE)',
    'step_date("day", abbr=FALSE, ordinal=TRUE) |> step_dummy("day_dow") |> step_rm("day")'
  )
)

# Record a sum weighted by row number instead of the full column.
compute_checksum <- function(x) list(
  levels = if (is.factor(x)) I(levels(x)),
  missing = sum(is.na(x)),
  sum = sum(as.numeric(x) * seq_along(x), na.rm = TRUE)
)

compute_case <- function(heading, steps) {
  parts <- strsplit(heading, ": ")[[1]]
  data <- data_sets[[parts[1]]]
  start <- recipe(as.formula(parts[2]), data[seq(1, nrow(data), 3), ])
  trained <- prep(eval(parse(text = paste("start |>", steps))))
  tidied <- tidy(trained, length(trained$steps))
  list(data = parts[1], formula = parts[2], steps = steps,
    baked = lapply(bake(trained, data), compute_checksum),
       tidy = lapply(head(Filter(is.atomic, tidied[names(tidied) != "id"]), 6), function(x) I(if (is.numeric(x) && !all(is.finite(x))) as.character(x) else unname(x))))
}

compute_knn_cases <- function() {
  data <- data_sets$credit_data[1:600, ]
  trained <- recipe(Status ~ ., data) |> step_impute_knn("Income", neighbors = 4) |> prep()
  lapply(bake(trained, NULL, "Income"), compute_checksum)
}

compute_weighted_cases <- function() {
  data <- data_sets$concrete[1:200, 1:5]
  data$cement[c(3, 50)] <- NA
  data$w <- frequency_weights(rep(1:4, 50))
  get_estimates <- function(step, ...) tidy(prep(step(recipe(~., data), ...)), 1)$value
  list(normalize = get_estimates(step_normalize, "water"),
    mean = get_estimates(step_impute_mean, "cement"),
       median = get_estimates(step_impute_median, "cement"))
}

compute_stream_cases <- function() {
  tied_data <- data.frame(y = 1:8, g = factor(rep(letters[1:4], 2)))
  lapply(1:6, function(seed) {
    set.seed(seed)
    first <- recipe(y ~ g, tied_data) |> step_zv("g") |> step_impute_mode("g")
    second <- first |> step_novel("g") |> step_other("g", id = "given") |> step_dummy("g")
    list(ids = tidy(second)$id, mode = tidy(prep(first), 2)$value, next_draw = runif(1))
  })
}

suppressWarnings(jsonlite::write_json(
  list(cases = do.call(c, lapply(names(cases),
    function(h) lapply(cases[[h]], compute_case, heading = h))),
       knn = compute_knn_cases(), weighted = compute_weighted_cases(),
         stream = compute_stream_cases()),
  "recipes.json", auto_unbox = TRUE, digits = I(13), null = "null", na = "null"
))
