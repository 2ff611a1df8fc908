# Nested cv.glmnet on the folds and grids that omics.py wrote: Rscript glmnet.R FOLDER CORES
suppressMessages(library(glmnet))
folder <- commandArgs(TRUE)[1]
read <- function(name, columns) matrix(readBin(file.path(folder, name), "double", 1e9), ncol = columns, byrow = TRUE)
y <- read("y", 1)[, 1]
folds <- read("folds", 11)  # the outer fold, then the inner folds of each outer one
grids <- read("grids", 200)
x <- read("x", file.size(file.path(folder, "x")) / 8 / length(y))
seconds <- system.time(parts <- parallel::mclapply(1:10, mc.cores = as.integer(commandArgs(TRUE)[2]), function(k) {
  train <- folds[, 1] != k
  fit <- cv.glmnet(x[train, ], y[train], lambda = grids[k, ], foldid = folds[train, k + 1], standardize = FALSE)
  predict(fit, x[!train, ], s = "lambda.min")[, 1]
}))[["elapsed"]]
writeBin(c(seconds, unsplit(parts, folds[, 1])), file.path(folder, "answer"))
