"""Independent work inside a compiled program, laid out as the hardware likes it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import jax

_is_wide = ContextVar("is_wide", default=False)


@contextmanager
def tracing(wide: bool) -> Iterator[None]:
    """Around the tracing of a program, for the layout that will run it."""
    token = _is_wide.set(wide)
    try:
        yield
    finally:
        _is_wide.reset(token)


def each(function: Callable[[Any], Any], items: Any) -> Any:
    """Over the first axis: one after another for a CPU core, and side by side for a GPU."""
    return jax.vmap(function)(items) if _is_wide.get() else jax.lax.map(function, items)
