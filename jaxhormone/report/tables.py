"""Estimates as people read them."""

import math
from typing import Any, NamedTuple

from jaxhormone.results.fit import Fit
from jaxhormone.results.summary import summarise

LABELS = {
    "pulse_count": "Pulses",
    "half_life": "Half-life",
    "baseline": "Baseline",
    "pulse_mass": "Mean pulse mass",
    "pulse_width": "Pulse width (SD)",
    "error_sd": "Error SD",
    "pulse_frequency": "Pulse frequency",
    "pulse_interval": "Mean interval",
    "pulsatile_secretion": "Pulsatile secretion",
    "basal_secretion": "Basal secretion",
    "pulsatile_fraction": "Pulsatile fraction",
    "interval_cv": "CV of intervals",
    "cross_approximate_entropy": "Cross-ApEn",
    "slow_half_life": "Slow half-life",
    "additive_sd": "Additive error SD",
    "coupled": "Coupled",
    "bayes_factor": "Bayes factor",
    "lag": "Lag",
    "mass_correlation": "Mass correlation",
    "error_correlation": "Error correlation",
    "response_probability": "P(response)",
    "driver_probability": "P(driver)",
    "mass_effect": "Effect of mass on P(response)",
    "k": "Secretion rate k",
    "d": "Clearance rate d",
    "f": "Pulsatility f",
    "tau_on": "Mean time on",
    "tau_off": "Mean time off",
    "cv": "Assay CV",
    "fast_half_life": "Fast half-life",
    "fast_share": "Fast share",
}
LABELS |= {f"{name}_after": f"{label}, after" for name, label in LABELS.items()}
LABELS |= {
    "cl": "Clearance, cl",
    "cld": "Distribution clearance, cld",
    "vc": "Central volume, vc",
    "vt": "Peripheral volume, vt",
    "ka": "Absorption rate, ka",
    "terminal_half_life": "Terminal half-life",
    "kavg": "Mean production, kavg",
    "kout": "Loss rate, kout",
    "ic50": "Potency, ic50",
    "alpha": "Relative amplitude, alpha",
    "t0": "Peak of production, t0",
    "imax": "Greatest inhibition, imax",
    "n": "Hill exponent, n",
    "ppv": "PPV",
    "npv": "NPV",
}
UNITLESS = ("pulses", "fraction", "probability", "correlation", "ratio", "1 or 0", "ApEn")


def label(quantity: str) -> str:
    kind, _, rest = quantity.partition("_")
    if quantity.startswith("visit_sd_"):
        return label(quantity.replace("visit_sd", "tau")) + " between visits"
    spread = rest.replace("_", " ").replace("half life", "half-life").replace(" sd", " SD")
    other = {"tau": f"Spread of {spread}", "corr": f"Correlation of {rest.replace('_', ' and ')}"}
    return LABELS.get(quantity) or other.get(kind) or quantity.replace("_", " ").capitalize()


def clock(hour: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(60 * hour) % 1440, 60))


def hormone_label(name: str) -> str:
    return "-".join(x.upper() if len(x) <= 4 else x.capitalize() for x in name.split("-"))


def number(value: float) -> str:
    """Three significant digits, without an exponent where that is short."""
    if math.isnan(value):
        return "–"
    if value and not 1e-4 <= abs(value) < 1e7:
        return f"{value:.2e}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}" if value else "0"


class Estimate(NamedTuple):
    mean: str
    interval: str
    unit: str
    ess_bulk: float
    r_hat: float

    def __str__(self) -> str:
        return f"{self.mean} ({self.interval})" if self.interval else self.mean


def _estimate(row: dict[Any, Any]) -> Estimate:
    mean, lower, upper = row["mean"], row["lower"], row["upper"]
    if math.isnan(mean):
        texts = "–", ""
    elif row["quantity"].startswith("pulse_count"):
        texts = f"{mean:.1f}", f"{lower:.0f}–{upper:.0f}"
    elif row["quantity"] in ("coupled", "bayes_factor") or row["unit"] == "ApEn":
        texts = f"{mean:.0f}" if row["quantity"] == "coupled" else number(mean), ""
    else:
        texts = number(mean), f"{number(lower)}{' to ' if lower < 0 else '–'}{number(upper)}"
    unit = "" if row["unit"] in UNITLESS else row["unit"]
    return Estimate(*texts, unit, row["ess_bulk"], row["r_hat"])


def estimates(fit: Fit) -> dict[str, dict[str, Estimate]]:
    """By subject and quantity, for a fit of one hormone."""
    table: dict[str, dict[str, Estimate]] = {}
    for row in fit.summary.to_dict("records"):
        table.setdefault(row["subject"], {})[row["quantity"]] = _estimate(row)
    return table


def overall(fit: Fit) -> dict[str, Estimate]:
    """The median and quartiles of converged subjects' means, where they share a unit."""
    rows = fit.summary.query("status == 'converged' and subject != 'population'")
    found = {}
    for quantity, own in rows.dropna(subset="mean").groupby("quantity"):
        if len(own) > 2 and len(own[["hormone", "unit"]].drop_duplicates()) == 1:
            lower, median, upper = map(number, own["mean"].quantile([0.25, 0.5, 0.75]))
            found[str(quantity)] = Estimate(median, f"{lower}–{upper}", "", math.nan, math.nan)
    return found


def single_estimates(fit: Fit, subject: str) -> dict[str, Estimate]:
    """For one hormone of a compared pair: its estimates when it is fitted alone."""
    draws = fit.posterior["single_posterior"].to_dataset().sel(subject=subject)
    rows = fit.summary[fit.summary["subject"] == subject].to_dict("records")
    return {x["quantity"]: _estimate(x | summarise(draws[x["quantity"]].values)) for x in rows}
