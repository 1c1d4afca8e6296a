"""The joint density of a pair: the driver's, times the response's, times their link."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.core import assay
from jaxhormone.core.locations import Parameters, Points, gaps
from jaxhormone.models.deconvolution.model import Model, State, log_level, log_probs
from jaxhormone.models.deconvolution.pair.link import Link, Train
from jaxhormone.samplers.rejection import by_rejection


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

    def log_density(self, state: PairState, *signals: Array) -> Scalar:
        """The joint density, up to a constant. `signals` may give the two concentrations."""
        driver, response, _ = state
        signals = signals or (
            self.driver.concentration(driver),
            self.response.concentration(response),
        )
        return (
            self.driver.log_density(driver, signals[0])
            + self.response.log_density(response, signals[1])
            + log_probs(self.link.priors, response.parameters, None)
            + self.log_pulse_link(driver, response)
            + self.log_error_link(driver.parameters, response.parameters, *signals)
        )

    def trains(self, driver: State, response: State) -> tuple[Train, Train]:
        """Both on the response's clock."""
        pulses = driver.pulses._replace(times=driver.pulses.times - self.offset)
        return (
            Train(driver.parameters, pulses, self.driver.mass_scores(driver)),
            Train(response.parameters, response.pulses, self.response.mass_scores(response)),
        )

    def log_pulse_link(self, driver: State, response: State) -> Scalar:
        total = self.link.log_density(*self.trains(driver, response))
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
        first, second = map(Model.residuals, self[:2], (driver, response), signals, strict=True)
        total = assay.log_dependence(samples, (first, second), self.simultaneous, correlation)
        if self.wisharts:
            total += self.wisharts[1].log_dependence(*errors, correlation)
        return total

    def sample_partners(self, key: PRNGKeyArray, driver: State, response: State) -> Array:
        leads, follows = self.trains(driver, response)
        index, _ = self.link.match(leads.pulses, follows.pulses, response.parameters["lag"])
        linked = jax.random.bernoulli(key, jax.nn.sigmoid(self.link.match_log_odds(leads, follows)))
        return jnp.where(linked, index + 1, 0).astype(jnp.int32)

    def propose_prior(self, key: PRNGKeyArray, slots: int) -> tuple[PairState, Scalar]:
        """A draw, and its log chance of being kept: none if the link would pair it otherwise."""
        keys = iter(jax.random.split(key, len(self.link.priors) + 5))
        driver, first_chance = self.driver.propose_prior(next(keys), slots)
        own = {name: prior.sample(next(keys)) for name, prior in self.link.priors.items()}
        orphans, second_chance = self.response.propose_prior(next(keys), slots)
        orphans = orphans.changed(**own)
        parameters, (_, leads, lead_scores) = orphans.parameters, self.trains(driver, orphans)[0]

        chance = jax.nn.sigmoid(self.link.response_log_odds(parameters, lead_scores))
        responds = leads.active & jax.random.bernoulli(next(keys), chance)
        correlation, noise = parameters["mass_correlation"], jax.random.normal(next(keys), (slots,))
        scores = correlation * lead_scores + jnp.sqrt(1 - correlation**2) * noise
        masses = parameters["median_mass"] * jnp.exp(parameters["mass_spread"] * scores)
        times = leads.times + self.link.lags(parameters).sample(next(keys), slots)
        masses *= jnp.exp(self.response.pieces.masses.log_factor(times, parameters))

        present = jnp.append(responds, orphans.pulses.active)
        times = jnp.append(times, orphans.pulses.times)
        masses = jnp.append(masses, orphans.masses)
        order = jnp.argsort(jnp.where(present, times, jnp.inf))
        times, masses = (jnp.where(present, x, 0)[order[:slots]] for x in (times, masses))
        pulses = Points(times, jnp.minimum(present.sum(dtype=jnp.int32), slots))
        coefficients = orphans.coefficients.at[-slots:].set(masses)
        response = orphans._replace(pulses=pulses, coefficients=coefficients)

        partners = jnp.argsort(order)[:slots].astype(jnp.int32)
        index, possible = self.link.match(leads, pulses, parameters["lag"])
        is_matched = jnp.all(~responds | (possible & (index == partners)))
        state = PairState(driver, response, jnp.where(responds, partners + 1, 0))
        is_valid = is_matched & jnp.all(gaps(pulses, self.response.window) > 0)
        return state, jnp.where(is_valid, first_chance + second_chance, -jnp.inf)

    def sample_prior(self, key: PRNGKeyArray, slots: int) -> PairState:
        """It leaves out `wisharts`."""
        return by_rejection(key, lambda key: self.propose_prior(key, slots))

    def sample_log_values(self, key: PRNGKeyArray, state: PairState) -> tuple[Array, Array]:
        keys, values, residuals = jax.random.split(key, 3), [], []
        for own_key, model, own in zip(keys, self[:2], state[:2], strict=False):
            values.append(model.sample_log_values(own_key, own))
            seen = model._replace(
                samples=model.samples._replace(log_values=values[-1], censored=None)
            )
            residuals.append(seen.residuals(own.parameters, model.concentration(own)))
        correlation = state.response.parameters["error_correlation"]
        scores = assay.correlate(
            keys[2], (residuals[0], residuals[1]), self.simultaneous, correlation
        )
        log_mean = log_level(self.driver.concentration(state.driver))
        _, sd = self.driver.pieces.error.core(log_mean, state.driver.parameters)
        return log_mean + sd * scores, values[1]
