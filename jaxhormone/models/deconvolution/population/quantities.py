"""What a fit reports of the population, for every draw."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from scipy.special import expit

from jaxhormone.data.series import Series
from jaxhormone.engine import compiler
from jaxhormone.models.deconvolution.build import level
from jaxhormone.models.deconvolution.design import Design
from jaxhormone.models.deconvolution.population.model import Features, Member, Population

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


def shared(
    model: Population, series: Sequence[Sequence[Series]], design: Design, rows: np.ndarray
) -> Shared:
    """From the draws of the position's rows. Typical values are medians over subjects."""
    columns = design.matrix.shape[1]
    effects, sds = rows[..., :columns, :] * model.hierarchy.allowed, np.exp(rows[..., columns:, :])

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
