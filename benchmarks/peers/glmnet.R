# cv.glmnet with its defaults, once for each column of `folds` (0 marks a row that is left out).
suppressMessages({library(glmnet); library(jsonlite)})
options <- fromJSON("options.json")
read <- function(name) {
  shape <- options$shapes[[name]]
  matrix(readBin(paste0(name, ".bin"), "double", prod(shape)), shape[1])
}
folds <- read("folds")
y <- read("y")
X <- if (is.null(options$sparse_shape)) read("X") else {
  cells <- read("X")
  Matrix::sparseMatrix(cells[, 1] + 1, cells[, 2] + 1, x = cells[, 3], dims = options$sparse_shape)
}
response <- function(rows) {
  if (options$family == "cox") survival::Surv(y[rows, 1], y[rows, 2]) else y[rows, 1]
}
fit <- function(X, y, fold) {
  suppressWarnings(cv.glmnet(X, y, family = options$family, foldid = fold, alpha = options$alpha))
}
warm <- which(folds[, 1] > 0)
invisible(fit(matrix(rnorm(3 * length(warm)), ncol = 3), response(warm), folds[warm, 1]))
results <- lapply(seq_len(ncol(folds)), function(split) {
  rows <- which(folds[, split] > 0)
  train <- X[rows, ]
  target <- response(rows)
  seconds <- system.time(model <- fit(train, target, folds[rows, split]))[["elapsed"]]
  weights <- coef(model, s = "lambda.min")
  weights <- lapply(if (is.list(weights)) weights else list(weights), as.numeric)
  if (options$family == "cox") weights <- list(c(0, weights[[1]]))
  list(seconds = seconds, weights = unname(weights), version = as.character(packageVersion("glmnet")))
})
write_json(results, "result.json", auto_unbox = TRUE, digits = NA)
