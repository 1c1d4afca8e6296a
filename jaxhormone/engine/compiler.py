"""Compile each function once per shape, and keep count of the time."""

import os
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import jax
import numpy as np
import platformdirs

from jaxhormone.core import mapping
from jaxhormone.engine import hardware, shapes, traces
from jaxhormone.engine.hardware import Devices
from jaxhormone.engine.protocol import PyTree
from jaxhormone.errors import InputError

OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {
        # Cores are shared out by chain. Splitting small operations over them only adds waiting.
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
        # At the default level, 3, a sweep takes longer to compile and to run.
        "xla_backend_optimization_level": 2,
        "xla_cpu_prefer_vector_width": 512,
    },
    "gpu": {
        # Kernels that are chosen by timing them would give other draws at each compilation.
        "xla_gpu_autotune_level": 0,
        "xla_gpu_enable_triton_gemm": False,
    },
}

chosen: ContextVar[Devices] = ContextVar("chosen", default=())
"""Where `prepare` and `call` compute, if not on the CPU."""
_programs: dict[Hashable, jax.stages.Compiled] = {}
_watched: dict[Hashable, Hashable] = {}
_compilers = {platform: ThreadPoolExecutor(1) for platform in OPTIONS}
"""Always the same thread, since the allocator keeps what a thread frees for that thread."""
_spans: list[tuple[float, float]] = []


def configure_jax() -> None:
    """Make the settings that hold for the whole process. Call it before JAX computes anything.

    The command line does; a script decides for itself. Compiled programs are kept in the user's
    cache folder, unless JAX has been given another.
    """
    # A chain has a thread of its own already, and handing it to another costs about 5%.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    # Take a GPU's memory as it is needed, and so none for a fit on the CPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_dir("jaxhormone")
        jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def compile_seconds() -> float:
    """The time during which this process was compiling here, for any device."""
    total = reached = 0.0
    for start, end in sorted(_spans):
        total, reached = total + max(end - max(start, reached), 0), max(end, reached)
    return total


@contextmanager
def using(devices: Devices) -> Iterator[None]:
    token = chosen.set(devices)
    try:
        yield
    finally:
        chosen.reset(token)


def signature(args: PyTree) -> Hashable:
    leaves, structure = jax.tree.flatten(args)
    return structure, tuple((x.shape, x.dtype) for x in leaves)


def watch(owner: object, label: str, use: Callable[..., PyTree], *args: PyTree) -> None:
    """Forget all programs if a script's code computes something else than when last seen.

    A global that it reads is compiled in, and the script may have changed that since.
    """
    try:
        traced = jax.make_jaxpr(lambda *x: use(*x))(*args)
    except jax.errors.JAXTypeError as error:
        raise InputError(
            f"{label} cannot be compiled: {str(error).splitlines()[0]} Use jax.numpy, and no "
            "`if` or `range`, on its numbers."
        ) from error
    key = owner, signature(jax.tree.map(np.asarray, args))
    mark = hash((str(traced), *(np.asarray(x).tobytes() for x in traced.consts)))
    if _watched.get(key, mark) != mark:
        _programs.clear()
        jax.clear_caches()
    _watched[key] = mark


def compiled(function: Callable[..., PyTree], static: tuple, *args: PyTree) -> jax.stages.Compiled:
    devices = chosen.get() or hardware.cpus()[:1]
    key, platform = (function, static, devices, signature(args)), devices[0].platform

    def compile_once() -> None:
        if key not in _programs:
            start = time.perf_counter()
            with hardware.computing_on(devices), mapping.tracing(platform == "gpu"):
                program = jax.jit(traces.kept(partial(function, *static), args, devices))
                _programs[key] = program.lower(*args).compile(OPTIONS[platform])
            _spans.append((start, time.perf_counter()))

    if key not in _programs:
        _compilers[platform].submit(compile_once).result()
    return _programs[key]


def prepare(function: Callable[..., PyTree], static: tuple, *args: PyTree) -> Callable[..., PyTree]:
    """`function(*static, *args)` for arguments shaped like these. It returns NumPy arrays."""
    program, devices = compiled(function, static, *args), chosen.get() or hardware.cpus()

    def run(*args: PyTree) -> PyTree:
        with hardware.computing_on(devices):
            # For many small arrays, `device_get` takes twice as long.
            return jax.tree.map(np.asarray, program(*args))

    return run


def call(function: Callable[..., PyTree], static: tuple, *args: PyTree) -> PyTree:
    """`function(*static, *args)`, compiled, in single precision."""
    args = shapes.single_precision(args)
    return prepare(function, static, *args)(*args)
