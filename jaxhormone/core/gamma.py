"""The gamma function and NumPyro's distributions that need it, without JAX's library call.

That call would keep a CPU from compiling the code around it as one kernel.
"""

import math

import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import xlog1py, xlogy
from jaxtyping import Array, ArrayLike

STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
SHIFT = 8


def log_gamma(x: ArrayLike) -> Array:
    """Of a positive number, by Stirling's series at x + 8. Its error in float64 is about 1e-12."""
    x = jnp.asarray(x, jnp.result_type(x, float))
    shifted = x + SHIFT
    series = sum(term * (1 / shifted) ** (2 * i + 1) for i, term in enumerate(STIRLING))
    shares = math.prod((x + i) / shifted for i in range(SHIFT))
    leading = (x - 0.5) * jnp.log(shifted) - shifted + 0.5 * math.log(2 * math.pi)
    return leading + series - jnp.log(shares)


class Beta(dist.Beta):
    def log_prob(self, value: ArrayLike) -> Array:
        a, b = self.concentration1, self.concentration0
        scale = log_gamma(a + b) - log_gamma(a) - log_gamma(b)
        return xlogy(a - 1, value) + xlog1py(b - 1, jnp.negative(value)) + scale


class Gamma(dist.Gamma):
    def log_prob(self, value: ArrayLike) -> Array:
        shape, rate = self.concentration, self.rate
        return xlogy(shape - 1, value) - rate * value + shape * jnp.log(rate) - log_gamma(shape)


class InverseGamma(dist.InverseGamma):
    def log_prob(self, value: ArrayLike) -> Array:
        shape, rate = self.concentration, self.rate
        return shape * jnp.log(rate) - xlogy(shape + 1, value) - rate / value - log_gamma(shape)
