"""One sweep of the sampler: four kernels, each exact for the model's joint density."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray, Scalar

from jaxhormone.core import assay
from jaxhormone.core.locations import Points
from jaxhormone.models.deconvolution.model import FIXED_TERMS, Model, State, basis, responses
from jaxhormone.samplers import birth_death, hmc, jumps, lattice, surrogate, transport
from jaxhormone.samplers.metropolis import choose
from jaxhormone.samplers.surrogate import Gaussian, Surrogate

TRANSPORTED = ("half_life", "width")
JUMPS_PER_TERM = ((jumps.birth_or_death, 1.0), (jumps.split_or_merge, 0.25), (jumps.shift, 0.75))


class Reference(NamedTuple):
    """Typical posterior values, at which the surrogate is fitted to the model."""

    log_signal: Float[Array, " samples"]
    error_sd: Scalar
    fixed_terms: Float[Array, " 2"]


class Steps(NamedTuple):
    """One number for each kind of step: its size, or its acceptance rate."""

    transport: Float[Array, " 2"] | float
    hmc: Scalar | float
    shift: Scalar | float


class Tuning(NamedTuple):
    """What warm-up learns. Any values give a correct sampler; good ones give a fast one."""

    reference: Reference
    sizes: Steps
    birth_weights: Float[Array, " bins"]


class SweepInfo(NamedTuple):
    """`turnover` is the expected number of accepted births and deaths in each bin."""

    acceptance_rates: Steps
    turnover: Float[Array, " bins"]
    signal: Float[Array, " samples"]
    is_full: Bool[Array, ""]


def _likelihood_factors(model: Model, reference: Reference) -> Gaussian:
    """Gauss-Newton: quadratic in the log signal, which is linearised at the reference."""
    score_fn = jax.grad(lambda x: assay.log_likelihood(model.samples, x, reference.error_sd).sum())
    at = reference.log_signal
    score, curvature = jax.jvp(score_fn, (at,), (jnp.ones_like(at),))
    information = jnp.clip(-curvature, 0, reference.error_sd**-2)
    return Gaussian(information * jnp.exp(-2 * at), (information + score) * jnp.exp(-at))


def _prior_factors(state: State, reference: Reference) -> Gaussian:
    median, slots = state.parameters["median_mass"], state.pulses.times
    centre = jnp.concatenate([reference.fixed_terms, jnp.full_like(slots, median)])
    # A fixed term's SD equals its typical value, which says nothing unless it is pressed to zero.
    spread = jnp.full_like(centre, state.parameters["mass_spread"]).at[:FIXED_TERMS].set(1)
    precision = (centre * spread) ** -2
    return Gaussian(precision, precision * centre)


def _on_log_scale(
    state: State, names: Sequence[str]
) -> tuple[Array, Callable[[Iterable[Scalar]], State]]:
    """The logs of some parameters, and the way back. Their sum is the log Jacobian."""

    def restore(position: Iterable[Scalar]) -> State:
        changed = {name: jnp.exp(x) for name, x in zip(names, position, strict=True)}
        return state._replace(parameters=state.parameters | changed)

    return jnp.log(jnp.stack([state.parameters[name] for name in names])), restore


def _move_kinetics(
    key: PRNGKeyArray,
    model: Model,
    state: State,
    tuning: Tuning,
    likelihood: Gaussian,
    freedom: Scalar,
) -> tuple[State, Surrogate, Array]:
    position, restore = _on_log_scale(state, TRANSPORTED)

    def surrogate_fn(position: Array) -> Surrogate:
        curves = basis(restore(position), model.samples.times)
        return surrogate.build(
            curves, state.active, likelihood, _prior_factors(state, tuning.reference)
        )

    def logdensity_fn(position: Array, coefficients: Array, signal: Array) -> Scalar:
        state = restore(position)._replace(coefficients=coefficients)
        return (
            model.log_hyperprior(state.parameters)
            + model.log_prior_coefficients(state)
            + model.log_likelihood(state.parameters, signal)
            + position.sum()
        )

    start = transport.init(position, state.coefficients, surrogate_fn, logdensity_fn)
    # Every pulse narrows the posterior, and a chain may pass between none and many.
    scales = (
        freedom * tuning.sizes.transport / jnp.sqrt(state.pulses.count + position.dtype.type(1))
    )
    end, rates = transport.kernel(key, start, surrogate_fn, logdensity_fn, scales)
    return restore(end.position)._replace(coefficients=end.coefficients), end.surrogate, rates


def _move_coefficients(
    key: PRNGKeyArray,
    model: Model,
    state: State,
    stand_in: Surrogate,
    root: Array,
    step: Scalar,
    freedom: Scalar,
) -> tuple[State, Scalar]:
    log_error, restore = _on_log_scale(state, ["error_sd"])

    def logdensity_fn(position: hmc.Position) -> Scalar:
        state = restore(position.parameters)._replace(coefficients=position.coefficients)
        return (
            model.log_hyperprior(state.parameters)
            + model.log_prior_coefficients(state)
            + model.log_likelihood(state.parameters, position.coefficients @ stand_in.basis)
            + position.parameters.sum()
        )

    error_scale = freedom * (2 * jnp.sum(model.samples.measured, dtype=root.dtype) + 2) ** -0.5
    start = hmc.Position(state.coefficients, log_error)
    end, rate = hmc.kernel(
        key, start, logdensity_fn, stand_in, root, state.active, error_scale[None], step
    )
    return restore(end.parameters)._replace(coefficients=end.coefficients), rate


def _follow_count(model: Model, state: State, count: Array) -> tuple[dict[str, Scalar], Scalar]:
    """The parameters after jumps to `count`, and their log prior on the scale that they move on.

    A learned interval changes inversely with the count. Held fixed, it would pin the count.
    """
    if "interval" not in state.parameters:
        return state.parameters, jnp.zeros_like(model.spacing)
    interval = state.parameters["interval"] * (state.pulses.count + 1) / (count + 1)
    parameters = state.parameters | {"interval": interval}
    return parameters, model.log_hyperprior(parameters) + jnp.log(interval)


def _move_pulses(
    key: PRNGKeyArray,
    model: Model,
    state: State,
    tuning: Tuning,
    likelihood: Gaussian,
    stand_in: Surrogate,
    root: Array,
    count_bias: Array,
) -> tuple[State, Scalar, Array, Array, Array]:
    counts = jnp.arange(count_bias.shape[0])
    log_weights = count_bias + jax.vmap(lambda count: _follow_count(model, state, count)[1])(counts)

    def logdensity_fn(pulses: Points, coefficients: Array, signal: Array) -> Scalar:
        proposed = State(_follow_count(model, state, pulses.count)[0], pulses, coefficients)
        return model.log_conditional(proposed, signal) + log_weights[pulses.count]

    target = birth_death.Target(
        lambda times: responses(state.parameters, times, model.samples.times),
        logdensity_fn,
        likelihood,
        _prior_factors(state, tuning.reference),
    )
    weights = tuning.birth_weights
    proposals = jumps.Tuning(
        model.window,
        weights,
        jnp.cumsum(weights),
        jnp.asarray(tuning.sizes.shift),
        4 * model.spacing,
    )

    # The samples limit how many pulses there usually are, whatever the capacity has grown to.
    effort = min(root.shape[0], max(24, model.samples.times.shape[0] // 4))

    end, infos = birth_death.init(state.pulses, state.coefficients, stand_in, root, target), []
    for kind_key, (kind, share) in zip(jax.random.split(key, 3), JUMPS_PER_TERM, strict=True):
        kernel = birth_death.build_kernel(kind, math.ceil(share * effort))
        end, info = kernel(kind_key, end, target, proposals)
        infos.append(info)
    births, splits, shifts = infos
    # Free slots are zero, so that the runner can take them away again.
    pulses = end.points._replace(times=jnp.where(end.points.active, end.points.times, 0))
    return (
        State(_follow_count(model, state, pulses.count)[0], pulses, end.coefficients),
        shifts.acceptance_rate.mean(),
        jnp.zeros_like(weights).at[proposals.bin(births.site)].add(births.acceptance_rate),
        end.regression.coefficients @ end.basis,
        births.is_full.any() | splits.is_full.any(),
    )


def _move_hyperparameters(key: PRNGKeyArray, model: Model, state: State) -> State:
    def move(
        key: PRNGKeyArray, state: State, names: Sequence[str], log_prior: Callable[[State], Scalar]
    ) -> State:
        position, restore = _on_log_scale(state, names)

        def logdensity_fn(*position: Scalar) -> Scalar:
            state = restore(position)
            return model.log_hyperprior(state.parameters) + log_prior(state) + sum(position)

        return restore(lattice.kernel(key, position, logdensity_fn))

    names = list(model.priors.locations.priors)
    blocks = [(["median_mass", "mass_spread"], model.log_prior_coefficients)]
    blocks += [(names[i : i + 2], model.log_prior_locations) for i in range(0, len(names), 2)]
    for block_key, block in zip(jax.random.split(key, len(blocks)), blocks, strict=True):
        state = move(block_key, state, *block)
    return state


def sweep(
    key: PRNGKeyArray,
    model: Model,
    state: State,
    tuning: Tuning,
    count_bias: Float[Array, " terms"],
    hold_parameters: ArrayLike = False,
) -> tuple[State, SweepInfo]:
    """The target is the posterior times exp(count_bias[count]).

    With `hold_parameters`, only the pulses, their mean interval and the coefficients move.
    """
    keys = jax.random.split(key, 4)
    freedom = jnp.where(hold_parameters, 0, 1).astype(state.coefficients.dtype)
    likelihood = _likelihood_factors(model, tuning.reference)
    state, stand_in, transport_rates = _move_kinetics(
        keys[0], model, state, tuning, likelihood, freedom
    )
    root = stand_in.covariance_root()
    state, hmc_rate = _move_coefficients(
        keys[1], model, state, stand_in, root, jnp.asarray(tuning.sizes.hmc), freedom
    )
    state, shift_rate, turnover, signal, is_full = _move_pulses(
        keys[2], model, state, tuning, likelihood, stand_in, root, count_bias
    )
    moved = _move_hyperparameters(keys[3], model, state)
    held = moved.parameters | {
        name: state.parameters[name] for name in state.parameters.keys() - {"interval"}
    }
    state = choose(hold_parameters, state._replace(parameters=held), moved)
    return state, SweepInfo(Steps(transport_rates, hmc_rate, shift_rate), turnover, signal, is_full)
