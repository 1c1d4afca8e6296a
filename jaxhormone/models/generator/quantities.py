"""What a fit reports, computed for every draw."""

import math

import jax
import numpy as np
from jaxtyping import Array

from jaxhormone.engine import compiler
from jaxhormone.models.generator.chain import State
from jaxhormone.models.generator.model import Model, Parameters, clearance

UNITS = {
    "k": "{unit}/min",
    "d": "1/min",
    "half_life": "min",
    "f": "fraction",
    "tau_on": "min",
    "tau_off": "min",
    "pulse_count": "pulses",
    "pulse_frequency": "pulses/h",
    "baseline": "{unit}",
    "cv": "fraction",
    "fast_half_life": "min",
    "fast_share": "fraction",
}
MEASURES = {
    "k": "ratio",
    "f": "difference",
    "tau_on": "ratio",
    "tau_off": "ratio",
    "pulse_frequency": "difference",
    "baseline": "ratio",
}
"""How an intervention's change, or a difference between groups, is given."""
PHASED = (*MEASURES, "pulse_count")


def units(priors: dict, phases: int) -> dict[str, str]:
    """Of the quantities that a fit with these priors has."""
    own = {n: x for n, x in UNITS.items() if n in priors or n in PHASED or n == "d"}
    return own | {f"{name}_after": own[name] for name in own if name in PHASED and phases > 1}


def _parameters(coordinates: dict[str, Array], fixed: Parameters) -> Parameters:
    def one(own: dict[str, Array]) -> Parameters:
        values = Model.parameters(Model(None, None, {}, fixed), own)  # type: ignore[arg-type]
        rates, shares = clearance(values)
        return values | {"baseline": values["k"] * (1 - values["f"]) / 2 * (shares / rates).sum()}

    return jax.vmap(jax.vmap(one))(coordinates)


def parameters(model: Model, draws: State) -> dict[str, np.ndarray]:
    arguments = draws.coordinates, {name: np.float32(x) for name, x in model.fixed.items()}
    return compiler.prepare(_parameters, (), *arguments)(*arguments)


def by_minute(model: Model, values: Array | np.ndarray) -> np.ndarray:
    """From the last axes blocks and width, padded or not, to one of the records' minutes."""
    minutes = np.asarray(model.blocks.minutes)
    return np.asarray(values)[..., : len(minutes), :][..., minutes]


def of_minutes(model: Model, values: Array | np.ndarray) -> np.ndarray:
    """From a value for each block to one for each minute."""
    return np.repeat(values, np.sum(model.blocks.minutes, axis=1))


def onsets(model: Model, on: np.ndarray) -> np.ndarray:
    """The minutes that are on after one that was off. A record's first minute never is."""
    follows = np.diff(of_minutes(model, model.blocks.record), prepend=-1) == 0
    return on & ~np.roll(on, 1, axis=-1) & follows


def quantities(model: Model, draws: State) -> dict[str, np.ndarray]:
    values, phase = parameters(model, draws), of_minutes(model, model.blocks.phase)
    started = onsets(model, by_minute(model, draws.path.on))
    counts = [started[..., phase == index].sum(axis=-1) for index in range(phase.max() + 1)]
    values["pulse_count"] = np.stack(counts, axis=-1)
    values["pulse_frequency"] = values["pulse_count"] * 60 / np.bincount(phase)
    values["d"] = math.log(2) / values["half_life"]
    for name in PHASED:
        values[name], values[f"{name}_after"] = values[name][..., 0], values[name][..., -1]
    return {name: values[name].astype(float) for name in units(model.priors, len(counts))}
