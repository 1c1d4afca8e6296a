"""The basis of a long record, tile by tile."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxhormone.core.indexing import take
from jaxhormone.models.deconvolution.model import Model, State, Stretches
from jaxhormone.samplers.tiles import Tiled


def basis(
    model: Model, stretches: Stretches, state: State, curves: Float[Array, "curves samples"]
) -> Tiled:
    """A tile has rows for the fixed terms and for the last pulses that reach it."""
    (pulse_times, _), active = state.pulses, state.pulses.active
    total = len(model.samples.times)
    size = max(x for x in range(1, stretches.samples + 1) if total % x == 0)
    slots = math.ceil(stretches.slots(state) * size / stretches.samples)
    times, reach = model.samples.times.reshape(-1, size), model.reach(state)

    def before(limits: Array) -> Array:
        return jnp.sum(active[:, None] & (pulse_times[:, None] < limits), axis=0, dtype=jnp.int32)

    first = jnp.maximum(before(times[:, -1] + reach) - slots, 0)
    near = first[:, None] + jnp.arange(slots, dtype=jnp.int32)
    # Put beyond the record, a free slot has no response.
    centres = take(jnp.where(active, pulse_times, times.max() + reach), near)
    is_earlier = jnp.arange(len(pulse_times), dtype=jnp.int32) < first[:, None, None]
    left = jax.vmap(model.remains, (None, None, 0))(state, pulse_times, times[:, 0])
    return Tiled(
        model.fixed_basis(state, times.ravel(), curves),
        jax.vmap(model.responses, (None, 0, 0))(state, centres, times),
        first,
        model.decays(state, times - times[:, :1]).swapaxes(0, 1),
        jnp.where(is_earlier, left, 0),
        jnp.any(first > before(times[:, 0] - reach)),
        state.fixed_terms + state.pulses.count,
    )
