"""The devices that this process can use."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

from jaxhormone.errors import InputError

Devices = tuple[jax.Device, ...]
PRECISIONS = {"cpu": None, "gpu": "highest"}
"""A GPU would round the factors of a matrix product to 11 bits, and the surrogate's updates would
not be each other's inverses. A CPU never does, and asking it not to makes a sweep far slower."""


def cpus() -> Devices:
    """JAX shows all the cores as one device, unless it is told otherwise."""
    return tuple(jax.local_devices(backend="cpu"))


def gpus() -> Devices:
    try:
        return tuple(jax.local_devices(backend="gpu"))
    except RuntimeError:
        return ()


def named(device: str) -> Devices:
    """What "cpu", "gpu" or "auto" stands for here."""
    if device == "gpu" and not gpus():
        raise InputError(
            "--device is gpu, but JAX finds none. Install jaxhormone[cuda] and check "
            "`jaxhormone info`, or give --device cpu."
        )
    return cpus() if device == "cpu" else gpus() or cpus()


def describe(devices: Devices) -> dict[str, object]:
    """For run.json."""
    if devices[0].platform == "cpu":
        return {"kind": "cpu"}
    return {"kind": "gpu", "name": devices[0].device_kind, "count": len(devices)}


@contextmanager
def computing_on(devices: Devices) -> Iterator[None]:
    """In true single precision, whatever the caller's defaults. It is local to the thread."""
    with (
        jax.enable_x64(False),
        jax.default_matmul_precision(PRECISIONS[devices[0].platform]),
        jax.default_device(devices[0]),
    ):
        yield
