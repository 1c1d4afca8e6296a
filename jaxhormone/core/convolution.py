"""A Gaussian burst of secretion, and its convolution with first-order elimination."""

import math

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike

from jaxhormone.core.normal import scaled_tail


def decay_rate(half_life: ArrayLike) -> Array:
    return math.log(2) / jnp.asarray(half_life)


def gaussian_response(elapsed: ArrayLike, rate: ArrayLike, width: ArrayLike) -> Array:
    """What is left of a burst of unit mass and SD σ, t after its centre.

    It is exp(−λt + λ²σ²/2) Φ(t/σ − λσ), which as written is ∞ × 0 before the pulse. Here the
    exponential is folded into the normal tail, so neither value nor gradient overflows.
    """
    distance = jnp.divide(elapsed, width)
    decay = jnp.multiply(rate, width)
    z = distance - decay
    after = z > 0
    tail = jnp.exp(-0.5 * distance**2) * scaled_tail(z)
    whole = jnp.exp(-decay * (jnp.where(after, z, 0) + 0.5 * decay))
    return jnp.where(after, whole - tail, tail)
