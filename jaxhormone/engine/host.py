"""Where a subject's uncompiled work runs: its diagnostics, its retuning and its result."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import loky

from jaxhormone.engine import hardware, workers

FEWEST_CORES, SUBJECTS_PER_PROCESS = 6, 16
"""With fewer cores, the interpreter's lock holds nothing up."""
_SINGLE_THREADED = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


def _on_cpu[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    with hardware.computing_on(hardware.cpus()):
        return function(*arguments)


def _environment() -> dict[str, str]:
    return _SINGLE_THREADED | {
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": jax.config.values["jax_compilation_cache_dir"] or "",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_FLAGS": os.environ.get("XLA_FLAGS", ""),
    }


class Host:
    """In threads, or for a large cohort on many cores in processes."""

    def __init__(self, cores: int, subjects: int) -> None:
        count, self.processes = min(cores, subjects // SUBJECTS_PER_PROCESS), None
        if count >= FEWEST_CORES:
            # They stay for a while, so that the next run need not wait for them to start.
            self.processes = loky.get_reusable_executor(
                count,
                timeout=60,
                initializer=workers.end_with,
                initargs=(os.getpid(),),
                env=_environment(),
            )
        self.finishing = asyncio.Semaphore(cores)
        """Results wait here, so that diagnostics, which hold a batch up, need not wait for them."""

    async def __call__[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        if self.processes:
            # What cannot be sent to a process runs here, and a real failure fails here again.
            with suppress(Exception):
                return await asyncio.wrap_future(
                    self.processes.submit(_on_cpu, function, *arguments)
                )
        return await asyncio.to_thread(_on_cpu, function, *arguments)
