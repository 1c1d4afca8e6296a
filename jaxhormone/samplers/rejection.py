"""Exact draws by rejection."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray, Scalar


def by_rejection[State](
    key: PRNGKeyArray, propose: Callable[[PRNGKeyArray], tuple[State, Scalar]]
) -> State:
    """`propose` gives a draw, and the log of its chance of being kept."""

    def attempt(carry: Any) -> Any:
        key, own, judging = jax.random.split(carry[0], 3)
        state, log_chance = propose(own)
        return key, state, -jax.random.exponential(judging) <= log_chance

    # Starting from zeros, the proposal is compiled only once.
    nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(attempt, (key,))[1:])
    start: Any = (key, *nothing)
    return jax.lax.while_loop(lambda carry: ~carry[2], attempt, start)[1]
