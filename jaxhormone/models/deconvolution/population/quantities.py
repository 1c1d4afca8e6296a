"""What a fit reports of the population, for every draw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.special import expit

from jaxhormone.core.locations import Parameters
from jaxhormone.core.rhythms import MassRhythm, SteadyMass
from jaxhormone.data.series import Series
from jaxhormone.engine import compiler
from jaxhormone.models.deconvolution.build import level
from jaxhormone.models.deconvolution.design import Design
from jaxhormone.models.deconvolution.population.model import (
    Feature,
    Features,
    Member,
    Population,
    PopulationState,
    sides,
)

FEATURES = {
    "half_life": "half_life",
    "baseline": "baseline",
    "pulse_mass": "median_mass",
    "pulse_frequency": "interval",
    "pulse_width": "width",
    "error_sd": "error_sd",
}
"""The quantities that have an SD between subjects, and the features whose SD that is."""
DIFFERENCES = ("lag",)
COMPARED = (*FEATURES.keys() - {"error_sd"}, "pulse_interval", *DIFFERENCES)
COMPARED += ("pulsatile_secretion", "basal_secretion")
RHYTHM_POINTS = 48
LINK = 2
"""Stands for the link, after the two sides."""
Values = dict[tuple[int, str], np.ndarray]
"""Draws, by side and quantity."""


class Shared(NamedTuple):
    """`effects` are by contrast, as log ratios or as differences, and `groups` by group."""

    typical: Values
    effects: list[Values]
    groups: dict[str, Values]


def _natural(features: Features, member: Member, free: Array) -> list[Array]:
    return [x.bend(member)(free[..., i]) for i, x in enumerate(features.each)]


def _typical(model: Population, series: Sequence[Sequence[Series]], free: np.ndarray) -> Values:
    first = jax.tree.map(lambda x: x[0], model.members)
    values = compiler.call(_natural, (), model.features, first, free)
    named = {
        (x.side, x.name): y.astype(float) for x, y in zip(model.features.each, values, strict=True)
    }
    found: Values = {}
    for side, cohort in enumerate(zip(*series, strict=True)):
        own = {name: x for (owner, name), x in named.items() if owner == side}
        unit, duration = (
            np.exp(np.log(list(map(level, cohort))).mean()),
            np.median([x.duration for x in cohort]),
        )
        mass = own["median_mass"] * np.exp(own["mass_spread"] ** 2 / 2) * unit
        quantities = {
            "half_life": own["half_life"],
            "baseline": own["baseline"] * unit,
            "pulse_mass": mass,
            "pulse_width": own["width"],
            "error_sd": own["error_sd"],
            "basal_secretion": own["baseline"] * unit * np.log(2) / own["half_life"] * duration,
        }
        if "interval" in own:
            quantities |= {
                "pulse_frequency": 60 / own["interval"],
                "pulse_interval": own["interval"],
                "pulsatile_secretion": mass * duration / own["interval"],
            }
        found |= {(side, name): x for name, x in quantities.items()}
        if "lag" in own:
            found |= {(LINK, name): own[name] for name in ("lag", "mass_correlation")}
            found[LINK, "response_probability"] = expit(own["log_odds"])
    return found


def _log_rhythm(masses: MassRhythm, parameters: Parameters, duration: Array) -> Array:
    """For each draw, the log of the mean factor that one member's rhythm gives its masses."""
    times = duration * jnp.linspace(0, 1, RHYTHM_POINTS)
    factors = jax.vmap(jax.vmap(lambda own: masses.log_factor(times, own) + 0 * times))(
        dict(parameters)
    )
    return jnp.log(jnp.exp(factors).mean(axis=-1))


def _rhythms(
    model: Population, series: Sequence[Sequence[Series]], members: Any
) -> Float[np.ndarray, "chain draw members features"]:
    """What each member's own rhythm adds to its features' logs."""
    added = np.zeros((*sides(members)[0].coefficients.shape[:2], *model.offsets.shape))
    for side, (own, states) in enumerate(zip(sides(model.members), sides(members), strict=True)):
        column = model.features.each.index(Feature(side, "median_mass"))
        for i in range(len(series)) if not isinstance(own.pieces.masses, SteadyMass) else ():
            masses = jax.tree.map(lambda x, i=i: x[i], own.pieces.masses)
            drawn = {name: x[:, :, i] for name, x in states.parameters.items()}
            added[..., i, column] = compiler.call(
                _log_rhythm, (), masses, drawn, series[i][side].duration
            )
    return added


def shared(
    model: Population, series: Sequence[Sequence[Series]], design: Design, draws: PopulationState
) -> Shared:
    """Typical values are medians over subjects."""
    columns, rows = design.matrix.shape[1], np.asarray(draws.position.rows, float)
    effects, sds = rows[..., :columns, :] * model.hierarchy.allowed, np.exp(rows[..., columns:, :])
    effects += np.linalg.pinv(design.matrix) @ _rhythms(model, series, draws.members)

    def at(weights: np.ndarray) -> Values:
        return _typical(model, series, weights @ effects)

    def compared(values: Values) -> Values:
        return {key: x for key, x in values.items() if key[1] in COMPARED}

    average, contrasts = np.eye(columns)[0], []
    for contrast in design.contrasts:
        high, low = (compared(at(average + x * contrast.weights)) for x in (0.5, -0.5))
        contrasts.append(
            {x: y - low[x] if x[1] in DIFFERENCES else np.log(y / low[x]) for x, y in high.items()}
        )
    typical = at(average)
    for index, feature in enumerate(model.features.each):
        for name in (x for x, own in FEATURES.items() if own == feature.name):
            typical[feature.side, f"tau_{name}"] = sds[..., -1, index]
            if design.has_repeats:
                typical[feature.side, f"visit_sd_{name}"] = sds[..., 0, index]
    return Shared(
        typical, contrasts, {x: compared(at(row)) for x, (_, row) in design.groups.items()}
    )
