# Records the days that step_holiday() marks in five years.
#     Rscript holidays.R
library(recipes)

years <- c(1965, 2000, 2008, 2021, 2038)
days <- data.frame(d = seq(as.Date("1965-01-01"), as.Date("2038-12-31"), 1))
days <- days[format(days$d, "%Y") %in% years, , drop = FALSE]
holiday_names <- grep("^(JP|CH|GB|special)", timeDate::listHolidays(), value = TRUE, invert = TRUE)
baked <- bake(prep(step_holiday(recipe(~d, days), d, holidays = holiday_names)), NULL)
dates_by_holiday <- lapply(setNames(nm = holiday_names),
  function(name) format(baked$d[baked[[paste0("d_", name)]] == 1]))
jsonlite::write_json(list(years = years, marked = dates_by_holiday), "holidays.json")
