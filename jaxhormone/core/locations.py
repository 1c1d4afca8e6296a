"""Priors on where pulses lie: point processes on a window.

Each density is that of the count and the sorted times together.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax.scipy.special import xlogy
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core.gamma import log_gamma
from jaxhormone.core.mapping import unfused
from jaxhormone.core.normal import log_ndtr

Parameters = Mapping[str, Scalar]


class Window(NamedTuple):
    start: Scalar
    end: Scalar

    @property
    def length(self) -> Scalar:
        return self.end - self.start


class Points(NamedTuple):
    """The first `count` slots hold increasing times; the rest hold any finite numbers."""

    times: Float[Array, " slots"]
    count: Int[Array, ""]  # type: ignore[assignment]  # It hides `tuple.count`.

    @property
    def active(self) -> Bool[Array, " slots"]:
        return jnp.arange(self.times.shape[0]) < self.count

    @property
    def borders(self) -> Float[Array, " slots-1"]:
        """Halfway between neighbours, and infinite after the last."""
        return jnp.where(self.active[1:], (self.times[:-1] + self.times[1:]) / 2, jnp.inf)

    def nearest(self, times: Float[Array, " n"]) -> Int[Array, " n"]:
        """The slot of the point nearest to each time, or 0 if there are no points."""
        return jnp.sum(self.borders[:, None] < times[None, :], axis=0, dtype=jnp.int32)

    def are_nearest(self, times: Float[Array, " slots"]) -> Bool[Array, " slots"]:
        """Whether each point is the nearest to the time in its slot."""
        edges = unfused(jnp.pad(self.borders, 1, constant_values=(-jnp.inf, jnp.inf)))
        return self.active & (edges[:-1] < times) & (times <= edges[1:])


class LocationPrior(Protocol):
    """A point process. It must be a pytree, such as a NamedTuple."""

    @property
    def priors(self) -> Mapping[str, Distribution]:
        """The priors of the positive parameters that are learned from each series.

        Call a mean time between points "interval": samplers then move it along with the count.
        """

    def log_density(self, points: Points, window: Window, parameters: Parameters) -> Scalar:
        """Up to a constant that depends on neither `points` nor `parameters`."""

    def sample(
        self, key: PRNGKeyArray, slots: int, window: Window, parameters: Parameters
    ) -> Points:
        """A draw, exact unless it fills all the slots."""


def gaps(points: Points, window: Window) -> Float[Array, " slots+1"]:
    """The `count + 1` lengths into which the points cut the window, padded with ones."""
    index = jnp.arange(points.times.shape[0] + 1)
    right = jnp.where(index < points.count, jnp.append(points.times, window.end), window.end)
    return jnp.where(index <= points.count, right - jnp.append(window.start, points.times), 1)


class Renewal(NamedTuple):
    """Independent log-normal intervals, in a steady state when the window opens.

    Both the mean `interval` and the `irregularity` (the SD of log intervals) are learned.
    """

    interval: Distribution
    irregularity: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {"interval": self.interval, "irregularity": self.irregularity}

    def log_density(self, points: Points, window: Window, parameters: Parameters) -> Scalar:
        mean, spread = parameters["interval"], parameters["irregularity"]
        log_gaps = jnp.log(jnp.maximum(gaps(points, window), 1e-30))
        log_median = jnp.log(mean) - spread**2 / 2
        index, number = jnp.arange(log_gaps.shape[0]), jnp.maximum(points.count - 1, 0)
        # Sums that no parameter enters serve a whole lattice. Centred, they lose no digits.
        centre = jnp.log(window.length / (points.count + 1))
        centred = jnp.where((index > 0) & (index < points.count), log_gaps - centre, 0)
        total, offset = centred.sum(), centre - log_median
        squares = jnp.sum(centred**2) + offset * (2 * total + number * offset)
        log_scale = centre + jnp.log(spread * math.sqrt(2 * math.pi))
        inner = -squares / (2 * spread**2) - total - number * log_scale
        # The window cuts the first and the last interval, so they are only known to be longer.
        z = (log_median - jnp.stack([log_gaps[0], log_gaps[points.count]])) / spread
        # An empty window lies inside one interval: E[(interval − length)⁺] / mean.
        is_empty = points.count == 0
        first, last = log_ndtr(z[0]), log_ndtr(z[1] + is_empty * spread)
        excess = window.length / mean * jnp.exp(jnp.where(is_empty, first - last, -jnp.inf))
        return last + jnp.where(is_empty, jnp.log(1 - excess), first + inner - jnp.log(mean))

    def sample(
        self, key: PRNGKeyArray, slots: int, window: Window, parameters: Parameters
    ) -> Points:
        mean, spread = parameters["interval"], parameters["irregularity"]
        interval_key, phase_key = jax.random.split(key)
        intervals = mean * jnp.exp(
            spread * jax.random.normal(interval_key, (slots,)) - spread**2 / 2
        )
        # The window opens at a uniform point of an interval, which is picked by its length.
        first = intervals[0] * jnp.exp(spread**2) * jax.random.uniform(phase_key)
        times = window.start + jnp.cumsum(intervals.at[0].set(first))
        return Points(jnp.minimum(times, window.end), jnp.sum(times < window.end))


def _poisson_points(key: PRNGKeyArray, slots: int, window: Window, interval: ArrayLike) -> Points:
    times = window.start + interval * jax.random.exponential(key, (slots,)).cumsum()
    return Points(jnp.minimum(times, window.end), jnp.sum(times < window.end))


class Poisson(NamedTuple):
    """Points at random, with a mean `interval` that is learned."""

    interval: Distribution

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {"interval": self.interval}

    def log_density(self, points: Points, window: Window, parameters: Parameters) -> Scalar:
        mean = parameters["interval"]
        return -points.count * jnp.log(mean) - window.length / mean

    def sample(
        self, key: PRNGKeyArray, slots: int, window: Window, parameters: Parameters
    ) -> Points:
        return _poisson_points(key, slots, window, parameters["interval"])


class OrderStatistics(NamedTuple):
    """Carlson, Johnson and Brown (2009): every third of 3k + 2 sorted uniform times.

    The count k is Poisson, with one pulse per `interval` on average.
    """

    interval: float

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def log_density(self, points: Points, window: Window, parameters: Parameters) -> Scalar:
        count = points.count.astype(points.times.dtype)
        return (
            2 * jnp.sum(jnp.log(gaps(points, window)))
            + log_gamma(3 * count + 3)
            - log_gamma(count + 1)
            - count * jnp.log(2 * window.length**2 * self.interval)
        )

    def sample(
        self, key: PRNGKeyArray, slots: int, window: Window, parameters: Parameters
    ) -> Points:
        count_key, gap_key = jax.random.split(key)
        count = jnp.minimum(jax.random.poisson(count_key, window.length / self.interval), slots)
        edges = jnp.cumsum(jax.random.gamma(gap_key, 3.0, (slots + 1,)))
        return Points(window.start + window.length * edges[:-1] / edges[count], count)


class Strauss(NamedTuple):
    """A Poisson process of one pulse per `interval`, thinned where pulses crowd.

    Each pair closer than `radius` multiplies the density by `penalty`; 0 forbids such pairs.
    """

    interval: float
    radius: float
    penalty: float = 0.0

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {}

    def _log_penalty(self, points: Points) -> Scalar:
        close = points.times[None, :] - points.times[:, None] < self.radius
        pairs = jnp.sum(jnp.triu(close & points.active[None, :], 1))
        return xlogy(pairs.astype(points.times.dtype), self.penalty)

    def log_density(self, points: Points, window: Window, parameters: Parameters) -> Scalar:
        return self._log_penalty(points) - points.count * jnp.log(self.interval)

    def sample(
        self, key: PRNGKeyArray, slots: int, window: Window, parameters: Parameters
    ) -> Points:
        """By rejection, which is slow where a Poisson process would have many close pairs."""

        def attempt(key: PRNGKeyArray) -> tuple[PRNGKeyArray, Points, Array]:
            key, gap_key, accept_key = jax.random.split(key, 3)
            points = _poisson_points(gap_key, slots, window, self.interval)
            return key, points, -jax.random.exponential(accept_key) < self._log_penalty(points)

        return jax.lax.while_loop(lambda s: ~s[2], lambda s: attempt(s[0]), attempt(key))[1]
