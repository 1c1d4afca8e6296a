"""Random-walk Metropolis that learns its step size in warm-up."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, Scalar

from jaxhormone.samplers.metropolis import accept


def adapt(step_size: Scalar, rate: Scalar, target: float, tuned: Array) -> Scalar:
    """Robbins-Monro, towards an acceptance rate. Outside warm-up, `tuned` is negative."""
    gain = jnp.where(tuned < 0, 0, (2.0 + jnp.abs(tuned)) ** -0.6)
    return step_size * jnp.exp(gain * (rate - target))


def kernel(
    key: PRNGKeyArray,
    position: Array,
    logdensity_fn: Callable[[Array], Scalar],
    step_size: Scalar,
    tuned: Array,
    steps: int = 1,
) -> tuple[Array, Scalar]:
    """The position after `steps` steps, and the next step size."""
    noise_key, accept_key = jax.random.split(key)
    noises = jax.random.normal(noise_key, (steps, *position.shape), position.dtype)

    def step(current: tuple[Array, Scalar], draws: tuple[Array, Scalar]) -> tuple[tuple, Scalar]:
        proposed = current[0] + step_size * draws[0]
        logdensity = logdensity_fn(proposed)
        return accept(draws[1], logdensity - current[1], (proposed, logdensity), current)

    draws = noises, jax.random.uniform(accept_key, (steps,))
    (position, _), rates = jax.lax.scan(step, (position, logdensity_fn(position)), draws)
    return position, adapt(step_size, rates.mean(), 0.35, tuned)
