"""Writing a result where the user asked."""

import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from jaxhormone.engine.checkpoint import Checkpoint
from jaxhormone.errors import InputError
from jaxhormone.report.page import write_report
from jaxhormone.results import folder
from jaxhormone.results.fit import Fit
from jaxhormone.results.learned import GrowthModel

PathLike = str | os.PathLike


def check(out: PathLike | None, overwrite: bool) -> None:
    if out is not None:
        folder.check_destination(Path(out), overwrite)


def deliver[Result: (Fit, GrowthModel)](
    fit: Result, out: PathLike | None, overwrite: bool, start: float | None = None
) -> Result:
    """Write the folder, if one is wanted. The total time counts from `start`.

    Of several machines, the first writes.
    """
    if out is None or (start is not None and fit.run["device"].get("process")):
        return fit
    failure = None
    with folder.staged(Path(out), overwrite) as staging:
        folder.write(fit, staging)
        try:
            write_report(fit, staging / "report.html")
        except (Exception, KeyboardInterrupt) as error:
            # The draws are what took time; `jaxhormone report` can make the report later.
            failure = error
        if start is not None:
            fit.run["seconds"]["total"] = time.perf_counter() - start
            folder.write_record(fit.run, staging)
    if start is not None:
        Checkpoint(out).discard()
    if failure:
        raise failure
    return fit


def save[Result: (Fit, GrowthModel)](
    fit: Result, out: PathLike, *, overwrite: bool = False
) -> None:
    """Write a fit's folder, with its report. `load` reads it back."""
    check(out, overwrite)
    deliver(fit, out, overwrite)


def table_paths(endings: Iterable[str], out: PathLike, overwrite: bool) -> list[Path]:
    """Each ending is added to the stem of `out`."""
    path = Path(out)
    if path.suffix.lower() != ".csv":
        raise InputError(f"--out is {path}. Give a file name that ends in .csv.")
    paths = [path.with_stem(path.stem + ending) for ending in endings]
    if not overwrite and (taken := [p for p in paths if p.exists()]):
        raise InputError(f"{taken[0]} exists. Give --out a new name, or add --overwrite.")
    return paths


def write_tables(tables: Mapping[str, pd.DataFrame], out: PathLike, overwrite: bool) -> None:
    """Each table's key is added to the stem of `out`."""
    paths = table_paths(tables, out, overwrite)
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    for table, table_path in zip(tables.values(), paths, strict=True):
        folder.write_table(table, table_path)
