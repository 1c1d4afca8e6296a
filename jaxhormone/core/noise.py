"""Error models: the distribution of a sample's log about the log of the true concentration."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from numpyro.distributions import Distribution

from jaxhormone.core.locations import Parameters
from jaxhormone.core.normal import log_ndtr


class ErrorModel(Protocol):
    """Its methods are elementwise, and its scale is the parameter `error_sd`."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        """Of any further parameters."""

    def log_density(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array: ...

    def log_cdf(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        """For censored samples, and for the predictive checks."""

    def sample(self, key: PRNGKeyArray, log_mean: Array, parameters: Parameters) -> Array: ...

    def core(self, log_mean: Array, parameters: Parameters) -> tuple[Array | float, Array]:
        """The weight and the SD of a normal density that lies under this one.

        A pair's errors are correlated where both come from their cores.
        """


def log_normal_density(errors: Array, sd: Array | float) -> Array:
    return -0.5 * errors**2 * sd**-2 - jnp.log(sd * math.sqrt(2 * math.pi))


class Normal(NamedTuple):
    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def log_density(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        return log_normal_density(errors, parameters["error_sd"])

    def log_cdf(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        return log_ndtr(errors / parameters["error_sd"])

    def sample(self, key: PRNGKeyArray, log_mean: Array, parameters: Parameters) -> Array:
        return parameters["error_sd"] * jax.random.normal(key, log_mean.shape, log_mean.dtype)

    def core(self, log_mean: Array, parameters: Parameters) -> tuple[Array | float, Array]:
        return 1.0, parameters["error_sd"]


class Strays(NamedTuple):
    """Normal, but for a `share` of stray samples that have a further error of SD `size`."""

    share: float = 0.01
    size: float = 1.0

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def _sds(self, parameters: Parameters) -> tuple[Array, Array]:
        return parameters["error_sd"], jnp.sqrt(parameters["error_sd"] ** 2 + self.size**2)

    def log_density(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        usual, wide = self._sds(parameters)
        stray = log_normal_density(errors, wide) + jnp.log(self.share)
        # The odds peak at no error, so they cannot overflow. `logaddexp` costs twice as much.
        odds = jnp.exp(-0.5 * errors**2 * (usual**-2 - wide**-2)) * (wide / usual)
        return stray + jnp.log(1 + odds * (1 / self.share - 1))

    def log_cdf(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        usual, stray = (log_ndtr(errors / sd) for sd in self._sds(parameters))
        return jnp.logaddexp(usual + jnp.log1p(-self.share), stray + jnp.log(self.share))

    def sample(self, key: PRNGKeyArray, log_mean: Array, parameters: Parameters) -> Array:
        keys, (usual, wide) = jax.random.split(key), self._sds(parameters)
        sd = jnp.where(jax.random.bernoulli(keys[0], self.share, log_mean.shape), wide, usual)
        return sd * jax.random.normal(keys[1], log_mean.shape, log_mean.dtype)

    def core(self, log_mean: Array, parameters: Parameters) -> tuple[Array | float, Array]:
        return 1 - self.share, parameters["error_sd"]


class StudentT(NamedTuple):
    """With four degrees of freedom, for which the CDF has a closed form."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def log_density(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        scale = parameters["error_sd"]
        return jnp.log(3 / 8 / scale) - 2.5 * jnp.log(1 + (errors / scale) ** 2 / 4)

    def log_cdf(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        # With x = t / √(4 + t²) it is (1 + x)² (2 − x) / 4, and 1 + x = 2 sigmoid(angle).
        angle = 2 * jnp.arcsinh(errors / parameters["error_sd"] / 2)
        return 2 * jax.nn.log_sigmoid(angle) + jnp.log(3 - 2 * jax.nn.sigmoid(angle))

    def sample(self, key: PRNGKeyArray, log_mean: Array, parameters: Parameters) -> Array:
        return parameters["error_sd"] * jax.random.t(key, 4, log_mean.shape, log_mean.dtype)

    def core(self, log_mean: Array, parameters: Parameters) -> tuple[Array | float, Array]:
        # The density is at least 0.887 of the normal's, at t = ±1.
        return 0.88, parameters["error_sd"]


class Additive(NamedTuple):
    """A `proportional` error, widened at low concentrations as one of `additive_sd` would."""

    proportional: ErrorModel
    additive_sd: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {**self.proportional.priors, "additive_sd": self.additive_sd}

    def _widened(self, log_mean: Array, parameters: Parameters) -> Parameters:
        # A log-normal whose CV is c has a variance of log(1 + c²).
        added = jax.nn.softplus(2 * (jnp.log(parameters["additive_sd"]) - log_mean))
        return {**parameters, "error_sd": jnp.sqrt(parameters["error_sd"] ** 2 + added)}

    def log_density(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        return self.proportional.log_density(errors, log_mean, self._widened(log_mean, parameters))

    def log_cdf(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        return self.proportional.log_cdf(errors, log_mean, self._widened(log_mean, parameters))

    def sample(self, key: PRNGKeyArray, log_mean: Array, parameters: Parameters) -> Array:
        return self.proportional.sample(key, log_mean, self._widened(log_mean, parameters))

    def core(self, log_mean: Array, parameters: Parameters) -> tuple[Array | float, Array]:
        return self.proportional.core(log_mean, self._widened(log_mean, parameters))
