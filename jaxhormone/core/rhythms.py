"""What changes slowly over a record: the baseline, and the typical mass of a pulse.

Times are minutes from the first sample. A rhythm's phase is free, so they need no clock.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core.locations import Parameters

DAY = 1440.0


class Baseline(Protocol):
    """A constant plus curves, whose weights are normal with the parameter `drift` as their SD."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        """Of `drift`, in multiples of the series' mean, if there are any curves."""

    def curves(self, times: Float[Array, " n"], duration: Scalar) -> Float[Array, "curves n"]:
        """The model takes each one's mean off, so that the constant is the mean baseline."""


class MassRhythm(Protocol):
    @property
    def priors(self) -> Mapping[str, Distribution]: ...

    def log_factor(self, times: Array, parameters: Parameters) -> Array | float:
        """What pulses at these times add to the log of the median mass."""


def baseline_curves(baseline: Baseline, duration: Scalar, times: Array) -> Float[Array, "curves n"]:
    """Each with a mean of zero over the record."""
    grid = duration * (jnp.arange(32, dtype=times.dtype) + 0.5) / 32
    curves = baseline.curves(jnp.append(times, grid), duration)
    return curves[:, : len(times)] - curves[:, len(times) :].mean(axis=1, keepdims=True)


def _wave(times: Array, period: float) -> list[Array]:
    phase = times * (2 * math.pi / period)
    return [jnp.cos(phase), jnp.sin(phase)]


class Constant(NamedTuple):
    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def curves(self, times: Float[Array, " n"], duration: Scalar) -> Float[Array, "0 n"]:
        return jnp.zeros((0, len(times)), times.dtype)


class Drifting(NamedTuple):
    """A trend, a bend and a daily wave: the fewest terms that serve a record of any length.

    Under a day the trend is freer, or a staircase of small pulses would explain a steady rise.
    """

    drift: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return self._asdict()

    def curves(self, times: Float[Array, " n"], duration: Scalar) -> Float[Array, "4 n"]:
        place, freedom = 2 * times / duration - 1, 1 + 7 * jnp.maximum(1 - duration / DAY, 0)
        return jnp.stack([freedom * place, jnp.sqrt(freedom) * place**2, *_wave(times, DAY)])


class Circadian(NamedTuple):
    """Waves of 24 and 12 hours."""

    drift: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return self._asdict()

    def curves(self, times: Float[Array, " n"], duration: Scalar) -> Float[Array, "4 n"]:
        return jnp.stack([*_wave(times, DAY), *(x / 2 for x in _wave(times, DAY / 2))])


class Smooth(NamedTuple):
    """Cosines of 1, 2, ... half-waves over the record, with one of the `sizes` for each."""

    drift: Distribution
    sizes: Float[Array, " curves"] | np.ndarray

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {"drift": self.drift}

    def curves(self, times: Float[Array, " n"], duration: Scalar) -> Float[Array, "curves n"]:
        orders = jnp.arange(1, len(self.sizes) + 1, dtype=times.dtype)
        return self.sizes[:, None] * jnp.cos(math.pi * orders[:, None] * times[None] / duration)


class SteadyMass(NamedTuple):
    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def log_factor(self, times: Array, parameters: Parameters) -> float:
        return 0.0


class DailyMass(NamedTuple):
    """The log median mass follows a wave of 24 hours."""

    mass_cosine: Distribution
    mass_sine: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return self._asdict()

    def log_factor(self, times: Array, parameters: Parameters) -> Array:
        cosine, sine = _wave(times, DAY)
        return parameters["mass_cosine"] * cosine + parameters["mass_sine"] * sine
