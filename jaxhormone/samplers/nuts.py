"""BlackJAX's NUTS, which learns its step size and may steer by a cheaper density."""

from collections.abc import Callable
from typing import NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import DualAveragingAdaptationState, dual_averaging_adaptation
from jaxtyping import Array, ArrayLike, PRNGKeyArray, Scalar

from jaxhormone.samplers.metropolis import accept, choose

DOUBLINGS = 9


class Tuning(NamedTuple):
    """`target` is the acceptance rate that warm-up aims at."""

    variances: Array | np.ndarray
    averaging: DualAveragingAdaptationState
    target: ArrayLike

    @property
    def step_size(self) -> Scalar:
        return jnp.exp(self.averaging.log_step_size_avg)


class Info(NamedTuple):
    diverging: Array
    energy: Scalar
    leapfrogs: Array


def _restart(step_size: Scalar) -> DualAveragingAdaptationState:
    state = dual_averaging_adaptation(0.8)[0](step_size)
    state = state._replace(log_step_size_avg=state.log_step_size, mu=state.log_step_size)
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(float)), state)


def init(variances: Array, target: float) -> Tuning:
    return Tuning(variances, _restart(jnp.asarray(0.1)), jnp.asarray(target, variances.dtype))


def kernel(
    key: PRNGKeyArray,
    position: Array,
    logdensity_fn: Callable[[Array], Scalar],
    tuning: Tuning,
    tuned: Array,
) -> tuple[Array, Tuning, Info]:
    """`tuned` counts the sweeps of a warm-up, and is negative outside one."""
    averaging = choose(tuned == 0, _restart(tuning.step_size), tuning.averaging)
    step_size = jnp.where(tuned < 0, tuning.step_size, jnp.exp(averaging.log_step_size))
    state = blackjax.nuts.init(position, logdensity_fn)
    state, info = blackjax.nuts.build_kernel()(
        key, state, logdensity_fn, step_size, tuning.variances, DOUBLINGS
    )
    update = dual_averaging_adaptation(tuning.target, gamma=0.1)[1]
    averaging = choose(tuned < 0, averaging, update(averaging, info.acceptance_rate))
    found = Info(info.is_divergent, info.energy, info.num_integration_steps)
    return state.position, tuning._replace(averaging=averaging), found


def correct[State](
    key: PRNGKeyArray, proposed: tuple[State, Scalar], current: tuple[State, Scalar]
) -> tuple[State, Scalar]:
    """Each state comes with the exact log density less the one that NUTS steered by.

    NUTS is reversible, so this one decision makes its move exact (Liu 2001, surrogate transitions).
    """
    return accept(jax.random.uniform(key), proposed[1] - current[1], proposed, current)[0]
