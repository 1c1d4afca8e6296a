"""The CPU's layout: each core runs one chain at a time, which is faster than vectorising them."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor

from jaxhormone.engine import compiler, programs, shapes
from jaxhormone.engine.programs import Chunk, Request
from jaxhormone.engine.protocol import Sampler


def _timed(function: Callable[..., Chunk], arguments: tuple) -> tuple[Chunk, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


class Cores:
    def __init__(self, sampler: Sampler, threads: Executor, count: int) -> None:
        self.sampler, self.threads = sampler, threads
        # Enough subjects that cores have chains to run while another subject is being diagnosed.
        self.seats = asyncio.Semaphore(count)

    async def enter(self) -> None:
        await self.seats.acquire()

    def leave(self) -> None:
        self.seats.release()

    async def advance(self, request: Request) -> tuple[Chunk, float]:
        """Also gives the seconds that it took."""
        seeds, data, states, counters = request
        chains = [(seed, data, state, counters) for seed, state in shapes.unstack((seeds, states))]
        program = await asyncio.to_thread(
            compiler.prepare, programs.advance, (self.sampler,), *chains[0]
        )
        loop = asyncio.get_running_loop()
        runs = (loop.run_in_executor(self.threads, _timed, program, chain) for chain in chains)
        chunks, seconds = zip(*await asyncio.gather(*runs), strict=True)
        return shapes.stack(chunks), sum(seconds)
