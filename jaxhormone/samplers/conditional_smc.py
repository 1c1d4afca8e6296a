"""Conditional SMC with ancestor sampling (Lindsten, Jordan and Schön 2014)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, Scalar

from jaxhormone.core import particle_filter
from jaxhormone.core.particle_filter import (
    Cloud,
    Filtered,
    Input,
    Move,
    Shares,
    State,
    StateSpaceModel,
)


def run(
    key: PRNGKeyArray,
    model: StateSpaceModel,
    inputs: Input,
    reference: Move,
    log_future: Callable[[State, Array], Scalar],
    particles: int,
    exponent: float = 1.0,
    rivals: int | None = None,
) -> Filtered:
    """The particle filter, given that one lineage makes the moves `reference`.

    `log_future(state, step)` is the log density of the reference's moves and of the observations
    from `step` on, had they followed `state`, up to a constant. With `rivals`, the reference's
    ancestor competes with that many particles, drawn by weight, instead of with all. Either way the
    posterior is left exactly as it is, by `draw` and also by comparing `log_likelihood` with that
    of a plain filter at other parameters.
    """
    steps, keys = len(jax.tree.leaves(inputs)[0]), jax.random.split(key, 4)
    uniforms = jax.random.uniform(keys[0], (steps, particles, model.uniforms))
    picks = jax.random.uniform(keys[1], (steps, 1 + (rivals or 0)))
    gumbels = jax.random.gumbel(keys[2], (steps, particles if rivals is None else 1 + rivals))

    def choose_ancestor(cloud: Cloud, slot: Array, step: Array) -> Array:
        if rivals is None:
            candidates, scores = jnp.arange(particles, dtype=jnp.int32), cloud.log_weights
        else:
            total = Shares.of(cloud, 1.0).cumulative
            drawn = particle_filter.search(total, particles * picks[step, 1:])
            candidates, scores = jnp.append(drawn, slot), jnp.zeros(1 + rivals)
        states = jax.tree.map(lambda x: x[candidates], cloud.states)
        scores += jax.vmap(log_future, (0, None))(states, step)
        return candidates[jnp.argmax(scores + gumbels[step])]

    def advance(carry: tuple[Cloud, Array], given: tuple) -> tuple[tuple[Cloud, Array], Filtered]:
        (cloud, slot), (step, own_uniforms, step_input, move) = carry, given
        ancestor, shares = choose_ancestor(cloud, slot, step), Shares.of(cloud, exponent)
        # Given that it has this child, a point of the comb is uniform over the ancestor's share.
        point = shares.cumulative[ancestor] - picks[step, 0] * shares.children[ancestor]
        slot = jnp.clip(jnp.floor(point), 0, particles - 1).astype(jnp.int32)
        is_reference = jnp.arange(particles) == slot
        ancestors = jnp.where(is_reference, ancestor, shares.ancestors(point - slot))

        def amend(moves: Move) -> Move:
            pick = jax.vmap(jnp.where, (0, None, 0))
            return jax.tree.map(lambda own, others: pick(is_reference, own, others), move, moves)

        filtered = particle_filter.extend(
            model, cloud, shares, ancestors, own_uniforms, step_input, amend
        )
        return (filtered.clouds, slot), filtered

    slot = jax.random.randint(keys[3], (), 0, particles, jnp.int32)
    first = particle_filter.first_cloud(model, particles), slot
    return jax.lax.scan(advance, first, (jnp.arange(steps), uniforms, inputs, reference))[1]
