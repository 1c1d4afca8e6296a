"""Priors by hormone. They are wide enough for the data, or another species, to overrule them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.distributions.transforms import AffineTransform

from jaxhormone.core import gamma
from jaxhormone.core.locations import LocationPrior, OrderStatistics, Renewal, Strauss, Window
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution.model import Priors

LOCATION_PRIORS = ("renewal", "order", "strauss")


@dataclass(frozen=True)
class Preset:
    """Prior medians in minutes, and `spread`: the SD of the logs of half-life and interval.

    `core` may give 85% of the half-life's prior a smaller SD, where series say little about it.
    `irregularity` is the least SD of log intervals. `pieces` names those that suit the hormone.
    """

    half_life: float
    interval: float
    width: float
    spread: float = 0.7
    core: float | None = None
    irregularity: float = 0.15
    pieces: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "pieces" and value is not None and not 0 < value < math.inf:
                raise InputError(f"The prior's {name} is {value}. Give a positive number.")

    @classmethod
    def generic(cls, spacing: float) -> Preset:
        """A study samples about as fast as its hormone moves."""
        return cls(half_life=5 * spacing, interval=11 * spacing, width=spacing / 2, spread=1.0)


DAILY = {"baseline": "circadian", "masses": "daily"}
PRESETS = {
    "lh": Preset(half_life=55, interval=100, width=4),
    "fsh": Preset(half_life=240, interval=100, width=5.5, core=0.25),
    "gh": Preset(
        half_life=19, interval=120, width=8, pieces={"masses": "daily", "error": "additive"}
    ),
    "acth": Preset(half_life=20, interval=60, width=4, irregularity=0.4, pieces=DAILY),
    "cortisol": Preset(half_life=49, interval=75, width=6, irregularity=0.4, pieces=DAILY),
    "insulin": Preset(half_life=4, interval=8, width=0.8, pieces={"elimination": "two-phase"}),
}


def log_normal(median: float, spread: float, floor: float = 0) -> dist.Distribution:
    excess = dist.LogNormal(math.log(median), spread)
    return stretched(excess, floor, 1) if floor else excess


def stretched(base: dist.Distribution, start: float, scale: float) -> dist.Distribution:
    return dist.TransformedDistribution(base, AffineTransform(start, scale, base.support))


def _log_normal_mixture(
    first_share: float, medians: tuple[float, float], spreads: tuple[float, float]
) -> dist.Distribution:
    shares = dist.Categorical(np.array([first_share, 1 - first_share]))
    return dist.MixtureSameFamily(shares, dist.LogNormal(np.log(medians), np.array(spreads, float)))


def location_prior(name: str, preset: Preset, duration: float, spacing: float) -> LocationPrior:
    if name == "order":
        return OrderStatistics(preset.interval)
    if name == "strauss":
        return Strauss(preset.interval, radius=0.3 * preset.interval)
    # Pulses that come every second sample could be any curve, and would crowd out the rest.
    floor = min(2.5 * spacing, preset.interval / 2)
    # The second component, of intervals far longer than the record, is "this series has no pulses".
    medians, spreads = (preset.interval - floor, 12 * duration), (0.9 * preset.spread, 2.0)
    interval = stretched(_log_normal_mixture(0.75, medians, spreads), floor, 1)
    return Renewal(interval, stretched(gamma.Beta(1.3, 2.5), preset.irregularity, 0.85))


def window(locations: LocationPrior, preset: Preset, duration: float) -> Window:
    """A pulse centred just outside the record still shows in it."""
    margin = 2.5 * preset.width
    # For LH this is the paper's 40 minutes before and 10 after.
    lead = 4 * margin if isinstance(locations, OrderStatistics) else margin
    return Window(jnp.asarray(-lead, float), jnp.asarray(duration + margin, float))


def priors(preset: Preset, locations: LocationPrior) -> Priors:
    """For a series scaled to a mean of one."""
    spreads = preset.core or preset.spread, preset.spread
    # In masses, what a steady train leaves. A prior of no more would shorten the half-life.
    remaining = preset.half_life / (math.log(2) * preset.interval)
    return Priors(
        half_life=_log_normal_mixture(0.85, (preset.half_life,) * 2, spreads),
        width=log_normal(preset.width, 0.6),
        error_sd=log_normal(0.1, 1.0, floor=0.003),
        baseline=dist.HalfNormal(1.5),
        initial=dist.Exponential(1 / (2 + remaining)),
        mass_spread=log_normal(0.45, 0.4),
        relative_mass=log_normal(8, 1.2, floor=4),
        locations=locations,
        initial_unit=None,
    )
