"""Deconvolution of one hormone or a pair."""

import time
from collections.abc import Callable
from dataclasses import asdict
from importlib import resources
from typing import Unpack

from jaxhormone.api import output, running
from jaxhormone.api.output import PathLike
from jaxhormone.api.reading import SeriesOptions
from jaxhormone.core.locations import LocationPrior
from jaxhormone.data import pairs, read
from jaxhormone.engine.protocol import Progress
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution import fit as deconvolution
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.pair import fit as paired
from jaxhormone.models.deconvolution.paper import PaperPriors
from jaxhormone.models.deconvolution.presets import PRESETS, Preset
from jaxhormone.results.fit import Fit


def deconvolve(
    data: read.Data,
    out: PathLike | None = None,
    *,
    driver: str | None = None,
    response: str | None = None,
    assume_link: bool = False,
    compare: bool = False,
    preset: Preset | tuple[Preset | None, Preset | None] | None = None,
    priors: str | PaperPriors = "default",
    locations: str | LocationPrior | None = None,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
    **shared: Unpack[SeriesOptions],
) -> Fit:
    """Fit each subject's hormone, or its `driver` and `response`, and write the fit to `out`.

    `data` is a file name, a DataFrame, a 2-D array, a `Series`, a list of those, or a tuple
    `(times, values)`. `preset` replaces the hormone's priors; a pair takes two. The other arguments
    are the options of `jaxhormone deconvolve`. Input that cannot be understood raises `InputError`;
    a subject that fails or does not converge is named in `Fit.problems`.
    """
    start = time.perf_counter()
    settings, reading = running.split(shared, out, overwrite)
    options = read.Options(**reading)
    if driver is None and response is None:
        if assume_link or compare or isinstance(preset, tuple):
            raise InputError(
                "--assume-link, --compare and two presets need --driver and --response."
            )
        choices = Choices(preset, locations, priors)
        series, inputs = read.read(data, options, tuple(PRESETS))
        fit = deconvolution.fit(series, settings, choices, progress)
    else:
        if isinstance(preset, Preset):
            raise InputError("A pair takes two presets. Give preset=(driver's, response's).")
        first, second = (Choices(own, locations, priors) for own in preset or (None, None))
        cohort, inputs = pairs.read_pairs(data, driver, response, options, tuple(PRESETS))
        plan = paired.Plan((first, second), assume_link, compare)
        fit = paired.fit(cohort, settings, plan, progress)
    fit.run["settings"] |= asdict(options)
    fit.run["inputs"] = inputs
    return output.deliver(fit, out, overwrite, start)


def demo(out: PathLike | None = None, **options: object) -> Fit:
    """Fit the bundled cohort of simulated LH. `options` are those of `deconvolve`."""
    with resources.as_file(resources.files("jaxhormone.data") / "simulated_lh.csv") as path:
        return deconvolve(path, out, **options)  # type: ignore[arg-type]
