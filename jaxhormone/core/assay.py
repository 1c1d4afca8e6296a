"""Log-normal assay error, with values censored below a limit."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.core.indexing import take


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


class Simultaneous(NamedTuple):
    """For each sample of one series, the `position` of another's taken with it, if `paired`."""

    position: Int[Array, " samples"]
    paired: Bool[Array, " samples"]


def residuals(
    samples: Samples, log_mean: Float[Array, " samples"], error_sd: Scalar
) -> Float[Array, " samples"]:
    return (samples.log_values - log_mean) / error_sd


def log_error(residual: Array, sd: Array, censored: Array | None) -> Array:
    """A normal log density, or where censored the log probability of lying below the limit."""
    terms = -0.5 * residual**2 - jnp.log(sd * math.sqrt(2 * math.pi))
    return terms if censored is None else jnp.where(censored, log_ndtr(residual), terms)


def log_likelihood(
    samples: Samples, log_mean: Float[Array, " samples"], error_sd: Scalar
) -> Float[Array, " samples"]:
    """Of each sample."""
    terms = log_error(residuals(samples, log_mean, error_sd), error_sd, samples.censored)
    return jnp.where(samples.present, terms, 0)


def log_copula(first: Array, second: Array, correlation: Scalar) -> Array:
    """What correlating two standard normals adds to their log density."""
    unshared = 1 - correlation**2
    crossed = correlation * (2 * first * second - correlation * (first**2 + second**2))
    return 0.5 * (crossed / unshared - jnp.log(unshared))


def log_dependence(
    samples: tuple[Samples, Samples],
    residuals: tuple[Array, Array],
    simultaneous: Simultaneous,
    correlation: Scalar,
) -> Scalar:
    """What correlated errors add to two series' log likelihoods.

    Where both samples of a moment are censored, their errors are taken as independent.
    """
    first, second = residuals[0], take(residuals[1], simultaneous.position)
    terms = log_copula(first, second, correlation)
    if samples[0].censored is not None or samples[1].censored is not None:
        has_first, has_second = samples[0].measured, samples[1].measured[simultaneous.position]
        limit, known = jnp.where(has_first, second, first), jnp.where(has_first, first, second)
        given = (limit - correlation * known) / jnp.sqrt(1 - correlation**2)
        censored = jnp.where(has_first | has_second, log_ndtr(given) - log_ndtr(limit), 0)
        terms = jnp.where(has_first & has_second, terms, censored)
    return jnp.sum(jnp.where(simultaneous.paired, terms, 0))


def sample_log_values(key: PRNGKeyArray, log_mean: Array, error_sd: Array) -> Array:
    return log_mean + error_sd * jax.random.normal(key, log_mean.shape, log_mean.dtype)
