"""How response pulses follow driver pulses.

A link multiplies the two series' own densities. Its parameters are kept with the response's, and
it sees both series on the response's clock.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core.assay import log_copula
from jaxhormone.core.gamma import log_gamma
from jaxhormone.core.indexing import take
from jaxhormone.core.locations import Parameters, Points, Window
from jaxhormone.core.mapping import unfused


class Train(NamedTuple):
    """What a link sees of one series. `mass_scores` are its standardised log masses."""

    parameters: Parameters
    pulses: Points
    mass_scores: Float[Array, " slots"]


class Lags(NamedTuple):
    """A gamma distribution, shifted to have this mean."""

    mean: Scalar
    sd: Scalar
    shape: Scalar | float

    def log_density(self, lags: Array) -> Array:
        rate = jnp.sqrt(self.shape) / self.sd
        standard = self.shape + (lags - self.mean) * rate
        kernel = (self.shape - 1) * jnp.log(jnp.maximum(standard, 1e-30)) - standard
        return jnp.where(standard > 0, kernel + jnp.log(rate) - log_gamma(self.shape), -jnp.inf)

    def sample(self, key: PRNGKeyArray, size: int) -> Array:
        standard = jax.random.gamma(key, self.shape, (size,))
        return self.mean + self.sd * (standard - self.shape) / jnp.sqrt(self.shape)


class Match(NamedTuple):
    """For each driver slot, the one response that may be its own, if that is `possible`."""

    index: Int[Array, " slots"]  # type: ignore[assignment]  # It hides `tuple.index`.
    possible: Bool[Array, " slots"]


class Link(Protocol):
    """It must be a pytree, such as a NamedTuple."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        """Of its parameters, which include `lag`, `mass_correlation` and `error_correlation`."""

    def lags(self, parameters: Parameters) -> Lags: ...

    def response_log_odds(self, parameters: Parameters, mass_scores: Array) -> Array:
        """Before the data, that driver pulses of these standardised log masses get a response."""

    def match(self, driver: Points, response: Points, lag: Scalar) -> Match: ...

    def log_density(self, driver: Train, response: Train) -> Scalar: ...

    def match_log_odds(self, driver: Train, response: Train) -> Float[Array, " slots"]:
        """Given both states, that each driver pulse's match is its response."""


def _log_affinities(link: Link, driver: Train, response: Train) -> Float[Array, " slots"]:
    """The density of each match's lag, times what the driver's mass says of the response's."""
    parameters = response.parameters
    index, possible = link.match(driver.pulses, response.pulses, parameters["lag"])
    times, scores = (take(x, index) for x in (response.pulses.times, response.mass_scores))
    lags = link.lags(parameters).log_density(times - driver.pulses.times)
    masses = log_copula(driver.mass_scores, scores, parameters["mass_correlation"])
    return jnp.where(possible, lags + masses, -jnp.inf)


class Optional(NamedTuple):
    """A driver pulse may get a response, and the response's own Poisson process adds orphans.

    `log_odds` are those of a response at the median mass, and `mass_effect` is their rise per SD
    of log mass.

    The prior is conditioned on each pulse and its response being nearest to one another, given the
    mean lag. That leaves each pulse one candidate, so the pairing is summed out exactly.
    """

    log_odds: Distribution
    mass_effect: Distribution
    lag: Distribution
    lag_sd: Distribution
    mass_correlation: Distribution
    error_correlation: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return self._asdict()

    def lags(self, parameters: Parameters) -> Lags:
        return Lags(parameters["lag"], parameters["lag_sd"], 16.0)

    def response_log_odds(self, parameters: Parameters, mass_scores: Array) -> Array:
        return parameters["log_odds"] + parameters["mass_effect"] * mass_scores

    def match(self, driver: Points, response: Points, lag: Scalar) -> Match:
        index = response.nearest(driver.times + lag)
        is_mutual = driver.are_nearest(take(response.times, index) - lag)
        return Match(index, is_mutual & (response.count > 0))

    def match_log_odds(self, driver: Train, response: Train) -> Float[Array, " slots"]:
        prior = self.response_log_odds(response.parameters, driver.mass_scores)
        # The other explanation of the match is an orphan, at a rate of one per interval.
        orphan = -jnp.log(response.parameters["interval"])
        return prior + _log_affinities(self, driver, response) - orphan

    def log_density(self, driver: Train, response: Train) -> Scalar:
        prior = self.response_log_odds(response.parameters, driver.mass_scores)
        odds = self.match_log_odds(driver, response)
        # The difference of two softpluses, in one logarithm.
        terms = jnp.log((1 + jnp.exp(-jnp.abs(odds))) / (1 + jnp.exp(-jnp.abs(prior))))
        terms += jnp.maximum(odds, 0) - jnp.maximum(prior, 0)
        return jnp.sum(unfused(jnp.where(driver.pulses.active, terms, 0)))


class OneToOne(NamedTuple):
    """Carlson, Johnson and Brown (2009): the k-th response belongs to the k-th driver pulse.

    A lag plus `shift` is gamma with a rate of one a minute, which is the paper's moving the driver
    earlier by that much. The response's location prior must be `NoOrphans`.
    """

    lag: Distribution
    mass_correlation: Distribution
    error_correlation: Distribution
    shift: float

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {name: getattr(self, name) for name in self._fields[:-1]}

    def lags(self, parameters: Parameters) -> Lags:
        shape = parameters["lag"] + self.shift
        return Lags(parameters["lag"], jnp.sqrt(shape), shape)

    def response_log_odds(self, parameters: Parameters, mass_scores: Array) -> Array:
        return jnp.full_like(mass_scores, jnp.inf)

    def match(self, driver: Points, response: Points, lag: Scalar) -> Match:
        return Match(jnp.arange(driver.times.shape[0]), driver.active)

    def match_log_odds(self, driver: Train, response: Train) -> Float[Array, " slots"]:
        return jnp.where(driver.pulses.active, jnp.inf, -jnp.inf)

    def log_density(self, driver: Train, response: Train) -> Scalar:
        total = jnp.sum(jnp.where(driver.pulses.active, _log_affinities(self, driver, response), 0))
        return jnp.where(driver.pulses.count == response.pulses.count, total, -jnp.inf)


class NoOrphans(NamedTuple):
    """The location prior of a response that has no pulses of its own: the link places them all."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def log_density(self, points: Points, window: Window, parameters: Parameters) -> Scalar:
        return jnp.zeros((), points.times.dtype)

    def sample(
        self, key: PRNGKeyArray, slots: int, window: Window, parameters: Parameters
    ) -> Points:
        return Points(jnp.zeros(slots), jnp.int32(0))
