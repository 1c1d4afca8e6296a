"""Deconvolve a cohort: from series to jobs for the runner, and from its draws to a fit."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from jaxhormone.data.series import Series
from jaxhormone.engine import runner, shapes
from jaxhormone.engine.protocol import Job, Outcome, Reporter, Sampler, Settings
from jaxhormone.models import calls
from jaxhormone.models.calls import Pulses
from jaxhormone.models.deconvolution import chain, predictive, quantities
from jaxhormone.models.deconvolution.build import Choices, build_model, level
from jaxhormone.models.deconvolution.model import Model, State, Stretches
from jaxhormone.models.observed import observed, sample_counts
from jaxhormone.results.assemble import Row, Subject, SubjectResult, assemble, drawn
from jaxhormone.results.fit import Fit

SAMPLER = Sampler(chain.init, chain.step, chain.record, chain.retune)
STRETCH_PULSES, STRETCH_WIDTHS = 12, 150
PARTS = 3, 4, 6, 8, 12, 16
"""A few values only, since each compiles anew."""


def result(
    series: Series, model: Model, draws: State, pulses: Pulses, choices: Choices
) -> SubjectResult:
    """`pulses` are the draws' bursts after merging."""
    curves, checks = predictive.predict(series, model, draws)
    reach = calls.reach(series, pulses)
    curves["pulse_probability"] = "point", calls.probability(pulses, curves.time.values, reach)
    curves["reach"] = reach
    bursts = quantities.bursts(series, draws)
    values = quantities.quantities(series, model, draws, pulses, choices)
    scalars = {
        name: np.asarray(x) * (level(series) if name in ("median_mass", "drift") else 1)
        for name, x in draws.parameters.items()
        if name not in ("width", *values)
    }
    scalars["initial"] = np.asarray(draws.coefficients)[..., 1] * level(series)
    latent = scalars | {
        "burst_time": bursts.times.astype(np.float32),
        "burst_mass": bursts.masses.astype(np.float32),
    }
    groups = {
        "posterior": drawn(values),
        "latent": drawn(latent),
        "curves": curves,
        "checks": checks,
        "observed_data": observed([series]),
    }
    return SubjectResult(calls.call(series, pulses).assign(hormone=series.hormone), groups)


def capacity(series: Series, choices: Choices) -> int:
    expected = min(series.duration / choices.preset_for(series).interval, len(series.times) / 3)
    return math.ceil(1.5 * expected) + 4


def stretches(series: Series, choices: Choices) -> Stretches | None:
    """Of about a dozen pulses each, if the record has room for three."""
    preset, times = choices.preset_for(series), series.times
    # Replicates or a dense block must not leave a stretch too short for its bursts.
    needed = np.searchsorted(times, times + STRETCH_WIDTHS * preset.width) - np.arange(len(times))
    usual = STRETCH_PULSES * max(preset.interval / series.spacing, 3)
    size = shapes.round_up(math.ceil(max(usual, needed.max())), 48)
    if len(times) <= size or choices.pieces_for(series).widths.priors:
        return None
    parts = 1.01 * series.duration / np.max(times[size:] - times[:-size])
    return Stretches(size, max(x for x in PARTS if x <= parts)) if parts >= PARTS[0] else None


def rows(series: Series, choices: Choices, prefix: str = "") -> list[Row]:
    units = quantities.units(series, choices)
    return [Row(series.hormone, name, unit, prefix + name) for name, unit in units.items()]


def facts(series: Series, choices: Choices) -> dict[str, Any]:
    if series.problem:
        return sample_counts([series]) | {"preset": None}
    preset = asdict(choices.preset_for(series)) | {"pieces": choices.piece_names(series)}
    return sample_counts([series]) | {"preset": preset}


def pulses(series: Series, draws: State, choices: Choices) -> Pulses:
    limit = quantities.resolution(series, draws, choices)
    return quantities.merged(limit, quantities.bursts(series, draws))[0]


def job(series: Series, choices: Choices) -> Job:
    model = build_model(series, choices)._replace(stretches=stretches(series, choices))
    return Job(
        series=model.samples,
        capacity=capacity(series, choices),
        assemble=lambda samples: model._replace(samples=samples),
        quantities=lambda draws: quantities.quantities(
            series, model, draws, pulses(series, draws, choices), choices
        ),
        finish=lambda model, draws: result(
            series, model, draws, pulses(series, draws, choices), choices
        ),
    )


def brief_job(series: Series, choices: Choices, finish: Callable[[Model, State], Any]) -> Job:
    """For a run of a set length, whose diagnostics would cost more than its draws."""
    return job(series, choices)._replace(
        quantities=lambda draws: {"count": draws.pulses.count}, finish=finish
    )


def fit(
    cohort: Sequence[Series],
    settings: Settings,
    choices: Choices,
    progress: Reporter | None = None,
) -> Fit:
    start = time.perf_counter()
    jobs = [Outcome("failed", x.problem) if x.problem else job(x, choices) for x in cohort]
    run = runner.run(SAMPLER, jobs, settings, progress)
    subjects = [
        Subject(series.subject, rows(series, choices), facts(series, choices), outcome)
        for series, outcome in zip(cohort, run.outcomes, strict=True)
    ]
    return assemble("deconvolution", subjects, settings, choices.record, [run], start)
