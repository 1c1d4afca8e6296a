"""One chain: where it starts, and how it tunes itself in warm-up."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core.locations import Points
from jaxhormone.models.deconvolution.model import FIXED_TERMS, Model, State, log_prob
from jaxhormone.models.deconvolution.sweep import (
    TRANSPORTED,
    Reference,
    Steps,
    SweepInfo,
    Tuning,
    sweep,
)

TARGET_RATES = Steps(transport=0.35, hmc=0.8, shift=0.4)
LARGEST_STEPS = Steps(transport=3.0, hmc=0.5, shift=1e4)
UNIFORM_BIRTHS = 0.4
"""The share of births that ignore where warm-up saw pulses come and go."""
OVERFITTING_SWEEPS = 15
"""The error is held too low at first: shedding pulses is easy, finding the first ones is not."""


class Chain(NamedTuple):
    """`turnover` is the running mean of `SweepInfo.turnover`."""

    state: State
    tuning: Tuning
    turnover: Float[Array, " bins"]


def _quantile(prior: Distribution, probability: Scalar) -> Scalar:
    """On a grid, since NumPyro has no quantile function for most distributions."""
    grid = jnp.geomspace(1e-4, 1e6, 512, dtype=probability.dtype)
    cumulative = jnp.cumsum(jnp.exp(log_prob(prior, grid)) * grid)
    return grid[jnp.sum(cumulative < probability * cumulative[-1])]


def init(key: PRNGKeyArray, model: Model, terms: int) -> Chain:
    """No pulses, and parameters scattered over the middle of their priors."""
    samples, priors = model.samples, model.priors
    dtype, bins = samples.times.dtype, samples.times.shape[0]
    uniforms = iter(jax.random.uniform(key, len(priors.independent) + 2, dtype, 0.15, 0.65))
    parameters = {name: _quantile(p, next(uniforms)) for name, p in priors.independent.items()}
    steps = jnp.where(samples.present[1:], jnp.abs(jnp.diff(samples.log_values)), 0)
    roughness = steps.sum() / samples.measured.sum(dtype=dtype).clip(1)
    error = jnp.clip(
        roughness * (0.3 + next(uniforms) / 2),
        _quantile(priors.error_sd, jnp.asarray(0.01, dtype)),
        _quantile(priors.error_sd, jnp.asarray(0.99, dtype)),
    )
    parameters["error_sd"] = error
    ratio = _quantile(priors.signal_to_noise, next(uniforms))
    parameters["median_mass"] = ratio * model.noise_mass(parameters)
    lowest = jnp.min(samples.log_values, where=samples.present, initial=jnp.inf)
    fixed = jnp.exp(jnp.stack([lowest, samples.log_values[0]])) / 2
    slots = jnp.zeros(terms - FIXED_TERMS, dtype)
    tuning = Tuning(
        Reference(samples.log_values, error, 2 * fixed),
        Steps(jnp.full(len(TRANSPORTED), 0.3, dtype), jnp.asarray(0.2, dtype), model.spacing / 2),
        jnp.full(bins, 1 / bins, dtype),
    )
    state = State(parameters, Points(slots, jnp.int32(0)), jnp.concatenate([fixed, slots]))
    return Chain(state, tuning, jnp.zeros(bins, dtype))


def _adapt(chain: Chain, info: SweepInfo, iteration: Int[Array, ""]) -> Chain:
    state, tuning = chain.state, chain.tuning
    gain = 3 / (iteration.astype(info.signal.dtype) + 12)
    error = state.parameters["error_sd"]
    seen = Reference(jnp.log(info.signal), error, state.coefficients[:FIXED_TERMS])
    reference, turnover = jax.tree.map(
        lambda mean, new: mean + gain * (new - mean),
        (tuning.reference, chain.turnover),
        (seen, info.turnover),
    )
    sizes = jax.tree.map(
        lambda size, rate, aim, top: jnp.minimum(size * jnp.exp(gain**0.5 * (rate - aim)), top),
        tuning.sizes,
        info.acceptance_rates,
        TARGET_RATES,
        LARGEST_STEPS,
    )
    busy = 2 * turnover + jnp.roll(turnover, 1) + jnp.roll(turnover, -1) + 1e-9
    weights = UNIFORM_BIRTHS / busy.shape[0] + (1 - UNIFORM_BIRTHS) * busy / busy.sum()
    return Chain(state, Tuning(reference, sizes, weights), turnover)


def step(
    key: PRNGKeyArray, model: Model, chain: Chain, iteration: Int[Array, ""], warmup: Int[Array, ""]
) -> tuple[Chain, Bool[Array, ""]]:
    """One sweep, and whether it ran out of slots. From sweep `warmup` on, nothing adapts."""
    state, info = sweep(key, model, chain.state, chain.tuning)

    def warm_up(moved: Chain) -> Chain:
        # The error bounds the median mass from below, so the two are held together.
        held = iteration < OVERFITTING_SWEEPS
        error = jnp.where(held, chain.state.parameters["error_sd"], state.parameters["error_sd"])
        scale = jnp.maximum(error / state.parameters["error_sd"], 1)
        changed = {"error_sd": error, "median_mass": scale * state.parameters["median_mass"]}
        restrained = state._replace(parameters=state.parameters | changed)
        return _adapt(moved._replace(state=restrained), info, iteration)

    moved = chain._replace(state=state)
    return jax.lax.cond(iteration < warmup, warm_up, lambda same: same, moved), info.is_full


def record(chain: Chain) -> State:
    return chain.state
