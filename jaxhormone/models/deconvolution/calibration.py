"""Simulation-based calibration of one series' model, through the runner as a real fit is."""

from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxhormone.core.assay import Samples
from jaxhormone.engine import compiler, runner
from jaxhormone.engine.protocol import Job, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution.fit import SAMPLER
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.results.ranks import check_ranks

SLOTS, RANKED = 128, 4
"""Few draws are ranked, and they lie far apart, since the test takes them as independent."""


def unknowns(state: State) -> dict[str, Any]:
    """Of one state, or of draws."""
    return state.parameters | {
        "baseline": state.coefficients[..., 0],
        "initial": state.coefficients[..., 1],
        "count": state.pulses.count,
        "total_mass": state.masses.sum(axis=-1),
    }


def _simulate(model: Model, seed: Array) -> tuple[dict[str, Array], Array]:
    state_key, data_key = jax.random.split(jax.random.fold_in(jax.random.key(seed[0]), seed[1]))
    state = model.sample_prior(state_key, SLOTS)
    return unknowns(state), model.sample_log_values(data_key, state)


def calibrate(model: Model, replicates: int, settings: Settings) -> pd.DataFrame:
    seeds = np.column_stack([np.full(replicates, settings.seed % 2**31), np.arange(replicates)])
    simulated = [compiler.call(_simulate, (), model, seed) for seed in seeds]
    ranked = np.linspace(0, (settings.draws or 0) - 1, RANKED + 1)[1:].astype(int)
    jobs = [
        Job(
            Samples(model.samples.times, log_values, model.samples.present),
            32,
            assemble=lambda samples: model._replace(samples=samples),
            quantities=lambda draws: {"count": draws.pulses.count},
            finish=lambda _, draws: {name: x[0, ranked] for name, x in unknowns(draws).items()},
        )
        for _, log_values in simulated
    ]
    outcomes = runner.run(SAMPLER, jobs, settings).outcomes
    if failed := [x.message for x in outcomes if x.result is None]:
        raise InputError(
            f"{len(failed)} of {replicates} replicates could not be fitted: {failed[0]}"
        )
    truths, draws = (
        jax.tree.map(lambda *x: np.stack(x), *each)
        for each in ([truth for truth, _ in simulated], [x.result for x in outcomes])
    )
    return check_ranks(truths, draws)
