"""The simplified manifold MALA (Girolami and Calderhead 2011)."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxhormone.samplers.metropolis import accept


class Geometry(NamedTuple):
    """At one position. The metric must be positive definite."""

    logdensity: Scalar
    gradient: Float[Array, " size"]
    metric: Float[Array, "size size"]


def kernel(
    key: PRNGKeyArray,
    position: Float[Array, " size"],
    geometry_fn: Callable[[Array], Geometry],
    step_size: Scalar,
) -> tuple[Float[Array, " size"], Scalar]:
    """One step, and the probability with which it was accepted."""
    noise_key, accept_key = jax.random.split(key)
    noise = jax.random.normal(noise_key, position.shape, position.dtype)

    def leave(origin: Array, _: None) -> tuple[Array, tuple[Array, ...]]:
        logdensity, gradient, metric = geometry_fn(origin)
        root = jnp.linalg.cholesky(metric)
        centre = origin + step_size**2 / 2 * cho_solve((root, True), gradient)
        end = centre + step_size * solve_triangular(root, noise, lower=True, trans=1)
        return end, (origin, centre, root, logdensity + jnp.log(jnp.diag(root)).sum())

    # A loop, so that the geometry compiles once for both ends.
    _, (ends, centres, roots, heights) = jax.lax.scan(leave, position, length=2)
    back = (position - centres[1]) @ roots[1] / step_size
    log_ratio = heights[1] - heights[0] + (noise @ noise - back @ back) / 2
    return accept(jax.random.uniform(accept_key), log_ratio, ends[1], position)
