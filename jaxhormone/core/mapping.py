"""Independent work inside a compiled program, laid out as the hardware likes it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import jax

is_wide = ContextVar("is_wide", default=False)
"""The compiler sets it while it traces a program for the wide layout."""


def each(function: Callable[[Any], Any], items: Any) -> Any:
    """Over the first axis: one after another for a CPU core, and side by side for a GPU."""
    return jax.vmap(function)(items) if is_wide.get() else jax.lax.map(function, items)
