"""The report of a PK/PD fit, and its panels."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxhormone.report import figures, tables
from jaxhormone.report.figures import BLUE, GREY, INK, ORANGE
from jaxhormone.report.html import pngs
from jaxhormone.results.fit import Fit

KINDS = {"drug": BLUE, "response": ORANGE}


def _members(fit: Fit, study: str) -> list[str]:
    """The population, then the individuals."""
    return [name for name, x in fit.run["subjects"].items() if x["study"] == study]


def _samples(fit: Fit, study: str, kind: str) -> pd.DataFrame:
    data = fit.posterior["observed_data"].to_dataset().sel(subject=_members(fit, study))
    table = data.to_dataframe()
    return table[table["is_response"] == (kind == "response")]


def _points(axes: Axes, table: pd.DataFrame, along: str) -> None:
    size = 3 if len(table) < 500 else 1.5
    for censored, marker, fill in ((0, "o", INK), (1, "v", "white")):
        own = table[table["censored"] == censored]
        axes.plot(own[along], own["value"], marker, ms=size, color=INK, mfc=fill, alpha=0.7)


def plot_predictive(
    fit: Fit, study: str, axes: Axes | None = None, kind: str = "drug", dose_group: int = 0
) -> Axes:
    """One dose's samples, over the median and the central 95% of new individuals' samples."""
    axes = axes or figures.blank(fit, study)
    data = fit.posterior["predictive"].to_dataset().sel(study=study).isel(dose_group=dose_group)
    curves, samples = {str(n): x.values for n, x in data.items()}, _samples(fit, study, kind)
    figures.band(axes, curves, kind, KINDS[kind])
    _points(axes, samples[samples["dose_group"] == dose_group], "time")
    if kind == "drug":
        axes.set_ylim(samples["value"].min() / 3, samples["value"].max() * 3)
        axes.set_yscale("log")
        if not curves["most_dose"]:
            axes.text(0.5, 0.5, "No drug", ha="center", color=GREY, transform=axes.transAxes)
    else:
        axes.set_ylim(min(0, samples["value"].min()), samples["value"].max() * 1.3)
    doses = dict.fromkeys(tables.number(float(curves[x])) for x in ("least_dose", "most_dose"))
    # An older fit has no routes here.
    routes = " + ".join(x for x in ("bolus", "infusion", "depot") if curves.get(x))
    axes.set_title(f"Total dose {' to '.join(doses)}\n{routes}", fontsize=10)
    axes.set(xlabel="Time (h)", ylabel=kind.capitalize() if not dose_group else "")
    return axes


def plot_fitted(fit: Fit, study: str, axes: Axes | None = None, kind: str = "drug") -> Axes:
    """Each sample against its individual's prediction."""
    axes = axes or figures.blank(fit, study)
    samples = _samples(fit, study, kind)
    _points(axes, samples, "predicted")
    ends = samples["value"].min(), samples["value"].max()
    axes.plot(ends, ends, color=KINDS[kind], linewidth=1)
    if kind == "drug":
        axes.set(xscale="log", yscale="log", xlim=(ends[0] / 5, ends[1] * 2))
    axes.set(xlabel=f"Predicted {kind}", ylabel="Measured")
    return axes


def plot_steady(fit: Fit, study: str, axes: Axes | None = None, quantity: str = "mean") -> Axes:
    """The response's "mean" or "amplitude" against a steady concentration of the drug."""
    axes = axes or figures.blank(fit, study)
    data = fit.posterior["steady"].to_dataset().sel(study=study)
    curves = {str(name): x.values for name, x in data.items()} | {"time": data["exposure"].values}
    figures.band(axes, curves, f"individual_{quantity}", GREY)
    figures.band(axes, curves, quantity, ORANGE)
    top = min(curves[f"individual_{quantity}_upper"].max(), 3 * curves[quantity].max())
    axes.set(xscale="log", ylim=(0, top), xlabel="Steady drug concentration")
    axes.set_ylabel(f"{quantity.capitalize()} of the response")
    return axes


def _figures(fit: Fit, study: str) -> dict[str, Figure]:
    kinds = [kind for kind in KINDS if len(_samples(fit, study, kind))]
    count = int(np.isfinite(fit.posterior["predictive"]["most_dose"].sel(study=study)).sum())
    checks, panels = figures.grid(len(kinds), count, (min(12, 5 * count), 3.2 * len(kinds)))
    for axes, (row, column) in zip(panels, np.ndindex(len(kinds), count), strict=True):
        plot_predictive(fit, study, axes, kinds[row], column)
    fitted, panels = figures.grid(1, len(kinds), (4.5 * len(kinds), 3.6))
    for axes, kind in zip(panels, kinds, strict=True):
        plot_fitted(fit, study, axes, kind)
    if "response" not in kinds or "steady" not in fit.posterior:
        return {"checks": checks, "fitted": fitted}
    steady, panels = figures.grid(1, 2, (9, 3.6))
    for axes, quantity in zip(panels, ("mean", "amplitude"), strict=True):
        plot_steady(fit, study, axes, quantity)
    return {"checks": checks, "fitted": fitted, "steady": steady}


def cohort_figures(fit: Fit) -> dict[str, Figure]:
    return {
        f"study {number} {part} {name}": figures.mark(figure, facts["status"], name)
        for number, (name, facts) in enumerate(fit.run["studies"].items(), 1)
        if facts["status"] != "failed"
        for part, figure in _figures(fit, name).items()
    }


def content(fit: Fit) -> tuple[str, dict[str, Any]]:
    estimates, studies = tables.estimates(fit), []
    for name, facts in fit.run["studies"].items():
        shown = {"name": name, **facts}
        if facts["status"] != "failed":
            population, *individuals = _members(fit, name)
            shown["population"] = estimates[population]
            shown["members"] = {x.removeprefix(facts["prefix"]): estimates[x] for x in individuals}
            shown["figures"] = pngs(_figures(fit, name))
        studies.append(shown)
    return "pkpd", {
        "studies": studies,
        "cited": ["held", "hoffman", "vehtari"],
    }
