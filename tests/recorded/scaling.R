# Records the exact estimates and results of the scaling steps, as hexadecimal floats.
#     Rscript scaling.R
library(recipes)

index <- seq_len(3000)
data <- as.data.frame(sapply(0:11, function(j) ((index^2 * (j + 3)) %% 1009 - 100 * j) / (j + 7)))
data$V1[index %% 10 == 0] <- NA
weighted <- transform(data, w = hardhat::frequency_weights(index %% 4))
train <- function(step, data) prep(step(recipe(data), starts_with("V")))
results <- list(
  normalize = tidy(train(step_normalize, data), 1)$value,
  weighted_center = tidy(train(step_center, weighted), 1)$value,
  range = unlist(bake(train(step_range, data), NULL)[2, ])
)
jsonlite::write_json(lapply(results, sprintf, fmt = "%a"), "scaling.json")
