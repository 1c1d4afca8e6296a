"""The report: one HTML file that needs no network."""

import os
from importlib import import_module

from jaxhormone.report.html import render
from jaxhormone.results.fit import Fit


def write_report(fit: Fit, path: str | os.PathLike) -> None:
    template, content = import_module(f"jaxhormone.report.{fit.run['model']}").content(fit)
    render(path, template, run=fit.run, problems=fit.problems, **content)
