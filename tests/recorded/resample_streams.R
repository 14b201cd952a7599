# Records the seed of each ranger fit in resampling and tuning, and the caller's next random number.
#     Rscript resample_streams.R     writes resample_streams.json; needs finetune, lme4, tune 2.0
suppressMessages(for (package in c("rsample", "recipes", "parsnip", "workflows", "dials", "tune",
  "yardstick", "tailor", "finetune")) library(package, character.only = TRUE))

fits <- NULL
# The sum of `disp` identifies the resample.
invisible(suppressMessages(trace("ranger", where = asNamespace("ranger"), print = FALSE,
  tracer = quote(fits <<- rbind(fits, c(round(sum(x$disp)), ncol(x), num.trees, seed))))))

cars <- transform(mtcars, am = factor(am), gear = factor(gear))
set.seed(7)
folds <- vfold_cv(cars, 2)
five_folds <- vfold_cv(cars, 5)
split <- initial_split(cars)
validation <- validation_set(initial_validation_split(cars))
steps <- recipe(mpg ~ disp + hp + wt + qsec + gear, cars) |> step_impute_mode(gear)
tuned_steps <- step_pca(steps, hp, wt, qsec, num_comp = tune())
create_flow <- function(preprocessor, mode = "regression", ...) {
  workflow(preprocessor, rand_forest(mode, ...))
}
regression <- create_flow(mpg ~ disp + hp, trees = tune())
classification <- create_flow(am ~ disp + hp, "classification", trees = tune())
fixed <- create_flow(am ~ disp + hp, "classification", trees = 3)
with_recipe <- create_flow(tuned_steps, trees = tune())
cutoff <- function(value) adjust_probability_threshold(tailor(), value)
grid <- data.frame(trees = c(5, 2, 3))
recipe_grid <- data.frame(trees = c(5, 2, 3, 4, 2), num_comp = c(2, 1, 2, 1, 2))
everything <- control_grid(parallel_over = "everything")
small_range <- parameters(trees(c(2, 30)))

calls <- alist(
  fit_resamples = fit_resamples(fixed, folds),
  regression = tune_grid(regression, folds, grid = grid),
  class_and_probability = tune_grid(classification, folds, grid = grid),
  class_only = tune_grid(classification, folds, grid = grid, metrics = metric_set(accuracy),
    control = control_grid(save_pred = TRUE)),
  probability_only = tune_grid(classification, folds, grid = grid, metrics = metric_set(roc_auc)),
  threshold = tune_grid(add_tailor(classification, cutoff(tune())), folds,
    grid = data.frame(trees = c(5, 2, 5, 3), threshold = c(0.2, 0.4, 0.6, 0.2)),
    metrics = metric_set(accuracy)),
  recipe = tune_grid(create_flow(steps, trees = tune()), folds, grid = grid),
  tuned_recipe = tune_grid(with_recipe, folds, grid = recipe_grid),
  everything = tune_grid(regression, folds, grid = grid, control = everything),
  everything_tuned_recipe = tune_grid(with_recipe, folds, grid = recipe_grid, control = everything),
  single_resample = tune_grid(regression, validation, grid = grid),
  single_resample_tuned_recipe = tune_grid(with_recipe, validation, grid = recipe_grid),
  single_resample_over_resamples = tune_grid(regression, validation, grid = grid,
    control = control_grid(parallel_over = "resamples")),
  generated_grid = tune_grid(regression, folds, grid = 3, param_info = small_range),
  unknown_range = tune_grid(create_flow(steps, trees = 3, mtry = tune()), folds, grid = 2),
  race = tune_race_anova(regression, five_folds, grid = grid,
    control = control_race(alpha = 1e-9)),
  race_over_resamples = tune_race_anova(regression, five_folds, grid = grid,
    control = control_race(alpha = 1e-9, parallel_over = "resamples")),
  race_generated_grid = tune_race_anova(regression, five_folds, grid = 3, param_info = small_range,
    control = control_race(alpha = 1e-9)),
  bayes = tune_bayes(regression, folds, initial = 3, iter = 0, param_info = small_range),
  anneal = tune_sim_anneal(regression, folds, initial = 1, iter = 1, param_info = small_range),
  last_fit = augment(last_fit(fixed, split)),
  last_fit_class_only = last_fit(fixed, split, metrics = metric_set(accuracy)),
  last_fit_threshold = last_fit(add_tailor(fixed, cutoff(0.3)), split,
    metrics = metric_set(accuracy)),
  fit_threshold = fit(add_tailor(fixed, cutoff(0.3)), cars),
  predict = predict(fit(fixed, cars), cars, type = "prob"),
  predict_threshold = predict(fit(add_tailor(fixed, cutoff(0.3)), cars), cars),
  augment = augment(fit(fixed, cars), cars),
  augment_threshold = augment(fit(add_tailor(fixed, cutoff(0.3)), cars), cars),
  augment_regression = augment(fit(create_flow(mpg ~ disp + hp, trees = 3), cars), cars))

cases <- lapply(calls, function(call) {
  fits <<- NULL
  set.seed(1)
  try(suppressWarnings(suppressMessages(eval(call))))
  list(fits = fits, next_draw = runif(1))
})
jsonlite::write_json(cases, "resample_streams.json", digits = I(12), auto_unbox = TRUE)
