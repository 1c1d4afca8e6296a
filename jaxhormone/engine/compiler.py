"""Compile each function once per shape, for one CPU core, and keep count of the time."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import platformdirs

from jaxhormone.engine import shapes
from jaxhormone.engine.protocol import PyTree

OPTIONS: dict[str, Any] = {
    # Cores are shared out by chain. Splitting small operations over them only adds waiting.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    # At level 3, JAX 0.10 unrolls short loops into scalar code instead of vectorising them.
    "xla_backend_optimization_level": 2,
    "xla_cpu_prefer_vector_width": 512,
}

_programs: dict[Hashable, jax.stages.Compiled] = {}
_lock = threading.Lock()
_seconds = 0.0


def configure_jax() -> None:
    """Make the settings that hold for the whole process. Call it before JAX computes anything.

    The command line does; a script decides for itself. Compiled programs are kept in the user's
    cache folder, unless JAX has been given another.
    """
    if jax.__version_info__ < (0, 12):
        # These versions schedule a loop's operations one by one, which takes longer than a jump's
        # arithmetic, unless the loop is under this size. There is no such option per program.
        flag = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"
        if "xla_backend_extra_options" not in (flags := os.environ.get("XLA_FLAGS", "")):
            os.environ["XLA_FLAGS"] = f"{flags} {flag}".strip()
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_dir("jaxhormone")
        jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def compile_seconds() -> float:
    """The time that this process has spent compiling here."""
    return _seconds


@contextmanager
def _on_cpu() -> Iterator[None]:
    """Whatever the caller's own defaults are. Both settings are local to the thread."""
    with jax.enable_x64(False), jax.default_device(jax.devices("cpu")[0]):
        yield


def prepare(function: Callable[..., PyTree], static: tuple, *args: PyTree) -> Callable[..., PyTree]:
    """`function(*static, *args)` for arguments shaped like these. It returns NumPy arrays."""
    global _seconds
    leaves, structure = jax.tree.flatten(args)
    signature = (function, static, structure, tuple((x.shape, x.dtype) for x in leaves))
    if signature not in _programs:
        with _lock, _on_cpu():
            if signature not in _programs:
                start = time.perf_counter()
                program = jax.jit(lambda *args: function(*static, *args))
                _programs[signature] = program.lower(*args).compile(OPTIONS)
                _seconds += time.perf_counter() - start

    def run(*args: PyTree) -> PyTree:
        with _on_cpu():
            return jax.device_get(_programs[signature](*args))

    return run


def call(function: Callable[..., PyTree], static: tuple, *args: PyTree) -> PyTree:
    """`function(*static, *args)`, compiled, in single precision."""
    args = shapes.single_precision(args)
    return prepare(function, static, *args)(*args)
