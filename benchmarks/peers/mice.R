# Multiple imputation by mice, with its defaults. Columns whose numbers are in `factors` are categories.
suppressMessages(library(mice))
options <- jsonlite::fromJSON("options.json")
shape <- options$shapes$table
table <- as.data.frame(matrix(readBin("table.bin", "double", prod(shape)), shape[1]))
table[is.nan(as.matrix(table))] <- NA
for (column in options$factors) table[[column]] <- factor(table[[column]])

invisible(suppressWarnings(mice(table, m = 1, maxit = 1, printFlag = FALSE)))  # loads what it needs
began <- proc.time()[["elapsed"]]
draws <- suppressWarnings(complete(mice(table, m = options$count, printFlag = FALSE, seed = 1), "all"))
jsonlite::write_json(list(seconds = proc.time()[["elapsed"]] - began), "result.json", auto_unbox = TRUE)
