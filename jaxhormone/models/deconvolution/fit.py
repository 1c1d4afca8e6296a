"""Deconvolve a cohort: from series to jobs for the runner, and from its draws to a fit."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial

import jax
import numpy as np
import xarray as xr

from jaxhormone.core.assay import Samples
from jaxhormone.core.locations import LocationPrior
from jaxhormone.data.series import Series
from jaxhormone.engine import runner
from jaxhormone.engine.protocol import Job, Outcome, Progress, Sampler, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution import calls, chain, predictive, presets, quantities
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.models.deconvolution.presets import PRESETS, Preset
from jaxhormone.results.assemble import Subject, SubjectResult, assemble
from jaxhormone.results.fit import Fit

SAMPLER = Sampler(chain.init, chain.step, chain.record, chain.retune)


def _preset(series: Series, chosen: Preset | None) -> Preset:
    return chosen or PRESETS.get(series.hormone) or Preset.generic(series.spacing)


def build_model(
    series: Series, preset: Preset | None = None, locations: str | LocationPrior = "renewal"
) -> Model:
    """The joint density of one series, with the default priors of its hormone."""
    preset, scaled = _preset(series, preset), series.values / quantities.level(series)
    if isinstance(locations, str):
        locations = presets.location_prior(locations, preset, series.duration)
    # Rounded, so that another unit gives the same bits and so the same draws.
    log_values = np.log(scaled).round(6) + 0.0
    censored = series.censored if series.censored.any() else None
    columns = series.times - series.times[0], log_values, np.ones(len(scaled), bool), censored
    samples = Samples(*jax.device_put(columns))
    return Model(
        samples,
        presets.priors(preset, locations, peak=float(scaled.max())),
        presets.window(locations, preset, series.duration),
        jax.device_put(np.float64(series.spacing)),
    )


def _finish(series: Series, model: Model, draws: State) -> SubjectResult:
    pulses = quantities.merged(series, draws)
    curves, checks = predictive.predict(series, model, draws)
    reach = calls.reach(series, pulses)
    curves["pulse_probability"] = "point", calls.probability(pulses, curves.time.values, reach)
    curves["reach"] = reach
    bursts, level = quantities.events(series, draws), quantities.level(series)
    scalars = {
        name: np.asarray(x) * (level if name == "median_mass" else 1)
        for name, x in draws.parameters.items()
        if name not in ("half_life", "width", "error_sd")
    }
    scalars["initial"] = np.asarray(draws.coefficients)[..., 1] * level
    latent: dict[str, tuple] = {name: (("chain", "draw"), x) for name, x in scalars.items()}
    latent["burst_time"] = ("chain", "draw", "burst"), bursts.times.astype(np.float32)
    latent["burst_mass"] = ("chain", "draw", "burst"), bursts.masses.astype(np.float32)
    return SubjectResult(
        quantities.quantities(series, draws),
        calls.call(series, pulses),
        {"latent": xr.Dataset(latent), "curves": curves, "checks": checks},
    )


def _job(series: Series, preset: Preset | None, locations: str | LocationPrior) -> Job:
    model = build_model(series, preset, locations)
    expected = min(series.duration / _preset(series, preset).interval, len(series.times) / 3)
    return Job(
        series=model.samples,
        capacity=math.ceil(1.5 * expected) + 4,
        assemble=lambda samples: model._replace(samples=samples),
        quantities=partial(quantities.quantities, series),
        finish=partial(_finish, series),
    )


def _subject(series: Series, outcome: Outcome, preset: Preset | None) -> Subject:
    observed = {"time": series.times, "value": series.values, "censored": series.censored * 1.0}
    return Subject(
        name=series.subject,
        hormone=series.hormone,
        units={name: text.format(unit=series.unit) for name, text in quantities.UNITS.items()},
        observed=xr.Dataset({name: ("sample", x) for name, x in observed.items()}),
        facts={
            "samples": len(series.times),
            "censored": int(series.censored.sum()),
            "missing": series.missing,
            "preset": None if series.problem else asdict(_preset(series, preset)),
        },
        outcome=outcome,
    )


def fit(
    cohort: Sequence[Series],
    settings: Settings,
    preset: Preset | None = None,
    locations: str | LocationPrior = "renewal",
    progress: Callable[[Progress], None] | None = None,
) -> Fit:
    start = time.perf_counter()
    if isinstance(locations, str) and locations not in presets.LOCATION_PRIORS:
        choices = ", ".join(presets.LOCATION_PRIORS)
        raise InputError(f"--locations is {locations!r}. Choose one of {choices}.")
    jobs = [_job(series, preset, locations) for series in cohort if not series.problem]
    run = runner.run(SAMPLER, jobs, settings, progress)
    sampled = iter(run.outcomes)
    subjects = [
        _subject(s, Outcome("failed", s.problem) if s.problem else next(sampled), preset)
        for s in cohort
    ]
    options = {"locations": locations if isinstance(locations, str) else type(locations).__name__}
    return assemble("deconvolution", subjects, settings, options, run, start)
