"""The joint density of one series. Every move and every check is built on it.

Times are minutes from the first sample. Concentrations are multiples of the series' own level,
so nothing depends on their unit.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core import assay
from jaxhormone.core.convolution import decay_rate, gaussian_response
from jaxhormone.core.locations import LocationPrior, Parameters, Points, Window

FIXED_TERMS = 2
"""The baseline, and what is left at the first sample of pulses before the window."""
WANDER = 0.05
"""However precise the assay, a real baseline wanders by about this share, and that is no pulse."""


class Priors(NamedTuple):
    """NumPyro distributions of positive numbers, and the point process of the pulse times.

    `mass_spread` is the SD of log masses. `signal_to_noise` is the median mass over
    `Model.noise_mass`. Keeping it away from zero is what lets a series without pulses have none,
    rather than any number of invisible ones.
    """

    half_life: Distribution
    width: Distribution
    error_sd: Distribution
    baseline: Distribution
    initial: Distribution
    mass_spread: Distribution
    signal_to_noise: Distribution
    locations: LocationPrior

    @property
    def independent(self) -> Mapping[str, Distribution]:
        """The priors of all parameters but `median_mass`, which depends on the others."""
        names = ("half_life", "width", "error_sd", "mass_spread")
        return {name: getattr(self, name) for name in names} | dict(self.locations.priors)


class State(NamedTuple):
    """`coefficients` holds the fixed terms, then each slot's mass, which is zero if it is free."""

    parameters: dict[str, Scalar]
    pulses: Points
    coefficients: Float[Array, " terms"]

    @property
    def active(self) -> Bool[Array, " terms"]:
        return jnp.arange(self.coefficients.shape[0]) < FIXED_TERMS + self.pulses.count


def responses(
    parameters: Parameters, pulse_times: Float[Array, " slots"], times: Float[Array, " samples"]
) -> Float[Array, "slots samples"]:
    elapsed = times[None, :] - pulse_times[:, None]
    return gaussian_response(elapsed, decay_rate(parameters["half_life"]), parameters["width"])


def basis(state: State, times: Float[Array, " samples"]) -> Float[Array, "terms samples"]:
    """The concentration that a unit of each coefficient gives."""
    leftover = jnp.exp(-decay_rate(state.parameters["half_life"]) * times)
    pulses = responses(state.parameters, state.pulses.times, times)
    return jnp.concatenate([jnp.stack([jnp.ones_like(times), leftover]), pulses])


def concentration(state: State, times: Float[Array, " samples"]) -> Float[Array, " samples"]:
    return state.coefficients @ basis(state, times)


def log_prob(prior: Distribution, value: Array) -> Array:
    return jnp.where(prior.support(value), prior.log_prob(value), -jnp.inf)


class Model(NamedTuple):
    """Pulses lie in `window`; `spacing` is the usual time between samples."""

    samples: assay.Samples
    priors: Priors
    window: Window
    spacing: Scalar

    def log_density(self, state: State) -> Scalar:
        """The joint density, up to a constant."""
        signal = concentration(state, self.samples.times)
        return self.log_hyperprior(state.parameters) + self.log_conditional(state, signal)

    def log_conditional(self, state: State, signal: Float[Array, " samples"]) -> Scalar:
        """Of everything else given the parameters. `signal` is the state's concentration."""
        return (
            self.log_prior_locations(state)
            + self.log_prior_coefficients(state)
            + self.log_likelihood(state.parameters, signal)
        )

    def log_likelihood(self, parameters: Parameters, signal: Float[Array, " samples"]) -> Scalar:
        return jnp.sum(assay.log_likelihood(self.samples, jnp.log(signal), parameters["error_sd"]))

    def log_prior_locations(self, state: State) -> Scalar:
        return self.priors.locations.log_density(state.pulses, self.window, state.parameters)

    def log_prior_coefficients(self, state: State) -> Scalar:
        active, spread = state.pulses.active, state.parameters["mass_spread"]
        log_masses = jnp.log(jnp.where(active, state.coefficients[FIXED_TERMS:], 1))
        z = (log_masses - jnp.log(state.parameters["median_mass"])) / spread
        terms = -0.5 * z**2 - log_masses - jnp.log(spread * math.sqrt(2 * math.pi))
        return (
            jnp.sum(jnp.where(active, terms, 0))
            + log_prob(self.priors.baseline, state.coefficients[0])
            + log_prob(self.priors.initial, state.coefficients[1])
        )

    def log_hyperprior(self, parameters: Parameters) -> Scalar:
        ratio = parameters["median_mass"] / self.noise_mass(parameters)
        total = log_prob(self.priors.signal_to_noise, ratio)
        total += jnp.log(ratio / parameters["median_mass"])
        for name, prior in self.priors.independent.items():
            total += log_prob(prior, parameters[name])
        return total

    def noise_mass(self, parameters: Parameters) -> Scalar:
        """The standard error of a lone pulse's mass, judged from the 16 samples after it."""
        width = parameters["width"]
        elapsed = width + self.spacing * (jnp.arange(16, dtype=width.dtype) + 0.5)
        rise = gaussian_response(elapsed, decay_rate(parameters["half_life"]), width)
        noise = (parameters["error_sd"] ** 4 + WANDER**4) ** 0.25
        return noise / jnp.linalg.norm(rise)

    def sample_prior(self, key: PRNGKeyArray, slots: int) -> State:
        priors = self.priors
        keys = iter(jax.random.split(key, len(priors.independent) + 5))
        parameters = {name: prior.sample(next(keys)) for name, prior in priors.independent.items()}
        ratio = priors.signal_to_noise.sample(next(keys))
        parameters["median_mass"] = ratio * self.noise_mass(parameters)
        pulses = priors.locations.sample(next(keys), slots, self.window, parameters)
        scatter = parameters["mass_spread"] * jax.random.normal(next(keys), (slots,))
        masses = jnp.where(pulses.active, parameters["median_mass"] * jnp.exp(scatter), 0)
        fixed = jnp.stack([priors.baseline.sample(next(keys)), priors.initial.sample(next(keys))])
        return State(parameters, pulses, jnp.concatenate([fixed, masses]))

    def sample_log_values(self, key: PRNGKeyArray, state: State) -> Float[Array, " samples"]:
        log_mean = jnp.log(concentration(state, self.samples.times))
        return assay.sample_log_values(key, log_mean, state.parameters["error_sd"])
