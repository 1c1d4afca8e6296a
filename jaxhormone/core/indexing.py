"""Indexing that keeps the code around it vectorised."""

import jax
from jaxtyping import Array


def take(values: Array, index: Array) -> Array:
    """`values[index]`. Fused with it, the arithmetic before and after would run one by one."""
    return jax.lax.optimization_barrier(jax.lax.optimization_barrier(values)[index])
