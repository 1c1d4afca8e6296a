"""The likelihood of samples, of one series or two, with values censored below a limit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.core.indexing import take
from jaxhormone.core.locations import Parameters
from jaxhormone.core.noise import ErrorModel, Normal, log_normal_density
from jaxhormone.core.normal import log_ndtr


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


def log_error(residual: Array, sd: Array, censored: Array | None) -> Array:
    """A normal log density, or where censored the log probability of lying below the limit."""
    terms = log_normal_density(residual, 1.0) - jnp.log(sd)
    return terms if censored is None else jnp.where(censored, log_ndtr(residual), terms)


def log_terms(
    samples: Samples, errors: Array, log_mean: Array, model: ErrorModel, parameters: Parameters
) -> Float[Array, " samples"]:
    """Each sample's log likelihood, if its value or limit lay `errors` above `log_mean`."""
    terms = model.log_density(errors, log_mean, parameters)
    if samples.censored is not None:
        terms = jnp.where(samples.censored, model.log_cdf(errors, log_mean, parameters), terms)
    return jnp.where(samples.present, terms, 0)


def log_likelihood(
    samples: Samples, log_mean: Float[Array, " samples"], model: ErrorModel, parameters: Parameters
) -> Float[Array, " samples"]:
    """Of each sample."""
    return log_terms(samples, samples.log_values - log_mean, log_mean, model, parameters)


class Residuals(NamedTuple):
    """Errors in SDs of their model's normal core, and the log probability that they came from it.

    That is None where they all did.
    """

    scores: Float[Array, " samples"]
    log_chances: Float[Array, " samples"] | None


def residuals(
    samples: Samples, log_mean: Float[Array, " samples"], model: ErrorModel, parameters: Parameters
) -> Residuals:
    weight, sd = model.core(log_mean, parameters)
    scores = (samples.log_values - log_mean) * (1 / sd)
    if isinstance(model, Normal):
        return Residuals(scores, None)
    core, whole = (
        log_likelihood(samples, log_mean, *x)
        for x in ((Normal(), {"error_sd": sd}), (model, parameters))
    )
    return Residuals(scores, jnp.log(weight) + core - whole)


def log_copula(first: Array, second: Array, correlation: Scalar) -> Array:
    """What correlating two standard normals adds to their log density."""
    unshared = 1 - correlation**2
    crossed = correlation * (2 * first * second - correlation * (first**2 + second**2))
    return 0.5 * (crossed * (1 / unshared) - jnp.log(unshared))


def log_dependence(
    samples: tuple[Samples, Samples],
    residuals: tuple[Residuals, Residuals],
    simultaneous: Simultaneous,
    correlation: Scalar,
) -> Scalar:
    """What correlated errors add to two series' log likelihoods.

    Where both samples of a moment are censored, their errors are taken as independent.
    """
    first, second = residuals[0].scores, take(residuals[1].scores, simultaneous.position)
    terms = log_copula(first, second, correlation)
    if samples[0].censored is not None or samples[1].censored is not None:
        has_first, has_second = samples[0].measured, samples[1].measured[simultaneous.position]
        limit, known = jnp.where(has_first, second, first), jnp.where(has_first, first, second)
        given = (limit - correlation * known) / jnp.sqrt(1 - correlation**2)
        censored = jnp.where(has_first | has_second, log_ndtr(given) - log_ndtr(limit), 0)
        terms = jnp.where(has_first & has_second, terms, censored)
    own, other = (x.log_chances for x in residuals)
    if own is not None or other is not None:
        both = 0 if own is None else own
        both = jnp.minimum(both + (0 if other is None else take(other, simultaneous.position)), 0)
        terms = jnp.log(1 - jnp.exp(both) + jnp.exp(both + terms) + 1e-30)
    return jnp.sum(jnp.where(simultaneous.paired, terms, 0))


def correlate(
    key: PRNGKeyArray,
    residuals: tuple[Residuals, Residuals],
    simultaneous: Simultaneous,
    correlation: Scalar,
) -> Float[Array, " samples"]:
    """The first series' scores, from those of independent errors."""
    first, second = residuals[0], jax.tree.map(lambda x: x[simultaneous.position], residuals[1])
    both = sum(x.log_chances for x in (first, second) if x.log_chances is not None)
    is_tied = simultaneous.paired & (-jax.random.exponential(key, first.scores.shape) <= both)
    tied = correlation * second.scores + jnp.sqrt(1 - correlation**2) * first.scores
    return jnp.where(is_tied, tied, first.scores)
