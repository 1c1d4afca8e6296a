"""One chain: the default sweep, the paper's, and how a subject's chains learn in warm-up."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, PRNGKeyArray, Scalar

from jaxhormone.core import particle_filter
from jaxhormone.core.mapping import one_kernel
from jaxhormone.engine.protocol import Sampler
from jaxhormone.models.generator import filters, moves, signals
from jaxhormone.models.generator.model import Coordinates, Model
from jaxhormone.models.generator.signals import Path
from jaxhormone.samplers import conditional_smc, mixture
from jaxhormone.samplers.metropolis import accept, choose
from jaxhormone.samplers.mixture import Mixture

PAPER_PARTICLES = 10
EXPONENT, RIVALS = 0.6, 3
JUMPS = 4
LEAP_SHARE = 0.5
"""Of the sweeps. In these, the last jump is a leap."""


class Target(NamedTuple):
    """`proposal` is a first guess at the posterior of the coordinates, and `start` its centre."""

    model: Model
    start: Coordinates
    proposal: Mixture


class State(NamedTuple):
    coordinates: Coordinates
    path: Path


class Chain(NamedTuple):
    state: State
    steps: moves.Steps
    proposal: Mixture


def particles(model: Model) -> int:
    """The variance of the likelihood's estimate grows with the record, and falls with these."""
    return int(np.clip(4 * len(model.blocks.minutes) // 3, 48, 192))


def init(key: PRNGKeyArray, target: Target, capacity: int) -> Chain:
    centre, unravel = ravel_pytree(target.start)
    start = unravel(centre + target.proposal.roots[0] @ jax.random.normal(key, centre.shape) / 2)
    allowed = jnp.isfinite(target.model.log_prior(start))
    start = jax.tree.map(lambda x, safe: jnp.where(allowed, x, safe), start, target.start)
    noise = signals.draw_noise(jax.random.fold_in(key, 1), target.model.blocks, 1)[0]
    path = Path(jnp.zeros(noise.shape, bool), noise)
    return Chain(State(start, path), moves.Steps(*jnp.array([0.5, 0.7, 0.4])), target.proposal)


def _leaps(coordinates: Coordinates) -> np.ndarray:
    """Steps that double or halve one phase's k f. Each has its opposite, so they need no ratio.

    A pulse between two samples fixes only k f times its whole minutes, so each small number of
    minutes is a mode of its own, which a proposal that was fitted to the others may never reach.
    """
    phases = np.eye(len(coordinates["k"]))
    steps = np.log(2) * np.vstack([phases, -phases])
    still = {name: np.zeros((len(steps), x.size)) for name, x in coordinates.items()}
    # The prior holds the mean time on, so it follows only in part.
    return np.hstack(jax.tree.leaves(still | {"k": steps, "tau_on": -steps / 2}))


def _marginal_moves(key: PRNGKeyArray, model: Model, state: State, proposal: Mixture) -> State:
    """Renew the path, then try other parameters, each with a path from a filter of its own."""
    keys, count = jax.random.split(key, 7), particles(model)
    position, unravel = ravel_pytree(state.coordinates)
    menu, order = filters.draw_menu(keys[0], model.blocks, state.path)
    leap = jax.random.choice(keys[5], _leaps(state.coordinates).astype(position.dtype))

    def weigh(key: PRNGKeyArray, position: Array, filtered: particle_filter.Filtered) -> tuple:
        coordinates = unravel(position)
        known = model.log_prior(coordinates) + model.log_first(model.parameters(coordinates))
        return known + filtered.log_likelihood, position, filtered.draw(key)

    @one_kernel
    def jump(current: tuple, given: tuple[PRNGKeyArray, Scalar, Array]) -> tuple[tuple, Scalar]:
        keys = jax.random.split(given[0], 4)
        usual = proposal.propose(keys[0], current[1], given[1])
        position, log_ratio = choose(given[2], (current[1] + leap, 0.0), usual)
        guided = filters.guided(model, model.parameters(unravel(position)), menu)
        proposed = weigh(keys[1], position, particle_filter.run(keys[2], *guided, count, EXPONENT))
        log_ratio += proposed[0] - current[0]
        return accept(jax.random.uniform(keys[3]), log_ratio, proposed, current)

    @one_kernel
    def renew() -> tuple:
        parameters = model.parameters(state.coordinates)
        future = filters.log_future(model, parameters, state.path)
        guided = filters.guided(model, parameters, menu)
        filtered = conditional_smc.run(keys[1], *guided, order, future, count, EXPONENT, RIVALS)
        return weigh(keys[4], position, filtered)

    novelties = jnp.ones(JUMPS).at[0].set(0.03 ** jax.random.uniform(keys[2]))
    leaps = (jnp.arange(JUMPS) == JUMPS - 1) & jax.random.bernoulli(keys[6], LEAP_SHARE)
    given = jax.random.split(keys[3], JUMPS), novelties, leaps
    (_, end, ordered), _ = jax.lax.scan(jump, renew(), given)
    return State(unravel(end), menu.path(ordered))


def step(
    key: PRNGKeyArray, target: Target, chain: Chain, iteration: Array, tuned: Array
) -> tuple[Chain, Array]:
    keys, model = jax.random.split(key, 3), target.model
    coordinates, path = _marginal_moves(keys[0], model, chain.state, chain.proposal)
    coordinates, path, steps = moves.stir_noise(
        keys[1], model, coordinates, path, chain.steps, tuned
    )
    coordinates, steps = moves.given_path(keys[2], model, coordinates, path, steps, tuned)
    return Chain(State(coordinates, path), steps, chain.proposal), jnp.array(False)


def paper_step(
    key: PRNGKeyArray, target: Target, chain: Chain, iteration: Array, tuned: Array
) -> tuple[Chain, Array]:
    keys, model, (coordinates, path) = jax.random.split(key, 3), target.model, chain.state
    parameters = model.parameters(coordinates)
    future = filters.log_future(model, parameters, path)
    bootstrap = filters.bootstrap(model, parameters)
    path = conditional_smc.run(keys[0], *bootstrap, path, future, PAPER_PARTICLES).draw(keys[1])
    coordinates, steps = moves.given_path(keys[2], model, coordinates, path, chain.steps, tuned)
    return chain._replace(state=State(coordinates, path), steps=steps), jnp.array(False)


def record(chain: Chain) -> State:
    return chain.state


def retune(target: Target, chains: list[Chain], draws: State) -> list[Chain]:
    """All the chains' draws shape one proposal, which lets each reach what another has found."""
    columns = [x.reshape(*x.shape[:2], -1) for x in jax.tree.leaves(draws.coordinates)]
    positions = np.concatenate(columns, axis=-1)[:, columns[0].shape[1] // 5 :]
    proposal = mixture.fit(positions.reshape(-1, positions.shape[-1]))
    return [chain._replace(proposal=proposal) for chain in chains]


SAMPLERS = {
    "default": Sampler(
        init, step, record, retune, warmup=(50, 100, 250, 0), padding=16, review=(900, 220)
    ),
    "paper": Sampler(init, paper_step, record, warmup=(10_000,), padding=16),
}
