# Writes the files beside it, for test_r.py: Rscript write.R, with haven and bit64 installed.

trials <- data.frame(rt = c(0.5, 0.6, NA), response = c(1, 0, 1))

kinds <- trials
kinds$falling <- 3:1
kinds$flag <- c(TRUE, NA, FALSE)
kinds$word <- c("né", NA, iconv("grün", "UTF-8", "latin1"))
kinds$printed <- as.character(c(1.5, NA, 2))
kinds$z <- scale(c(1, 2, 3))
kinds$side <- addNA(factor(c("right", "left", NA), levels = c("right", "left")))
kinds$id <- bit64::as.integer64(c("9007199254740993", NA, "1"))
kinds$day <- as.Date("2020-01-02") + 0:2
kinds$load <- haven::labelled_spss(c(2, 1, 9), c(low = 1, high = 2), na_values = 9)
kinds$wait <- as.difftime(c(0.5, 1, 2), units = "mins")
kinds$basis <- poly(1:3, 2)
kinds$clock <- strptime(rep("2020-01-02", 3), "%Y-%m-%d", tz = "UTC")
kinds$keys <- list(1, 1:2, 3)
saveRDS(kinds, "kinds.rds")
saveRDS(trials, "ascii.rds", ascii = TRUE)

trials$response <- haven::labelled(trials$response, c(correct = 0, error = 1))
plain <- function(x) x + 1
compiled <- compiler::cmpfun(eval(bquote(function() .(compiler::cmpfun(plain))(1))))
in_base <- plain
environment(in_base) <- .BaseNamespaceEnv
promised <- (function(a) function() a)(1 + 2)
bytes <- as.raw(1:200)
save(plain, compiled, in_base, promised, bytes, trials, file = "workspace.RData")
