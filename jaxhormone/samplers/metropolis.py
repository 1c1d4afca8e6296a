"""The accept-or-reject step that our Metropolis kernels share."""

import jax
import jax.numpy as jnp
from jaxtyping import ArrayLike, Scalar


def choose[State](condition: ArrayLike, if_true: State, if_false: State) -> State:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def accept[State](
    uniform: Scalar, log_ratio: Scalar, proposed: State, current: State
) -> tuple[State, Scalar]:
    """The next state, and the probability of accepting. A ratio that is not finite rejects."""
    rate = jnp.where(log_ratio < jnp.inf, jnp.exp(jnp.minimum(log_ratio, 0)), 0)
    return choose(uniform < rate, proposed, current), rate
