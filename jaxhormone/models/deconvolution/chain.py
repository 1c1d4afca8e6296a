"""One chain: where it starts, and how it tunes itself in warm-up."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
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
from jaxhormone.samplers import umbrella

TARGET_RATES = Steps(transport=0.35, hmc=0.8, shift=0.4)
LARGEST_STEPS = Steps(transport=3.0, hmc=0.5, shift=1e4)
UNIFORM_BIRTHS = 0.4
"""The share of births that ignore where warm-up saw pulses come and go."""
PLACING_SWEEPS = 25
"""At first only pulses move. Freed at once, the error would grow to explain them away."""


class Chain(NamedTuple):
    """`turnover` is the running mean of `SweepInfo.turnover`."""

    states: umbrella.Pair[State]
    tuning: Tuning
    turnover: Float[Array, " bins"]
    count_bias: Float[Array, " terms"]


def _quantile(prior: Distribution, probability: Scalar) -> Scalar:
    """On a grid, since NumPyro has no quantile function for most distributions."""
    grid = jnp.geomspace(1e-4, 1e6, 512, dtype=probability.dtype)
    cumulative = jnp.cumsum(jnp.exp(log_prob(prior, grid)) * grid)
    return grid[jnp.sum(cumulative < probability * cumulative[-1])]


def init(key: PRNGKeyArray, model: Model, terms: int) -> Chain:
    """No pulses yet, and parameters scattered over what the priors and the data's scale allow."""
    samples, priors = model.samples, model.priors
    dtype, bins = samples.times.dtype, samples.times.shape[0]
    uniforms = iter(jax.random.uniform(key, (len(priors.independent) + 2,), dtype, 0.15, 0.65))
    parameters = {name: _quantile(p, next(uniforms)) for name, p in priors.independent.items()}
    # Most steps between neighbours are noise, and their median is about its SD.
    steps = jnp.where(samples.measured[1:], jnp.abs(jnp.diff(samples.log_values)), jnp.nan)
    noise = jnp.nan_to_num(jnp.nanmedian(steps)) * (0.5 + next(uniforms) / 2)
    bounds = (_quantile(priors.error_sd, jnp.asarray(p, dtype)) for p in (0.01, 0.99))
    parameters["error_sd"] = error = jnp.clip(noise, *bounds)
    values = jnp.exp(samples.log_values)
    scatter = jnp.std(values, where=samples.present) * (1.5 + 2 * next(uniforms))
    smallest = _quantile(priors.signal_to_noise, jnp.asarray(0.1, dtype))
    parameters["median_mass"] = jnp.maximum(scatter, smallest * model.noise_mass(parameters))
    level = jnp.exp(jnp.mean(samples.log_values, where=samples.present))
    fixed = jnp.stack([level, values[0] / 3])
    slots = jnp.zeros(terms - FIXED_TERMS, dtype)
    tuning = Tuning(
        Reference(samples.log_values, error, jnp.stack([level, values[0]])),
        Steps(jnp.full(len(TRANSPORTED), 0.7, dtype), jnp.asarray(0.2, dtype), model.spacing / 2),
        jnp.full(bins, 1 / bins, dtype),
    )
    state = State(parameters, Points(slots, jnp.int32(0)), jnp.concatenate([fixed, slots]))
    return Chain(
        umbrella.Pair(state, state), tuning, jnp.zeros(bins, dtype), jnp.zeros(terms, dtype)
    )


def _adapt(chain: Chain, info: SweepInfo, tuned: Int[Array, ""]) -> Chain:
    state, tuning = chain.states.scout, chain.tuning
    gain = 3 / (tuned.astype(info.signal.dtype) + 12)
    error = state.parameters["error_sd"]
    seen = Reference(jnp.log(info.signal), error, state.coefficients[:FIXED_TERMS])
    reference, turnover = jax.tree.map(
        lambda mean, new: mean + gain * (new - mean),
        (tuning.reference, chain.turnover),
        (seen, info.turnover),
    )
    shift_rate = jnp.where(state.pulses.count > 0, info.acceptance_rates.shift, TARGET_RATES.shift)
    sizes = jax.tree.map(
        lambda size, rate, aim, top: jnp.minimum(size * jnp.exp(gain**0.5 * (rate - aim)), top),
        tuning.sizes,
        info.acceptance_rates._replace(shift=shift_rate),
        TARGET_RATES,
        LARGEST_STEPS,
    )
    busy = 2 * turnover + jnp.roll(turnover, 1) + jnp.roll(turnover, -1) + 1e-9
    weights = UNIFORM_BIRTHS / busy.shape[0] + (1 - UNIFORM_BIRTHS) * busy / busy.sum()
    return chain._replace(tuning=Tuning(reference, sizes, weights), turnover=turnover)


def step(
    key: PRNGKeyArray, model: Model, chain: Chain, iteration: Int[Array, ""], tuned: Int[Array, ""]
) -> tuple[Chain, Bool[Array, ""]]:
    """One sweep, and whether it ran out of slots. Nothing adapts where `tuned` is negative."""
    placing = (tuned >= 0) & (iteration < PLACING_SWEEPS)
    states, info = umbrella.kernel(
        key,
        chain.states,
        lambda key, state, bias: sweep(key, model, state, chain.tuning, bias, placing),
        lambda state: state.pulses.count,
        chain.count_bias,
    )
    moved = chain._replace(states=states)
    adapting = (tuned >= 0) & ~placing
    return jax.lax.cond(adapting, lambda: _adapt(moved, info, tuned), lambda: moved), info.is_full


def record(chain: Chain) -> State:
    return chain.states.main


def retune(chain: Chain, draws: State) -> Chain:
    """A subject that mixes slowly nearly always has a count that does."""
    bias = umbrella.flattening_bias(np.asarray(draws.pulses.count), len(chain.count_bias))
    return chain._replace(count_bias=jnp.asarray(bias, chain.count_bias.dtype))
