"""Metropolis steps on non-linear parameters that carry the linear coefficients along.

The coefficients keep their whitened position in the surrogate while it moves with a parameter. A
step so follows a ridge, however curved, between that parameter and the coefficients.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxhormone.samplers.metropolis import accept
from jaxhormone.samplers.surrogate import Surrogate

SurrogateFn = Callable[[Float[Array, " parameters"]], Surrogate]
LogDensityFn = Callable[
    [Float[Array, " parameters"], Float[Array, " terms"], Float[Array, " samples"]], Scalar
]


class TransportState(NamedTuple):
    position: Float[Array, " parameters"]
    coefficients: Float[Array, " terms"]
    surrogate: Surrogate
    logdensity: Scalar


def init(
    position: Array, coefficients: Array, surrogate_fn: SurrogateFn, logdensity_fn: LogDensityFn
) -> TransportState:
    surrogate = surrogate_fn(position)
    logdensity = logdensity_fn(position, coefficients, coefficients @ surrogate.basis)
    return TransportState(position, coefficients, surrogate, logdensity)


def kernel(
    key: PRNGKeyArray,
    state: TransportState,
    surrogate_fn: SurrogateFn,
    logdensity_fn: LogDensityFn,
    scales: Float[Array, " parameters"],
) -> tuple[TransportState, Float[Array, " parameters"]]:
    """One step on each parameter in turn. Returns their acceptance rates.

    A scale of zero costs nothing, and has a rate of one.
    """

    def step(state: TransportState, noise: tuple[Array, Array]) -> tuple[TransportState, Scalar]:
        change, uniform = noise
        position = state.position + change
        surrogate = surrogate_fn(position)
        coefficients = surrogate.unwhiten(state.surrogate.whiten(state.coefficients))
        logdensity = logdensity_fn(position, coefficients, coefficients @ surrogate.basis)
        log_jacobian = state.surrogate.log_determinant - surrogate.log_determinant
        proposed = TransportState(position, coefficients, surrogate, logdensity)
        return accept(uniform, logdensity - state.logdensity + log_jacobian, proposed, state)

    def step_unless_still(state: TransportState, noise: tuple) -> tuple[TransportState, Scalar]:
        still = state, jnp.ones_like(state.logdensity)
        return jax.lax.cond(noise[0].any(), lambda: step(state, noise), lambda: still)

    size, uniforms = jax.random.uniform(key, (2, *scales.shape), scales.dtype)
    # Steps of 0.5 to 1.5 scales either way: tiny ones would cost as much and gain nothing.
    changes = scales * jnp.where(size < 0.5, 2 * size - 1.5, 2 * size - 0.5)
    return jax.lax.scan(step_unless_still, state, (jnp.diag(changes), uniforms))
