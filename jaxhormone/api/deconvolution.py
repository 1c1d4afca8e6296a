"""Deconvolution of one hormone or a pair."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib import resources
from typing import Unpack

from jaxhormone.api import output, running
from jaxhormone.api.output import PathLike
from jaxhormone.api.reading import SeriesOptions
from jaxhormone.core.locations import LocationPrior
from jaxhormone.core.noise import ErrorModel
from jaxhormone.core.pulses import Elimination, PulseShape
from jaxhormone.core.rhythms import Baseline, MassRhythm
from jaxhormone.data import pairs, read
from jaxhormone.data.series import Series
from jaxhormone.engine.protocol import Reporter
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution import effects, windows
from jaxhormone.models.deconvolution import fit as deconvolution
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.design import design
from jaxhormone.models.deconvolution.pair import fit as paired
from jaxhormone.models.deconvolution.paper import PaperPriors
from jaxhormone.models.deconvolution.pieces import Pieces, Widths
from jaxhormone.models.deconvolution.population import fit as pooled
from jaxhormone.models.deconvolution.presets import PRESETS, Preset
from jaxhormone.results.fit import Fit


def deconvolve(
    data: read.Data,
    out: PathLike | None = None,
    *,
    driver: str | None = None,
    response: str | None = None,
    population: bool = False,
    group: str | None = None,
    covariates: str | Sequence[str] | None = None,
    visit: str | None = None,
    assume_link: bool = False,
    compare: bool = False,
    preset: Preset | tuple[Preset | None, Preset | None] | None = None,
    interval: float | None = None,
    priors: str | PaperPriors = "default",
    locations: str | LocationPrior | None = None,
    shape: str | PulseShape | None = None,
    elimination: str | Elimination | None = None,
    baseline: str | Baseline | None = None,
    masses: str | MassRhythm | None = None,
    widths: str | Widths | None = None,
    error: str | ErrorModel | None = None,
    window: str | Sequence[str] | Mapping[str, str] | None = None,
    clock: str | float | None = None,
    overwrite: bool = False,
    progress: Reporter | None = None,
    **shared: Unpack[SeriesOptions],
) -> Fit:
    """Fit each subject's hormone, or its `driver` and `response`, and write the fit to `out`.

    `data` is a file name, a DataFrame, a 2-D array, a `Series`, a list of those, or a tuple
    `(times, values)`. `preset` replaces the hormone's priors; a pair takes two. A piece, from
    `shape` to `error`, is a name or an object of your own. The other arguments
    are the options of `jaxhormone deconvolve`. Input that cannot be understood raises `InputError`;
    a subject that fails or does not converge is named in `Fit.problems`.
    """
    start = time.perf_counter()
    given = zip(Pieces._fields, (shape, elimination, baseline, masses, widths, error), strict=True)
    pieces = {kind: choice for kind, choice in given if choice is not None}
    common = locations, priors, pieces, (parts := windows.parse(window, clock)), interval
    study = driver, response, population, group, covariates, visit, assume_link, compare, clock
    settings, reading = running.split(shared, out, overwrite, preset, common, study)
    options = read.Options(group=group, covariates=covariates or (), visit=visit, **reading)
    if driver is None and response is None:
        if assume_link or compare or isinstance(preset, tuple):
            raise InputError(
                "--assume-link, --compare and two presets need --driver and --response."
            )
        choices = Choices(preset, *common)
        series, inputs = read.read(data, options, tuple(PRESETS))
        windows.check(choices.windows, series)
        members: list[Sequence[Series]] = [(x,) for x in series if not x.problem]
        design([x[0] for x in members])
        fit = (pooled if population else deconvolution).fit(series, settings, choices, progress)
    else:
        if isinstance(preset, Preset):
            raise InputError("A pair takes two presets. Give preset=(driver's, response's).")
        first, second = (Choices(own, *common) for own in preset or (None, None))
        cohort, inputs = pairs.read_pairs(data, driver, response, options, tuple(PRESETS))
        windows.check(first.windows, [x for pair in cohort for x in pair])
        plan = paired.Plan((first, second), assume_link, compare)
        members = [pair for pair in cohort if not pair.problem]
        design([x[0] for x in members])
        fit = (pooled.fit_pairs if population else paired.fit)(cohort, settings, plan, progress)
    effects.add_effects(fit, members, parts)
    fit.run["settings"] |= asdict(options) | {"clock": clock}
    fit.run["inputs"] = inputs
    return output.deliver(fit, out, overwrite, start)


def demo(out: PathLike | None = None, **options: object) -> Fit:
    """Fit the bundled cohort of simulated LH. `options` are those of `deconvolve`."""
    with resources.as_file(resources.files("jaxhormone.data") / "simulated_lh.csv") as path:
        return deconvolve(path, out, **options)  # type: ignore[arg-type]
