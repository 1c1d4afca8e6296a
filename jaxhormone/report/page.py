"""The report: one HTML file that needs no network."""

import base64
import io
import os
from pathlib import Path
from typing import Any

import jinja2
import joblib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from jaxhormone.report import tables
from jaxhormone.report.figures import subject_figure
from jaxhormone.report.pair_figures import pair_figure
from jaxhormone.results.fit import Fit

SUSPECT_P = 0.01
SUBJECTS_PER_CORE = 20


def _png(figure: Figure) -> str:
    """With a palette, at a third of the size."""
    canvas, buffer = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    image.quantize(256, Image.Quantize.FASTOCTREE).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()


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
        "figure": _png(subject_figure(fit, name)),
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
        subject["figure"] = _png(pair_figure(fit, name))
    return subject | {"cautions": subject["driver"]["cautions"] + subject["response"]["cautions"]}


def _subjects(fit: Fit) -> list[dict[str, Any]]:
    """Drawing holds the interpreter's lock, so a large cohort is shared among processes."""
    names = list(fit.run["subjects"])
    cores = min(fit.run["device"]["cores"], joblib.cpu_count(), 1 + len(names) // SUBJECTS_PER_CORE)
    tasks = (joblib.delayed(_subject)(fit.only(name), name) for name in names)
    return joblib.Parallel(cores, max_nbytes=None)(tasks)


def write_report(fit: Fit, path: str | os.PathLike) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxhormone.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = tables.number
    environment.filters["hormone"] = tables.hormone_label
    environment.globals["labels"] = tables.LABELS
    template = "pair" if fit.is_paired else "single"
    page = environment.get_template(f"{template}.html.jinja").render(
        run=fit.run,
        subjects=_subjects(fit),
        problems=fit.problems,
    )
    Path(path).write_text(page, encoding="utf-8")
