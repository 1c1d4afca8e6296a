"""What every model's report is made with."""

import base64
import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from jaxhormone.engine import workers
from jaxhormone.report import tables
from jaxhormone.results.fit import Fit

MOST_FIGURES = 40
FIGURES_PER_PROCESS = 5
"""Fewer would not repay its start."""
Draw = Callable[[Fit, str], Mapping[str, Figure]]


def png(figure: Figure) -> str:
    """With a palette, at a third of the size."""
    canvas, buffer = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    image.quantize(256, Image.Quantize.FASTOCTREE).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()


def pngs(figures: Mapping[str, Figure]) -> dict[str, str]:
    return {name: png(figure) for name, figure in figures.items()}


def _pictures(draw: Draw, fit: Fit, name: str, style: Any) -> dict[str, str]:
    with matplotlib.rc_context(style):
        return pngs(draw(fit, name))


def pictured(
    fit: Fit, subjects: list[dict[str, Any]], draw: Draw, figures_each: int = 1
) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """Each subject with its pictures, which are drawn on as many cores as the fit had."""
    # Asking for the backend would choose one.
    style = {name: matplotlib.rcParams[name] for name in matplotlib.rcParams if name != "backend"}
    calls = ((draw, fit.only(x["name"]), x["name"], style) for x in subjects)
    most = min(len(subjects) * figures_each // FIGURES_PER_PROCESS, fit.run["device"]["cores"])
    return zip(subjects, workers.spread(_pictures, calls, most), strict=True)


def listed(fit: Fit, cautions: Callable[[Fit, str], list[str]]) -> list[dict[str, Any]]:
    """What the tables show of each subject, for one hormone."""
    estimates, called = tables.estimates(fit), fit.pulses["subject"].value_counts()
    return [
        facts
        | {"name": name, "number": number, "estimates": estimates.get(name, {})}
        | {"called": called.get(name, 0)}
        | {"cautions": [] if facts["status"] == "failed" else cautions(fit, name)}
        for number, (name, facts) in enumerate(fit.run["subjects"].items(), 1)
    ]


def to_draw(
    subjects: list[dict[str, Any]], chosen: Sequence[str] | None, figures_each: int = 1
) -> list[dict[str, Any]]:
    """Marks the `chosen` as drawn, or else a few: first the unconverged, then those with notes."""
    fitted = [x for x in subjects if x["status"] != "failed"]
    ranked = sorted(fitted, key=lambda x: (x["status"] == "converged", not x["cautions"]))
    names = (
        {x["name"] for x in ranked[: MOST_FIGURES // figures_each]} if chosen is None else {*chosen}
    )
    drawn = [x for x in fitted if x["name"] in names]
    for subject in drawn:
        subject["drawn"] = True
    return drawn


def with_figures(
    fit: Fit, subjects: list[dict[str, Any]], chosen: Sequence[str] | None, draw: Draw
) -> list[dict[str, Any]]:
    """The `listed` subjects, of which those `to_draw` have their figures and pulses."""
    for subject, pictures in pictured(fit, to_draw(subjects, chosen), draw):
        subject["figures"] = list(pictures.values())
        subject["pulses"] = fit.pulses[fit.pulses["subject"] == subject["name"]].to_dict("records")
    return subjects


def render(path: str | os.PathLike, template: str, **content: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxhormone.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = tables.number
    environment.filters["hormone"] = tables.hormone_label
    environment.filters["clock"] = tables.clock
    environment.globals["label"] = tables.label
    environment.tests["correlation"] = lambda quantity: quantity.startswith("corr_")
    page = environment.get_template(f"{template}.html.jinja").render(**content)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(page, encoding="utf-8")
