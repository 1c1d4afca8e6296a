"""One chain of a whole population: every member's own sweep, and then the shared parameters."""

import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxhormone.core.mapping import each, one_kernel
from jaxhormone.engine.protocol import Sampler
from jaxhormone.models.deconvolution import chain as single
from jaxhormone.models.deconvolution.pair import chain as paired
from jaxhormone.models.deconvolution.pair.model import PairModel
from jaxhormone.models.deconvolution.population import carry
from jaxhormone.models.deconvolution.population.carry import Directions
from jaxhormone.models.deconvolution.population.model import (
    LOGGED,
    Population,
    PopulationState,
    sides,
)
from jaxhormone.samplers import hierarchy, umbrella
from jaxhormone.samplers.hierarchy import Position
from jaxhormone.samplers.metropolis import choose

SPARED_TERMS = 8
"""The runner's least capacity is more than short records need, and they are the usual case."""
TARGET_RATE = 0.35
LAG, MOST_REPEATS = 5, 10
FOLLOWERS = ("baseline", "median_mass")
"""They lie on a ridge with the half-life."""


class Chain(NamedTuple):
    """`tunings` are the members', stacked. `tries` counts each direction's steps in warm-up.

    A member makes `repeats` sweeps of its own in each of the population's.
    """

    state: PopulationState
    tunings: Any
    directions: Directions
    tries: Float[Array, "rows features"]
    repeats: Int[Array, " members"]


def _kind(model: Population) -> Any:
    return paired if isinstance(model.members, PairModel) else single


def _usable(model: Population) -> Float[Array, "rows features"]:
    """Each direction's importance."""
    shared, features = model.hierarchy, model.features.each
    rest = jnp.ones((3 if shared.visits.size else 1, len(features)), shared.allowed.dtype)
    importance = jnp.array([1 if x.name in (*LOGGED, "lag") else 0.4 for x in features], rest.dtype)
    return jnp.concatenate([shared.allowed, rest]) * importance


def init(key: PRNGKeyArray, model: Population, capacity: int) -> Chain:
    shared, count = model.hierarchy, len(model.offsets)
    chains = each(
        lambda x: _kind(model).init(
            x[0], model.features.condition(x[1], x[2], x[2] + 1), capacity - SPARED_TERMS
        ),
        (jax.random.split(key, count), model.members, 0 * model.offsets),
    )
    values, weights = model.values(chains.states.main), _usable(model)
    effects = jnp.zeros_like(shared.centres).at[0].set(values.mean(axis=0))
    log_sds = jnp.log(jnp.hypot(shared.spreads, values.std(axis=0)))
    people = jnp.zeros((len(shared.visits), values.shape[1]), values.dtype)
    state = PopulationState(
        Position(jnp.concatenate([effects, log_sds]), people), chains.states.main
    )
    sizes = jnp.ones_like(weights).at[: shared.columns].set(0.6) / count**0.5
    directions = Directions(
        sizes, weights, jnp.eye(sizes.size, dtype=sizes.dtype).reshape(2 * sizes.shape)
    )
    return Chain(
        state, chains.tuning, directions, jnp.zeros_like(sizes), jnp.ones(count, jnp.int32)
    )


def step(
    key: PRNGKeyArray,
    model: Population,
    chain: Chain,
    iteration: Int[Array, ""],
    tuned: Int[Array, ""],
) -> tuple[Chain, Bool[Array, ""]]:
    """One sweep, and whether any member ran out of slots."""
    keys, position = jax.random.split(key, 4), chain.state.position
    (means, sds), is_pair = model.priors(position), isinstance(model.members, PairModel)

    @one_kernel
    def sweep(item: tuple) -> tuple[Any, Any, Array]:
        key, member, means, state, tuning, repeats = item
        # No scout: the shared parameters would move on without it.
        bias = jnp.concatenate([jnp.zeros_like(side.coefficients) for side in sides(state)])
        own = single.Chain(umbrella.Pair(state, state), tuning, bias)
        given = model.features.condition(member, means, sds)

        def repeat(number: Array, carry: tuple) -> tuple:
            own_key = jax.random.fold_in(key, number)
            moved, is_full = _kind(model).step(own_key, given, carry[0], iteration, tuned)
            return moved, carry[1] | is_full

        own, is_full = jax.lax.fori_loop(0, repeats, repeat, (own, jnp.array(False)))
        return own.states.main, own.tuning, is_full

    own_keys = jax.random.split(keys[0], len(means))
    members, tunings, is_full = each(
        sweep, (own_keys, model.members, means, chain.state.members, chain.tunings, chain.repeats)
    )
    drawn = hierarchy.kernel(keys[1], model.hierarchy, position, model.values(members))
    moved, outcomes = carry.kernel(
        keys[2],
        model,
        PopulationState(drawn, members),
        tunings if is_pair else (tunings,),
        chain.directions,
    )
    if is_pair:
        # The pairing is drawn only to be reported, and must match the state that is.
        own_keys, states = jax.random.split(keys[3], len(means)), moved.members
        partners = jax.vmap(PairModel.sample_partners)(model.members, own_keys, *states[:2])
        moved = moved._replace(members=states._replace(partners=partners))
    placing = (tuned >= 0) & (iteration < single.PLACING_SWEEPS)
    learning = (tuned >= 0) & ~placing
    tries, surplus = (
        chain.tries + learning * outcomes.tries,
        outcomes.rates - TARGET_RATE * outcomes.tries,
    )
    sizes = jnp.minimum(
        chain.directions.sizes * jnp.exp(learning * 2 * surplus / jnp.sqrt(tries + 3)), 3
    )
    state = choose(placing, PopulationState(position, members), moved)
    directions = chain.directions._replace(sizes=sizes)
    return Chain(state, tunings, directions, tries, chain.repeats), is_full.any()


def record(chain: Chain) -> PopulationState:
    return chain.state


def _slopes(model: Population, rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The regression of the followers' effects on those of their half-life."""
    slopes, columns = np.eye(math.prod(shape)).reshape(2 * shape), model.hierarchy.columns
    effects = rows[..., :columns, :].reshape(-1, columns, shape[1])
    effects = effects - effects.mean(axis=0)
    for (i, leader), (j, follower) in itertools.permutations(enumerate(model.features.each), 2):
        if (
            leader.name == "half_life"
            and follower.name in FOLLOWERS
            and leader.side == follower.side
        ):
            slopes[:columns, i, :columns, j] = np.linalg.lstsq(effects[..., i], effects[..., j])[0]
    return slopes


def _repeats(counts: np.ndarray, before: np.ndarray) -> np.ndarray:
    """More for the members whose counts mix slowly, since the slowest holds up all."""
    counts = counts[:, counts.shape[1] // 4 :].astype(float)
    moves = np.mean((counts[:, LAG:] - counts[:, :-LAG]) ** 2, axis=(0, 1)) / 2
    # One over one less the autocorrelation, but small for a count that hardly varies.
    slowness = counts.var(axis=(0, 1)) / (moves + 0.02)
    needed = before * np.maximum(3 * slowness - 2.5, 0.7)
    # Fewer, since the shared parameters are part of what holds a count back.
    extra = np.clip(needed**0.75 - 1, 0, MOST_REPEATS - 1)
    return 1 + np.round(extra / max(extra.mean(), 1)).astype(np.int32)


def retune(model: Population, chains: list[Chain], draws: PopulationState) -> list[Chain]:
    """Spend the non-centred steps where they go further than a Gibbs step would."""
    shared, count = model.hierarchy, len(model.offsets)
    rows = np.asarray(draws.position.rows, float)
    rows = rows[:, rows.shape[1] // 3 :]
    sizes = np.exp(np.mean([np.log(chain.directions.sizes) for chain in chains], axis=0))
    own, people = np.exp(rows[..., [shared.columns, -1], :].mean(axis=(0, 1)))
    gibbs = np.full(sizes.shape, (2 * count) ** -0.5)
    gibbs[: shared.columns] = own / np.linalg.norm(shared.design, axis=0)[:, None]
    if shared.visits.size:
        gibbs[-1] = own / people
    gain = (sizes / (2.4 * gibbs)) ** 2
    weights = np.asarray(_usable(model)) * (0.03 + gain / (1 + gain))
    directions = Directions(sizes, weights, _slopes(model, rows, sizes.shape))  # type: ignore[arg-type]
    repeats = _repeats(np.asarray(draws.members.pulse_count), np.asarray(chains[0].repeats))
    # A chain that has not yet seen a doubtful pulse learns of it from the others.
    tunings = jax.tree.map(lambda *x: np.mean(x, axis=0), *(chain.tunings for chain in chains))
    return [Chain._make((x.state, tunings, directions, x.tries / 2, repeats)) for x in chains]


SAMPLER = Sampler(init, step, record, retune, warmup=(150, 250, 50), review=(1900, 60))
