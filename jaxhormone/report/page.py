"""The report: one HTML file that needs no network."""

import os
from importlib import import_module

from jaxhormone.report.html import render
from jaxhormone.results.fit import Fit
from jaxhormone.results.learned import GrowthModel


def write_report(fit: Fit | GrowthModel, path: str | os.PathLike) -> None:
    model = fit.run["model"].removeprefix("paired ")
    template, content = import_module(f"jaxhormone.report.{model}").content(fit)
    problems = fit.problems if isinstance(fit, Fit) else {}
    render(path, template, run=fit.run, problems=problems, **content)
