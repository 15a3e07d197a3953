# Time coxph.fit on some subsets: Rscript benchmarks/cox.R FOLDER. cox.py writes the folder and reads this.
library(survival)
folder <- commandArgs(trailingOnly = TRUE)[1]
read <- function(name) scan(file.path(folder, name), quiet = TRUE)
player <- read("players.txt")
path <- file.path(folder, "rows.bin")
rows <- matrix(readBin(path, "double", file.size(path) / 8), ncol = 2 + length(player))
rows <- rows[order(rows[, 1]), ]
y <- Surv(rows[, 1], rows[, 2])
x <- rows[, -(1:2)]

columns <- function(mask) bitwAnd(mask, 2^player) > 0
fit <- function(mask, start) {
  own <- columns(mask)
  coxph.fit(x[, own, drop = FALSE], y, NULL, NULL, start[own], coxph.control(), NULL, "efron", NULL, FALSE)
}
pairs <- matrix(read("masks.txt"), nrow = 2)
for (index in seq_len(ncol(pairs))) {
  start <- numeric(length(player))
  start[columns(pairs[2, index])] <- fit(pairs[2, index], start)$coefficients
  used <- system.time(found <- fit(pairs[1, index], start), gcFirst = FALSE)
  cat(sprintf("%.6f %.17g\n", used[[1]] + used[[2]], -2 * found$loglik[2]))
}
