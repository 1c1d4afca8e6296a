"""A Gibbs step on a random lattice, for one or two parameters whose density is cheap.

A lattice is laid with the current position at a uniformly chosen node, and a node is drawn by its
density. That is exact, needs no tuning, and is a few wide operations.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

NODES = 8
# For log parameters: from a posterior SD of a few percent to a prior's whole range.
FINEST_SPACING, COARSEST_SPACING = 0.07, 1.0


def kernel(
    key: PRNGKeyArray,
    position: Float[Array, " axes"],
    logdensity_fn: Callable[..., Scalar],
    scale: float = 1,
) -> Float[Array, " axes"]:
    """`logdensity_fn` takes one scalar per axis, so that what an axis shares is computed once."""
    size, dtype = position.shape[0], position.dtype
    uniforms = jax.random.uniform(key, (size, 3), dtype)
    spacing = FINEST_SPACING * (COARSEST_SPACING / FINEST_SPACING) ** uniforms[:, :1]
    offsets = jnp.arange(NODES, dtype=dtype)[None] - jnp.floor(uniforms[:, 1:2] * NODES)
    axes = position[:, None] + scale * spacing * offsets
    for axis in reversed(range(size)):
        logdensity_fn = jax.vmap(logdensity_fn, [0 if i == axis else None for i in range(size)])
    logdensity = logdensity_fn(*axes)
    logdensity = jnp.where(logdensity < jnp.inf, logdensity, -jnp.inf)
    weights = jnp.exp(logdensity - logdensity.max())
    chosen = []
    for axis in range(size):
        cumulative = jnp.cumsum(weights.reshape(NODES, -1).sum(axis=1))
        node = jnp.sum(cumulative < (1 - uniforms[axis, 2]) * cumulative[-1])
        weights = weights[node]
        chosen.append(axes[axis, node])
    return jnp.stack(chosen)
