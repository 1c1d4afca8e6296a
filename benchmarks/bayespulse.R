# Rscript bayespulse.R SERIES.csv ITERATIONS OUT.csv
# Fits one series (time, concentration) with an installed bayespulse, and prints the seconds taken.
arguments <- commandArgs(trailingOnly = TRUE)
series <- read.csv(arguments[1])
iterations <- as.integer(arguments[2])
set.seed(1)
spec <- bayespulse::pulse_spec(
  prior_mean_pulse_count = 13, prior_halflife_mean = 60, prior_halflife_var = 400,
  prior_baseline_mean = 1
)
seconds <- system.time(
  fit <- bayespulse::fit_pulse(series, spec = spec, iters = iterations, thin = iterations / 5000)
)[["elapsed"]]
write.csv(fit$patient_chain, arguments[3], row.names = FALSE)
cat("\n", seconds, "\n")
