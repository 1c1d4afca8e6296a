"""A Gibbs step on a random lattice, for one or two parameters whose density is cheap.

A lattice is laid with the current position at a uniformly chosen node, and a node is drawn by its
density. That is exact, needs only a rough scale, and is a few wide operations.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.samplers.jumps import pick_by

NODES = 8
FINEST_SPACING, COARSEST_SPACING = 0.4, 2.4
"""In the SDs that the caller expects. A guess that is several times off still moves."""
TEETH, SPAN = 8, 8.0


class Comb(NamedTuple):
    """Values of a positive parameter, even on the log scale between two powers of `SPAN`.

    It is the same through any of its teeth. So a sampler stays exact if it sums its density over
    them, with these weights, and draws one of them afterwards.
    """

    teeth: Float[Array, " teeth"]
    log_weights: Float[Array, " teeth"]

    @classmethod
    def through(cls, value: Scalar, log_prior_fn: Callable[[Scalar], Scalar]) -> Comb:
        steps = jnp.arange(TEETH, dtype=value.dtype) / TEETH
        teeth = value * SPAN ** (steps - (jnp.log(value) / math.log(SPAN) % 1 + steps >= 1))
        return cls(teeth, jax.vmap(log_prior_fn)(teeth) + jnp.log(teeth))


def _weights(logdensity: Array) -> Array:
    logdensity = jnp.where(logdensity < jnp.inf, logdensity, -jnp.inf)
    return jnp.exp(logdensity - logdensity.max())


def draw(uniform: Scalar, logdensity: Float[Array, " nodes"]) -> Int[Array, ""]:
    return pick_by(1 - uniform, _weights(logdensity))[0]


def kernel(
    key: PRNGKeyArray,
    position: Float[Array, " axes"],
    logdensity_fn: Callable[..., Scalar],
    sds: Float[Array, " axes"],
) -> Float[Array, " axes"]:
    """`logdensity_fn` takes one scalar per axis, so that what an axis shares is computed once."""
    size, dtype = position.shape[0], position.dtype
    uniforms = jax.random.uniform(key, (size, 3), dtype)
    spacing = FINEST_SPACING * (COARSEST_SPACING / FINEST_SPACING) ** uniforms[:, :1]
    offsets = jnp.arange(NODES, dtype=dtype)[None] - jnp.floor(uniforms[:, 1:2] * NODES)
    axes = position[:, None] + sds[:, None] * spacing * offsets
    for axis in reversed(range(size)):
        logdensity_fn = jax.vmap(logdensity_fn, [0 if i == axis else None for i in range(size)])
    weights, chosen = _weights(logdensity_fn(*axes)), []
    for axis in range(size):
        node, _ = pick_by(1 - uniforms[axis, 2], weights.reshape(NODES, -1).sum(axis=1))
        weights = weights[node]
        chosen.append(axes[axis, node])
    return jnp.stack(chosen)
