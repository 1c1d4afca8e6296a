"""What the commands do, as functions."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict
from importlib import resources
from pathlib import Path

from jaxhormone.core.locations import LocationPrior
from jaxhormone.data import read
from jaxhormone.engine.protocol import Progress, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution import fit as deconvolution
from jaxhormone.models.deconvolution import simulate as simulation
from jaxhormone.models.deconvolution.presets import PRESETS, Preset
from jaxhormone.report.page import write_report
from jaxhormone.results import folder
from jaxhormone.results.fit import Fit

PathLike = str | os.PathLike


def _write(fit: Fit, out: Path, overwrite: bool, start: float | None = None) -> None:
    failure = None
    with folder.staged(out, overwrite) as staging:
        folder.write(fit, staging)
        try:
            write_report(fit, staging / "report.html")
        except (Exception, KeyboardInterrupt) as error:
            # The draws are what took time; `jaxhormone report` can make the report later.
            failure = error
        if start is not None:
            fit.run["seconds"]["total"] = time.perf_counter() - start
            folder.write_record(fit, staging)
    if failure:
        raise failure


def save(fit: Fit, out: PathLike, *, overwrite: bool = False) -> None:
    """Write a fit's folder, with its report. `load` reads it back."""
    folder.check_destination(Path(out), overwrite)
    _write(fit, Path(out), overwrite)


def deconvolve(
    data: read.Data,
    out: PathLike | None = None,
    *,
    hormone: str | None = None,
    column: str | None = None,
    time_unit: str | None = None,
    time_column: str | None = None,
    subject_column: str | None = None,
    decimal: str | None = None,
    detection_limit: float | None = None,
    preset: Preset | None = None,
    locations: str | LocationPrior = "renewal",
    seed: int = Settings.seed,
    chains: int = Settings.chains,
    draws: int | None = None,
    max_sweeps: int = Settings.max_sweeps,
    cores: int | None = None,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    """Fit each subject's series of one hormone, and write the fit's folder if `out` is given.

    `data` is a file name, a DataFrame, a 2-D array, a `Series`, a list of those, or a pair
    `(times, values)`. `preset` replaces the hormone's priors. The other arguments are the options
    of `jaxhormone deconvolve`. Input that cannot be understood raises `InputError`; a subject that
    fails or does not converge is named in `Fit.problems`.
    """
    start = time.perf_counter()
    settings = Settings(seed, chains, draws, max_sweeps, cores)
    options = read.Options(
        hormone, column, time_unit, time_column, subject_column, decimal, detection_limit
    )
    if out is not None:
        folder.check_destination(Path(out), overwrite)
    cohort = read.read(data, options, known=tuple(PRESETS))
    fit = deconvolution.fit(cohort.series, settings, preset, locations, progress)
    fit.run["settings"] |= asdict(options)
    fit.run["inputs"] = cohort.inputs
    if out is not None:
        _write(fit, Path(out), overwrite, start)
    return fit


def demo(out: PathLike | None = None, **options: object) -> Fit:
    """Fit the bundled cohort of simulated LH. `options` are those of `deconvolve`."""
    with resources.as_file(resources.files("jaxhormone.data") / "simulated_lh.csv") as path:
        return deconvolve(path, out, **options)  # type: ignore[arg-type]


def simulate(
    model: str = "deconvolution",
    out: PathLike | None = None,
    *,
    scenario: str | simulation.Scenario = "paper",
    subjects: int = 10,
    seed: int = 0,
    overwrite: bool = False,
) -> simulation.Simulation:
    """Simulate a cohort. `out` gets the series; the truth goes in two files beside it."""
    if model != "deconvolution":
        raise InputError(f"There is no model {model!r} to simulate. Give deconvolution.")
    result = simulation.simulate(scenario, subjects, seed)
    if out is not None:
        path = Path(out)
        if path.suffix.lower() != ".csv":
            raise InputError(f"--out is {path}. Give a file name that ends in .csv.")
        paths = [path, *(path.with_stem(f"{path.stem}_{name}") for name in result._fields[1:])]
        if not overwrite and (taken := [p for p in paths if p.exists()]):
            raise InputError(f"{taken[0]} exists. Give --out a new name, or add --overwrite.")
        path.parent.mkdir(parents=True, exist_ok=True)
        for table, table_path in zip(result, paths, strict=True):
            folder.write_table(table, table_path)
    return result
