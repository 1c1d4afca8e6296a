"""The priors of Carlson, Johnson and Brown (2009), from their Table 1 and section 2.3."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions.transforms import PowerTransform

from jaxhormone.core import gamma
from jaxhormone.core.locations import OrderStatistics, Window
from jaxhormone.core.rhythms import DAY
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution.model import Priors

LEAD, TRAIL = 40, 10
LAG_SHAPE_AND_RATE = (1.5, 0.1)
MASS_WISHART, ERROR_WISHART = (4.0, 1 / 20), (2.0, 1 / 100)
"""Degrees of freedom and scale of the inverse Wishart priors of the two covariance matrices."""
MERGED_SPACINGS = 4
"""Bursts whose drivers lie within this many sampling units are one pulse."""


@dataclass(frozen=True)
class PaperPriors:
    """The paper's simulation expects 13 pulses a day, and its real example 23.

    That example lets the response come up to `shift` minutes before the driver.
    """

    pulses_per_day: float = 13
    shift: float = 15

    def __post_init__(self) -> None:
        if not (0 < self.pulses_per_day < math.inf and 0 <= self.shift < math.inf):
            raise InputError("Give PaperPriors positive pulses_per_day, and a shift of 0 or more.")


def _marginal_sd(degrees: float, scale: float) -> dist.Distribution:
    precision = gamma.Gamma((degrees - 1) / 2, scale / 2)
    return dist.TransformedDistribution(precision, PowerTransform(-0.5))


def window(duration: float) -> Window:
    return Window(jnp.asarray(-LEAD, float), jnp.asarray(duration + TRAIL, float))


def priors(paper: PaperPriors, level: float, peak: float) -> Priors:
    """For a series that was divided by `level`, after which its highest value is `peak`."""
    return Priors(
        half_life=dist.Uniform(0.0, 1000.0),
        # The paper does not state this one.
        width=dist.Uniform(0.0, 20.0),
        error_sd=_marginal_sd(*ERROR_WISHART),
        # Its 50 was chosen to lie above the data.
        baseline=dist.Uniform(0.0, max(50 / level, peak)),
        initial=dist.Uniform(0.0, 2 * peak),
        mass_spread=_marginal_sd(*MASS_WISHART),
        # With an SD of 100, its centres of 1.5 and 0 are one and the same.
        relative_mass=dist.LogNormal(0.0, 100.0),
        locations=OrderStatistics((DAY + LEAD + TRAIL) / paper.pulses_per_day),
        mass_unit=1 / level,
    )
