"""Log-normal assay error, with values censored below a limit."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar


class Samples(NamedTuple):
    """One series, padded to a fixed length with valid numbers.

    A censored sample holds its limit in `log_values`. `censored` is None where no sample is,
    which leaves the normal CDF out of the compiled code.
    """

    times: Float[Array, " samples"]
    log_values: Float[Array, " samples"]
    present: Bool[Array, " samples"]
    censored: Bool[Array, " samples"] | None = None

    @property
    def measured(self) -> Bool[Array, " samples"]:
        return self.present if self.censored is None else self.present & ~self.censored


def log_likelihood(
    samples: Samples, log_mean: Float[Array, " samples"], error_sd: Scalar
) -> Float[Array, " samples"]:
    """Each sample's log density, or its log probability of lying below its limit."""
    residual = (samples.log_values - log_mean) / error_sd
    terms = -0.5 * residual**2 - jnp.log(error_sd * math.sqrt(2 * math.pi))
    if samples.censored is not None:
        terms = jnp.where(samples.censored, log_ndtr(residual), terms)
    return jnp.where(samples.present, terms, 0)


def sample_log_values(key: PRNGKeyArray, log_mean: Array, error_sd: Array) -> Array:
    return log_mean + error_sd * jax.random.normal(key, log_mean.shape, log_mean.dtype)
