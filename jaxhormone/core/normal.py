"""The normal distribution's tails, at a fraction of the cost of JAX's."""

import functools
import math

import jax.numpy as jnp
import numpy as np
import scipy.special
from jaxtyping import Array


@functools.cache
def _erfcx_coefficients(degree: int) -> list[float]:
    chebyshev = np.polynomial.chebyshev
    u = chebyshev.chebpts1(degree + 1)
    smooth = scipy.special.erfcx(3 * (1 - u) / (1 + u)) / (1 + u)
    return chebyshev.cheb2poly(chebyshev.chebfit(u, smooth, degree))[::-1].tolist()


def scaled_tail(z: Array) -> Array:
    """exp(z²/2) Φ(−|z|), by a polynomial for erfcx(x) in (3 − x) / (3 + x).

    JAX's own erfcx costs two more exponentials.
    """
    # `abs` would have the wrong slope at z = 0.
    scale = 6 / (3 + jnp.where(z > 0, z, -z) / math.sqrt(2))
    leading, *rest = _erfcx_coefficients(24 if z.dtype == jnp.float64 else 10)
    total = jnp.full_like(scale, leading)
    for coefficient in rest:
        total = total * (scale - 1) + coefficient
    return 0.5 * scale * total


def log_ndtr(z: Array) -> Array:
    """log Φ(z)."""
    scaled, exponent = scaled_tail(z), -0.5 * z**2
    upper = scaled * jnp.exp(exponent)
    # One logarithm serves both sides, but for where 1 − upper would lose the digits.
    direct = jnp.log(jnp.where(z > 0, 1 - upper, scaled)) + jnp.where(z > 0, 0, exponent)
    is_far = (z > 0) & (upper**2 < jnp.finfo(z.dtype).eps ** (2 / 3))
    return jnp.where(is_far, -upper * (1 + upper / 2), direct)
