"""The report, as one HTML file that needs no network, and its figures one by one.

Each model's module has `content`, `cohort_figures` and, if it draws subjects, `subject_figures`.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

from matplotlib.figure import Figure

from jaxhormone.errors import InputError
from jaxhormone.report import deconvolution, dst, generator, growth, pkpd
from jaxhormone.report.figures import mark
from jaxhormone.report.html import render
from jaxhormone.results.fit import Fit
from jaxhormone.results.learned import GrowthModel

MODULES: dict[str, ModuleType] = {
    "deconvolution": deconvolution,
    "paired deconvolution": deconvolution,
    "generator": generator,
    "pkpd": pkpd,
    "dst": dst,
    "growth": growth,
}


def _module(fit: Fit | GrowthModel, subjects: Sequence[str] | None) -> ModuleType:
    names = fit.run.get("subjects", {})
    if isinstance(subjects, str):
        raise InputError(f"Give the subjects as a list: [{subjects!r}].")
    if absent := [name for name in subjects or () if name not in names]:
        known = ", ".join(itertools.islice(names, 12)) or "this model has none"
        raise InputError(f"There is no subject {absent[0]!r}. Give --subject one of: {known}.")
    return MODULES[fit.run["model"]]


def write_report(
    fit: Fit | GrowthModel, path: str | os.PathLike, *, subjects: Sequence[str] | None = None
) -> None:
    """Every subject is in the tables. Figures are of the named `subjects`, or else of a few."""
    if Path(path).exists() and Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists, and is no report. Give a name that ends in .html.")
    module = _module(fit, subjects)
    arguments = [subjects] if hasattr(module, "subject_figures") else []
    template, content = module.content(fit, *arguments)
    problems = fit.problems if isinstance(fit, Fit) else {}
    render(path, template, run=fit.run, problems=problems, **content)


def figures(
    fit: Fit | GrowthModel, subjects: Sequence[str] | None = None
) -> Iterator[tuple[str, Figure]]:
    """By names that differ in their first words. A subject's are drawn when their turn comes."""
    module = _module(fit, subjects)

    def of_subjects(fit: Fit) -> Iterator[tuple[str, Figure]]:
        for number, (name, facts) in enumerate(fit.run["subjects"].items(), 1):
            if facts["status"] != "failed" and (subjects is None or name in subjects):
                for part, figure in module.subject_figures(fit.only(name), name).items():
                    mark(figure, facts["status"], name)
                    yield f"subject {number} {part[:20]} {name}", figure

    own = of_subjects(fit) if isinstance(fit, Fit) and hasattr(module, "subject_figures") else ()
    return itertools.chain(module.cohort_figures(fit).items(), own)
