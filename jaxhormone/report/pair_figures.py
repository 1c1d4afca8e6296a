"""A pair's panels. Each draws on the axes given, or on new ones, and returns them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxhormone.report import figures
from jaxhormone.report.figures import BLUE, GREY, INK, ORANGE, group
from jaxhormone.report.tables import hormone_label, label
from jaxhormone.results.fit import Fit


def _hormones(fit: Fit) -> list[str]:
    return [fit.run["settings"][role] for role in ("driver", "response")]


def _paired_pulses(fit: Fit, subject: str) -> list[pd.DataFrame]:
    """The driver's and the response's, row by row."""
    paired = fit.pulses[(fit.pulses["subject"] == subject) & fit.pulses["pair"].notna()]
    return [paired[paired["hormone"] == name].sort_values("pair") for name in _hormones(fit)]


def plot_links(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """A line from each paired driver pulse, at the top, to its response."""
    axes = axes or figures.blank(fit, subject)
    driver, response = _paired_pulses(fit, subject)
    axes.plot([driver["time"], response["time"]], [1, 0], color=ORANGE, linewidth=1.4)
    axes.set_ylim(0, 1)
    axes.set_axis_off()
    return axes


def plot_link_posterior(
    fit: Fit, subject: str, axes: Axes | None = None, quantity: str = "lag"
) -> Axes:
    axes = axes or figures.blank(fit, subject)
    draws = group(fit, "posterior", subject)[quantity]
    axes.hist(draws.ravel(), 30, density=True, histtype="stepfilled", color=GREY, alpha=0.7)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set(xlabel=label(quantity) + (" (min)" if quantity == "lag" else ""), yticks=[])
    return axes


def plot_masses(fit: Fit, subject: str, axes: Axes | None = None) -> Axes:
    """Of the paired pulses, with their intervals."""
    axes = axes or figures.blank(fit, subject)
    driver, response = _paired_pulses(fit, subject)
    style = {"color": GREY, "linewidth": 0.5}
    axes.hlines(response["mass"], driver["mass_lower"], driver["mass_upper"], **style)  # type: ignore[arg-type]
    axes.vlines(driver["mass"], response["mass_lower"], response["mass_upper"], **style)  # type: ignore[arg-type]
    axes.plot(driver["mass"], response["mass"], "o", ms=3, color=BLUE)
    first, second = (f"{hormone_label(name)} mass" for name in _hormones(fit))
    axes.set_xlabel(first, parse_math=False)
    axes.set_ylabel(second, parse_math=False)
    return axes


def _plot_hormone(fit: Fit, subject: str, name: str, course: Axes, chances: Axes) -> None:
    own = fit.hormone(name)
    figures.plot_concentration(own, subject, course)
    course.set_ylabel(course.get_ylabel().replace("Concentration", hormone_label(name), 1))
    # A weak response would be lost on an axis from zero.
    course.autoscale(axis="y")
    figures.plot_pulse_probability(own, subject, chances)
    if "single_curves" in fit.posterior:
        alone = group(own, "single_curves", subject)
        for axes, curve in ((course, "concentration"), (chances, "pulse_probability")):
            axes.plot(alone["time"], alone[curve], "--", color=ORANGE, linewidth=1)


def pair_figure(fit: Fit, subject: str) -> Figure:
    """The two hormones lined up on the left, and what links them on the right."""
    figure, courses, panels = figures.layout([3, 1, 0.6, 1, 3], 3)
    driver, response = _hormones(fit)
    _plot_hormone(fit, subject, driver, courses[0], courses[1])
    _plot_hormone(fit, subject, response, courses[4], courses[3])
    plot_links(fit, subject, courses[2])
    figures.share_time(fit, subject, courses)
    if np.isnan(group(fit, "posterior", subject)["lag"]).all():
        for axes in panels:
            axes.set_axis_off()
        return figure
    plot_link_posterior(fit, subject, panels[0])
    plot_link_posterior(fit, subject, panels[1], "mass_correlation")
    plot_masses(fit, subject, panels[2])
    return figure
