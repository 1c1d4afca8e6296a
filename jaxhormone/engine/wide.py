"""The GPU's layout: the chains of many subjects advance side by side, in one program."""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable, Sequence

import jax
import numpy as np

from jaxhormone.engine import compiler, programs, shapes
from jaxhormone.engine.hardware import Devices
from jaxhormone.engine.programs import CHUNK, Chunk, Request
from jaxhormone.engine.protocol import Sampler

MOST_CHAINS = {"cpu": 64, "gpu": 4096}
"""On one device at a time. More would fill it no better."""
MEMORY_SHARE = 0.8


def _stack(requests: Sequence[Request], width: int) -> Request:
    """Spare lanes repeat a subject, since padding must be valid."""
    return jax.tree.map(lambda x: x[np.arange(width) % len(x)], shapes.stack(requests))


def _excess(program: jax.stages.Compiled, devices: Devices) -> float:
    """The memory that it needs of each device, over what it may have."""
    limit, needs = (devices[0].memory_stats() or {}).get("bytes_limit"), program.memory_analysis()
    if not (limit and needs):
        return 0
    total = needs.temp_size_in_bytes + needs.argument_size_in_bytes + needs.output_size_in_bytes
    return total / (MEMORY_SHARE * limit)


class Wide:
    """A subject that leaves gives its lanes to the next.

    Rounding depends on a batch's width, so that follows from the cohort's `groups` of one padded
    size, and never from how many subjects are left.
    """

    def __init__(
        self, sampler: Sampler, devices: Devices, groups: Counter[Hashable], chains: int
    ) -> None:
        self.sampler, self.devices = sampler, devices
        most = max(MOST_CHAINS[devices[0].platform] // chains, 1)
        self.widths = {
            group: len(devices) * min(shapes.round_up(-(-size // len(devices)), 1), most)
            for group, size in groups.items()
        }
        # One batch is diagnosed while the other runs.
        self.seats, self.seated = asyncio.Semaphore(2 * sum(self.widths.values())), 0
        self.waiting: dict[tuple, list[tuple[Request, asyncio.Future]]] = {}
        self.changed = asyncio.Event()

    async def enter(self) -> None:
        await self.seats.acquire()
        self.seated += 1

    def leave(self) -> None:
        self.seats.release()
        self.seated -= 1
        self.changed.set()

    async def advance(
        self, request: Request, group: Hashable, capacity: int
    ) -> tuple[Chunk, float]:
        """Also gives the subject's share of the seconds."""
        (first, thin, warmup_start), parts, seconds = request.counters.tolist(), [], 0.0
        for index in range(thin):
            counters = np.array([first + index * CHUNK, 1, warmup_start], np.int32)
            answer = asyncio.get_running_loop().create_future()
            queue = self.waiting.setdefault((group, capacity), [])
            queue.append((request._replace(counters=counters), answer))
            self.changed.set()
            chunk, share = await answer
            request, seconds = request._replace(states=chunk.states), seconds + share
            parts.append(chunk)
        if thin == 1:
            return chunk, seconds
        draws = jax.tree.map(
            lambda *x: np.concatenate(x, axis=1)[:, thin - 1 :: thin], *(x.draws for x in parts)
        )
        return Chunk(
            chunk.states, draws, shapes.stack([x.is_full for x in parts]).any(axis=0)
        ), seconds

    def _next(self) -> tuple | None:
        """A full batch, or the oldest once nobody else can come."""
        everyone = sum(map(len, self.waiting.values())) == self.seated
        ready = (x for x, y in self.waiting.items() if everyone or len(y) >= self.widths[x[0]])
        return next(ready, None)

    async def serve(self) -> None:
        """Until it is cancelled."""
        while True:
            self.changed.clear()
            if (key := self._next()) is None:
                await self.changed.wait()
                continue
            queue, width = self.waiting.pop(key), self.widths[key[0]]
            if queue[width:]:
                self.waiting[key] = queue[width:]
            requests, answers = zip(*queue[:width], strict=True)
            chunks, seconds = await asyncio.to_thread(self._run, requests, key[0])
            for answer, chunk in zip(answers, chunks, strict=True):
                answer.set_result((chunk, seconds / len(answers)))

    def _run(self, requests: Sequence[Request], group: Hashable) -> tuple[list[Chunk], float]:
        static, count = (self.sampler, self.devices), len(self.devices)
        with compiler.using(self.devices):
            while True:
                width = self.widths[group]
                batch = _stack(requests[:width], width)
                program = compiler.compiled(programs.advance_batch, static, batch)
                if (excess := _excess(program, self.devices)) <= 1 or width == count:
                    break
                self.widths[group] = count * max(int(width / count / excess), 1)
            start = time.perf_counter()
            result = compiler.prepare(programs.advance_batch, static, batch)(batch)
        seconds, chunks = time.perf_counter() - start, shapes.unstack(result)[: len(requests)]
        rest, more = self._run(requests[width:], group) if requests[width:] else ([], 0.0)
        return chunks + rest, seconds + more
