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
tuned <- function(X, y, fold, ...) {
  model <- suppressWarnings(cv.glmnet(X, y, family = options$family, foldid = fold, alpha = options$alpha, ...))
  weights <- coef(model, s = "lambda.min")
  weights <- lapply(if (is.list(weights)) weights else list(weights), as.numeric)
  if (options$family == "cox") list(c(0, weights[[1]])) else unname(weights)
}
# Ridge's default range stops far short on spectra. On principal components a wide range converges.
wide_ridge <- function(X, y, fold) {
  centre <- colMeans(X)
  spread <- apply(X, 2, sd)
  spread[spread == 0] <- 1
  standardized <- scale(X, centre, spread)
  parts <- eigen(tcrossprod(standardized), symmetric = TRUE)
  real <- parts$values > 1e-13 * parts$values[1]
  sizes <- sqrt(parts$values[real])
  least <- switch(options$family, gaussian = -10, cox = -4, -7)
  penalties <- ncol(X) * 10^seq(2, least, by = -0.2)
  if (options$family == "gaussian") penalties <- penalties * sd(y)
  scores <- sweep(parts$vectors[, real], 2, sizes, "*")
  lapply(tuned(scores, y, fold, standardize = FALSE, lambda = penalties), function(on_scores) {
    weights <- drop(crossprod(standardized, parts$vectors[, real] %*% (on_scores[-1] / sizes))) / spread
    c(on_scores[1] - sum(weights * centre), unname(weights))
  })
}
fit <- if (options$alpha == 0) wide_ridge else tuned
warm <- which(folds[, 1] > 0)
invisible(fit(matrix(rnorm(3 * length(warm)), ncol = 3), response(warm), folds[warm, 1]))
results <- lapply(seq_len(ncol(folds)), function(split) {
  rows <- which(folds[, split] > 0)
  train <- X[rows, ]
  target <- response(rows)
  spent <- system.time(weights <- fit(train, target, folds[rows, split]))
  list(seconds = sum(spent[1:2]), weights = weights, version = as.character(packageVersion("glmnet")))
})
write_json(results, "result.json", auto_unbox = TRUE, digits = NA)
