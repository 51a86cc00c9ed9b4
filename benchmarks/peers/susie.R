# susie's credible sets, counted from 0, for each of the problems X0, y0, X1, y1 and so on.
suppressMessages({library(susieR); library(jsonlite)})
options <- fromJSON("options.json")
read <- function(name) {
  shape <- options$shapes[[name]]
  matrix(readBin(paste0(name, ".bin"), "double", prod(shape)), shape[1])
}
invisible(susie(matrix(rnorm(300), 30), rnorm(30)))
results <- lapply(seq_len(options$count) - 1, function(index) {
  X <- read(paste0("X", index))
  y <- read(paste0("y", index))[, 1]
  times <- system.time(model <- suppressWarnings(susie(X, y)))
  sets <- lapply(unname(model$sets$cs), function(set) I(set - 1))
  list(seconds = times[["user.self"]] + times[["sys.self"]], sets = sets, version = as.character(packageVersion("susieR")))
})
write_json(results, "result.json", auto_unbox = TRUE, digits = NA)
