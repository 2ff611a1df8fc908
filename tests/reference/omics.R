# Records R's answers for the tests: Rscript tests/reference/omics.R. It needs glmnet, lme4 and pROC.
# The table is made of irrational rotations, so that Python can build the same one without sharing a random generator.
suppressMessages({library(glmnet); library(lme4); library(pROC)})
i <- 1:240
u <- function(k) (i * sqrt(k)) %% 1
primes <- c(2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)
x <- sapply(primes, function(k) qnorm(u(k)) + 0.7 * qnorm(u(41)))
y <- x[, 1] - 0.5 * x[, 2] + 0.2 * x[, 3] + qnorm(u(43))
answers <- list()

grid <- max(abs(crossprod(x, y - mean(y)))) / 240 * 10^seq(0, -2, length.out = 50)
fit <- cv.glmnet(x, y, lambda = grid, foldid = i %% 5 + 1, standardize = FALSE, thresh = 1e-14)
answers$lasso_penalty <- fit$lambda.min
answers[paste0("lasso_", 0:12)] <- as.vector(coef(fit, s = "lambda.min"))

kept <- u(47) > 0.2  # unbalanced, unlike sleepstudy
person <- (i - 1) %/% 4
time <- (i - 1) %% 4 / 3 + u(53) / 10
level <- qnorm(((person + 1) * sqrt(59)) %% 1) + time * 0.8 * qnorm(((person + 1) * sqrt(61)) %% 1) + 0.4 * y
mixed <- lmer(level ~ time + x[, 4] + (time | person), subset = kept)
answers[paste0("mixed_", 0:2)] <- fixef(mixed)
answers[paste0("mixed_se_", 0:2)] <- sqrt(diag(vcov(mixed)))

curves <- lapply(list(i <= 140, i > 140), function(rows) roc(y[rows] > 0, round(x[rows, 1], 1), direction = "<", quiet = TRUE))
answers$delong_unpaired <- unname(roc.test(curves[[1]], curves[[2]], paired = FALSE)$statistic)
write.csv(data.frame(name = names(answers), value = unlist(answers)), "tests/reference/omics.csv", row.names = FALSE)
