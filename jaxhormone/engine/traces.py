"""Traced programs on disk. JAX keeps what it compiles, but traces anew in every process."""

import functools
import gzip
import hashlib
import io
import os
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
from jax import export

from jaxhormone.engine.hardware import Devices
from jaxhormone.engine.protocol import PyTree

TRACED_LIBRARIES = "jax", "jaxlib", "numpy", "scipy", "numpyro", "blackjax", "flax", "optax"

_is_keeping = False


@functools.cache
def code_digest() -> str:
    """Of the source, since two checkouts of one version may differ, and of its libraries."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    texts = *(x.read_text("utf-8") for x in files), *map(version, TRACED_LIBRARIES)
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


def keep() -> None:
    """From now on. Only for the command line: a trace would not see a script change its code."""
    global _is_keeping
    _is_keeping = True
    # Before the models are imported, to see whether their files change meanwhile.
    code_digest()


class _Describer(pickle.Pickler):
    def persistent_id(self, item: object) -> str | None:
        return item.device_kind if isinstance(item, jax.Device) else None


def _name(function: Callable[..., PyTree], args: PyTree, platform: str) -> str:
    leaves, structure = jax.tree.flatten(args)
    describer = _Describer(text := io.BytesIO())
    # Otherwise it would tell an object that comes twice from two equal ones.
    describer.fast = True
    describer.dump((function, structure))
    rest = code_digest(), platform, jax.config.values, [jax.typeof(x) for x in leaves]
    return f"{hashlib.sha256(text.getvalue() + repr(rest).encode()).hexdigest()}-trace"


def _trace(function: Callable[..., PyTree], args: PyTree, platform: str) -> bytes:
    (leaves, structure), outputs = jax.tree.flatten(args), []

    def flat(*leaves: Any) -> list:
        results, found = jax.tree.flatten(function(*jax.tree.unflatten(structure, leaves)))
        outputs.append(found)
        return results

    exported = export.export(jax.jit(flat), platforms=[platform])(*leaves)
    return pickle.dumps((exported.serialize(), outputs[0]))


def _program(trace: bytes) -> Callable[..., PyTree]:
    serialized, structure = pickle.loads(trace)
    exported = export.deserialize(serialized)
    return lambda *args: jax.tree.unflatten(structure, exported.call(*jax.tree.leaves(args)))


def _folder() -> Path | None:
    """JAX's cache, unless that is remote, limited in size or switched off."""
    options = jax.config.values
    folder, limit = options["jax_compilation_cache_dir"], options["jax_compilation_cache_max_size"]
    is_plain = options["jax_enable_compilation_cache"] and limit < 0 and "://" not in str(folder)
    return Path(folder) if folder and is_plain else None


def _write(path: Path, trace: bytes) -> None:
    """With gzip for its checksum: a damaged trace could run, and give wrong numbers."""
    partial = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(gzip.compress(trace))
        partial.replace(path)


def kept(function: Callable[..., PyTree], args: PyTree, devices: Devices) -> Callable[..., PyTree]:
    """The same function, for arguments shaped like these. It is traced only if it never was."""
    if not (_is_keeping and len(devices) == 1 and (folder := _folder())):
        return function
    platform = "cpu" if devices[0].platform == "cpu" else export.default_export_platform()
    try:
        path = folder / _name(function, args, platform)
    except pickle.PicklingError:
        return function
    with suppress(OSError, EOFError, zlib.error):
        return _program(gzip.decompress(path.read_bytes()))
    trace = _trace(function, args, platform)
    if code_digest.__wrapped__() == code_digest():
        _write(path, trace)
    return _program(trace)
