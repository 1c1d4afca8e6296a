"""Cohorts with known pulses, from the model's own concentration and error."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxhormone.core.rhythms import DAY
from jaxhormone.engine import compiler, shapes
from jaxhormone.errors import InputError
from jaxhormone.models import simulation
from jaxhormone.models.deconvolution.pieces import Pieces
from jaxhormone.models.simulation import Simulation

RUN_IN = 600
"""Minutes of pulses before the first sample, so that a series starts in its steady state."""
RUN_IN_HALF_LIVES = 10
Range = tuple[float, float]
STRAY_FACTORS = (2, 5)
RANGED = ("half_life", "baseline", "error_sd")
VARIED = ("half_life", "baseline", "pulse_mass", "pulse_frequency", "pulse_width", "error_sd")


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

    The baseline has a daily wave whose amplitude is `rhythm` times its mean. A share of `strays` is
    2 to 5 times too high or too low. The logs of the `VARIED` quantities have an SD of `variation`
    between subjects. With `effects`, every second subject is a patient, who has them as ratios.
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
    rhythm: float = 0
    strays: float = 0
    variation: float = 0
    effects: Mapping[str, float] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        for name in RANGED:
            if np.shape(ends := getattr(self, name)) != (2,) or not min(ends) >= 0:
                raise InputError(f"{name} is {ends}. Give its range, such as (30, 60).")
        for name in ("half_life", "width", "interval", "interval_sd", "spacing", "duration"):
            if (value := getattr(self, name)) is not None and not np.min(value) > 0:
                raise InputError(f"{name} is {value}. Give positive minutes.")

    def scaled(self, ratios: Mapping[str, float]) -> Scenario:
        """With some of the `VARIED` quantities multiplied."""
        for name, ratio in ratios.items():
            if name not in VARIED or not (isinstance(ratio, Real) and 0 < float(ratio) < np.inf):
                raise InputError(
                    f"--effect is {name}={ratio}. Give a positive ratio of {', '.join(VARIED)}."
                )
        life, level, mass, rate, width, error = (ratios.get(name, 1) for name in VARIED)
        return replace(
            self,
            half_life=(self.half_life[0] * life, self.half_life[1] * life),
            baseline=(self.baseline[0] * level, self.baseline[1] * level),
            error_sd=(self.error_sd[0] * error, self.error_sd[1] * error),
            median_mass=self.median_mass * mass,
            width=self.width * width,
            interval=self.interval and self.interval / rate,
            interval_sd=self.interval_sd / rate,
            shortest_interval=self.shortest_interval / rate,
        )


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
    "circadian": Scenario(baseline=(1.5, 4), error_sd=(0.08, 0.08), rhythm=0.6),
    "strays": Scenario(error_sd=(0.08, 0.08), strays=0.02),
    "groups": Scenario(
        half_life=(45, 45),
        baseline=(2.5, 2.5),
        error_sd=(0.1, 0.1),
        interval=85,
        spacing=10,
        duration=360,
        variation=0.2,
        effects={"pulse_mass": 1.5},
    ),
    "pairs": Scenario(response=Response()),
    "partial-pairs": Scenario(
        error_sd=(0.08, 0.08),
        response=Response(error_sd=(0.03, 0.03), probability=0.7, orphans_per_day=3),
    ),
}


def _observe(
    seed: Array, truth: dict[str, Array], centres: Array, masses: Array, times: Array, wave: Array
) -> Array:
    pieces = Pieces()
    mean = truth["baseline"] * wave + masses @ pieces.response(times - centres[:, None], truth)
    return jnp.log(mean) + pieces.error.sample(jax.random.key(seed), jnp.log(mean), truth)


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
    orphans = random.poisson(own.orphans_per_day * (scenario.duration - start) / DAY)
    times = np.append(times[kept], random.uniform(start, scenario.duration, orphans))
    return np.sort(times), np.append(scores[kept], random.normal(size=orphans))[np.argsort(times)]


def _kinetics(random: np.random.Generator, own: Scenario | Response) -> dict[str, float]:
    return {name: random.uniform(*getattr(own, name)) for name in RANGED} | {"width": own.width}


def _values(
    random: np.random.Generator,
    scenario: Scenario,
    truth: dict[str, float],
    centres: np.ndarray,
    masses: np.ndarray,
    times: np.ndarray,
) -> np.ndarray:
    slots = (shapes.round_up(len(centres), 64),)
    pulses, wave = (shapes.resize(x, slots) for x in (centres, masses)), np.ones(len(times))
    if scenario.rhythm:
        wave += scenario.rhythm * np.cos(2 * np.pi * (times / DAY + random.random()))
    logs = compiler.call(_observe, (), random.integers(2**31), truth, *pulses, times, wave)
    if scenario.strays:
        sizes = random.uniform(
            np.log(STRAY_FACTORS[0]), np.log(STRAY_FACTORS[1]), len(times)
        ) * random.choice([-1, 1], len(times))
        logs = logs + sizes * (random.random(len(times)) < scenario.strays)
    # Three decimals, or more in a unit that makes the values small.
    return np.exp(logs, dtype=float).round(max(3, int(3 - np.median(logs) / np.log(10))))


def _subject(random: np.random.Generator, scenario: Scenario, name: str) -> Simulation:
    is_patient = scenario.effects is not None and int(name[1:]) % 2 == 0
    scenario = scenario.scaled(scenario.effects or {}) if is_patient else scenario
    if scenario.variation:
        scenario = scenario.scaled({x: random.lognormal(0, scenario.variation) for x in VARIED})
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
        series[hormone] = _values(random, scenario, truth, centres, masses, times)
        labels = {"subject": name} | ({"hormone": hormone} if scenario.response else {})
        shown = (centres > -60) & (centres < scenario.duration + 60)
        pulses.append(pd.DataFrame(labels | {"time": centres, "mass": masses})[shown])
        truths.append(labels | truth)
    if scenario.effects is not None:
        series.insert(1, "group", "patient" if is_patient else "control")
    parameters = pd.DataFrame(truths).rename(columns={"width": "pulse_width"})
    return Simulation(series, pd.concat(pulses), parameters)


def simulate(scenario: str | Scenario = "paper", subjects: int = 10, seed: int = 0) -> Simulation:
    """`paper` is the LH of section 5 of Carlson, Johnson and Brown (2009); `pairs` adds FSH."""
    chosen = simulation.choose(scenario, SCENARIOS)
    return simulation.cohort(lambda random, name: _subject(random, chosen, name), subjects, seed)
