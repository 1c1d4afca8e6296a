"""Work inside a compiled program, laid out as the hardware likes it.

A CPU core gains from small vectorised loops. A GPU pays for each kernel, so it gains from few.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import xla_metadata_call
from jaxtyping import Array

_is_wide = ContextVar("is_wide", default=False)


@contextmanager
def tracing(wide: bool) -> Iterator[None]:
    """Around the tracing of a program, for the layout that will run it."""
    token = _is_wide.set(wide)
    try:
        yield
    finally:
        _is_wide.reset(token)


def is_wide() -> bool:
    return _is_wide.get()


def each(function: Callable[[Any], Any], items: Any) -> Any:
    """Over the first axis: one after another for a CPU core, and side by side for a GPU."""
    return jax.vmap(function)(items) if _is_wide.get() else jax.lax.map(function, items)


def repeat(step: Callable[[Array, Array, Any], Any], count: Array, most: int, carry: Any) -> Any:
    """`step(index, enabled, carry)`, `count` times on a CPU core and `most` times for a GPU."""
    if not _is_wide.get():
        return jax.lax.fori_loop(0, count, lambda i, x: step(i, jnp.array(True), x), carry)
    for index in range(most):
        carry = step(jnp.int32(index), index < count, carry)
    return carry


def first_rows(
    function: Callable[[Array], Array], items: Array, count: Array, leading: Array
) -> Array:
    """The `leading` rows, then `function(items)`, with zeros after its first `count` rows.

    A CPU core computes only those. It has no reverse derivative there.
    """
    if _is_wide.get():
        rows = jnp.where((jnp.arange(len(items)) < count)[:, None], function(items), 0)
        return jnp.concatenate([leading, rows])

    def fill(i: Array, rows: Array) -> Array:
        return rows.at[len(leading) + i].set(function(items[i][None])[0])

    empty = unfused(jnp.zeros((len(leading) + len(items), *leading.shape[1:]), leading.dtype))
    return jax.lax.fori_loop(0, count, fill, empty.at[: len(leading)].set(leading))


def one_kernel[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """For a CPU, compile all its operations together, which spares the runtime's cost of each.

    It must return arrays alone. One library call inside, such as a product of two matrices or
    JAX's `gammaln`, leaves it as it was. Compiling slows down beyond a few hundred operations.
    """

    @wraps(function)
    def marked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = partial(function, *args, **kwargs)
        if _is_wide.get():
            return bound()
        return xla_metadata_call(bound, xla_cpu_small_call=True, inlineable=False)()

    return marked


def unfused(arrays: Any) -> Any:
    """On a CPU, arithmetic that is fused with a gather runs one number at a time."""
    return arrays if _is_wide.get() else jax.lax.optimization_barrier(arrays)


def _cumulate_on_cpu(values: Array) -> Array:
    length = values.shape[-1]
    if values.ndim > 1:
        columns = unfused(values).reshape(-1, length).T
        sums = jax.lax.scan(lambda x, y: (x + y, x + y), jnp.zeros_like(columns[0]), columns)[1]
        return unfused(sums.T.reshape(values.shape))
    if length > 96:
        return jnp.cumsum(values)
    return values @ np.triu(np.ones((length, length), values.dtype))


def cumulate(values: Array) -> Array:
    """`cumsum` along the last axis. But for one long row, a CPU has far faster ways."""
    return jax.lax.platform_dependent(values, cpu=_cumulate_on_cpu, default=lambda x: x.cumsum(-1))


def accumulate(kept: Array, gained: Array, first: Array | float = 0.0) -> Array:
    """The value at each step's start, if each keeps a share of it and gains an amount."""
    kept, gained = jnp.broadcast_arrays(kept, gained)
    first = jnp.broadcast_to(first, gained.shape[1:]).astype(gained.dtype)
    if not _is_wide.get():
        return jax.lax.scan(lambda x, step: (step[0] * x + step[1], x), first, (kept, gained))[1]
    kept, gained = jax.lax.associative_scan(
        lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), (kept, gained)
    )
    return jnp.concatenate([first[None], (kept * first + gained)[:-1]])
