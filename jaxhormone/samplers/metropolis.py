"""The accept-or-reject step that our Metropolis kernels share."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Scalar

State = TypeVar("State")


def accept(
    uniform: Scalar, log_ratio: Scalar, proposed: State, current: State
) -> tuple[State, Scalar]:
    """The next state, and the probability of accepting. A ratio that is not finite rejects."""
    rate = jnp.where(log_ratio < jnp.inf, jnp.exp(jnp.minimum(log_ratio, 0)), 0)
    chosen = jax.tree.map(lambda new, old: jnp.where(uniform < rate, new, old), proposed, current)
    return chosen, rate
