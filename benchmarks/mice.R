# Times mice on a CSV file, reading aside: Rscript mice.R FILE M ROUNDS. Prints seconds.
suppressMessages(library(mice))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
time <- system.time({
  imputed <- mice(table, m = as.integer(arguments[2]), maxit = as.integer(arguments[3]), printFlag = FALSE, seed = 1)
  stacked <- complete(imputed, "long")
})
stopifnot(!anyNA(stacked))
cat(time[["elapsed"]])
