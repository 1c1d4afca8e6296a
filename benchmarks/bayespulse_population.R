# Rscript bayespulse_population.R COHORT.csv ITERATIONS OUT.csv
# Fits the columns subject, time and concentration with an installed bayespulse's population model.
# Writes the population's chain with the subjects' mean count, and prints the CPU seconds taken.
arguments <- commandArgs(trailingOnly = TRUE)
cohort <- read.csv(arguments[1])
iterations <- as.integer(arguments[2])
set.seed(1)
spec <- bayespulse::population_spec(prior_mean_pulse_count = 4)
time <- system.time(
  fit <- bayespulse::fit_pulse_population(
    cohort, subject_id = "subject", spec = spec, iters = iterations, thin = iterations / 5000
  )
)
draws <- as.data.frame(fit$population_chain)
draws$mean_count <- rowMeans(sapply(fit$subject_chains, function(own) own$num_pulses))
write.csv(draws, arguments[3], row.names = FALSE)
cat("\n", time[["user.self"]], "\n")
