"""Every panel of the reports. Each draws on the axes given, or on new ones, and returns them."""

from jaxhormone.report.dst import plot_course, plot_half_life, plot_map
from jaxhormone.report.figures import (
    plot_concentration,
    plot_count,
    plot_discrepancy,
    plot_pulse_probability,
    plot_residuals,
    plot_secretion,
    plot_trace,
)
from jaxhormone.report.generator import plot_basal, plot_generator, plot_joint, plot_k_against_f
from jaxhormone.report.growth import plot_agreement, plot_cancellation, plot_sensitivity
from jaxhormone.report.pair_figures import plot_link_posterior, plot_links, plot_masses
from jaxhormone.report.pkpd import plot_fitted, plot_predictive, plot_steady
from jaxhormone.report.population import plot_forest

__all__ = [
    "plot_agreement",
    "plot_basal",
    "plot_cancellation",
    "plot_concentration",
    "plot_count",
    "plot_course",
    "plot_discrepancy",
    "plot_fitted",
    "plot_forest",
    "plot_generator",
    "plot_half_life",
    "plot_joint",
    "plot_k_against_f",
    "plot_link_posterior",
    "plot_links",
    "plot_map",
    "plot_masses",
    "plot_predictive",
    "plot_pulse_probability",
    "plot_residuals",
    "plot_secretion",
    "plot_sensitivity",
    "plot_steady",
    "plot_trace",
]
