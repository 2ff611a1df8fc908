# R's side of scans.py: Rscript scans.R cox|stability FOLDER. It prints the seconds, and writes its answers.
arguments <- commandArgs(TRUE)
read <- function(name, rows) {
  file <- file.path(arguments[2], name)
  matrix(readBin(file, "double", file.size(file) / 8), rows, byrow = TRUE)
}
n <- as.integer(arguments[3])
x <- read("x", n)
if (arguments[1] == "cox") {
  library(survival)
  times <- read("times", n)
  events <- read("events", n)
  seconds <- system.time(answer <- sapply(seq_len(ncol(times)), function(k) {
    kept <- times[, k] > 0
    y <- Surv(times[kept, k], events[kept, k])
    coxph.fit(x[kept, ], y, NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)$coefficients[1]
  }))[["elapsed"]]
} else {
  suppressMessages(library(glmnet))
  y <- read("y", n)
  inside <- read("inside", n) > 0
  seconds <- system.time(answer <- apply(inside, 2, function(rows) {
    as.numeric(glmnet(x[rows, ], y[rows], lambda = as.numeric(arguments[4]), standardize = FALSE)$beta != 0)
  }))[["elapsed"]]
}
writeBin(c(seconds, as.numeric(answer)), file.path(arguments[2], "answer"))
