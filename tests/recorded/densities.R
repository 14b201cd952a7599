# R's density() on widely separated values, between which the density is rounding error.
# Only every 8th grid point is recorded.
set.seed(2)
samples <- list(c(rnorm(30), 60), c(rpois(40, 3), 90, 200), 1e4 + rexp(25)^4, c(rep(0, 20), 17.3))
format_hex <- function(x) sprintf("%a", x)
cases <- Map(function(x, adjust) {
  list(x = format_hex(x), adjust = adjust, y = format_hex(density(x, adjust = adjust)$y[1:64 * 8]))
}, samples, c(1, 1, 0.37, 0.2))
jsonlite::write_json(cases, "densities.json", auto_unbox = TRUE)
