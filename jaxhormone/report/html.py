"""What every model's report is made with."""

import base64
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import joblib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from jaxhormone.report import tables
from jaxhormone.results.fit import Fit

SUBJECTS_PER_CORE = 20


def png(figure: Figure) -> str:
    """With a palette, at a third of the size."""
    canvas, buffer = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    image.quantize(256, Image.Quantize.FASTOCTREE).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()


def each_subject(fit: Fit, describe: Callable[[Fit, str], dict[str, Any]]) -> list[dict[str, Any]]:
    """Drawing holds the interpreter's lock, so a large cohort is shared among processes."""
    names = list(fit.run["subjects"])
    cores = min(fit.run["device"]["cores"], joblib.cpu_count(), 1 + len(names) // SUBJECTS_PER_CORE)
    tasks = (joblib.delayed(describe)(fit.only(name), name) for name in names)
    return joblib.Parallel(cores, max_nbytes=None)(tasks)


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
    Path(path).write_text(page, encoding="utf-8")
