# Records space-filling grids of every type, and the next random number after each.
#     Rscript grids.R     writes grids.json
suppressMessages(library(dials))
ranges <- list(
  penalty = penalty(), mtry = mtry(c(1, 4)), weight_func = weight_func(), trees = trees(),
  mixture = mixture(), min_n = min_n(c(1, 5), scales::transform_log2()), cost = cost())
define_case <- function(fn, count, ...) list(fn = fn, count = count, arguments = list(...))
cases <- list(
  define_case("grid_space_filling", 1, size = 5),
  define_case("grid_space_filling", 1, size = 60),
  define_case("grid_space_filling", 3, size = 1),
  define_case("grid_space_filling", 3, size = 1, type = "latin_hypercube"),
  define_case("grid_space_filling", 7, size = 11),
  define_case("grid_space_filling", 2, size = 270),
  define_case("grid_space_filling", 3, size = 6, type = "max_min_l1"),
  define_case("grid_space_filling", 3, size = 17, type = "max_min_l1"),
  define_case("grid_space_filling", 4, size = 6, type = "max_min_l2"),
  define_case("grid_space_filling", 4, size = 6, type = "uniform"),
  define_case("grid_space_filling", 4, size = 6, type = "latin_hypercube"),
  define_case("grid_space_filling", 2, size = 6, type = "max_entropy", iter = 50),
  define_case("grid_latin_hypercube", 7),
  define_case("grid_latin_hypercube", 2, size = 1),
  define_case("grid_max_entropy", 7, size = 12),
  define_case("grid_max_entropy", 5, size = 20, variogram_range = 1.5, iter = 300))
# With CASES=n, n random cases are added, for a larger test.
set.seed(1)
for (index in seq_len(as.integer(Sys.getenv("CASES", "0")))) {
  cases[[length(cases) + 1]] <- define_case("grid_max_entropy", sample(7, 1),
    size = sample(c(7:40, 100, 150, 200, 300), 1), variogram_range = sample(c(0.5, 0.5, 0.2, 2), 1))
}
for (seed in seq_along(cases)) {
  case <- cases[[seed]]
  set.seed(seed)
  grid <- try(suppressWarnings(
    do.call(case$fn, c(list(parameters(ranges[seq_len(case$count)])), case$arguments))))
  cases[[seed]] <- c(case, list(seed = seed, next_draw = runif(1), row_count = nrow(grid),
    expected = lapply(tail(grid, 12), I)))
}
jsonlite::write_json(cases, "grids.json", digits = I(12), auto_unbox = TRUE)
