"""The joint density of one series. Every move and every check is built on it.

Times are minutes from the first sample. Concentrations are multiples of the series' own level,
so nothing depends on their unit.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar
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

    `mass_spread` is the SD of log masses. `relative_mass` is the median mass over `mass_unit`,
    which by default is `Model.noise_mass`. Keeping that ratio away from zero is what lets a series
    without pulses have none, rather than any number of invisible ones.
    """

    half_life: Distribution
    width: Distribution
    error_sd: Distribution
    baseline: Distribution
    initial: Distribution
    mass_spread: Distribution
    relative_mass: Distribution
    locations: LocationPrior
    mass_unit: float | None = None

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

    @property
    def pulse_count(self) -> Int[Array, ""]:
        return self.pulses.count

    @property
    def log_masses(self) -> Float[Array, " slots"]:
        return jnp.log(jnp.where(self.pulses.active, self.coefficients[FIXED_TERMS:], 1))

    @property
    def mass_scores(self) -> Float[Array, " slots"]:
        """Standard normal under the prior."""
        centred = self.log_masses - jnp.log(self.parameters["median_mass"])
        return centred / self.parameters["mass_spread"]

    def changed(self, **parameters: Scalar) -> "State":
        return self._replace(parameters=self.parameters | parameters)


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


def log_probs(
    priors: Mapping[str, Distribution], parameters: Parameters, moving: Collection[str] | None
) -> Scalar:
    """Summed over the parameters in `moving`, or over all."""
    names = [name for name in priors if moving is None or name in moving]
    return jnp.asarray(sum(log_prob(priors[name], parameters[name]) for name in names))


class Model(NamedTuple):
    """Pulses lie in `window`; `spacing` is the usual time between samples.

    Chains start from `guesses` where the priors are too vague for that.
    """

    samples: assay.Samples
    priors: Priors
    window: Window
    spacing: Scalar
    guesses: Priors | None = None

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
        scale = state.parameters["mass_spread"] * math.sqrt(2 * math.pi)
        terms = -0.5 * state.mass_scores**2 - state.log_masses - jnp.log(scale)
        return (
            jnp.sum(jnp.where(state.pulses.active, terms, 0))
            + log_prob(self.priors.baseline, state.coefficients[0])
            + log_prob(self.priors.initial, state.coefficients[1])
        )

    def log_hyperprior(
        self, parameters: Parameters, moving: Collection[str] | None = None
    ) -> Scalar:
        """With `moving`, only the terms that those parameters enter."""
        total = log_probs(self.priors.independent, parameters, moving)
        if moving is None or {"median_mass", "half_life", "width", "error_sd"} & set(moving):
            unit = self.mass_unit(parameters)
            total += log_prob(self.priors.relative_mass, parameters["median_mass"] / unit)
            total -= jnp.log(unit)
        return total

    def mass_unit(self, parameters: Parameters) -> Scalar:
        fixed = self.priors.mass_unit
        return self.noise_mass(parameters) if fixed is None else jnp.asarray(fixed)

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
        ratio = priors.relative_mass.sample(next(keys))
        parameters["median_mass"] = ratio * self.mass_unit(parameters)
        pulses = priors.locations.sample(next(keys), slots, self.window, parameters)
        scatter = parameters["mass_spread"] * jax.random.normal(next(keys), (slots,))
        masses = jnp.where(pulses.active, parameters["median_mass"] * jnp.exp(scatter), 0)
        fixed = jnp.stack([priors.baseline.sample(next(keys)), priors.initial.sample(next(keys))])
        return State(parameters, pulses, jnp.concatenate([fixed, masses]))

    def sample_log_values(self, key: PRNGKeyArray, state: State) -> Float[Array, " samples"]:
        log_mean = jnp.log(concentration(state, self.samples.times))
        return assay.sample_log_values(key, log_mean, state.parameters["error_sd"])
