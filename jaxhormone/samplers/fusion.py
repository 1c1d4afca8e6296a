"""Compile a stretch of small operations into one CPU kernel.

XLA's CPU runtime schedules each operation separately, which takes longer than a jump's arithmetic.
JAX 0.12 fuses such stretches by itself; earlier versions do it when a call is marked.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata

Result = TypeVar("Result")
_enabled = ContextVar("fusing", default=False)


@contextmanager
def fusing(enabled: bool) -> Iterator[None]:
    """Honour `fused` while tracing. Only for unbatched code that will run on a CPU."""
    token = _enabled.set(enabled)
    try:
        yield
    finally:
        _enabled.reset(token)


def fused(function: Callable[..., Result], *args: Any) -> Result:
    """`function(*args)`, which must not sort, scatter, or multiply or factorise matrices."""
    if not _enabled.get():
        return function(*args)
    (first, *rest), structure = jax.tree.flatten(jax.jit(functools.partial(function, *args))())
    # Marking one result marks the call that made it.
    first = set_xla_metadata(first, xla_cpu_small_call="true", inlineable="false")
    return jax.tree.unflatten(structure, [first, *rest])
