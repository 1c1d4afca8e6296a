"""A particle filter for any model that is given as two functions of one particle.

It is vectorised over particles, and `jax.vmap` extends that to chains and subjects.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.core.mapping import cumulate, unfused

State = Any
Move = Any
Input = Any


class StateSpaceModel(NamedTuple):
    """States, moves and inputs are pytrees. A step's input holds its observation.

    - `propose(state, uniforms, input)` turns `uniforms` numbers in [0, 1) into a move.
    - `advance(state, move, input)` gives the next state and its log weight: the density of the move
      and the observation, over the density of proposing that move. If moves are proposed from the
      model itself, that is the observation's log likelihood.
    """

    initial: State
    propose: Callable[[State, Float[Array, " uniforms"], Input], Move]
    advance: Callable[[State, Move, Input], tuple[State, Scalar]]
    uniforms: int = 1


class Cloud(NamedTuple):
    """The weights sum to the estimate of the likelihood so far."""

    states: State
    log_weights: Float[Array, " particles"]


class Filtered(NamedTuple):
    """The particles after each step, the moves that made them, and whose children they are."""

    clouds: Cloud
    moves: Move
    ancestors: Int[Array, "steps particles"]

    @property
    def log_likelihood(self) -> Scalar:
        """The log of an unbiased estimate."""
        return jax.nn.logsumexp(self.clouds.log_weights[-1])

    def draw(self, key: PRNGKeyArray) -> Move:
        """The moves of one lineage, chosen by its final weight."""
        last = jax.random.categorical(key, self.clouds.log_weights[-1]).astype(self.ancestors.dtype)
        _, lineage = jax.lax.scan(lambda i, row: (row[i], i), last, self.ancestors, reverse=True)
        return jax.tree.map(lambda x: x[jnp.arange(len(lineage)), lineage], self.moves)


def first_cloud(model: StateSpaceModel, particles: int) -> Cloud:
    states = jax.tree.map(lambda x: jnp.broadcast_to(x, (particles, *jnp.shape(x))), model.initial)
    return Cloud(states, jnp.full(particles, -math.log(particles)))


def search(cumulative: Float[Array, "... cells"], positions: Array, row: Array | int = 0) -> Array:
    """The cell of that row in which each position falls. Twice as fast as `searchsorted`."""
    flat, cells = unfused(cumulative.ravel()), cumulative.shape[-1]
    found = jnp.zeros(positions.shape, jnp.int32)
    for bit in reversed(range((cells - 1).bit_length())):
        tried = found + 2**bit
        edge = flat.at[row * cells + tried - 1].get(mode="clip", wrap_negative_indices=False)
        passed = (tried < cells) & (edge <= positions)
        found = unfused(jnp.where(passed, tried, found))
    return found


class Shares(NamedTuple):
    """Each particle's expected number of children, and the log weight that a child inherits."""

    children: Float[Array, " particles"]
    cumulative: Float[Array, " particles"]
    log_inheritance: Float[Array, " particles"]

    @classmethod
    def of(cls, cloud: Cloud, exponent: float) -> Shares:
        tempered = exponent * jnp.maximum(cloud.log_weights - cloud.log_weights.max(), -80)
        weights = jnp.exp(tempered)
        scale = len(weights) / weights.sum()
        inheritance = cloud.log_weights - tempered - jnp.log(scale)
        return cls(weights * scale, cumulate(weights) * scale, inheritance)

    def ancestors(self, offset: Scalar) -> Int[Array, " particles"]:
        """Systematic resampling."""
        return search(self.cumulative, offset + jnp.arange(len(self.children), dtype=offset.dtype))


def extend(
    model: StateSpaceModel,
    cloud: Cloud,
    shares: Shares,
    ancestors: Int[Array, " particles"],
    uniforms: Float[Array, "particles uniforms"],
    step_input: Input,
    amend: Callable[[Move], Move] = lambda moves: moves,
) -> Filtered:
    """One step. `amend` may replace proposed moves."""
    states, inherited = unfused(
        jax.tree.map(lambda x: x[ancestors], (cloud.states, shares.log_inheritance))
    )
    moves = amend(jax.vmap(model.propose, (0, 0, None))(states, uniforms, step_input))
    states, gained = jax.vmap(model.advance, (0, 0, None))(states, moves, step_input)
    return Filtered(Cloud(states, inherited + gained), moves, ancestors)


def run(
    key: PRNGKeyArray, model: StateSpaceModel, inputs: Input, particles: int, exponent: float = 1.0
) -> Filtered:
    """Filter along the first axis of `inputs`.

    Particles are resampled by their weights to the power `exponent`, and keep the rest as weight.
    Below 1, an explanation that only later observations support survives more often.
    """
    steps = len(jax.tree.leaves(inputs)[0])
    offset_key, move_key = jax.random.split(key)
    offsets = jax.random.uniform(offset_key, (steps,))
    uniforms = jax.random.uniform(move_key, (steps, particles, model.uniforms))

    def step(cloud: Cloud, given: tuple[Scalar, Array, Input]) -> tuple[Cloud, Filtered]:
        shares = Shares.of(cloud, exponent)
        filtered = extend(model, cloud, shares, shares.ancestors(given[0]), *given[1:])
        return filtered.clouds, filtered

    return jax.lax.scan(step, first_cloud(model, particles), (offsets, uniforms, inputs))[1]
