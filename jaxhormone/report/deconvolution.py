"""The report of a deconvolution, of one hormone or a pair."""

from typing import Any

from jaxhormone.report import population, tables
from jaxhormone.report.figures import subject_figure
from jaxhormone.report.html import each_subject, png
from jaxhormone.report.pair_figures import pair_figure
from jaxhormone.results.fit import Fit

SUSPECT_P = 0.01


def _cautions(fit: Fit, name: str) -> list[str]:
    """What a reader should know about a subject, although its chains may have converged."""
    checks = fit.posterior["checks"].to_dataset().sel(subject=name)
    empty = float((fit.posterior["posterior"]["pulse_count"].sel(subject=name) == 0).mean())
    cautions = []
    if empty > 0.05:
        cautions.append(
            f"The probability of no pulses at all is {empty:.0%}, so half-life, width and basal "
            "secretion lean on the prior, and only clear pulses are called."
        )
    if not SUSPECT_P < checks["chi_square_p"] < 1 - SUSPECT_P:
        cautions.append("The scatter is not what the model predicts (χ² check).")
    if checks["autocorrelation_p"] < SUSPECT_P:
        cautions.append(
            "The residuals run in streaks: the model misses something, such as a drifting baseline."
        )
    return cautions


def _series(fit: Fit, name: str) -> dict[str, Any]:
    """What is shown of one hormone of one subject."""
    shown = {"estimates": tables.estimates(fit)[name], "cautions": []}
    if fit.run["subjects"][name]["status"] == "failed":
        return shown
    return shown | {
        "figures": [png(subject_figure(fit, name))],
        "cautions": _cautions(fit, name),
        "pulses": fit.pulses.to_dict("records"),
    }


def _subject(fit: Fit, name: str) -> dict[str, Any]:
    facts = fit.run["subjects"][name]
    if not fit.is_paired:
        return {"name": name, **facts, **_series(fit, name)}
    subject = {"name": name, **facts, "link": tables.estimates(fit.hormone(facts["hormone"]))[name]}
    for role in ("driver", "response"):
        own = fit.hormone(facts[role]["hormone"])
        subject[role] = facts[role] | _series(own, name)
        if facts[role].get("single_fit", "failed") != "failed" and "single_curves" in fit.posterior:
            subject[role]["alone"] = tables.single_estimates(own, name)
    if facts["status"] != "failed":
        subject["figure"] = png(pair_figure(fit, name))
    return subject | {"cautions": subject["driver"]["cautions"] + subject["response"]["cautions"]}


def content(fit: Fit) -> tuple[str, dict[str, Any]]:
    """The template, and what fills it."""
    shown: dict[str, Any] = {"subjects": each_subject(fit, _subject)}
    if "population" in fit.posterior or fit.tables.keys() & {"groups", "effects", "windows"}:
        shown["population"] = population.content(fit)
    return "pair" if fit.is_paired else "single", shown
