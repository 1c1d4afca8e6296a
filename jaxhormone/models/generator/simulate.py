"""Cohorts drawn from the model."""

import math
from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from jaxhormone.data.series import Series
from jaxhormone.engine import compiler, shapes
from jaxhormone.models import simulation
from jaxhormone.models.generator import signals
from jaxhormone.models.generator.blocks import Blocks, Study, cut_up
from jaxhormone.models.generator.model import PHASED, Parameters, assay, concentrations
from jaxhormone.models.generator.result import episodes
from jaxhormone.models.simulation import Simulation


@dataclass(frozen=True)
class GeneratorScenario:
    """Each subject's values are uniform within these ranges. Times are in minutes.

    `level` is the mean concentration, which sets k.
    """

    f: tuple[float, float] = (0.1, 0.95)
    tau_on: tuple[float, float] = (6, 25)
    tau_off: tuple[float, float] = (50, 180)
    half_life: tuple[float, float] = (60, 100)
    level: tuple[float, float] = (2, 10)
    cv: tuple[float, float] = (0.041, 0.041)
    spacing: int = 10
    duration: int = 480


SCENARIOS = {
    "paper": GeneratorScenario(),
    "pulsatile": GeneratorScenario(f=(0.7, 0.95)),
    "two-days": GeneratorScenario(duration=2880),
}


def _draw(seed: Array, parameters: Parameters, blocks: Blocks) -> tuple[Array, Array]:
    path_key, assay_key = jax.random.split(jax.random.key(seed))
    switching = signals.Switching.of(parameters["tau_on"], parameters["tau_off"], blocks)
    path = signals.draw_path(path_key, switching, blocks)
    curve = jax.numpy.append(parameters["initial"], concentrations(parameters, blocks, path))
    return path.on, assay(assay_key, curve, parameters)


def _subject(random: np.random.Generator, scenario: GeneratorScenario, name: str) -> Simulation:
    truth = {x: random.uniform(*ends) for x, ends in vars(scenario).items() if np.ndim(ends)}
    level, share = truth.pop("level"), truth["tau_on"] / (truth["tau_on"] + truth["tau_off"])
    truth["d"] = math.log(2) / truth["half_life"]
    truth["k"] = level * truth["d"] / (truth["f"] * share + (1 - truth["f"]) / 2)
    parameters = {x: np.array([value]) if x in PHASED else value for x, value in truth.items()}
    parameters |= {"initial": random.lognormal(math.log(level), 0.2, 1), "stray_share": 0.0}
    times = np.arange(0, scenario.duration + 1, scenario.spacing)
    blocks, _ = cut_up(Study([Series(name, times, np.ones(len(times)))]))
    arguments = shapes.single_precision((random.integers(2**31), parameters, blocks))
    on, values = compiler.prepare(_draw, (), *arguments)(*arguments)
    values = values[np.append(True, np.any(blocks.samples.present, axis=1))]
    found = episodes(on[blocks.minutes][None], np.array(truth["k"] * truth["f"]), 0)
    pulses = pd.DataFrame({"subject": name, "time": found.times[0], "mass": found.masses[0]})
    return Simulation(
        pd.DataFrame({"subject": name, "time (min)": times, "lh": values.astype(float).round(4)}),
        pulses.dropna(),
        pd.DataFrame([{"subject": name} | truth]),
    )


def simulate(
    scenario: str | GeneratorScenario = "paper", subjects: int = 10, seed: int = 0
) -> Simulation:
    chosen = simulation.choose(scenario, SCENARIOS)
    return simulation.cohort(lambda random, name: _subject(random, chosen, name), subjects, seed)
