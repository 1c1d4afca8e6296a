"""A result's figures and tables, as files for a paper."""

import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import matplotlib

from jaxhormone.errors import InputError
from jaxhormone.report import page
from jaxhormone.results import folder, workbook
from jaxhormone.results.fit import Fit
from jaxhormone.results.learned import GrowthModel

Result = Fit | GrowthModel | str | os.PathLike
FORMATS = ("pdf", "svg", "png")


def _opened(result: Result) -> AbstractContextManager[Fit | GrowthModel]:
    return nullcontext(result) if isinstance(result, Fit | GrowthModel) else folder.opened(result)


def write_figures(
    result: Result,
    out: str | os.PathLike,
    *,
    format: str = "pdf",
    subjects: Sequence[str] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Save the cohort's figures, and those of all or the named `subjects`, in the folder `out`."""
    if format not in FORMATS:
        raise InputError(f"--format is {format!r}. Give pdf, svg or png.")
    paths = []
    # Journals ask for text that stays editable.
    with (
        _opened(result) as fit,
        matplotlib.rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}),
    ):
        named = page.figures(fit, subjects)
        if not overwrite and (taken := next(Path(out).glob(f"*.{format}"), None)):
            raise InputError(f"{taken} exists. Give --out a new folder, or add --overwrite.")
        Path(out).mkdir(parents=True, exist_ok=True)
        for name, figure in named:
            plain = re.sub(r"[\W_]+", "-", name)[:60].strip("-")
            paths.append(Path(out) / f"{plain}.{format}")
            figure.savefig(paths[-1], dpi=300, bbox_inches="tight")
    return paths


def write_workbook(result: Result, out: str | os.PathLike, *, overwrite: bool = False) -> None:
    """Save the tables, each subject's status and the settings as the sheets of an .xlsx file."""
    path = Path(out)
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"--out is {path}. Give a file name that ends in .xlsx.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Give --out a new name, or add --overwrite.")
    with _opened(result) as fit:
        content = workbook.content(fit)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
