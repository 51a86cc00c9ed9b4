# cv.glmnet on a Cox model with strata and late entry. The columns of `y` are start, stop, event, stratum, fold.
suppressMessages({library(glmnet); library(jsonlite)})
options <- fromJSON("options.json")
read <- function(name) {
  shape <- options$shapes[[name]]
  matrix(readBin(paste0(name, ".bin"), "double", prod(shape)), shape[1])
}
X <- read("X")
y <- read("y")
target <- stratifySurv(survival::Surv(y[, 1], y[, 2], y[, 3]), y[, 4])
fit <- function(X) suppressWarnings(cv.glmnet(X, target, family = "cox", foldid = y[, 5], cox.ties = options$ties))
invisible(fit(X[, 1:2]))
spent <- system.time(model <- fit(X))
result <- list(
  seconds = sum(spent[1:2]),
  weights = as.numeric(coef(model, s = "lambda.min")),
  version = as.character(packageVersion("glmnet"))
)
write_json(result, "result.json", auto_unbox = TRUE, digits = NA)
