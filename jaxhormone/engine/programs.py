"""What is compiled: a chain's start, a chunk of its draws, and that chunk for a whole batch."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array

from jaxhormone.core import mapping
from jaxhormone.engine.hardware import Devices
from jaxhormone.engine.packing import Packed
from jaxhormone.engine.protocol import PyTree, Sampler

CHUNK = 50
"""Draws per compiled call."""
SETTLING_SWEEPS = 100
"""A chain may fill its capacity on its way in. After these sweeps, that makes it grow."""


class Request(NamedTuple):
    """For a chunk of one subject. `seeds` and `states` have a first axis of chains.

    `counters` are the first sweep, the sweeps per draw, and the sweep at which warm-up began or −1.
    """

    seeds: PyTree
    data: Packed
    states: PyTree
    counters: np.ndarray


class Chunk(NamedTuple):
    """`is_full` says that the capacity held a chain back."""

    states: PyTree
    draws: PyTree
    is_full: Array


def _key(seed: Array) -> Array:
    return jax.random.wrap_key_data(seed, impl="threefry2x32")


def start(sampler: Sampler, capacity: int, seeds: Array, packed: Packed) -> PyTree:
    data = packed.unpack()
    return jax.lax.map(lambda seed: sampler.init(_key(seed), data, capacity), seeds)


def advance(
    sampler: Sampler, seed: Array, packed: Packed, chain: PyTree, counters: PyTree
) -> Chunk:
    data, (first, thin, warmup_start) = packed.unpack(), counters

    def sweep(offset: Array, carry: tuple[PyTree, Array], start: Array) -> tuple[PyTree, Array]:
        iteration = start + offset
        key = jax.random.fold_in(_key(seed), iteration)
        tuned = jnp.where(warmup_start < 0, -1, iteration - warmup_start)
        chain, is_full = sampler.step(key, data, carry[0], iteration, tuned)
        return chain, carry[1] | (is_full & (iteration >= SETTLING_SWEEPS))

    def draw(carry: tuple[PyTree, Array], start: Array) -> tuple[tuple[PyTree, Array], PyTree]:
        carry = jax.lax.fori_loop(0, thin, partial(sweep, start=start), carry)
        return carry, sampler.record(carry[0])

    starts = first + thin * jnp.arange(CHUNK)
    (chain, is_full), draws = jax.lax.scan(draw, (chain, jnp.array(False)), starts)
    return Chunk(chain, draws, is_full)


def advance_batch(sampler: Sampler, devices: Devices, batch: Request) -> Chunk:
    """With a first axis of subjects, which the devices divide. Each sweep is a draw."""

    def subject(request: Request) -> Chunk:
        counters = request.counters[0], 1, request.counters[2]
        chains = jax.vmap(partial(advance, sampler), (0, None, 0, None))
        return chains(request.seeds, request.data, request.states, counters)

    subjects = jax.vmap(subject)
    if len(devices) > 1:
        axis, mesh = PartitionSpec("subject"), Mesh(np.array(devices), "subject")
        subjects = jax.shard_map(
            subjects, mesh=mesh, in_specs=axis, out_specs=axis, check_vma=False
        )
    with mapping.tracing(wide=True):
        return subjects(batch)
