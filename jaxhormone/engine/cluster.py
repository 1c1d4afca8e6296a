"""Several machines, through `jax.distributed`. Each fits a share, and all get every outcome."""

import pickle
import re
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxhormone.engine import shapes
from jaxhormone.errors import InputError


def join(cluster: str) -> None:
    """ "auto" asks Slurm or Open MPI. Otherwise it is "HOST:PORT,COUNT,INDEX"."""
    arguments: tuple = ()
    if cluster != "auto":
        found = re.fullmatch(r"(.+:\d+),(\d+),(\d+)", cluster)
        if not found or int(found[3]) >= int(found[2]):
            raise InputError(
                f"--cluster is {cluster!r}. Give auto, or HOST:PORT,COUNT,INDEX with the first "
                "machine's address and an index from 0."
            )
        arguments = found[1], int(found[2]), int(found[3])
    if not jax.distributed.is_initialized():
        try:
            jax.distributed.initialize(*arguments)
        except (RuntimeError, ValueError) as error:
            raise InputError(
                f"--cluster {cluster} could not be joined ({error}). Start it with srun or mpirun, "
                "or give HOST:PORT,COUNT,INDEX. A script calls jax.distributed.initialize first."
            ) from error


def exchange(message: Any) -> list[Any]:
    """Every process's, in their order. All must call it."""
    own = np.frombuffer(pickle.dumps(message), np.uint8)
    sizes = multihost_utils.process_allgather(np.int32(own.size))
    # A few lengths compile a few times.
    padded = shapes.resize(own, (shapes.round_up(int(sizes.max()), 1 << 16),))
    return [pickle.loads(x.tobytes()) for x in multihost_utils.process_allgather(padded)]
