# Records R's answers in survival.csv, so that the tests need no R.
# Usage, from this folder: Rscript survival.R PATH/TO/framingham.csv.gz
library(survival)
library(splines)
answers <- data.frame()
keep <- function(name, value) answers <<- rbind(answers, data.frame(name = name, value = unname(value)))
keep_fit <- function(name, fit, term = 1) {
  keep(paste0(name, c("/log_hr", "/se", "/n", "/events")), c(coef(fit)[term], sqrt(vcov(fit)[term, term]), fit$n, fit$nevent))
}
spline <- function(x) {
  knots <- quantile(x, c(0.05, 0.35, 0.65, 0.95))
  ns(x, knots = knots[2:3], Boundary.knots = knots[c(1, 4)])
}

# A table with heavy ties, from arithmetic that tests/reference/answers.py repeats.
i <- 1:300
u <- function(k) (i * sqrt(k)) %% 1
tied <- data.frame(x = u(2) * 4, z = u(3) * 10, w = 0.2 + 3 * u(5), family = (i - 1) %/% 3)
tied$time <- ceiling(-8 * log(u(7)) / exp(0.3 * tied$x + 0.02 * (tied$z - 5)^2) * 2)
tied$status <- ifelse(u(11) < 0.65, 1, ifelse(u(13) < 0.5, 2, 0))
plain <- coxph(Surv(time, status == 1) ~ x + z, tied)
keep_fit("tied/linear", plain)
keep("tied/linear/zph", cox.zph(plain, transform = "rank")$table["x", "p"])
keep_fit("tied/spline", coxph(Surv(time, status == 1) ~ x + spline(z), tied))
keep_fit("tied/weighted", coxph(Surv(time, status == 1) ~ x + z, tied, weights = w, robust = TRUE))
keep_fit("tied/clustered", coxph(Surv(time, status == 1) ~ x + z, tied, cluster = family))
keep_fit("tied/both", coxph(Surv(time, status == 1) ~ x + z, tied, weights = w, cluster = family))
expanded <- finegray(Surv(time, factor(status)) ~ ., cbind(tied, id = i), etype = 1)
keep_fit("tied/fine_gray", coxph(Surv(fgstart, fgstop, fgstatus) ~ x + z, expanded, weights = fgwt, cluster = id))
keep("tied/likelihood_ratio", 2 * (plain$loglik[2] - coxph(Surv(time, status == 1) ~ z, tied)$loglik[2]))
keep("tied/risk_at_5", 1 - summary(survfit(plain, data.frame(x = 1, z = 2)), times = 5)$surv)
for (weighted in c(FALSE, TRUE)) {
  curve <- summary(survfit(Surv(time, factor(status)) ~ 1, tied, conf.type = "none", weights = if (weighted) w, id = i), times = c(3, 10))
  name <- if (weighted) "tied/weighted_incidence/" else "tied/incidence/"
  keep(paste0(name, c("3", "10", "se3", "se10")), c(curve$pstate[, 2], curve$std.err[, 2]))
}

first <- subset(read.csv(commandArgs(TRUE)[1]), PERIOD == 1 & !is.na(BMI) & !is.na(TOTCHOL))
first$tertile <- cut(first$TOTCHOL, c(-Inf, quantile(first$TOTCHOL, c(1, 2) / 3), Inf))
keep("framingham/sd", sd(first$TOTCHOL))
outcomes <- list(cvd = c("TIMECVD", "CVD"), hypertension = c("TIMEHYP", "HYPERTEN"))
for (name in names(outcomes)) {
  free <- first[first[[outcomes[[name]][1]]] > 0, ]
  free$y <- Surv(free[[outcomes[[name]][1]]], free[[outcomes[[name]][2]]])
  prefix <- paste0("framingham/", name)
  fit <- coxph(y ~ TOTCHOL + spline(BMI) + spline(AGE) + SEX, free)
  keep_fit(paste0(prefix, "/spline"), fit)
  keep(paste0(prefix, "/zph"), cox.zph(fit, transform = "rank")$table["TOTCHOL", "p"])
  keep_fit(paste0(prefix, "/linear"), coxph(y ~ TOTCHOL + BMI + AGE + SEX, free))
  keep_fit(paste0(prefix, "/top"), coxph(y ~ tertile + spline(BMI) + spline(AGE) + SEX, free), 2)
  keep_fit(paste0(prefix, "/obese_women"), coxph(y ~ TOTCHOL + BMI + AGE, subset(free, SEX == 2 & BMI >= 30)))
}
write.csv(answers, "survival.csv", row.names = FALSE, quote = FALSE)
