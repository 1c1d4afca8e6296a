"""Moves that only some pieces need. With the others they compile to nothing."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core import noise
from jaxhormone.core.locations import Parameters, gaps
from jaxhormone.models.deconvolution import moves
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.samplers import jumps
from jaxhormone.samplers.metropolis import accept

HOPS = 3
SPIKE = 2.5
"""In mean steps between neighbouring samples."""


class _Placing(NamedTuple):
    """An error model that is its normal core alone while `placing`."""

    own: noise.ErrorModel
    placing: Bool[Array, ""]

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return self.own.priors

    def log_density(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        normal = noise.log_normal_density(errors, self.own.core(log_mean, parameters)[1])
        return jnp.where(self.placing, normal, self.own.log_density(errors, log_mean, parameters))

    def log_cdf(self, errors: Array, log_mean: Array, parameters: Parameters) -> Array:
        return self.own.log_cdf(errors, log_mean, parameters)

    def sample(self, key: PRNGKeyArray, log_mean: Array, parameters: Parameters) -> Array:
        return self.own.sample(key, log_mean, parameters)

    def core(self, log_mean: Array, parameters: Parameters) -> tuple[Array | float, Array]:
        weight, sd = self.own.core(log_mean, parameters)
        return jnp.where(self.placing, 0.999, weight), sd


def while_placing(model: Model, placing: Bool[Array, ""]) -> Model:
    """Before any pulse is placed, heavy tails would write most samples off as strays.

    So errors are normal at first, and samples that stand out from both neighbours are left out.
    """
    if isinstance(model.pieces.error, noise.Normal):
        return model
    samples, pieces = model.samples, model.pieces
    steps = jnp.diff(samples.log_values) * samples.present[1:]
    usual = jnp.sum(jnp.abs(steps)) / jnp.sum(samples.present)
    is_turn = steps[1:] * steps[:-1] < 0
    is_spike = is_turn & (jnp.minimum(jnp.abs(steps[1:]), jnp.abs(steps[:-1])) > SPIKE * usual)
    return model._replace(
        samples=samples._replace(present=samples.present & ~(placing & jnp.pad(is_spike, 1))),
        pieces=pieces._replace(error=_Placing(pieces.error, placing)),
    )


def hop(
    key: PRNGKeyArray, model: Model, state: State, signal: Array, proposals: jumps.Tuning
) -> tuple[State, Array]:
    """Far shifts that keep a pulse's tail and the other coefficients as they are.

    A pulse that passes a sample makes a stray of it. The surrogate has not, and would pull the
    masses of a refitting jump so far off that the pulse seldom went there or came back.
    """

    def log_density(state: State, signal: Array) -> Scalar:
        is_inside = jnp.all(gaps(state.pulses, model.window) > 0)
        return jnp.where(is_inside, model.log_conditional(state, signal), -jnp.inf)

    def step(current: tuple, uniforms: Array) -> tuple[tuple, None]:
        now, signal, before = current
        slot = jumps.pick(uniforms[0], now.pulses.count)
        change = jnp.stack([0, jumps.far_step(uniforms[1:3], proposals)])
        times = jnp.clip(now.pulses.times[slot] + change, *model.window)
        curves = model.responses(now, times, model.samples.times)
        tails = model.responses(now, times, times.max(keepdims=True) + 3 * model.spacing)[:, 0]
        mass, ratio = now.masses[slot], tails[0] / tails[1]
        moved = now._replace(
            pulses=now.pulses._replace(times=now.pulses.times.at[slot].add(change[1])),
            coefficients=now.coefficients.at[now.fixed_terms + slot].set(mass * ratio),
        )
        signal += mass * (ratio * curves[1] - curves[0])
        after = log_density(moved, signal)
        log_ratio = jnp.where(now.pulses.count > 0, after - before + jnp.log(ratio), -jnp.inf)
        return accept(uniforms[3], log_ratio, (moved, signal, after), current)[0], None

    if isinstance(model.pieces.error, noise.Normal) or model.stretches:
        return state, signal
    uniforms = jax.random.uniform(key, (HOPS, 4), signal.dtype)
    return jax.lax.scan(step, (state, signal, log_density(state, signal)), uniforms)[0][:2]


def _move_widths(
    key: PRNGKeyArray, target: moves.Conditional, state: State, signal: Array
) -> State:
    """Each pulse's own width in turn, and then their median and spread with the widths held."""
    model, (times, count), scores = target.model, state.pulses, state.width_scores
    assert scores is not None
    keys, bins = jax.random.split(key, 4), model.width_bins(state, times)
    crowd = jnp.zeros(scores.shape, jnp.int32).at[bins].add(state.pulses.active)

    def log_density(signal: Array) -> Scalar:
        return model.log_likelihood(state.parameters, signal) + target.log_rest(state, signal)

    def step(carry: tuple, given: tuple) -> tuple[tuple, None]:
        (scores, signal, current), (slot, normal, (angle, uniform)) = carry, given
        # A rotation towards a fresh normal keeps the prior as it is.
        moved = scores.at[bins[slot]].set(
            scores[bins[slot]] * (1 - angle**2) ** 0.5 + angle * normal
        )
        before, after = (
            model.responses(state._replace(width_scores=x), times[slot][None], model.samples.times)[
                0
            ]
            for x in (scores, moved)
        )
        changed = signal + state.masses[slot] * (after - before)
        proposed = moved, changed, log_density(changed)
        # Pulses that share a bin wait until a shift parts them.
        is_alone = (slot < count) & (crowd[bins[slot]] == 1)
        log_ratio = jnp.where(is_alone, proposed[2] - current, -jnp.inf)
        return accept(uniform, log_ratio, proposed, carry)[0], None

    normals = jax.random.normal(keys[0], times.shape, times.dtype)
    uniforms = jax.random.uniform(keys[1], (len(times), 2), times.dtype)
    start, given = (
        (scores, signal, log_density(signal)),
        (jnp.arange(len(times)), normals, uniforms),
    )
    scores = jax.lax.scan(step, start, given)[0][0]
    log_widths = jnp.log(state.parameters["width"]) + state.parameters["width_spread"] * scores

    def centred(moved: State) -> Array:
        return log_widths - jnp.log(moved.parameters["width"])

    def log_terms(moved: State) -> Scalar:
        terms = noise.log_normal_density(centred(moved), moved.parameters["width_spread"])
        return jnp.sum(terms, where=crowd > 0)

    state = moves.move_on_lattice(keys[2], target, state, ["width", "width_spread"], log_terms)
    fresh = jax.random.normal(keys[3], scores.shape, scores.dtype)
    scores = jnp.where(crowd > 0, centred(state) / state.parameters["width_spread"], fresh)
    return state._replace(width_scores=scores)


def move(
    key: PRNGKeyArray, target: moves.Conditional, state: State, signal: Float[Array, " samples"]
) -> State:
    """`signal` is the state's concentration."""
    model, pieces = target.model, target.model.pieces

    def log_masses(moved: State) -> Scalar:
        return model.log_prior_coefficients(moved) + target.log_rest(moved, signal)

    def log_errors(moved: State) -> Scalar:
        return model.log_likelihood(moved.parameters, signal) + target.log_rest(moved, signal)

    steps = [(names, log_masses) for names in moves.blocks(pieces.masses.priors)]
    # One at a time, since each node costs a whole likelihood.
    steps += [([name], log_errors) for name in pieces.error.priors]
    sds = dict.fromkeys(pieces.error.priors, 0.3)
    for number, (names, log_terms) in enumerate(steps):
        own_key = jax.random.fold_in(key, number + 1)
        state = moves.move_on_lattice(own_key, target, state, names, log_terms, sds)
    if state.width_scores is None:
        return state
    return _move_widths(jax.random.fold_in(key, 0), target, state, signal)
