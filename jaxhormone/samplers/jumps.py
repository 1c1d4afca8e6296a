"""Proposals for the times of a point process. Each replaces a run of neighbouring points."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Scalar

from jaxhormone.core.indexing import take
from jaxhormone.core.locations import Points, Window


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
    split_scale: Scalar

    @property
    def middles(self) -> Float[Array, " bins"]:
        bins = len(self.birth_weights)
        places = (jnp.arange(bins, dtype=self.birth_weights.dtype) + 0.5) / bins
        return self.window.start + self.window.length * places

    def aimed(self, weights: Float[Array, " bins"]) -> "Tuning":
        """With births in proportion to the weights."""
        shares = weights / weights.sum()
        return self._replace(birth_weights=shares, birth_cumulative=jnp.cumsum(shares))

    def bin(self, time: Array) -> Array:
        bins = self.birth_weights.shape[0]
        index = (time - self.window.start) / self.window.length * bins
        return jnp.clip(index.astype(jnp.int32), 0, bins - 1)


UNIFORMS = 4
Proposal = Callable[[Float[Array, " 4"], Points, Tuning], Jump]


def pick(uniform: Scalar, choices: Array) -> Int[Array, ""]:
    return jnp.maximum(jnp.minimum((uniform * choices).astype(jnp.int32), choices - 1), 0)


def pick_by(uniform: Scalar, weights: Float[Array, " choices"]) -> tuple[Int[Array, ""], Scalar]:
    """Also gives the sum of the weights."""
    index = jnp.arange(len(weights))
    # A CPU's `cumsum` is many times slower than this product.
    cumulative = weights @ (index[:, None] <= index[None]).astype(weights.dtype)
    return jnp.sum(cumulative < uniform * cumulative[-1], dtype=jnp.int32), cumulative[-1]


def shift(uniforms: Float[Array, " 4"], points: Points, tuning: Tuning) -> Jump:
    """Move one point, by a Cauchy step: sharp and vague points both get steps of their size."""
    # The points at either end are the vaguest, so they are picked more often.
    leaning = uniforms[0] * (0.4 + uniforms[0] * (1.8 - 1.2 * uniforms[0]))
    position = pick(leaning, points.count)
    time = points.times[position] + tuning.shift_scale * jnp.tan(math.pi * (uniforms[1] - 0.5))
    some = points.count > 0
    one = some.astype(jnp.int32)
    return Jump(position, one, one, time[None], jnp.where(some, 0, -jnp.inf), time)


def birth_or_death(uniforms: Float[Array, " 4"], points: Points, tuning: Tuning) -> Jump:
    """Add a point at a time drawn by `birth_weights`, or remove one that is chosen by them."""
    is_birth = uniforms[0] < 0.5
    weights = tuning.birth_weights
    bin_width = tuning.window.length / weights.shape[0]
    born_bin = jnp.sum(tuning.birth_cumulative[:-1] <= uniforms[1])
    born = tuning.window.start + (born_bin + uniforms[2]) * bin_width
    dying, total = pick_by(uniforms[1], points.active * take(weights, tuning.bin(points.times)))
    time = jnp.where(is_birth, born, points.times[dying])
    log_ratio = jnp.log((total + is_birth * weights[born_bin]) / bin_width)
    return Jump(
        position=jnp.where(is_birth, jnp.sum(points.active & (points.times < born)), dying),
        removed=(~is_birth & (points.count > 0)).astype(jnp.int32),
        added=is_birth.astype(jnp.int32),
        times=time[None],
        log_ratio=jnp.where(is_birth, -log_ratio, log_ratio),
        site=time,
    )


def split_or_merge(uniforms: Float[Array, " 4"], points: Points, tuning: Tuning) -> Jump:
    """Replace a point by two around it, a log-logistic gap apart, or two neighbours by one.

    Neighbours are chosen by that density of their gap, so it cancels. The map from
    (time, fraction, gap) to (left, right, fraction) has a unit Jacobian.
    """

    def density(gap: Array) -> Array:
        relative = jnp.abs(gap) / tuning.split_scale
        return 2 * relative / tuning.split_scale / (1 + relative**2) ** 2

    is_split, fraction = uniforms[0] < 0.5, uniforms[2]
    choices = jnp.where(is_split, points.count, points.count - 1)
    drawn_gap = tuning.split_scale * jnp.sqrt(uniforms[3] / (1 - uniforms[3]))
    parted, lengths = pick(uniforms[1], choices), jnp.diff(points.times)
    offset = jnp.arange(len(lengths), dtype=jnp.int32) - parted
    taken = jnp.where(offset == -1, fraction, jnp.where(offset == 0, 1 - fraction, 0))
    lengths -= is_split * taken * drawn_gap
    joined, total = pick_by(uniforms[1], points.active[1:] * density(lengths))
    position = jnp.where(is_split, parted, joined)
    here, gap = points.times[position], jnp.where(is_split, drawn_gap, lengths[joined])
    first = jnp.where(is_split, here - fraction * gap, here + fraction * gap)
    log_density = jnp.log((total + is_split * density(gap)) / choices)
    possible = choices > 0
    return Jump(
        position=position,
        removed=jnp.where(is_split, 1, 2).astype(jnp.int32) * possible,
        added=jnp.where(is_split, 2, 1).astype(jnp.int32) * possible,
        times=jnp.stack([first, first + gap]),
        log_ratio=jnp.where(possible, jnp.where(is_split, -log_density, log_density), -jnp.inf),
        site=here,
    )
