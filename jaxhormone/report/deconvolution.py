"""The report of a deconvolution, of one hormone or a pair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxhormone.report import html, population, tables
from jaxhormone.report.figures import group, subject_figure
from jaxhormone.report.pair_figures import pair_figure
from jaxhormone.results.fit import Fit

SUSPECT_P = 0.01
ROLES = ("driver", "response")
PAIR_FIGURES = 1 + len(ROLES)


def _cautions(fit: Fit, name: str) -> list[str]:
    """What a reader should know about a subject, although its chains may have converged."""
    checks, empty = (
        group(fit, "checks", name),
        (group(fit, "posterior", name)["pulse_count"] == 0).mean(),
    )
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
            "The residuals run in streaks: the model misses something, such as a second phase of "
            "elimination or a restless baseline. Try --elimination, --shape or --baseline."
        )
    if strays := int(np.sum(checks.get("stray_probability", 0) > 0.5)):
        cautions.append(f"Samples taken as strays, which count for little in the fit: {strays}.")
    return cautions


def subject_figures(fit: Fit, name: str) -> dict[str, Figure]:
    if not fit.is_paired:
        return {"": subject_figure(fit, name)}
    own = {role: subject_figure(fit.hormone(fit.run["settings"][role]), name) for role in ROLES}
    return {"pair": pair_figure(fit, name)} | own


def cohort_figures(fit: Fit) -> dict[str, Figure]:
    return population.figures(fit)


def _pairs(fit: Fit, chosen: Sequence[str] | None) -> list[dict[str, Any]]:
    names = {role: fit.run["settings"][role] for role in ROLES}
    subjects = html.listed(fit.hormone("-".join(names.values())), lambda fit, name: [])
    for role, hormone in names.items():
        for subject, row in zip(
            subjects, html.listed(fit.hormone(hormone), _cautions), strict=True
        ):
            subject[role] = subject[role] | {x: row[x] for x in ("estimates", "cautions")}
            subject["cautions"] += [
                f"{tables.hormone_label(hormone)}: {x}" for x in row["cautions"]
            ]
    drawn = html.to_draw(subjects, chosen, PAIR_FIGURES)
    for subject, pictures in html.pictured(fit, drawn, subject_figures, PAIR_FIGURES):
        pair, name = fit.only(subject["name"]), subject["name"]
        subject["figure"] = pictures["pair"]
        for role, hormone in names.items():
            own, shown = pair.hormone(hormone), subject[role]
            shown |= {"figures": [pictures[role]], "pulses": own.pulses.to_dict("records")}
            if shown.get("single_fit", "failed") != "failed" and "single_curves" in fit.posterior:
                shown["alone"] = tables.single_estimates(own, name)
    return subjects


def _pieces(fit: Fit) -> dict[str, dict[str, str]]:
    """By hormone. A fit that names none had the paper's."""
    subjects = fit.run["subjects"].values()
    series = [x[role] for x in subjects for role in ROLES] if fit.is_paired else subjects
    paper = {
        "baseline": "constant",
        "shape": "gaussian",
        "elimination": "one-phase",
        "error": "normal",
    }
    return {x["hormone"]: x["preset"].get("pieces", paper) for x in series if x.get("preset")}


def content(fit: Fit, chosen: Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    """The template, and what fills it."""
    shown: dict[str, Any] = {"cited": ["carlson", "green", "vehtari"], "pieces": _pieces(fit)}
    if "population" in fit.posterior or "effects" in fit.tables:
        shown["population"] = population.content(fit)
    if fit.is_paired:
        return "pair", shown | {"subjects": _pairs(fit, chosen)}
    subjects = html.with_figures(fit, html.listed(fit, _cautions), chosen, subject_figures)
    return "single", shown | {"subjects": subjects, "overall": tables.overall(fit)}
