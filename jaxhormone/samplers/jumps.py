"""Proposals for the times of a point process. Each replaces a run of neighbouring points."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Scalar

from jaxhormone.core.indexing import take
from jaxhormone.core.locations import Points, Window
from jaxhormone.core.mapping import cumulate, unfused


class Jump(NamedTuple):
    """Replace `removed` points from index `position` on by the first `added` of `times`.

    `log_ratio` is that of the reverse proposal's density to this one's: −∞ if there is no such
    move. `site` is where on the time axis the move acts.
    """

    position: Int[Array, ""]
    removed: Int[Array, ""]
    added: Int[Array, ""]
    times: Float[Array, " width"]
    log_ratio: Scalar
    site: Scalar


class Tuning(NamedTuple):
    """`birth_weights` sum to one over equal bins of the window; `birth_cumulative` adds them up."""

    window: Window
    birth_weights: Float[Array, " bins"]
    birth_cumulative: Float[Array, " bins"]
    shift_scale: Scalar
    far_scale: Scalar

    @property
    def middles(self) -> Float[Array, " bins"]:
        bins = len(self.birth_weights)
        places = (jnp.arange(bins, dtype=self.birth_weights.dtype) + 0.5) / bins
        return self.window.start + self.window.length * places

    def aimed(self, weights: Float[Array, " bins"]) -> Tuning:
        """With births in proportion to the weights."""
        shares = weights / weights.sum()
        return self._replace(birth_weights=shares, birth_cumulative=jnp.cumsum(shares))

    def bin(self, time: Array) -> Array:
        bins = self.birth_weights.shape[0]
        index = (time - self.window.start) / self.window.length * bins
        return jnp.clip(index.astype(jnp.int32), 0, bins - 1)

    def density(self, times: Array) -> Array:
        """Of births."""
        weights = self.birth_weights
        return take(weights, self.bin(times)) * (len(weights) / self.window.length)

    def birth(self, uniforms: Float[Array, " 2"]) -> Scalar:
        place = jnp.sum(self.birth_cumulative[:-1] <= uniforms[0]) + uniforms[1]
        return self.window.start + place * (self.window.length / len(self.birth_weights))


UNIFORMS = 4
FAR_SHIFTS = 0.2
"""The share that span a few samples: a stray can give a point two places with none between."""
Proposal = Callable[[Float[Array, " 4"], Points, Tuning], Jump]


def pick(uniform: Scalar, choices: Array) -> Int[Array, ""]:
    return jnp.maximum(jnp.minimum((uniform * choices).astype(jnp.int32), choices - 1), 0)


def pick_by(uniform: Scalar, weights: Float[Array, " choices"]) -> tuple[Int[Array, ""], Scalar]:
    """Also gives the sum of the weights."""
    cumulative = cumulate(weights)
    return jnp.sum(cumulative < uniform * cumulative[-1], dtype=jnp.int32), cumulative[-1]


def far_step(uniforms: Float[Array, " 2"], tuning: Tuning) -> Scalar:
    """Log-logistic, either way."""
    size = tuning.far_scale * jnp.sqrt(uniforms[1] / (1 - uniforms[1]))
    return jnp.where(uniforms[0] < 0.5, size, -size)


def shift(uniforms: Float[Array, " 4"], points: Points, tuning: Tuning) -> Jump:
    """Move one point, by a Cauchy step: sharp and vague points both get steps of their size."""
    # The points at either end are the vaguest, so they are picked more often.
    leaning = uniforms[0] * (0.4 + uniforms[0] * (1.8 - 1.2 * uniforms[0]))
    position = pick(leaning, points.count)
    near = tuning.shift_scale * jnp.tan(math.pi * (uniforms[1] - 0.5))
    step = jnp.where(uniforms[2] < FAR_SHIFTS, far_step(uniforms[1::2], tuning), near)
    time = points.times[position] + step
    some = points.count > 0
    one = some.astype(jnp.int32)
    return Jump(position, one, one, time[None], jnp.where(some, 0, -jnp.inf), time)


def leap(uniforms: Float[Array, " 4"], points: Points, tuning: Tuning) -> Jump:
    """Move one point by about `far_scale`. It is chosen by `birth_weights`, which mark doubt."""
    weights = points.active * tuning.density(points.times)
    position, total = pick_by(uniforms[1], weights)
    time = points.times[position] + far_step(uniforms[2:], tuning)
    old, new, some = weights[position], tuning.density(time), points.count > 0
    log_ratio = jnp.where(some, jnp.log(new * total / (old * (total - old + new))), -jnp.inf)
    return Jump(
        position, some.astype(jnp.int32), some.astype(jnp.int32), time[None], log_ratio, time
    )


def birth_or_death(uniforms: Float[Array, " 4"], points: Points, tuning: Tuning) -> Jump:
    """Add a point at a time drawn by `birth_weights`, or remove one that is chosen by them."""
    is_birth, born = uniforms[0] < 0.5, tuning.birth(uniforms[1:3])
    dying, total = pick_by(uniforms[1], points.active * tuning.density(points.times))
    time = jnp.where(is_birth, born, points.times[dying])
    log_ratio = jnp.log(total + is_birth * tuning.density(born))
    return Jump(
        position=jnp.where(is_birth, jnp.sum(points.active & (points.times < born)), dying),
        removed=(~is_birth & (points.count > 0)).astype(jnp.int32),
        added=is_birth.astype(jnp.int32),
        times=time[None],
        log_ratio=jnp.where(is_birth, -log_ratio, log_ratio),
        site=time,
    )


def split_or_merge(uniforms: Float[Array, " 4"], points: Points, tuning: Tuning) -> Jump:
    """A birth that pushes the nearest point away, or two neighbours' merging into one between.

    The lone point divides the gap between the two at a fraction. That has one symmetric
    distribution for both moves, so its density cancels.
    """
    is_split, born, centred = uniforms[0] < 0.5, tuning.birth(uniforms[1:3]), 2 * uniforms[3] - 1
    fraction, parted = 0.5 + centred * (0.3 + 0.2 * centred**2), points.nearest(born[None])[0]
    pushed = born + (points.times[parted] - born) / fraction
    offset = jnp.arange(len(points.times), dtype=jnp.int32) - parted
    split = jnp.where(offset < 0, points.times, jnp.roll(points.times, 1))
    split = jnp.where(offset == 1, jnp.maximum(born, pushed), split)
    split = jnp.where(offset == 0, jnp.minimum(born, pushed), split)
    # The rest is a matter of the state that has both points.
    both = Points(unfused(jnp.where(is_split, split, points.times)), points.count + is_split)
    densities, lengths = tuning.density(both.times), jnp.abs(jnp.diff(both.times))
    weights = (densities[:-1] + densities[1:]) / (lengths + tuning.far_scale) ** 2
    joined, total = pick_by(uniforms[1], both.active[1:] * weights)
    position = jnp.where(is_split, parted, joined)
    before, left, right, after = (both.times[position + i] for i in (-1, 0, 1, 2))
    lone = jnp.where(is_split, points.times[parted], left + fraction * (right - left))
    # Either may have been born, if the lone point is the nearest to it.
    ways = ((position == 0) | (2 * left >= before + lone)) * densities[position] * (lone - left)
    is_last = position + 2 >= both.count
    ways += (is_last | (2 * right <= lone + after)) * densities[position + 1] * (right - lone)
    log_ratio = jnp.log(weights[position] * (right - left) / (total * ways))
    possible = both.count > 1
    return Jump(
        position=position,
        removed=jnp.where(is_split, 1, 2).astype(jnp.int32) * possible,
        added=jnp.where(is_split, 2, 1).astype(jnp.int32) * possible,
        times=jnp.stack([jnp.where(is_split, left, lone), right]),
        log_ratio=jnp.where(possible, jnp.where(is_split, log_ratio, -log_ratio), -jnp.inf),
        site=lone,
    )
