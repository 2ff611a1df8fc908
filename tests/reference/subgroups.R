# Records R's answers for the tests: Rscript tests/reference/subgroups.R. It needs glmnet.
# The table is the one of omics.R, with survival times.
suppressMessages(library(glmnet))
i <- 1:240
u <- function(k) (i * sqrt(k)) %% 1
x <- sapply(c(2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37), function(k) qnorm(u(k)) + 0.7 * qnorm(u(41)))
y <- cbind(time = -log(u(47)) / exp(0.6 * x[, 1] - 0.4 * x[, 2]), status = u(53) < 0.7)
fit <- glmnet(x, y, family = "cox", lambda = c(0.2, 0.1, 0.04), standardize = FALSE, thresh = 1e-14)
write.csv(data.frame(name = paste0("penalised_cox_", 1:12), value = coef(fit)[, 3]), "tests/reference/subgroups.csv", row.names = FALSE)
