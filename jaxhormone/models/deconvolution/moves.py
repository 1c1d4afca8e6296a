"""Moves of one series' continuous unknowns. Each is exact, alone or within a larger model."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution, biject_to

from jaxhormone.core.locations import Points, gaps
from jaxhormone.core.mapping import one_kernel
from jaxhormone.core.rhythms import Drifting
from jaxhormone.models.deconvolution import tiling
from jaxhormone.models.deconvolution.model import LEVELS, Model, State, log_probs
from jaxhormone.models.deconvolution.tuning import TARGET_RATES, Tuning
from jaxhormone.samplers import hmc, lattice, surrogate, transport
from jaxhormone.samplers.surrogate import Gaussian, Surrogate

KINETICS = ("half_life", "width")
MASS_PARAMETERS = ("median_mass", "mass_spread")
MASS_SLOPE, WIDTH_DELAY, HALF_LIFE_LEAD = -0.35, 0.27, 0.2
"""Slopes that are usual in a posterior. Any others would be as exact."""
SD_OF_ONE_PULSE = 0.55
"""About what one pulse leaves of the log of a parameter of masses or intervals."""
DRIFT_SHARE = 1 / 3
"""Of the sweeps. The default baseline's drift seldom holds up a chain, but for a population's."""


class Conditional(NamedTuple):
    """One series, given the rest of a larger model.

    `log_rest` is what that adds to the log density of a state and its signal. `priors` are those
    of the parameters that it keeps in this series' state.
    """

    model: Model
    log_rest: Callable[[State, Array], Scalar | float] = lambda state, signal: 0.0
    priors: Mapping[str, Distribution] = {}

    def log_density(
        self, state: State, signal: Float[Array, " samples"], moving: Sequence[str]
    ) -> Scalar:
        """All that changes with the coefficients and with parameters other than the locations'."""
        return (
            self.log_hyperprior(state, moving)
            + self.model.log_prior_coefficients(state)
            + self.model.log_likelihood(state.parameters, signal)
            + self.log_rest(state, signal)
        )

    def log_hyperprior(self, state: State, moving: Sequence[str]) -> Scalar:
        own = self.model.log_hyperprior(state.parameters, moving)
        return own + log_probs(self.priors, state.parameters, moving)

    def unconstrain(
        self, state: State, names: Sequence[str]
    ) -> tuple[Array, Callable[[Iterable[Scalar]], tuple[State, Scalar]]]:
        """Some parameters on the real line, and the way back with its log Jacobian."""
        maps = {
            name: biject_to(
                self.priors[name].support if name in self.priors else self.model.support(name)
            )
            for name in names
        }

        def restore(position: Iterable[Scalar]) -> tuple[State, Scalar]:
            free = dict(zip(names, position, strict=True))
            values = {name: maps[name](x) for name, x in free.items()}
            slopes = (maps[name].log_abs_det_jacobian(free[name], values[name]) for name in names)
            return state.changed(**values), jnp.asarray(sum(slopes))

        return jnp.stack([maps[name].inv(state.parameters[name]) for name in names]), restore


def transported(model: Model) -> tuple[str, ...]:
    """The parameters that the coefficients must follow."""
    pieces = model.pieces
    names = (*KINETICS, *pieces.shape.priors, *pieces.elimination.priors, *pieces.baseline.priors)
    # In a population, a subject's pulses may be too small for its data to say much of any one.
    return (*names, "median_mass") if model.pooled else names


def follow_half_life(start: State, moved: State) -> tuple[State, Scalar]:
    """Pulses that fade more slowly must be smaller."""
    ratio = (moved.parameters["half_life"] / start.parameters["half_life"]) ** MASS_SLOPE
    return moved.changed(median_mass=moved.parameters["median_mass"] * ratio), jnp.log(ratio)


def follow_kinetics(model: Model, start: State, moved: State) -> tuple[State, Scalar]:
    """And they must come earlier. Wider ones come later, since samples fix the foot of a rise."""
    moved, log_jacobian = follow_half_life(start, moved)
    (before, after), (times, count) = (x.parameters for x in (start, moved)), start.pulses
    change = WIDTH_DELAY * (after["width"] - before["width"])
    change -= HALF_LIFE_LEAD * model.spacing * jnp.log(after["half_life"] / before["half_life"])
    moved = moved._replace(pulses=Points(times + start.pulses.active * change, count))
    is_inside = jnp.all(gaps(moved.pulses, model.window) > 0)
    return moved, jnp.where(is_inside, log_jacobian + model.log_prior_locations(moved), -jnp.inf)


@one_kernel
def transport_parameters(
    key: PRNGKeyArray,
    target: Conditional,
    state: State,
    tuning: Tuning,
    freedom: Scalar,
    names: Sequence[str],
    prior_fn: Callable[[State], Gaussian],
    follow: Callable[[State], tuple[State, Scalar | float]] = lambda state: (state, 0.0),
) -> tuple[State, Surrogate, Array]:
    """Step each named parameter, with the coefficients carried along.

    `follow` may move more of the state with them, and give the log Jacobian of that, plus the log
    prior of the pulse times if it changes that.
    """
    model, (position, restore) = target.model, target.unconstrain(state, names)
    likelihood, times = tuning.likelihood_factors(model), model.samples.times
    curves = model.baseline_curves(times)

    def locate(position: Array, coefficients: Array) -> State:
        return follow(restore(position)[0])[0]._replace(coefficients=coefficients)

    def surrogate_fn(position: Array) -> Surrogate:
        moved = locate(position, state.coefficients)
        basis = (
            tiling.basis(model, model.stretches, moved, curves)
            if model.stretches
            else model.active_basis(moved, curves)
        )
        return surrogate.build(basis, state.active, likelihood, prior_fn(moved))

    def logdensity_fn(position: Array, coefficients: Array, signal: Array) -> Scalar:
        restored, log_jacobian = restore(position)
        log_jacobian += follow(restored)[1]
        return target.log_density(locate(position, coefficients), signal, names) + log_jacobian

    start = transport.init(position, state.coefficients, surrogate_fn, logdensity_fn)
    # Every pulse narrows the posterior, and a chain may pass between none and many.
    pulses = state.pulses.count + position.dtype.type(1)
    is_drift, keys = jnp.array([name == "drift" for name in names]), jax.random.split(key)
    scales = freedom * tuning.sizes.transport / jnp.where(is_drift, 1, jnp.sqrt(pulses))
    share = DRIFT_SHARE if isinstance(model.pieces.baseline, Drifting) and not model.pooled else 1
    is_due = ~is_drift | (jax.random.uniform(keys[0], (), position.dtype) < share)
    end, rates = transport.kernel(keys[1], start, surrogate_fn, logdensity_fn, scales * is_due)
    rates = jnp.where(is_due, rates, TARGET_RATES.transport)
    return locate(end.position, end.coefficients), end.surrogate, rates


@one_kernel
def move_coefficients(
    key: PRNGKeyArray,
    target: Conditional,
    state: State,
    tuning: Tuning,
    freedom: Scalar,
    stand_in: Surrogate,
    root: Array,
) -> tuple[State, Scalar]:
    """And the error SD, by HMC."""
    log_error, restore = target.unconstrain(state, ["error_sd"])

    def locate(position: hmc.Position) -> State:
        return restore(position.parameters)[0]._replace(coefficients=position.coefficients)

    def logdensity_fn(position: hmc.Position) -> Scalar:
        signal = position.coefficients @ stand_in.basis
        log_jacobian = restore(position.parameters)[1]
        return target.log_density(locate(position), signal, ["error_sd"]) + log_jacobian

    measured = jnp.sum(target.model.samples.measured, dtype=root.dtype)
    error_scale = freedom * (2 * measured + 2) ** -0.5
    start, step = hmc.Position(state.coefficients, log_error), jnp.asarray(tuning.sizes.hmc)
    signed = jnp.zeros_like(state.active).at[LEVELS : state.fixed_terms].set(True)
    end, rate = hmc.kernel(
        key, start, logdensity_fn, root, state.active, signed, error_scale[None], step
    )
    return locate(end), rate


def move_on_lattice(
    key: PRNGKeyArray,
    target: Conditional,
    state: State,
    names: Sequence[str],
    log_terms: Callable[[State], Scalar],
    sds: Mapping[str, Scalar | float] = {},
) -> State:
    """`log_terms` holds all that the one or two named parameters enter, but for their priors.

    `sds` guess at the SDs, on the real line, of those that the pulses' number does not decide.
    """
    (position, restore), pooled = target.unconstrain(state, names), target.model.pooled
    usual = (state.pulses.count + position.dtype.type(1)) / SD_OF_ONE_PULSE**2

    def guess(name: str) -> Scalar | float:
        precision = usual + (pooled[name].base_dist.scale ** -2 if name in pooled else 0)
        return sds.get(name, jax.lax.rsqrt(precision))

    def logdensity_fn(*position: Scalar) -> Scalar:
        moved, log_jacobian = restore(position)
        return target.log_hyperprior(moved, names) + log_terms(moved) + log_jacobian

    guesses = jnp.array([guess(name) for name in names], position.dtype)
    return restore(lattice.kernel(key, position, logdensity_fn, guesses))[0]


def carry_masses(
    key: PRNGKeyArray,
    target: Conditional,
    start: State,
    name: str,
    masses_fn: Callable[[State], tuple[Array, Array]],
    stand_in: Surrogate,
    sd: Scalar,
) -> State:
    """A lattice step in which each mass keeps its score under `masses_fn`: a median and SD of log.

    Where the samples say little of any one mass, a parameter of their prior moves further so.
    """
    (medians, spreads), active = masses_fn(start), start.pulses.active
    scores = (start.log_masses - jnp.log(medians)) / spreads

    def carry(state: State) -> tuple[State, Scalar]:
        medians, spreads = masses_fn(state)
        log_masses = jnp.log(medians) + spreads * scores
        masses = jnp.where(active, jnp.exp(log_masses), 0)
        coefficients = jnp.append(start.coefficients[: start.fixed_terms], masses)
        log_jacobian = jnp.sum(log_masses + jnp.log(spreads), where=active)
        return state._replace(coefficients=coefficients), log_jacobian

    def log_terms(state: State) -> Scalar:
        state, log_jacobian = carry(state)
        return target.log_density(state, state.coefficients @ stand_in.basis, ()) + log_jacobian

    return carry(move_on_lattice(key, target, start, [name], log_terms, {name: sd}))[0]


def blocks(names: Iterable[str]) -> list[list[str]]:
    """For the lattice, which takes two at a time."""
    names = list(names)
    return [names[i : i + 2] for i in range(0, len(names), 2)]


def hold(start: State, moved: State, holding: Array, free: Iterable[str]) -> State:
    """Where `holding`, take back the moves of all parameters but the `free` ones."""
    held = start.parameters.keys() - set(free)
    return moved.changed(
        **{x: jnp.where(holding, start.parameters[x], moved.parameters[x]) for x in sorted(held)}
    )
