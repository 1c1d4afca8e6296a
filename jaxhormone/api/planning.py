"""Planning a study, and checking a model before it is used."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxhormone.api import output
from jaxhormone.api.output import PathLike
from jaxhormone.core.locations import LocationPrior
from jaxhormone.data.series import Series
from jaxhormone.engine.protocol import Reporter, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution import calibration, planner
from jaxhormone.models.deconvolution.build import Choices, build_model
from jaxhormone.models.deconvolution.model import Model
from jaxhormone.models.deconvolution.presets import PRESETS, Preset
from jaxhormone.models.deconvolution.simulate import Scenario

CHAINS, DRAWS = 2, 200
"""Enough for a subject's mean and variance. The plan's own simulation error is far larger."""


def plan(
    out: PathLike | None = None,
    *,
    hormone: str = "lh",
    half_life: float | None = None,
    interval: float | None = None,
    width: float | None = None,
    mass: float = 3,
    baseline: float = 2,
    variation: float = 0.25,
    cv: float = 0.08,
    spacing: float = 10,
    duration: float = 480,
    subjects: int | Sequence[int] = (6, 12, 24),
    effects: Mapping[str, float] | None = None,
    population: bool = False,
    pool: int | None = None,
    studies: int = 200,
    seed: int = 0,
    cores: int | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: Reporter | None = None,
) -> planner.Plan:
    """The `power` and the `detection` rates of a study of controls and patients.

    Times are minutes, and those left out are the hormone's preset's. `effects` are the patients'
    ratios to the controls. The rest are the options of `jaxhormone plan`.
    """
    if (hormone := hormone.lower()) not in (*PRESETS, "generic"):
        raise InputError(f"--hormone is {hormone!r}. Give {', '.join(PRESETS)} or generic.")
    numbers = {"half-life": half_life, "interval": interval, "width": width, "mass": mass}
    numbers |= {"baseline": baseline, "spacing": spacing, "duration": duration}
    for name, value in numbers.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} is {value}. Give a positive number.")
    if not (0 < cv < 1 and 0 <= variation <= 1):
        raise InputError("Give --cv and --variation as fractions, such as 0.08 for 8%.")
    usual = PRESETS.get(hormone) or Preset.generic(spacing)
    half_life, interval = half_life or usual.half_life, interval or usual.interval
    error_sd = math.sqrt(math.log1p(cv**2))
    scenario = Scenario(
        half_life=(half_life, half_life),
        baseline=(baseline, baseline),
        error_sd=(error_sd, error_sd),
        width=width or usual.width,
        interval=interval,
        interval_sd=interval * max(0.3, usual.irregularity),
        shortest_interval=0,
        median_mass=mass * math.exp(-(Scenario.mass_spread**2) / 2),
        spacing=spacing,
        duration=duration,
        variation=variation,
        effects=dict(effects or {}),
    )
    sizes = np.atleast_1d(subjects).tolist()
    pool = planner.usual_pool(sizes) if pool is None else pool
    study = planner.Study(scenario, hormone, sizes, pool, studies, population)
    settings = Settings(seed, CHAINS, DRAWS, cores=cores, device=device)
    if out is not None:
        output.table_paths(("", "_detection"), out, overwrite)
    result = planner.plan(study, settings, Choices(), progress)
    if out is not None:
        output.write_tables({"": result.power, "_detection": result.detection}, out, overwrite)
    return result


def calibrate(
    model: Series | Model,
    *,
    replicates: int = 200,
    sweeps: int = 500,
    preset: Preset | None = None,
    locations: str | LocationPrior | None = None,
    seed: int = 0,
    cores: int | None = None,
    **pieces: Any,
) -> pd.DataFrame:
    """Simulation-based calibration of a deconvolution model: a `p_value` for each unknown.

    Give a `Model`, or a `Series` whose times and priors to use with these `pieces`. Each replicate
    draws a truth from the priors, simulates a series and fits it. In a sound model, the truth's
    rank among the draws is uniform. The p-values are corrected for their number.
    """
    if replicates < 20 or sweeps < 50:
        raise InputError("Give at least 20 replicates and 50 sweeps.")
    if not isinstance(model, Series | Model):
        raise InputError(f"That is a {type(model).__name__}. Give a Series or a Model.")
    if isinstance(model, Model) and (pieces or preset or locations is not None):
        raise InputError("A Model has its pieces and priors already. Give these with a Series.")
    if isinstance(model, Series):
        if model.problem:
            raise InputError(f"Subject {model.subject} cannot be used: {model.problem}")
        model = build_model(model, Choices(preset, locations, pieces=pieces))
    settings = Settings(seed, chains=1, draws=sweeps, cores=cores)
    return calibration.calibrate(model, replicates, settings)
