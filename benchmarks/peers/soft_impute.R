# softImpute by ALS along a warm-started penalty path, tuned on the held-out entries and then refitted.
suppressMessages(library(softImpute))
options <- jsonlite::fromJSON("options.json")
read <- function(name) readBin(paste0(name, ".bin"), "double", options$shapes[[name]])
rows <- read("rows") + 1
columns <- read("columns") + 1
values <- read("values")
held <- read("held") == 1
test_rows <- read("test_rows") + 1
test_columns <- read("test_columns") + 1

incomplete <- function(used) {
  entries <- Matrix::sparseMatrix(rows[used], columns[used], x = values[used], dims = options$shape)
  new("Incomplete", entries)
}
solve_at <- function(x, lambda, rank, start) {
  suppressWarnings(softImpute(x, rank.max = rank, lambda = lambda, type = "als", warm.start = start))
}
seconds <- function() proc.time()[["elapsed"]] - began

set.seed(0)
began <- proc.time()[["elapsed"]]
train <- incomplete(!held)
top <- lambda0(train)
widest <- min(100, options$shape - 1)
fit <- NULL
best <- list(loss = Inf)
capped <- FALSE
for (lambda in top * 0.7^(1:22)) {
  rank <- min(widest, sum(fit$d > 0) + 10)
  fit <- solve_at(train, lambda, rank, fit)
  loss <- mean((impute(fit, rows[held], columns[held]) - values[held])^2)
  if (loss > best$loss) break
  best <- list(loss = loss, lambda = lambda, rank = rank, fit = fit)
  capped <- seconds() > options$tuning_seconds
  if (capped) break
}
fit <- solve_at(incomplete(TRUE), best$lambda, best$rank, best$fit)
result <- list(seconds = seconds(), capped = capped, predictions = impute(fit, test_rows, test_columns))
jsonlite::write_json(result, "result.json", auto_unbox = TRUE, digits = NA)
