"""What one pulse does to the concentration: the shape of its burst, and its elimination.

Like every piece of a model, these must be pytrees, such as NamedTuples.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core.convolution import decay_rate, gaussian_response
from jaxhormone.core.locations import Parameters


class PulseShape(Protocol):
    """A burst of unit mass, centred at zero, whose SD is the parameter `width`."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        """Of any further parameters."""

    def response(self, elapsed: Array, rate: Scalar, parameters: Parameters) -> Array:
        """The burst convolved with exp(−rate × t), elementwise. `width` may be an array too."""


class Elimination(Protocol):
    """A sum of exponentials, whose mean residence time is the parameter `half_life` over ln 2."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        """Of any further parameters."""

    def phases(self, parameters: Parameters) -> Sequence[tuple[Scalar | float, Scalar]]:
        """Each phase's share and rate, the slowest last. The shares sum to one."""


def secretion(shape: PulseShape, elapsed: Array, parameters: Parameters) -> Array:
    """The burst itself, which is what the response gains plus what it loses."""
    rate = decay_rate(parameters["half_life"])
    level, slope = jax.jvp(
        lambda t: shape.response(t, rate, parameters), (elapsed,), (jnp.ones_like(elapsed),)
    )
    return jnp.maximum(slope + rate * level, 0)


class Gaussian(NamedTuple):
    """The symmetric burst of Carlson, Johnson and Brown (2009)."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def response(self, elapsed: Array, rate: Scalar, parameters: Parameters) -> Array:
        return gaussian_response(elapsed, rate, parameters["width"])


class Skewed(NamedTuple):
    """A Gaussian with an exponential tail, whose mean length is `skew` times the Gaussian's SD."""

    skew: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return self._asdict()

    def response(self, elapsed: Array, rate: Scalar, parameters: Parameters) -> Array:
        core = parameters["width"] / jnp.sqrt(1 + parameters["skew"] ** 2)
        fall = 1 / (core * parameters["skew"])
        # Equal rates would give 0 / 0.
        fall = jnp.where(jnp.abs(fall / rate - 1) < 0.01, 1.01 * rate, fall)
        slow, fast = (gaussian_response(elapsed + 1 / fall, x, core) for x in (rate, fall))
        return (slow - fast) * fall / (fall - rate)


class OnePhase(NamedTuple):
    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def phases(self, parameters: Parameters) -> Sequence[tuple[Scalar | float, Scalar]]:
        return [(1.0, decay_rate(parameters["half_life"]))]


class TwoPhases(NamedTuple):
    """A `fast_share` of each pulse leaves with `fast_ratio` times the half-life of the rest."""

    fast_share: Distribution
    fast_ratio: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return self._asdict()

    def phases(self, parameters: Parameters) -> Sequence[tuple[Scalar | float, Scalar]]:
        share, ratio = parameters["fast_share"], parameters["fast_ratio"]
        slow = decay_rate(parameters["half_life"]) * (1 - share + share * ratio)
        return [(share, slow / ratio), (1 - share, slow)]
