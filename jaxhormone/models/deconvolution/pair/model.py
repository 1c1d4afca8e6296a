"""The joint density of a pair: the driver's, times the response's, times their link."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.core import assay
from jaxhormone.core.locations import Parameters, Points, gaps
from jaxhormone.models.deconvolution.model import (
    FIXED_TERMS,
    Model,
    State,
    concentration,
    log_probs,
)
from jaxhormone.models.deconvolution.pair.link import Link


class PairState(NamedTuple):
    """`partners` has, for each driver slot, one more than the slot of its response, or else zero.

    The density sums over the pairing, so they are only drawn from it, to be reported.
    """

    driver: State
    response: State
    partners: Int[Array, " slots"]

    @property
    def pulse_count(self) -> Int[Array, ""]:
        return self.driver.pulse_count + self.response.pulse_count


class InverseWishart(NamedTuple):
    """Turns the priors of two SDs and of their correlation into one of their covariance matrix.

    The SDs' priors must be this one's marginals, and the correlation's uniform.
    """

    degrees: float
    scale: float

    def log_dependence(self, first: Scalar, second: Scalar, correlation: Scalar) -> Scalar:
        unshared = 1 - correlation**2
        trace = self.scale * (first**-2 + second**-2) * correlation**2 / unshared
        return -jnp.log(first * second) - (self.degrees + 3) / 2 * jnp.log(unshared) - trace / 2


class PairModel(NamedTuple):
    """Each series keeps its own clock and level. The response's clock starts `offset` later.

    `simultaneous` pairs the driver's samples with the response's. A chain starts at one of the
    `first_lags`. `wisharts` may hold priors for the covariances of the log masses and the errors.
    """

    driver: Model
    response: Model
    link: Link
    offset: Scalar
    simultaneous: assay.Simultaneous
    first_lags: Float[Array, " starts"]
    wisharts: tuple[InverseWishart, InverseWishart] | None = None

    def log_density(self, state: PairState) -> Scalar:
        """The joint density, up to a constant."""
        driver, response, _ = state
        signals = (
            concentration(driver, self.driver.samples.times),
            concentration(response, self.response.samples.times),
        )
        return (
            self.driver.log_density(driver)
            + self.response.log_density(response)
            + log_probs(self.link.priors, response.parameters, None)
            + self.log_pulse_link(driver, response)
            + self.log_error_link(driver.parameters, response.parameters, *signals)
        )

    def aligned(self, driver: State) -> State:
        """On the response's clock."""
        pulses = driver.pulses._replace(times=driver.pulses.times - self.offset)
        return driver._replace(pulses=pulses)

    def log_pulse_link(self, driver: State, response: State) -> Scalar:
        total = self.link.log_density(self.aligned(driver), response)
        if self.wisharts:
            spreads = (x.parameters["mass_spread"] for x in (driver, response))
            correlation = response.parameters["mass_correlation"]
            total += self.wisharts[0].log_dependence(next(spreads), next(spreads), correlation)
        return total

    def log_error_link(
        self, driver: Parameters, response: Parameters, *signals: Float[Array, " samples"]
    ) -> Scalar:
        samples = self.driver.samples, self.response.samples
        errors, correlation = (
            (driver["error_sd"], response["error_sd"]),
            response["error_correlation"],
        )
        first, second = map(assay.residuals, samples, map(jnp.log, signals), errors)
        total = assay.log_dependence(samples, (first, second), self.simultaneous, correlation)
        if self.wisharts:
            total += self.wisharts[1].log_dependence(*errors, correlation)
        return total

    def sample_partners(self, key: PRNGKeyArray, driver: State, response: State) -> Array:
        driver = self.aligned(driver)
        index, _ = self.link.match(driver.pulses, response.pulses, response.parameters["lag"])
        linked = jax.random.bernoulli(
            key, jax.nn.sigmoid(self.link.match_log_odds(driver, response))
        )
        return jnp.where(linked, index + 1, 0).astype(jnp.int32)

    def _propose_prior(self, key: PRNGKeyArray, slots: int) -> tuple[PairState, Bool[Array, ""]]:
        keys = iter(jax.random.split(key, len(self.link.priors) + 5))
        driver = self.driver.sample_prior(next(keys), slots)
        own = {name: prior.sample(next(keys)) for name, prior in self.link.priors.items()}
        orphans = self.response.sample_prior(next(keys), slots).changed(**own)
        parameters, leads = orphans.parameters, self.aligned(driver).pulses

        chance = jax.nn.sigmoid(self.link.response_log_odds(parameters, driver.mass_scores))
        responds = leads.active & jax.random.bernoulli(next(keys), chance)
        correlation, noise = parameters["mass_correlation"], jax.random.normal(next(keys), (slots,))
        scores = correlation * driver.mass_scores + jnp.sqrt(1 - correlation**2) * noise
        masses = parameters["median_mass"] * jnp.exp(parameters["mass_spread"] * scores)
        times = leads.times + self.link.lags(parameters).sample(next(keys), slots)

        present = jnp.append(responds, orphans.pulses.active)
        times = jnp.append(times, orphans.pulses.times)
        masses = jnp.append(masses, orphans.coefficients[FIXED_TERMS:])
        order = jnp.argsort(jnp.where(present, times, jnp.inf))
        times, masses = (jnp.where(present, x, 0)[order[:slots]] for x in (times, masses))
        pulses = Points(times, jnp.minimum(present.sum(dtype=jnp.int32), slots))
        response = State(parameters, pulses, orphans.coefficients.at[FIXED_TERMS:].set(masses))

        partners = jnp.argsort(order)[:slots].astype(jnp.int32)
        index, possible = self.link.match(leads, pulses, parameters["lag"])
        is_matched = jnp.all(~responds | (possible & (index == partners)))
        state = PairState(driver, response, jnp.where(responds, partners + 1, 0))
        return state, is_matched & jnp.all(gaps(pulses, self.response.window) > 0)

    def sample_prior(self, key: PRNGKeyArray, slots: int) -> PairState:
        """By rejection, of draws that the link would pair otherwise. It leaves out `wisharts`."""

        def attempt(key: PRNGKeyArray) -> tuple[PRNGKeyArray, PairState, Array]:
            key, own = jax.random.split(key)
            return key, *self._propose_prior(own, slots)

        return jax.lax.while_loop(lambda s: ~s[2], lambda s: attempt(s[0]), attempt(key))[1]

    def sample_log_values(self, key: PRNGKeyArray, state: PairState) -> tuple[Array, Array]:
        """The driver's, given the response's."""
        driver_key, response_key = jax.random.split(key)
        driver, response, _ = state
        second = self.response.sample_log_values(response_key, response)
        means = (
            jnp.log(concentration(x, model.samples.times))
            for x, model in ((driver, self.driver), (response, self.response))
        )
        first_mean, error = next(means), driver.parameters["error_sd"]
        shared = ((second - next(means)) / response.parameters["error_sd"])[
            self.simultaneous.position
        ]
        correlation = self.simultaneous.paired * response.parameters["error_correlation"]
        first = assay.sample_log_values(
            driver_key,
            first_mean + error * correlation * shared,
            error * jnp.sqrt(1 - correlation**2),
        )
        return first, second
