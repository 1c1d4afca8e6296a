"""The two hidden signals: an on-off Markov chain, and the autoregression behind basal secretion."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar

from jaxhormone.core.mapping import accumulate
from jaxhormone.models.generator.blocks import Blocks

MEMORY = 0.5
"""What the basal noise keeps of itself from one minute to the next."""


class Path(NamedTuple):
    """Past a block's own minutes, `on` repeats its last value and `noise` means nothing."""

    on: Bool[Array, "blocks width"]
    noise: Float[Array, "blocks width"]

    @property
    def basal(self) -> Float[Array, "blocks width"]:
        return jax.nn.sigmoid(self.noise)


class Switching(NamedTuple):
    """For each block, the probabilities of switching in a minute."""

    off: Float[Array, " blocks"]
    on: Float[Array, " blocks"]

    @classmethod
    def of(cls, tau_on: Array, tau_off: Array, blocks: Blocks) -> Switching:
        return cls(1 / tau_on[blocks.phase], 1 / tau_off[blocks.phase])

    def entry(self, blocks: Blocks) -> Float[Array, "blocks 2"]:
        """That a block's first minute is on, after a minute that was off and after one on."""
        stationary = (self.on / (self.on + self.off))[:, None]
        entry = jnp.where(blocks.opens[:, None], stationary, jnp.stack([self.on, 1 - self.off], 1))
        return jnp.where(blocks.minutes[:, :1], entry, 0.5)

    def log_steps(self) -> Float[Array, "blocks 4"]:
        """Of the four kinds of step, in the order of `kinds_of_step`."""
        stay, leave = jnp.log1p(-jnp.stack(self, 1)), jnp.log(jnp.stack(self, 1))
        return jnp.stack([stay[:, 1], leave[:, 1], leave[:, 0], stay[:, 0]], axis=1)


def kinds_of_step(on: Array | np.ndarray) -> Float[Array, "... steps 4"]:
    """One-hot: off to off, off to on, on to off, and on to on."""
    return ((2 * on[..., :-1] + on[..., 1:])[..., None] == np.arange(4)) * np.float32(1)


def count_steps(on: Bool[Array, "... width"], minutes: Array) -> Float[Array, "... 4"]:
    """Of each kind, within a block."""
    return jnp.sum(kinds_of_step(on) * minutes[..., 1:, None], axis=-2)


def log_bernoulli(outcome: Array, probability: Array) -> Array:
    return jnp.log(jnp.where(outcome, probability, 1 - probability))


def log_switching(switching: Switching, blocks: Blocks, on: Array) -> Scalar:
    entry = switching.entry(blocks)
    entry = jnp.where(jnp.roll(on[:, -1], 1), entry[:, 1], entry[:, 0])
    within = count_steps(on, blocks.minutes) * switching.log_steps()
    return log_bernoulli(on[:, 0], entry).sum() + within.sum()


def switch(uniforms: Array, first: Array | float, switching: Switching, minutes: Array) -> Array:
    """One block's on-off signal, whose first minute is on with the probability `first`."""
    on = [uniforms[0] < first]
    for minute in range(1, len(minutes)):
        flips = uniforms[minute] < jnp.where(on[-1], switching.off, switching.on)
        on.append(on[-1] ^ (flips & minutes[minute]))
    return jnp.stack(on)


def _reach(width: int) -> Array:
    return MEMORY ** jnp.arange(1, width + 1)


def drift(before: Array, shocks: Float[Array, "... width"]) -> Float[Array, "... width"]:
    """One block's basal noise, from its value in the minute before."""
    lags = np.arange(shocks.shape[-1]) - np.arange(shocks.shape[-1])[:, None]
    spread = np.triu(MEMORY ** np.abs(lags)).astype(shocks.dtype)
    return before[..., None] * _reach(shocks.shape[-1]) + shocks @ spread


def last(noise: Array, minutes: Array) -> Array:
    """The value in a block's last minute, or 0 if it has none."""
    is_last = jnp.arange(1, minutes.shape[-1] + 1) == minutes.sum(axis=-1, keepdims=True)
    return jnp.sum(jnp.where(is_last, noise, 0), axis=-1)


def shocks_of(noise: Array, before: Array) -> Float[Array, "blocks width"]:
    """The inverse of `drift`."""
    return noise - MEMORY * jnp.column_stack([before, noise[:, :-1]])


def log_noise(noise: Array, blocks: Blocks) -> Scalar:
    """Its prior density, up to a constant."""
    before = jnp.where(blocks.opens, 0, jnp.roll(last(noise, blocks.minutes), 1))
    return -jnp.sum(blocks.minutes * shocks_of(noise, before) ** 2) / 2


def draw_noise(key: PRNGKeyArray, blocks: Blocks, count: int) -> Float[Array, "count blocks width"]:
    """From the prior."""
    shocks = jax.random.normal(key, (count, *blocks.minutes.shape))
    own = last(drift(jnp.zeros(()), shocks), blocks.minutes)
    kept = last(_reach(shocks.shape[-1]), blocks.minutes)
    ends = accumulate(jnp.where(blocks.opens, 0, kept)[:, None], own.T)
    before = jnp.where(blocks.opens[:, None], 0, ends)
    return drift(before.T, shocks)


def draw_path(key: PRNGKeyArray, switching: Switching, blocks: Blocks) -> Path:
    """From the prior."""
    switch_key, noise_key = jax.random.split(key)

    def block(was_on: Array, given: tuple) -> tuple[Array, Array]:
        uniforms, entry, own, minutes = given
        on = switch(uniforms, jnp.where(was_on, entry[1], entry[0]), own, minutes)
        return on[-1], on

    uniforms = jax.random.uniform(switch_key, blocks.minutes.shape)
    given = uniforms, switching.entry(blocks), switching, blocks.minutes
    return Path(
        jax.lax.scan(block, jnp.array(False), given)[1], draw_noise(noise_key, blocks, 1)[0]
    )
