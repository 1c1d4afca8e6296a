"""A pair's model, with our default priors or with the paper's."""

import jax
import numpy as np
import numpyro.distributions as dist

from jaxhormone.core import gamma
from jaxhormone.core.assay import Simultaneous
from jaxhormone.core.locations import Poisson, Window
from jaxhormone.data.series import Pair
from jaxhormone.models.deconvolution import paper
from jaxhormone.models.deconvolution.build import Choices, build_model
from jaxhormone.models.deconvolution.model import Model
from jaxhormone.models.deconvolution.pair.link import Link, NoOrphans, OneToOne, Optional
from jaxhormone.models.deconvolution.pair.model import InverseWishart, PairModel
from jaxhormone.models.deconvolution.presets import Preset, log_normal, stretched

LAG_RANGE = (-0.35, 0.65)
"""In the driver's usual intervals. A range wider than one would confuse neighbouring pulses."""
LEAD = 0.25
"""Of an interval, by which the driver's window opens earlier: a first response needs a driver."""
LONGEST_PAPER_LAG = 240.0
STARTS = 16
"""How many lags chains may start from."""


def lag_range(driver: Preset) -> tuple[float, float]:
    return LAG_RANGE[0] * driver.interval, LAG_RANGE[1] * driver.interval


def _simultaneous(pair: Pair) -> Simultaneous:
    """Replicates cannot be told apart, so only samples that are alone at their time are paired."""
    times = [series.times.round(3) for series in pair]
    alone = [(t[:, None] == t).sum(axis=1) == 1 for t in times]
    index = np.minimum(np.searchsorted(times[1], times[0]), len(times[1]) - 1)
    paired = (times[1][index] == times[0]) & alone[0] & alone[1][index]
    return Simultaneous(*jax.device_put((index, paired)))


def _optional(response: Model, usual: Preset) -> tuple[Model, Link]:
    earliest, latest = lag_range(usual)
    link = Optional(
        log_odds=dist.Normal(6.5, 3.0),
        mass_effect=dist.Normal(0.5, 1.0),
        lag=stretched(gamma.Beta(2.5, 3.0), earliest, latest - earliest),
        lag_sd=log_normal(0.045 * usual.interval, 0.4),
        mass_correlation=stretched(gamma.Beta(3.0, 1.2), -0.97, 1.94),
        error_correlation=stretched(gamma.Beta(4.0, 4.0), -1.0, 2.0),
    )
    priors = response.priors._replace(
        # The rate of orphans is gamma. A heavier tail would let noise pass for dozens of them.
        locations=Poisson(gamma.InverseGamma(0.4, 9 * usual.interval)),
        # Pulses whose times the driver gives need not stand out as far.
        relative_mass=log_normal(4, 1.2, floor=2),
    )
    return response._replace(priors=priors), link


def _one_to_one(response: Model, shift: float) -> tuple[Model, Link]:
    lag = stretched(gamma.Gamma(*paper.LAG_SHAPE_AND_RATE), -shift, 1)
    link = OneToOne(lag, dist.Uniform(-1.0, 1.0), dist.Uniform(-1.0, 1.0), shift)
    return response._replace(priors=response.priors._replace(locations=NoOrphans())), link


def build_pair_model(
    pair: Pair,
    choices: tuple[Choices, Choices] = (Choices(), Choices()),
    first_lags: np.ndarray | None = None,
) -> PairModel:
    """The joint density of a pair. `choices` are the driver's and the response's."""
    driver, response = map(build_model, pair, choices, strict=True)
    offset = pair.response.times[0] - pair.driver.times[0]
    # Driver pulses are unknown, not absent, wherever only the response was sampled.
    start = driver.window.start + min(offset, 0)
    end = driver.window.end + max(pair.response.times[-1] - pair.driver.times[-1], 0)
    usual = choices[0].preset_for(pair.driver)
    if published := choices[0].paper:
        response, link = _one_to_one(response, published.shift)
        earliest, latest = -published.shift, LONGEST_PAPER_LAG
        wisharts = InverseWishart(*paper.MASS_WISHART), InverseWishart(*paper.ERROR_WISHART)
    else:
        response, link = _optional(response, usual)
        earliest, latest = lag_range(usual)
        start, wisharts = start - LEAD * usual.interval, None
    if first_lags is None:
        first_lags = np.linspace(-0.1, 0.4, STARTS) * usual.interval
    margin = 0.03 * usual.interval
    return PairModel(
        driver._replace(window=Window(start, end)),
        response._replace(window=Window(start - offset + earliest, end - offset + latest)),
        link,
        jax.device_put(np.float64(offset)),
        _simultaneous(pair),
        jax.device_put(np.clip(first_lags, earliest + margin, latest - margin)),
        wisharts,
    )
