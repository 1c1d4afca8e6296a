"""One subject's panels. Each draws on the axes given, or on new ones, and returns them."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxhormone.report.tables import label as quantity_label
from jaxhormone.results.fit import Fit

INK, BLUE, ORANGE, GREY = "#22303c", "#1f6fb2", "#c8570f", "#8794a1"
RED, TIME = "#b3261e", "Time (min)"
CHAINS = ("#1f6fb2", "#c8570f", "#2e8b57", "#7a52a3")
LARGEST_RESIDUAL = 6


def mark(figure: Figure, status: str, name: str = "") -> Figure:
    """A figure that leaves the report carries its name, and any doubt."""
    is_sound = status == "converged"
    if title := ": ".join(filter(None, [name, "" if is_sound else status])):
        figure.text(0, 1.01, title, color=INK if is_sound else RED, parse_math=False)
    return figure


def blank(fit: Fit | None = None, name: str = "") -> Axes:
    """New axes, which pyplot and notebooks show. Their title doubts an unconverged fit."""
    from matplotlib import pyplot

    axes = pyplot.subplots(figsize=(7, 3), layout="constrained")[1]
    axes.spines[["top", "right"]].set_visible(False)
    units = fit.run.get("studies", fit.run["subjects"]) if fit else {}
    if name in units and (status := units[name]["status"]) != "converged":
        axes.set_title(status, loc="right", color=RED, fontsize=10)
    return axes


def group(fit: Fit, name: str, subject: str) -> dict[str, np.ndarray]:
    data: xr.Dataset = fit.posterior[name].to_dataset().sel(subject=subject)
    return {str(label): variable.values for label, variable in data.data_vars.items()}


def band(axes: Axes, curves: dict[str, np.ndarray], name: str, colour: str) -> None:
    times, lower, upper = curves["time"], curves[f"{name}_lower"], curves[f"{name}_upper"]
    axes.fill_between(times, lower, upper, color=colour, alpha=0.22, linewidth=0)
    axes.plot(times, curves[name], color=colour, linewidth=1.2)


def plot_concentration(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """The samples, and the fitted concentration with its 95% band. A triangle is a limit."""
    axes = axes or blank(fit, subject)
    band(axes, group(fit, "curves", subject), "concentration", BLUE)
    data = group(fit, "observed_data", subject)
    if "baseline" in (curves := group(fit, "curves", subject)):
        axes.plot(curves["time"], curves["baseline"], color=GREY, linewidth=1, ls=":")
    for censored, style in ((0, {"marker": "o", "ms": 2.8}), (1, {"marker": "v", "mfc": "white"})):
        chosen = data["censored"] == censored
        axes.plot(data["time"][chosen], data["value"][chosen], ls="", color=INK, **style)
    axes.set(ylim=(0, None), xlabel=TIME)
    unit = fit.summary.query("subject == @subject and quantity == 'baseline'")["unit"].item()
    suffix = "" if unit == "concentration" else f" ({unit})"
    axes.set_ylabel(f"Concentration{suffix}", parse_math=False)
    return axes


def plot_secretion(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """Basal and pulsatile secretion together, with the 95% band."""
    axes = axes or blank(fit, subject)
    band(axes, group(fit, "curves", subject), "secretion", ORANGE)
    axes.set(ylim=(0, None), xlabel=TIME, ylabel="Secretion per min")
    return axes


def plot_pulse_probability(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """The probability of a pulse near each time, and the called pulses with their intervals."""
    axes = axes or blank(fit, subject)
    curves = group(fit, "curves", subject)
    axes.fill_between(curves["time"], curves["pulse_probability"], color=GREY, alpha=0.5, lw=0)
    calls = fit.pulses[fit.pulses["subject"] == subject]
    axes.hlines(calls["probability"], calls["time_lower"], calls["time_upper"], color=INK, lw=1)
    for edge, fill in ((False, INK), (True, "white")):
        chosen = calls[calls["edge"] == edge]
        axes.plot(chosen["time"], chosen["probability"], "o", ms=4, color=INK, mfc=fill)
    axes.set(ylim=(0, 1.12), yticks=[0, 0.5, 1], xlabel=TIME)
    axes.set(ylabel=f"P(pulse\n±{curves['reach']:.2g} min)")
    return axes


def plot_residuals(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """One far off is a red triangle at the edge, so that the rest can still be read."""
    axes = axes or blank(fit, subject)
    times = group(fit, "observed_data", subject)["time"]
    residuals = group(fit, "checks", subject)["residual"]
    axes.axhspan(-2, 2, color=GREY, alpha=0.15, linewidth=0)
    near = np.abs(residuals) <= LARGEST_RESIDUAL
    axes.plot(times[near], residuals[near], "o", ms=2, color=INK)
    for sign, marker in ((1, "^"), (-1, "v")):
        far = times[sign * residuals > LARGEST_RESIDUAL]
        axes.plot(far, np.full(len(far), sign * LARGEST_RESIDUAL), marker, ms=4, color=RED)
    axes.set(xlabel=TIME, ylabel="Residual\n(SD)")
    return axes


def plot_discrepancy(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """The χ² of the data against that of a replicate, draw by draw."""
    axes = axes or blank(fit, subject)
    checks = group(fit, "checks", subject)
    observed = checks["chi_square_observed"]
    axes.plot(observed, checks["chi_square_replicated"], "o", ms=1.6, color=BLUE, alpha=0.5)
    axes.axline((observed.mean(), observed.mean()), slope=1, color=INK, linewidth=0.8)
    axes.set(xlabel=f"χ² of the data (p = {checks['chi_square_p']:.2f})", ylabel="χ² of replicates")
    return axes


def plot_trace(
    fit: Fit, subject: str, axes: Axes | None = None, quantity: str = "half_life"
) -> Axes:
    axes = axes or blank(fit, subject)
    draws = group(fit, "posterior", subject)[quantity]
    for index, chain in enumerate(draws):
        axes.plot(chain, color=CHAINS[index % len(CHAINS)], linewidth=0.4, alpha=0.7)
    axes.set(xlabel="Draw", ylabel=quantity_label(quantity))
    return axes


def plot_count(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """The posterior of the pulse count, with a mark for each chain's own estimate."""
    axes = axes or blank(fit, subject)
    draws = group(fit, "posterior", subject)["pulse_count"]
    counts = np.arange(max(0, draws.min() - 1), draws.max() + 2)
    shares = (draws[..., None] == counts).mean(axis=1)
    axes.stairs(
        shares.mean(axis=0),
        np.append(counts, counts[-1] + 1) - 0.5,
        fill=True,
        color=GREY,
        alpha=0.5,
    )
    for index, share in enumerate(shares):
        axes.plot(counts, share, "_", color=CHAINS[index % len(CHAINS)])
    axes.set(xlabel="Pulses", ylabel="Probability")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return axes


def layout(heights: list[float], checks: int) -> tuple[Figure, np.ndarray, np.ndarray]:
    """A figure with time courses of these heights on the left, and small panels on the right."""
    figure = Figure(figsize=(12, 6))
    # Fixed margins: solving a layout would take longer than drawing.
    spacing = {"top": 0.98, "bottom": 0.08}
    left = figure.subplots(
        len(heights),
        height_ratios=heights,
        gridspec_kw={"left": 0.075, "right": 0.74, "hspace": 0.14, **spacing},
    )
    right = figure.subplots(
        checks, gridspec_kw={"left": 0.81, "right": 0.985, "hspace": 0.42, **spacing}
    )
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9, length=2.5)
        axes.locator_params(nbins=4)
    return figure, left, right


def grid(rows: int, columns: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    """A figure with equal panels, row by row."""
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9, length=2.5)
    return figure, panels


def legend(axes: Axes, handles: list, labels: list[str]) -> None:
    """Of the user's own labels, which matplotlib must neither hide nor typeset."""
    texts = axes.legend(handles, ["x"] * len(labels), frameon=False, fontsize=9).get_texts()
    for text, label in zip(texts, labels, strict=True):
        text.set(text=label, parse_math=False)


def share_time(fit: Fit, subject: str, courses: np.ndarray) -> None:
    times = group(fit, "observed_data", subject)["time"]
    start, end = np.nanmin(times), np.nanmax(times)
    for axes in courses:
        axes.set_xlim(start - (end - start) / 50, end + (end - start) / 50)
        axes.yaxis.set_label_coords(-0.06, 0.5)
    for axes in courses[:-1]:
        axes.set(xticks=[], xlabel="")
    courses[-1].xaxis.set_major_locator(MaxNLocator(13, steps=[1, 1.2, 2.4, 3, 6, 10]))


def subject_figure(fit: Fit, subject: str) -> Figure:
    """All the panels: the time courses on the left, the checks on the right."""
    figure, courses, checks = layout([3.2, 1.7, 1.1, 1], 3)
    panels = (plot_concentration, plot_secretion, plot_pulse_probability, plot_residuals)
    for plot, axes in zip(
        (*panels, plot_count, plot_trace, plot_discrepancy), (*courses, *checks), strict=True
    ):
        plot(fit, subject, axes)
    share_time(fit, subject, courses)
    return figure
