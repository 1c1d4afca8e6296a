"""Cohorts with known pulses, from the model's own concentration and error."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxhormone.core import assay
from jaxhormone.core.locations import Points
from jaxhormone.engine import compiler, shapes
from jaxhormone.models import simulation
from jaxhormone.models.deconvolution.model import FIXED_TERMS, State, concentration
from jaxhormone.models.simulation import Simulation

RUN_IN = 600
"""Minutes of pulses before the first sample, so that a series starts in its steady state."""
RUN_IN_HALF_LIVES = 10
Range = tuple[float, float]


@dataclass(frozen=True)
class Response:
    """A second hormone, by default the paper's FSH. Lags are gamma, and log masses are normal.

    A driver pulse gets a response with the given `probability`. Orphans come at random.
    """

    half_life: Range = (240, 240)
    baseline: Range = (3, 3)
    error_sd: Range = (0.005**0.5, 0.005**0.5)
    width: float = 30**0.5
    median_mass: float = float(np.exp(-0.74))
    mass_spread: float = 0.14**0.5
    lag: float = 15
    lag_sd: float = 20**0.5
    mass_correlation: float = 0.85
    probability: float = 1
    orphans_per_day: float = 0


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
    response: Response | None = None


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
    "pairs": Scenario(response=Response()),
    "partial-pairs": Scenario(
        error_sd=(0.08, 0.08),
        response=Response(error_sd=(0.03, 0.03), probability=0.7, orphans_per_day=3),
    ),
}


def _observe(
    seed: Array, parameters: dict[str, Array], centres: Array, coefficients: Array, times: Array
) -> Array:
    state = State(
        parameters, Points(centres, jnp.count_nonzero(coefficients[FIXED_TERMS:])), coefficients
    )
    log_mean = jnp.log(concentration(state, times))
    return assay.sample_log_values(jax.random.key(seed), log_mean, state.parameters["error_sd"])


def _run_in(scenario: Scenario) -> float:
    return max(
        RUN_IN, RUN_IN_HALF_LIVES * scenario.response.half_life[1] if scenario.response else 0
    )


def _pulse_times(random: np.random.Generator, scenario: Scenario) -> np.ndarray:
    if scenario.interval is None:
        return np.zeros(0)
    shape = (scenario.interval / scenario.interval_sd) ** 2
    times = [-_run_in(scenario) * random.uniform(1, 2)]
    while times[-1] < scenario.duration + 4 * scenario.width:
        gap = random.gamma(shape, scenario.interval / shape)
        if gap >= min(scenario.shortest_interval, scenario.interval):
            times.append(times[-1] + gap)
    return np.array(times)


def _responses(
    random: np.random.Generator, scenario: Scenario, centres: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Times and standardised log masses, from the driver's."""
    own, start = scenario.response, -_run_in(scenario)
    assert own
    # A lag that is small beside its SD gets a shifted gamma, which can change sign.
    shape, size = max((own.lag / max(own.lag_sd, 1e-3)) ** 2, 4), len(centres)
    times = (
        centres + own.lag + own.lag_sd * (random.standard_gamma(shape, size) - shape) / shape**0.5
    )
    scores = random.normal(own.mass_correlation * scores, (1 - own.mass_correlation**2) ** 0.5)
    kept = random.random(size) < own.probability
    orphans = random.poisson(own.orphans_per_day * (scenario.duration - start) / 1440)
    times = np.append(times[kept], random.uniform(start, scenario.duration, orphans))
    return np.sort(times), np.append(scores[kept], random.normal(size=orphans))[np.argsort(times)]


def _kinetics(random: np.random.Generator, own: Scenario | Response) -> dict[str, float]:
    ranged = ("half_life", "baseline", "error_sd")
    return {name: random.uniform(*getattr(own, name)) for name in ranged} | {"width": own.width}


def _values(
    random: np.random.Generator,
    truth: dict[str, float],
    centres: np.ndarray,
    masses: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    slots = (shapes.round_up(len(centres), 64),)
    coefficients = np.append([truth["baseline"], 0], shapes.resize(masses, slots))
    state = truth, shapes.resize(centres, slots), coefficients
    arguments = shapes.single_precision((random.integers(2**31), *state, times))
    return np.exp(compiler.prepare(_observe, (), *arguments)(*arguments), dtype=float).round(3)


def _subject(random: np.random.Generator, scenario: Scenario, name: str) -> Simulation:
    times = scenario.spacing * np.arange(1, scenario.duration // scenario.spacing + 1)
    series, pulses, truths = pd.DataFrame({"subject": name, "time (min)": times}), [], []
    for hormone, own in (("lh", scenario), ("fsh", scenario.response)):
        if own is None:
            break
        truth = _kinetics(random, own)
        if own is scenario:
            centres = _pulse_times(random, scenario)
            scores = random.normal(size=len(centres))
        else:
            centres, scores = _responses(random, scenario, centres, scores)
        masses = own.median_mass * np.exp(own.mass_spread * scores)
        series[hormone] = _values(random, truth, centres, masses, times)
        labels = {"subject": name} | ({"hormone": hormone} if scenario.response else {})
        shown = (centres > -60) & (centres < scenario.duration + 60)
        pulses.append(pd.DataFrame(labels | {"time": centres, "mass": masses})[shown])
        truths.append(labels | truth)
    parameters = pd.DataFrame(truths).rename(columns={"width": "pulse_width"})
    return Simulation(series, pd.concat(pulses), parameters)


def simulate(scenario: str | Scenario = "paper", subjects: int = 10, seed: int = 0) -> Simulation:
    """`paper` is the LH of section 5 of Carlson, Johnson and Brown (2009); `pairs` adds FSH."""
    chosen = simulation.choose(scenario, SCENARIOS)
    return simulation.cohort(lambda random, name: _subject(random, chosen, name), subjects, seed)
