"""The report of a growth model, and its panels."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxhormone.report import figures
from jaxhormone.report.figures import BLUE, GREY, INK, ORANGE
from jaxhormone.report.html import pngs
from jaxhormone.results.learned import GrowthModel

SEXES = {"boys": BLUE, "girls": ORANGE, "all": INK}
MOST_CURVES = 12


def plot_cancellation(model: GrowthModel, axes: Axes | None = None, which: str = "paper") -> Axes:
    """R² as each input in turn is set to its mean, for "paper" or "ensemble"."""
    axes = axes or figures.blank()
    curve = model.tables["cancellation"].query("model == @which")
    axes.plot(curve["removed"], curve["r2"], "o-", color=BLUE, ms=4)
    axes.axvline(curve.query("cut")["removed"].item() + 0.5, color=ORANGE, linestyle="--")
    axes.set_xticks(curve["removed"], curve["input"], rotation=90, parse_math=False)
    axes.set(ylabel="R²", xlabel="Input cancelled")
    return axes


def plot_sensitivity(model: GrowthModel, axes: Axes | None = None, name: str | None = None) -> Axes:
    """The prediction along one input, by sex."""
    axes = axes or figures.blank()
    table = model.tables["sensitivity"]
    name = name or table["input"].iloc[0]
    for sex, own in table.query("input == @name").groupby("sex"):
        axes.plot(own["value"], own["prediction"], color=SEXES[str(sex)])
    low, high = table["prediction"].min(), table["prediction"].max()
    axes.update_datalim([(own["value"].iloc[0], low), (own["value"].iloc[0], high)])
    axes.autoscale_view()
    axes.set_xlabel(name, parse_math=False)
    return axes


def plot_agreement(model: GrowthModel, axes: Axes | None = None) -> Axes:
    """Bland-Altman, of held-out predictions. A dot's area is its number of patients."""
    axes = axes or figures.blank()
    table = model.tables["agreement"]
    row = model.metrics.query("model == 'selected'").iloc[0]
    axes.scatter(
        table["mean"],
        table["difference"],
        60 * table["patients"] / table["patients"].max(),
        INK,
        alpha=0.6,
        lw=0,
    )
    spread = 1.96 * np.sqrt(row["rmse"] ** 2 - row["bias"] ** 2)
    for offset, colour in ((0, GREY), (spread, ORANGE), (-spread, ORANGE)):
        axes.axhline(row["bias"] + offset, color=colour, linewidth=1)
    axes.set(xlabel="Mean of observed and predicted", ylabel="Observed − predicted")
    return axes


def cohort_figures(model: GrowthModel) -> dict[str, Figure]:
    pictures = {}
    for which in model.tables["cancellation"]["model"].unique():
        figure, (axes,) = figures.grid(1, 1, (max(6, len(model.inputs) / 5), 4.4))
        plot_cancellation(model, axes, which)
        pictures[which] = figure
    curves = set(model.tables["sensitivity"]["input"])
    if names := [x for x in model.inputs["input"] if x in curves][:MOST_CURVES]:
        rows = -(-len(names) // 4)
        figure, panels = figures.grid(rows, 4, (12, 2.6 * rows))
        for axes, name in zip(panels, names, strict=False):
            plot_sensitivity(model, axes, name)
        for axes in panels[len(names) :]:
            axes.set_visible(False)
        figure.supylabel("Prediction", fontsize=10)
        pictures["sensitivity"] = figure
    figure, (axes,) = figures.grid(1, 1, (6.5, 4))
    plot_agreement(model, axes)
    return pictures | {"agreement": figure}


def content(model: GrowthModel) -> tuple[str, dict[str, Any]]:
    shown = {name: model.tables[name].to_dict("records") for name in ("metrics", "inputs")}
    return "growth", shown | {"pictures": pngs(cohort_figures(model)), "cited": ["smyczynska"]}
