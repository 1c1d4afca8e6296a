"""One subject's chains: they start, advance by chunks in a layout, and grow when full."""

import asyncio
import hashlib
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from jaxhormone.engine import compiler, programs, shapes
from jaxhormone.engine.cores import Cores
from jaxhormone.engine.packing import Packed
from jaxhormone.engine.programs import CHUNK, Chunk, Request
from jaxhormone.engine.protocol import Job, PyTree, Sampler, Settings, SubjectError
from jaxhormone.engine.wide import Wide

SMALLEST_CAPACITY, LARGEST_CAPACITY = 32, 1024


def _room(capacity: int) -> int:
    if capacity > LARGEST_CAPACITY:
        raise SubjectError(
            f"it needs room for more than {LARGEST_CAPACITY:,} pulses. "
            "Check the time unit, or cut the record into shorter ones"
        )
    return shapes.round_up(max(capacity, SMALLEST_CAPACITY), SMALLEST_CAPACITY // 2)


class Padded(NamedTuple):
    """A job as programs take it. Those of one `group` can share a batch."""

    job: Job
    data: PyTree
    packed: Packed
    capacity: int
    group: Hashable

    @classmethod
    def of(cls, sampler: Sampler, job: Job) -> Padded:
        capacity, series = _room(job.capacity), shapes.pad_series(job.series, sampler.padding)
        data = shapes.single_precision(job.assemble(series))
        packed = Packed.of(data)
        return cls(job, data, packed, capacity, (compiler.signature(packed), capacity))

    def seeds(self, settings: Settings) -> np.ndarray:
        """From the seed and the series: a subject's name and place in the cohort play no part."""
        content = b"".join(
            map(np.ndarray.tobytes, jax.tree.leaves(shapes.single_precision(self.job.series)))
        )
        entropy = [settings.seed, int.from_bytes(hashlib.sha256(content).digest()[:16])]
        return np.random.SeedSequence(entropy).generate_state(4 * settings.chains).reshape(-1, 2, 2)


class Route(NamedTuple):
    """A subject starts `wide`, if that has its group, and moves to the `cores`.

    It does so after `patience` sweeps, or when it grows or proves slow, because a core is faster
    than a batch with few subjects in it. With a `patience` of None it never moves.
    """

    cores: Cores
    wide: Wide | None = None
    patience: float | None = None


@dataclass
class Tally:
    capacity: int
    sweeps: int = 0
    wide_sweeps: int = 0
    seconds: float = 0.0
    is_slow: bool = False


def join(chunks: list[PyTree]) -> PyTree:
    """Concatenate draws. Those from before the capacity grew are padded to match."""

    def concatenate(*parts: np.ndarray) -> np.ndarray:
        trailing = parts[-1].shape[2:]
        padded = [
            x if x.shape[2:] == trailing else shapes.resize(x, x.shape[:2] + trailing)
            for x in parts
        ]
        return np.concatenate(padded, axis=1)

    return jax.tree.map(concatenate, *chunks)


class Chains:
    """They share a capacity. `states` have a first axis of chains."""

    def __init__(self, sampler: Sampler, padded: Padded, settings: Settings, route: Route) -> None:
        self.sampler, self.padded, self.route = sampler, padded, route
        self.seeds, self.tally = padded.seeds(settings), Tally(padded.capacity)
        self.states: PyTree = None
        self.layout: Cores | Wide | None = None

    async def take_seat(self) -> None:
        """In the layout of the next chunk, which only this subject's past decides."""
        (cores, wide, patience), tally = self.route, self.tally
        is_usual = tally.capacity == self.padded.capacity and not tally.is_slow
        is_early = patience is None or (is_usual and tally.wide_sweeps == tally.sweeps < patience)
        layout = wide if wide and self.padded.group in wide.widths and is_early else cores
        if layout is not self.layout:
            self.leave()
            await layout.enter()
            self.layout = layout

    def leave(self) -> None:
        if self.layout:
            self.layout.leave()
        self.layout = None

    async def fresh(self, capacity: int) -> PyTree:
        arguments = self.seeds[:, 0], self.padded.packed
        return await asyncio.to_thread(
            lambda: compiler.prepare(programs.start, (self.sampler, capacity), *arguments)(
                *arguments
            )
        )

    async def _resize(self, capacity: int) -> None:
        """Unless that would cut off something other than zeros."""
        if capacity == self.tally.capacity:
            return
        states = jax.tree.map(
            lambda x, like: shapes.resize(x, like.shape), self.states, await self.fresh(capacity)
        )
        pairs = zip(jax.tree.leaves(self.states), jax.tree.leaves(states), strict=True)
        if all(np.count_nonzero(old) == np.count_nonzero(new) for old, new in pairs):
            self.states, self.tally.capacity = states, capacity

    async def _advance(self, counters: np.ndarray) -> Chunk:
        await self.take_seat()
        request = Request(self.seeds[:, 1], self.padded.packed, self.states, counters)
        chunk, seconds = await (
            self.layout.advance(request, self.padded.group, self.tally.capacity)
            if isinstance(self.layout, Wide)
            else self.route.cores.advance(request)
        )
        self.tally.seconds += seconds
        if not all(np.isfinite(x).all() for x in jax.tree.leaves(chunk.draws)):
            raise SubjectError("its draws are not finite. Check its values for slips of unit")
        return chunk

    async def _chunk(self, thin: int, warmup_start: int = -1) -> PyTree:
        """A chunk in which the capacity held any chain back is thrown away and run again."""
        counters = np.array([self.tally.sweeps, thin, warmup_start], np.int32)
        while (chunk := await self._advance(counters)).is_full.any():
            await self._resize(_room(self.tally.capacity + 1))
        self.states = chunk.states
        self.tally.sweeps += CHUNK * thin
        self.tally.wide_sweeps += CHUNK * thin * isinstance(self.layout, Wide)
        return chunk.draws

    async def warm_up(self, sweeps: int) -> list[PyTree]:
        start = self.tally.sweeps
        chunks = [await self._chunk(1, start) for _ in range(math.ceil(sweeps / CHUNK))]
        # Room that the chains needed only on their way in would slow every later sweep.
        await self._resize(self.padded.capacity)
        return chunks

    async def sample(self, draws: int, thin: int) -> PyTree:
        """At least `draws` more per chain, `thin` sweeps apart."""
        return join([await self._chunk(thin) for _ in range(math.ceil(draws / CHUNK))])
