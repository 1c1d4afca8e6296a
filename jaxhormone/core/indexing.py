"""Indexing that keeps the code around it vectorised."""

from jaxtyping import Array

from jaxhormone.core.mapping import unfused


def take(values: Array, index: Array) -> Array:
    """`values[index]`. Fused with it, the arithmetic before and after would run one by one."""
    return unfused(unfused(values)[index])
