# Rscript bayespulse.R SERIES.csv ITERATIONS OUT.csv
# Fits the column lh, jointly with fsh if there is one, with an installed bayespulse.
# Writes the chains, and prints the seconds taken.
arguments <- commandArgs(trailingOnly = TRUE)
series <- read.csv(arguments[1])
iterations <- as.integer(arguments[2])
thin <- iterations / 5000
set.seed(1)
if (is.null(series$fsh)) {
  spec <- bayespulse::pulse_spec(
    prior_mean_pulse_count = 13, prior_halflife_mean = 60, prior_halflife_var = 400,
    prior_baseline_mean = 1
  )
  series$concentration <- series$lh
  time <- system.time(
    fit <- bayespulse::fit_pulse(series, spec = spec, iters = iterations, thin = thin)
  )
  chains <- data.frame(lh = as.data.frame(fit$patient_chain))
} else {
  spec <- bayespulse::joint_spec(
    prior_driver_pulse_count = 13, prior_driver_halflife_mean = 60,
    prior_driver_halflife_var = 400, prior_driver_baseline_mean = 1,
    prior_response_pulse_count = 13, prior_response_halflife_mean = 240,
    prior_response_halflife_var = 6400, prior_response_baseline_mean = 3,
    prior_response_mass_mean = -0.7, sv_response_mass_mean = -0.5, sv_response_halflife_mean = 240
  )
  time <- system.time(
    fit <- bayespulse::fit_pulse_joint(
      series, series, driver_conc = "lh", response_conc = "fsh",
      spec = spec, iters = iterations, thin = thin
    )
  )
  chains <- data.frame(
    lh = as.data.frame(fit$driver_chain), fsh = as.data.frame(fit$response_chain)
  )
}
write.csv(chains, arguments[3], row.names = FALSE)
cat("\n", time[["elapsed"]], "\n")
