"""A pair's chain: that of a single series, with a state and a tuning for each hormone."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxhormone.models.deconvolution import chain, moves, tuning
from jaxhormone.models.deconvolution.chain import Chain
from jaxhormone.models.deconvolution.pair.model import PairModel, PairState
from jaxhormone.models.deconvolution.pair.sweep import sweep, transported
from jaxhormone.models.deconvolution.tuning import Lesson, Tuning
from jaxhormone.samplers import umbrella

ORPHAN_SLOTS = 6
"""A weak response now and then has a crowd of small orphans, which would make both sides grow.

These make 32 at the least capacity. XLA splits a sum of more into several kernels.
"""
ROUND_SWEEPS, MOST_ROUNDS = 1200, 4
"""The longer a pair runs, the likelier that its count holds it up, and the more it jumps."""


def init(key: PRNGKeyArray, model: PairModel, terms: int) -> Chain:
    """Responses start small, so that the driver alone decides where pulses are placed."""
    keys = jax.random.split(key, 3)
    driver = chain.first_state(keys[0], model.driver, terms)
    spare = 0 if model.driver.pooled else ORPHAN_SLOTS
    response = chain.first_state(keys[1], model.response, terms + spare)
    zero = jnp.zeros_like(model.offset)
    guesses = {
        "lag": jax.random.choice(keys[2], model.first_lags),
        "lag_sd": model.response.spacing,
        "log_odds": zero + 4,
    }
    smallest = 3 * model.response.noise_mass(response.parameters)
    response = response.changed(
        median_mass=jnp.maximum(response.parameters["median_mass"] / 3, smallest),
        **{name: guesses.get(name, zero) for name in model.link.priors},
    )
    state = PairState(driver, response, jnp.zeros(driver.pulses.times.shape, jnp.int32))
    tunings = (
        tuning.init(model.driver, driver, len(moves.transported(model.driver))),
        tuning.init(model.response, response, len(transported(model))),
    )
    return Chain(umbrella.Pair(state, state), tunings, jnp.zeros(2 * terms + spare, zero.dtype))


def _adapt(
    tunings: Sequence[Tuning], state: PairState, lessons: Sequence[Lesson], tuned: Array
) -> tuple[Tuning, ...]:
    return tuple(map(partial(tuning.adapt, tuned=tuned), tunings, state[:2], lessons, strict=True))


def retune(model: PairModel, chains: list[Chain], draws: PairState) -> list[Chain]:
    windows, pulses = [x.window for x in model[:2]], [x.pulses for x in draws[:2]]
    told = [
        x._replace(tuning=tuple(map(tuning.doubt, x.tuning, windows, pulses, strict=True)))
        for x in chains
    ]
    return chain.add_scouts(told, draws)


def step(
    key: PRNGKeyArray, model: PairModel, current: Chain, iteration: Array, tuned: Array
) -> tuple[Chain, Array]:
    """A population gives its slow members more sweeps, and so needs no more rounds."""
    rounds = 1 if model.driver.pooled else jnp.minimum(1 + iteration // ROUND_SWEEPS, MOST_ROUNDS)
    own = partial(sweep, rounds=rounds)
    return chain.advance(own, _adapt, key, model, current, iteration, tuned)
