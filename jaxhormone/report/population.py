"""The report's section on the population and on differences between groups."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from jaxhormone.errors import InputError
from jaxhormone.report import html, tables
from jaxhormone.report.figures import BLUE, GREY, ORANGE, RED, blank
from jaxhormone.results.fit import Fit

MOST_CONTRASTS = 12
"""Drawn. The table has them all."""
WIDEST = 20


def _title(row: Any) -> str:
    if row["term"] not in ("group", "visit", "group by visit"):
        return f"{row['term']} {row['group']}"
    return f"{row['group']} against {row['reference']}"


def _contrasts(fit: Fit) -> dict[str, pd.DataFrame]:
    table = fit.tables.get("effects", pd.DataFrame())
    titles = np.array([_title(row) for row in table.to_dict("records")])
    return {str(title): table[titles == title] for title in dict.fromkeys(titles)}


def _label(fit: Fit, row: Any) -> str:
    hormone = tables.hormone_label(row["hormone"]) + ": " if fit.is_paired else ""
    return hormone + tables.label(row["quantity"])


def plot_forest(fit: Fit, contrast: str | None = None, axes: Axes | None = None) -> Axes:
    """Each ratio with its 95% interval, for a contrast such as "patient against control"."""
    contrasts = _contrasts(fit)
    if (contrast := contrast or next(iter(contrasts), "")) not in contrasts:
        raise InputError(
            f"Give one of this fit's contrasts: {', '.join(contrasts) or 'it has none'}."
        )
    rows = (
        contrasts[contrast].query("measure == 'ratio'").dropna(subset="median").to_dict("records")
    )
    axes = axes or blank()
    axes.axvline(1, color=GREY, lw=1)
    for place, row in enumerate(rows):
        colour = ORANGE if row["lower"] > 1 or row["upper"] < 1 else BLUE
        axes.plot([row["lower"], row["upper"]], [place, place], color=colour, lw=1.6)
        axes.plot(row["median"], place, "s", color=colour, ms=4.5)
        text = "{} ({}–{})".format(*(tables.number(row[x]) for x in ("median", "lower", "upper")))
        axes.text(
            1.02, place, text, transform=axes.get_yaxis_transform(), va="center", fontsize=8.5
        )
    reach = np.clip(
        1.1 * max((max(x["upper"], 1 / x["lower"]) for x in rows), default=2), 1.5, WIDEST
    )
    axes.set(xscale="log", xlim=(1 / reach, reach), ylim=(len(rows) - 0.4, -0.6), xlabel="Ratio")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if reach > 2.5 else (1, 1.5, 2, 5, 7)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(rows)), [_label(fit, x) for x in rows], parse_math=False, fontsize=9)
    axes.set_title(contrast, loc="left", fontsize=10, parse_math=False)
    if (contrasts[contrast]["status"] != "converged").any():
        axes.set_title("not converged", loc="right", color=RED, fontsize=10)
    return axes


def figures(fit: Fit) -> dict[str, Figure]:
    found = {}
    for number, (title, rows) in enumerate(list(_contrasts(fit).items())[:MOST_CONTRASTS], 1):
        figure = Figure(figsize=(7, 1 + 0.24 * len(rows)), layout="constrained")
        plot_forest(fit, title, figure.subplots()).spines[["top", "right"]].set_visible(False)
        found[f"forest {number} {title}"] = figure
    return found


def content(fit: Fit) -> dict[str, Any]:
    """What population.html.jinja sees as `population`."""
    typical = fit.summary[(fit.summary["subject"] == "population") & ("population" in fit.run)]
    contrasts, pictures = _contrasts(fit), list(html.pngs(figures(fit)).values())

    def labelled(table: pd.DataFrame) -> list[dict[Any, Any]]:
        return [x | {"label": _label(fit, x)} for x in table.to_dict("records")]

    return {
        "typical": labelled(typical),
        "groups": labelled(fit.tables.get("groups", pd.DataFrame())),
        "contrasts": [
            {"title": title, "rows": labelled(rows), "picture": pictures[i : i + 1]}
            for i, (title, rows) in enumerate(contrasts.items())
        ],
    }
