"""The pulse generator's report and its panels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxhormone.report import figures, html, tables
from jaxhormone.report.figures import BLUE, GREY, INK, ORANGE, group
from jaxhormone.results.fit import Fit

COLUMNS = ("pulse_count", "k", "half_life", "f", "tau_on", "tau_off")


def plot_generator(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """The probability that the generator is on, minute by minute."""
    axes = axes or figures.blank(fit, subject)
    curves = group(fit, "curves", subject)
    axes.fill_between(curves["time"], curves["on_probability"], color=ORANGE, alpha=0.6, lw=0)
    axes.set(ylim=(0, 1.05), yticks=[0, 0.5, 1], xlabel=figures.TIME, ylabel="P(on)")
    return axes


def plot_basal(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    axes = axes or figures.blank(fit, subject)
    figures.band(axes, group(fit, "curves", subject), "basal", GREY)
    axes.set(ylim=(0, 1), yticks=[0, 1], xlabel=figures.TIME, ylabel="Basal\nsignal")
    return axes


def plot_joint(fit: Fit, subject: str, axes: Axes | None = None, ending: str = "") -> Axes:
    """The draws of k against those of f. `ending` is "_after" for those after an intervention."""
    axes = axes or figures.blank(fit, subject)
    draws = group(fit, "posterior", subject)
    axes.plot(*(draws[x + ending].ravel() for x in "fk"), "o", ms=1, color=BLUE, alpha=0.3)
    axes.set(xlabel="f", ylabel="k")
    return axes


def plot_k_against_f(fit: Fit, axes: Axes | None = None) -> Axes:
    """Each converged subject's mean and 95% interval, coloured by group."""
    axes = axes or figures.blank()
    subjects = fit.subjects.query("status == 'converged'")
    f, k = (fit.summary[fit.summary["quantity"] == x].set_index("subject") for x in "fk")
    points = []
    for index, (_, own) in enumerate(groups := subjects.groupby("group", sort=False)):
        x, y, colour = f.loc[own.index], k.loc[own.index], f"C{index}"
        axes.hlines(y["mean"], x["lower"], x["upper"], color=colour, alpha=0.3, lw=1)
        axes.vlines(x["mean"], y["lower"], y["upper"], color=colour, alpha=0.3, lw=1)
        points += axes.plot(x["mean"], y["mean"], "osD^v"[index % 5], color=colour, ms=5)
    if subjects["group"].any():
        figures.legend(axes, points, [str(name) for name, _ in groups])
    axes.set(xlim=(0, 1), yscale="log", xlabel=tables.LABELS["f"])
    axes.set_ylabel(f"{tables.LABELS['k']} ({k['unit'].iloc[0]})", parse_math=False)
    return axes


def _record(fit: Fit, index: int) -> Fit:
    """One subject's fit, cut down to one of its two records."""
    tree = fit.posterior.copy()
    for name, source in (("curves",) * 2, ("observed_data",) * 2, ("checks", "observed_data")):
        record = fit.posterior[source].to_dataset()["record"][0]
        tree[name] = tree[name].to_dataset().isel({record.dims[0]: record.values == index})
    pulses = fit.pulses[fit.pulses["phase"] == ("before", "after")[index]]
    return Fit(fit.summary, pulses, tree, fit.run)


def subject_figure(fit: Fit, subject: str, ending: str = "") -> Figure:
    """`ending` is "_after" for the parameters after an intervention."""
    figure, courses, checks = figures.layout([3, 1.2, 1.2, 0.9, 0.9], 3)
    panels = (
        figures.plot_concentration,
        plot_generator,
        figures.plot_pulse_probability,
        plot_basal,
        figures.plot_residuals,
    )
    for plot, axes in zip(panels, courses, strict=True):
        plot(fit, subject, axes)
        if (cut := fit.run["settings"]["intervention_at"]) is not None:
            axes.axvline(cut, color=INK, linestyle="--", linewidth=0.8)
    plot_joint(fit, subject, checks[0], ending)
    figures.plot_trace(fit, subject, checks[1], "f" + ending)
    checks[1].set_ylabel("f")
    figures.plot_trace(fit, subject, checks[2])
    figures.share_time(fit, subject, courses)
    return figure


def _cautions(fit: Fit, name: str) -> list[str]:
    checks, cautions = group(fit, "checks", name), []
    strays = group(fit, "observed_data", name)["time"][checks["stray_probability"] > 0.5]
    if strays.size:
        times = ", ".join(f"{time:g}" for time in strays)
        cautions.append(f"Probably stray, and so given little weight: the samples at {times} min.")
    if np.sum((np.abs(checks["residual"]) > 4) & ~(checks["stray_probability"] > 0.5)):
        cautions.append("A sample lies more than 4 SD from the curve. Check it, and the CV.")
    draws, phases = group(fit, "posterior", name), {"": ""}
    if "pulse_count_after" in draws:
        phases = {"": " before the intervention", "_after": " after the intervention"}
    for ending, when in phases.items():
        if (empty := np.mean(draws["pulse_count" + ending] == 0)) > 0.05:
            cautions.append(
                f"The probability of no pulses{when} is {empty:.0%}, so the pulse count and "
                "frequency, k, f and the mean times on and off lean on the prior."
            )
    return cautions


def subject_figures(fit: Fit, name: str) -> dict[str, Figure]:
    if not fit.run["settings"]["two_records"]:
        return {"": subject_figure(fit, name)}
    before, after = _record(fit, 0), _record(fit, 1)
    return {"before": subject_figure(before, name), "after": subject_figure(after, name, "_after")}


def cohort_figures(fit: Fit) -> dict[str, Figure]:
    if len(fit.run["subjects"]) - len(fit.problems) < 2:
        return {}
    figure, (axes,) = figures.grid(1, 1, (7, 4.5))
    plot_k_against_f(fit, axes)
    return {"overview": figure}


def content(fit: Fit, chosen: Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    # The cohort's table holds the values before an intervention.
    before = fit.pulses.query("phase == 'before'") if "phase" in fit.pulses else fit.pulses
    listed = html.listed(replace(fit, pulses=before), _cautions)
    subjects = html.with_figures(fit, listed, chosen, subject_figures)
    shown: dict[str, Any] = {name: table.to_dict("records") for name, table in fit.tables.items()}
    shown |= {"subjects": subjects, "headline": COLUMNS, "overall": tables.overall(fit)}
    shown["cited"] = ["andrieu", "vehtari", "voliotis"]
    return "generator", shown | html.pngs(cohort_figures(fit))
