# Writes resampling.json: rsample's results for random calls on generated data.
# Usage: Rscript resampling.R [calls per scheme] [output file]
suppressMessages({library(rsample); library(dplyr)})
command_arguments <- commandArgs(trailingOnly = TRUE)
calls_per_scheme <- if (length(command_arguments)) as.integer(command_arguments[1]) else 10
output <- if (length(command_arguments) > 1) command_arguments[2] else "resampling.json"

set.seed(1)
row_count <- 240
choose_one <- function(...) { choices <- list(...); choices[[sample.int(length(choices), 1)]] }
insert_missing <- function(x) replace(x, sample.int(row_count, 15), NA)
site <- sample.int(40, row_count, TRUE, prob = runif(40) + 0.1)
json_data <- data.frame(
  class = sample(c("b", "A", "a", "C", "rare"), row_count, TRUE, c(9, 6, 4, 2, 1)),
  incomplete = insert_missing(sample(c("y", "x", "z"), row_count, TRUE)),
  few = insert_missing(sample(c(2, 10, 33, 4.5, -1), row_count, TRUE)),
  flag = runif(row_count) < 0.3,
  amount = round(rexp(row_count), 3),
  tied = insert_missing(rpois(row_count, 2)),
  site = site,
  region = c("west", "east", "North")[site %% 3 + 1],
  tier = c(10, 2, 2, 33, 2, 10, 10, 2, 33, 33, 2, 7)[site %% 12 + 1],
  tick = cumsum(sample(0:3, row_count, TRUE)),
  day = format(as.Date("2019-11-20") + cumsum(sample(c(0:9, 45), row_count, TRUE))),
  moment = format(as.POSIXct("2021-03-01", "UTC") + cumsum(sample(30000, row_count)), "%F %T")
)
typed_data <- mutate(
  json_data,
  day = as.Date(day),
  moment = `attr<-`(as.POSIXct(moment, "UTC"), "tzone", "America/New_York"),
  row = row_number()
)

choose_strata <- function() {
  strata <- choose_one(NULL, "class", "incomplete", "few", "flag", "amount", "tied")
  list(strata = strata, breaks = choose_one(2, 4, 7), pool = choose_one(0.1, 0.1, 0.2, 0.02))
}
# pool = 0, because pooled strata of groups are a documented difference from R.
choose_groups <- function() list(group = "site", strata = choose_one(NULL, "region", "tier"),
  pool = 0)
choose_window <- function(unit = 1) list(
  lookback = choose_one(0, 1, 3, Inf) * unit, assess_start = choose_one(1, 2),
    assess_stop = choose_one(2, 3) * unit,
  complete = choose_one(TRUE, FALSE), step = choose_one(1, 3), skip = choose_one(0, 2)
)
choose_proportions <- function() choose_one(c(0.6, 0.2), c(0.7, 0.15), c(0.5, 0.3))
argument_generators <- list(
  initial_split = function() c(prop = choose_one(0.75, 0.29, 0.8), choose_strata()),
  initial_validation_split = function() c(list(prop = choose_proportions()), choose_strata()),
  group_initial_split = function() c(prop = choose_one(0.75, 0.5, 0.6), choose_groups()),
  group_initial_validation_split = function() c(list(prop = choose_proportions()), choose_groups()),
  initial_time_split = function() list(prop = choose_one(0.75, 0.29), lag = choose_one(0, 3)),
  initial_validation_time_split = function() list(prop = choose_proportions()),
  vfold_cv = function() c(v = choose_one(2, 5, 10), repeats = choose_one(1, 2), choose_strata()),
  group_vfold_cv = function() c(
    v = choose_one(NULL, 2, 3, 5), repeats = choose_one(1, 1, 2),
      balance = choose_one("groups", "observations"), choose_groups()
  ),
  loo_cv = function() list(),
  apparent = function() list(),
  mc_cv = function() c(prop = choose_one(0.75, 0.9), times = choose_one(1, 3), choose_strata()),
  bootstraps = function() c(times = choose_one(1, 10), apparent = choose_one(TRUE, FALSE),
    choose_strata()),
  rolling_origin = function() list(
    initial = choose_one(5, 20), assess = choose_one(1, 7), cumulative = choose_one(TRUE, FALSE),
      skip = choose_one(0, 6), lag = choose_one(0, 2)
  ),
  sliding_window = choose_window,
  sliding_index = function() c(index = choose_one("tick", "day"), choose_window(choose_one(1, 10))),
  sliding_period = function() c(choose_one(
    list(index = "day", period = choose_one("year", "quarter", "month", "week", "day"),
      origin = choose_one(NULL, "2019-05-14")),
    list(index = "moment", period = choose_one("week", "day", "hour", "minute"))
  ), every = choose_one(1, 1, 2), choose_window()),
  slice_sample = function() c(
    choose_one(list(n = choose_one(1, 20, 500, -7)), list(prop = choose_one(0.29, 1, 1.5, -0.33))),
      replace = choose_one(TRUE, FALSE)
  ),
  nested_cv = function() list(
    outside = choose_one("vfold_cv", "mc_cv"), inside = choose_one("vfold_cv", "bootstraps"),
      strata = choose_one(NULL, "amount")
  )
)

list_subsets <- function(x) {
  if (inherits(x, "nested_cv")) return(c(do.call(c, lapply(x$splits, list_subsets)),
    do.call(c, lapply(x$inner_resamples, list_subsets))))
  if (inherits(x, "rset")) return(do.call(c, lapply(x$splits, list_subsets)))
  if (inherits(x, "initial_validation_split")) return(list(training(x), validation(x), testing(x)))
  if (inherits(x, "rsplit")) list(analysis(x), assessment(x)) else list(x)
}
run_scheme <- function(scheme, data, args) {
  if (!is.null(args$origin)) args$origin <- as.Date(args$origin)
  if (scheme != "nested_cv") return(do.call(scheme, c(list(data), args)))
  inside <- as.call(c(as.name(args$inside), strata = args$strata))
  eval(bquote(nested_cv(data, .(call(args$outside)), .(inside))))
}
compute_case <- function(case) {
  set.seed(case$seed)
  result <- tryCatch(suppressWarnings(run_scheme(case$scheme, head(typed_data, case$n), case$args)),
    error = function(e) NULL)
  if (is.null(result) || (inherits(result, "rset") && !nrow(result))) return(NULL)
  next_draw <- sample.int(1e6, 1)
  # A zero terminates each subset, so the checksum covers sizes as well as rows and their order.
  rows <- unlist(lapply(list_subsets(result), function(row_subset) c(row_subset$row, 0)))
  last_id <- if (inherits(result, "rset")) paste(tail(select(as_tibble(result), starts_with("id")), 1), collapse = " ")
  c(case, checksum = sum(rows * (seq_along(rows) %% 9973)), next_draw = next_draw,
    last_id = last_id)
}
cases <- lapply(rep(names(argument_generators), each = calls_per_scheme), function(scheme) list(
  scheme = scheme, seed = sample.int(1e4, 1),
    n = if (scheme == "loo_cv") sample(3:30, 1) else sample(35:row_count, 1),
  args = Filter(Negate(is.null), argument_generators[[scheme]]())
))
cases <- Filter(Negate(is.null), lapply(cases, compute_case))

compute_statistics <- function(split, ...) {
  x <- analysis(split)$amount
  tibble(term = c("spread", "centre"), estimate = c(sd(x), mean(x)), std.error = sd(x) / sqrt(c(2, 1) * length(x)))
}
set.seed(5)
boots <- bootstraps(head(typed_data, 40), 1000, apparent = TRUE)
boots$statistics <- lapply(boots$splits, compute_statistics)
intervals <- list(
  int_pctl = int_pctl(boots, statistics, alpha = 0.1),
  int_t = int_t(boots, statistics, alpha = 0.1),
  int_bca = int_bca(boots, statistics, alpha = 0.1, .fn = compute_statistics)
)
next_draw <- sample.int(1e6, 1)

set.seed(6)
by_group <- slice_sample(group_by(typed_data, incomplete), n = 3)$row
jsonlite::write_json(
  list(data = as.list(json_data), cases = cases, intervals = intervals, after_intervals = next_draw,
    by_group = by_group),
  output, auto_unbox = TRUE, digits = NA
)
