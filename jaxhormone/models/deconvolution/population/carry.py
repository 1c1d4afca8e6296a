"""Non-centred steps: move a parameter of the population, and carry every member along.

Each member keeps its features' standard scores, and its coefficients' whitened position in its
surrogate. Where members say little, these steps are long and Gibbs steps short, and the reverse.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxhormone.core.locations import gaps
from jaxhormone.core.mapping import each, one_kernel
from jaxhormone.models.deconvolution.pair.model import PairModel
from jaxhormone.models.deconvolution.pair.sweep import expected_masses
from jaxhormone.models.deconvolution.population.model import (
    Feature,
    Features,
    Member,
    Population,
    PopulationState,
    sides,
    with_sides,
)
from jaxhormone.samplers import surrogate
from jaxhormone.samplers.hierarchy import Position
from jaxhormone.samplers.metropolis import accept, choose

REFITTING_STEPS, PLAIN_STEPS = 6, 10
"""A sweep, for each side and each row of directions."""
LINK_ALONE = ("lag_sd", "log_odds")


class Directions(NamedTuple):
    """A step moves one feature in one row of the position, or in a last row for each person.

    It is chosen by `weights`. The effects that it carries along move by their `slopes` on it.
    """

    sizes: Float[Array, "rows features"]
    weights: Float[Array, "rows features"]
    slopes: Float[Array, "rows features rows features"]


class Outcomes(NamedTuple):
    """How often each direction was tried, and the sum of its acceptance rates."""

    tries: Float[Array, "rows features"]
    rates: Float[Array, "rows features"]


def _shift(
    features: Features, member: Member, start: Any, free: Array, log_sds: Array
) -> tuple[Any, Scalar]:
    """The state with these features, but for its baseline, and their log Jacobian."""
    own, log_jacobian = list(sides(start)), jnp.zeros_like(free[0])
    for feature, x, log_sd in zip(features.each, free, log_sds, strict=True):
        if feature.name == "baseline":
            continue
        bend, state = feature.bend(member), own[feature.side]
        value = bend(x)
        log_jacobian += log_sd + bend.log_abs_det_jacobian(x, value)
        if feature.name == "lag":
            times = state.pulses.times + state.pulses.active * (value - state.parameters["lag"])
            state = state._replace(pulses=state.pulses._replace(times=times))
        own[feature.side] = state.changed(**{feature.name: value})
    return with_sides(start, own), log_jacobian


def _refit(
    member: Member, state: Any, tunings: Any, fixed: Any, whitened: Any, is_first: Array
) -> tuple[Any, list[Array], Scalar]:
    """The state at those whitened positions, the positions, and their log density.

    `is_first` takes the positions from the state instead.
    """
    own, signals, kept, total = list(sides(state)), [], [], jnp.zeros(())
    for side, (model, tuning) in enumerate(zip(sides(member), tunings, strict=True)):
        (likelihood, curves), now = fixed[side], own[side]
        is_led = side and isinstance(member, PairModel)
        masses = expected_masses(member, own[0], now) if is_led else None  # type: ignore[arg-type]
        basis = model.active_basis(now, curves)
        stand_in = surrogate.build(
            basis, now.active, likelihood, tuning.prior_factors(model, now, masses)
        )
        # The initial level is often near zero, where one member would veto the step. So it bends.
        bend = tuning.reference.errors["error_sd"] * tuning.reference.levels[0]
        relative = now.coefficients[1] / bend
        unbent = now.coefficients.at[1].add(bend * jnp.log(-jnp.expm1(-relative)))
        kept.append(jnp.where(is_first, stand_in.whiten(unbent), whitened[side]))
        unbent = jnp.where(is_first, unbent, stand_in.unwhiten(kept[-1]))
        coefficients = unbent.at[1].set(bend * jax.nn.softplus(unbent[1] / bend))
        own[side] = now._replace(coefficients=coefficients)
        signals.append(coefficients @ stand_in.basis)
        total += jax.nn.log_sigmoid(unbent[1] / bend) - stand_in.log_determinant
        total = jnp.where(jnp.all(gaps(now.pulses, model.window) > 0), total, -jnp.inf)
    state = with_sides(state, own)
    return state, kept, total + member.log_density(state, *signals)


@one_kernel
def _walk(
    key: PRNGKeyArray,
    model: Population,
    state: PopulationState,
    way: Directions,
    steps: int,
    weigh: Callable[[Array, Array, Any, Array], tuple[Any, Any, Array]],
    kept: Any = None,
) -> tuple[PopulationState, Outcomes]:
    """`weigh` takes the members' prior means and SDs, what is `kept`, and whether to find that.

    It gives their states, what is kept, and their log densities.
    """
    hierarchy, (rows, count) = model.hierarchy, way.sizes.shape
    people, yes_no = len(hierarchy.visits), (jnp.array(True), jnp.array(False))

    def step(carry: tuple, given: tuple) -> tuple[tuple, Scalar]:
        (now, kept, current), (is_first, row, feature, changes, uniforms) = carry, given
        position, changes = now.position, changes * way.sizes[row, feature] * ~is_first
        alone = (jnp.arange(count) == feature).astype(changes.dtype)
        is_personal = row == len(position.rows)
        moved = Position(
            position.rows + changes[0] * way.slopes[row, feature, : len(position.rows)],
            position.people + is_personal * changes[1:, None] * alone,
        )
        members, kept, proposed = weigh(*model.priors(moved), kept, is_first)
        gains = proposed - current
        prior = hierarchy.log_prior(moved.rows) - hierarchy.log_prior(position.rows)
        is_taken, rate = accept(uniforms[0], gains.sum() + prior, *yes_no)
        follows = jnp.broadcast_to(is_taken, gains.shape)
        end = position._replace(rows=jnp.where(is_taken, moved.rows, position.rows))
        if people:
            priors = 0.5 * jnp.sum(position.people**2 - moved.people**2, axis=1)
            own, rates = accept(uniforms[1:], hierarchy.by_person(gains) + priors, *yes_no)
            end = end._replace(people=jnp.where(own[:, None], moved.people, position.people))
            follows = jnp.where(is_personal, own[hierarchy.person], follows)
            rate = jnp.where(is_personal, rates.mean(), rate)
        members = jax.vmap(choose)(follows & ~is_first, members, now.members)
        current = jnp.where(follows | is_first, proposed, current)
        return (PopulationState(end, members), kept, current), rate

    # The first pass moves nothing. It finds what is kept, and shares the compiled code.
    keys, dtype = jax.random.split(key), way.sizes.dtype
    passes = 1 + steps * rows * len(sides(model.members))
    uniforms = jax.random.uniform(keys[0], (2, passes, 1 + people), dtype)
    changes = jnp.where(uniforms[0] < 0.5, 2 * uniforms[0] - 1.5, 2 * uniforms[0] - 0.5)
    # Systematic sampling, which seldom tries one direction twice while another waits.
    places = (jnp.arange(passes) - jax.random.uniform(keys[1], (), dtype)) / (passes - 1)
    cumulative = jnp.cumsum(way.weights.ravel())
    chosen = jnp.sum(cumulative[:-1] < places[:, None] * cumulative[-1], axis=1)
    given = jnp.arange(passes) == 0, chosen // count, chosen % count, changes, uniforms[1]
    first = state, kept, jnp.zeros(len(model.offsets), dtype)
    (end, _, _), rates = jax.lax.scan(step, first, given)
    tallies = (jnp.zeros(rows * count, dtype).at[chosen[1:]].add(x) for x in (1, rates[1:]))
    return end, Outcomes(*(x.reshape(rows, count) for x in tallies))


def _scores(model: Population, state: PopulationState) -> Float[Array, "members features"]:
    means, sds = model.priors(state.position)
    return (model.values(state.members) - model.offsets - means) / sds


def _refitting_steps(
    key: PRNGKeyArray, model: Population, state: PopulationState, tunings: Any, way: Directions
) -> tuple[PopulationState, Outcomes]:
    start, scores = state.members, _scores(model, state)
    fixed = [
        jax.vmap(lambda x, y: (y.likelihood_factors(x), x.baseline_curves(x.samples.times)))(*both)
        for both in zip(sides(model.members), tunings, strict=True)
    ]

    def weigh(means: Array, sds: Array, whitened: Any, is_first: Array) -> tuple[Any, Any, Array]:
        def one(item: tuple) -> tuple[Any, Any, Scalar]:
            member, state, means, scores, *rest = item
            free = means + sds * scores
            state, log_jacobian = _shift(model.features, member, state, free, jnp.log(sds))
            given = model.features.condition(member, means, sds)
            state, whitened, log_density = _refit(given, state, *rest, is_first)  # type: ignore[call-arg]
            return state, whitened, log_density + log_jacobian

        return each(one, (model.members, start, means, scores, tunings, fixed, whitened))

    whitened = [x.coefficients for x in sides(start)]
    return _walk(key, model, state, way, REFITTING_STEPS, weigh, whitened)


def _plain_steps(
    key: PRNGKeyArray, model: Population, state: PopulationState, way: Directions
) -> tuple[PopulationState, Outcomes]:
    """Of features that leave the concentrations as they are, at a tenth of the cost."""
    start, scores = state.members, _scores(model, state)
    both = zip(sides(model.members), sides(start), strict=True)
    signals = [each(lambda x: x[0].concentration(x[1]), side) for side in both]

    def weigh(means: Array, sds: Array, *_: Any) -> tuple[Any, None, Array]:
        def one(member: Member, state: Any, means: Array, scores: Array, signals: Any) -> tuple:
            free = means + sds * scores
            state, log_jacobian = _shift(model.features, member, state, free, jnp.log(sds))
            given = model.features.condition(member, means, sds)
            return state, None, given.log_density(state, *signals) + log_jacobian

        return jax.vmap(one)(model.members, start, means, scores, signals)

    return _walk(key, model, state, way, PLAIN_STEPS, weigh)


def _is_plain(model: Population, feature: Feature) -> bool:
    side = sides(model.members)[feature.side]
    own = "error_sd", *side.pieces.error.priors, *side.priors.locations.priors
    return feature.name in (LINK_ALONE if feature.of_link else own)


def kernel(
    key: PRNGKeyArray, model: Population, state: PopulationState, tunings: Any, way: Directions
) -> tuple[PopulationState, Outcomes]:
    """`tunings` has, for each side, the members' tunings stacked."""
    keys = jax.random.split(key)
    is_plain = np.array([_is_plain(model, x) for x in model.features.each])
    plain, rest = (way._replace(weights=way.weights * x) for x in (is_plain, ~is_plain))
    state, first = _refitting_steps(keys[0], model, state, tunings, rest)
    state, second = _plain_steps(keys[1], model, state, plain)
    return state, jax.tree.map(jnp.add, first, second)
