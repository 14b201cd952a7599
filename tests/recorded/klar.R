# klaR's naive Bayes, on random data. See model_cases.R.
source("model_cases.R")

record_cases(function(seed, n) generate_bayes_case(seed, n, "klaR"), 8, 60, "klar.json")
