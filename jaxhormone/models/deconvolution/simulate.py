"""Cohorts with known pulses, from the model's own concentration and error."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxhormone.core import assay
from jaxhormone.core.locations import Points
from jaxhormone.engine import compiler, shapes
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution.model import FIXED_TERMS, State, concentration

MOST_SUBJECTS = 10_000
RUN_IN = 600
"""Minutes of pulses before the first sample, so that a series starts in its steady state."""
Range = tuple[float, float]


@dataclass(frozen=True)
class Scenario:
    """Minutes. A pair is a range, from which each subject draws uniformly.

    Intervals are gamma, and those under `shortest_interval` are drawn again. An `interval` of None
    means no pulses. Masses are log-normal.
    """

    half_life: Range = (60, 60)
    baseline: Range = (0.65, 0.65)
    error_sd: Range = (0.05**0.5, 0.05**0.5)
    width: float = 10**0.5
    interval: float | None = 98
    interval_sd: float = 394**0.5
    shortest_interval: float = 30
    median_mass: float = float(np.exp(1.24))
    mass_spread: float = 0.15**0.5
    spacing: float = 7.5
    duration: float = 1440


SCENARIOS = {
    "paper": Scenario(),
    "irregular": Scenario(
        half_life=(30, 90),
        baseline=(0.5, 2.5),
        error_sd=(0.08, 0.08),
        interval=150,
        interval_sd=100,
        median_mass=2.7,
        mass_spread=0.45,
    ),
    "flat": Scenario(baseline=(0.5, 10), error_sd=(0.05, 0.2), interval=None),
}


class Simulation(NamedTuple):
    """`series` is a long table; `pulses` and `parameters` are the truth."""

    series: pd.DataFrame
    pulses: pd.DataFrame
    parameters: pd.DataFrame


def _observe(
    seed: Array, parameters: dict[str, Array], centres: Array, coefficients: Array, times: Array
) -> Array:
    state = State(
        parameters, Points(centres, jnp.count_nonzero(coefficients[FIXED_TERMS:])), coefficients
    )
    log_mean = jnp.log(concentration(state, times))
    return assay.sample_log_values(jax.random.key(seed), log_mean, state.parameters["error_sd"])


def _pulse_times(random: np.random.Generator, scenario: Scenario) -> np.ndarray:
    if scenario.interval is None:
        return np.zeros(0)
    shape, times = (scenario.interval / scenario.interval_sd) ** 2, [-RUN_IN * random.uniform(1, 2)]
    while times[-1] < scenario.duration + 4 * scenario.width:
        gap = random.gamma(shape, scenario.interval / shape)
        if gap >= min(scenario.shortest_interval, scenario.interval):
            times.append(times[-1] + gap)
    return np.array(times)


def simulate(scenario: str | Scenario = "paper", subjects: int = 10, seed: int = 0) -> Simulation:
    """`paper` is the LH of section 5 of Carlson, Johnson and Brown (2009)."""
    if isinstance(scenario, str):
        if scenario not in SCENARIOS:
            raise InputError(f"--scenario is {scenario!r}. Choose one of {', '.join(SCENARIOS)}.")
        scenario = SCENARIOS[scenario]
    if not 1 <= subjects <= MOST_SUBJECTS or seed < 0:
        raise InputError(f"Give --subjects from 1 to {MOST_SUBJECTS:,}, and a --seed of 0 or more.")
    random = np.random.default_rng(seed)
    times = scenario.spacing * np.arange(1, scenario.duration // scenario.spacing + 1)
    series, pulses, truths = [], [], []
    for name in (f"s{number:03}" for number in range(1, subjects + 1)):
        ranged = ("half_life", "baseline", "error_sd")
        truth = {quantity: random.uniform(*getattr(scenario, quantity)) for quantity in ranged}
        centres = _pulse_times(random, scenario)
        masses = scenario.median_mass * random.lognormal(0, scenario.mass_spread, len(centres))
        slots = (shapes.round_up(len(centres), 64),)
        coefficients = np.append([truth["baseline"], 0], shapes.resize(masses, slots))
        state = truth | {"width": scenario.width}, shapes.resize(centres, slots), coefficients
        arguments = shapes.single_precision((random.integers(2**31), *state, times))
        values = np.exp(compiler.prepare(_observe, (), *arguments)(*arguments), dtype=float)
        series.append(pd.DataFrame({"subject": name, "time (min)": times, "lh": values.round(3)}))
        shown = (centres > -60) & (centres < scenario.duration + 60)
        pulses.append(pd.DataFrame({"subject": name, "time": centres, "mass": masses})[shown])
        truths.append({"subject": name, **truth, "pulse_width": scenario.width})
    return Simulation(
        pd.concat(series, ignore_index=True),
        pd.concat(pulses, ignore_index=True),
        pd.DataFrame(truths),
    )
