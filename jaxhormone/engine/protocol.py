"""What a model hands to the runner, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxhormone.errors import InputError

if TYPE_CHECKING:
    from jaxhormone.engine.checkpoint import Checkpoint

PyTree = Any


def _unchanged(data: PyTree, chains: list, draws: PyTree) -> list:
    return chains


class Sampler(NamedTuple):
    """Pure JAX functions for one chain of one subject.

    - `init(key, data, capacity)` gives a chain. Padding its arrays with zeros to the shapes of a
      larger capacity must give an equivalent chain, and so must cutting such zeros off.
    - `step(key, data, chain, iteration, tuned)` gives the next, and whether capacity held it back.
      `tuned` counts the sweeps of the current warm-up, and is negative outside one.
    - `record(chain)` gives the draw to keep.
    - `retune(data, chains, draws)`, which is not compiled, gives all of a subject's chains anew. It
      runs between the windows of `warmup`, whose lengths are in sweeps, and before a slow subject
      warms up again.

    Series are padded to 1, 2, 3, 4, 6, 8, ... times `padding`. `review` is a number of sweeps and
    an ESS: chains below that ESS after so many, or 4, 16, ... times as many, start again.
    """

    init: Callable[[PRNGKeyArray, PyTree, int], PyTree]
    step: Callable[[PRNGKeyArray, PyTree, PyTree, Array, Array], tuple[PyTree, Array]]
    record: Callable[[PyTree], PyTree]
    retune: Callable[[PyTree, list, PyTree], list] = _unchanged
    warmup: tuple[int, ...] = (150,)
    padding: int = 64
    review: tuple[int, float] = (2300, 120)


class Job(NamedTuple):
    """One subject.

    The runner pads the arrays of `series` with zeros, and `assemble` makes the sampler's data of
    them. `quantities` turns draws, with axes chain and draw, into what must converge. `finish`
    turns the data and the final draws into the job's result. `objection` says what, beside the
    diagnostics, makes draws unfit, and what to do; the chains then retune and start again.
    """

    series: PyTree
    capacity: int
    assemble: Callable[[PyTree], PyTree]
    quantities: Callable[[PyTree], Mapping[str, np.ndarray]]
    finish: Callable[[PyTree, PyTree], Any]
    objection: Callable[[PyTree], str] = lambda draws: ""


@dataclass(frozen=True)
class Settings:
    """With `draws`, each chain makes that many. Without, a subject runs until it has converged.

    `layout` is "cores" or "wide", where the hardware is not to decide. `shared` says that every
    process of `jax.distributed` makes the same call, and that they divide its subjects.
    """

    seed: int = 0
    chains: int = 4
    draws: int | None = None
    max_sweeps: int = 200_000
    cores: int | None = None
    device: str = "auto"
    layout: str = "auto"
    shared: bool = False
    checkpoint: Checkpoint | None = None

    def __post_init__(self) -> None:
        limits = {
            "seed": (0, 2**63 - 1),
            "chains": (1, 64),
            "draws": (10, 100_000),
            "max_sweeps": (500, 10**8),
            "cores": (1, 1024),
        }
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is not None and not (least <= value <= most and value == int(value)):
                raise InputError(
                    f"--{name.replace('_', '-')} is {value}. "
                    f"Give a whole number from {least:,} to {most:,}."
                )
        for name, choices in (("device", ("cpu", "gpu")), ("layout", ("cores", "wide"))):
            if (value := getattr(self, name)) not in ("auto", *choices):
                raise InputError(f"--{name} is {value!r}. Give auto, {' or '.join(choices)}.")
        if (self.device, self.layout) == ("gpu", "cores"):
            raise InputError("--layout cores is for the CPU. Omit it, or omit --device gpu.")

    @property
    def record(self) -> dict[str, Any]:
        """For run.json."""
        return {name: x for name, x in vars(self).items() if name not in ("shared", "checkpoint")}


class Diagnostics(NamedTuple):
    ess_bulk: float
    r_hat: float


class SubjectError(RuntimeError):
    """The subject cannot be sampled. The message says why, and what to do."""


class Outcome(NamedTuple):
    """`status` is "converged", "not converged" or "failed", and `message` says why.

    `sweeps` are per chain, warm-up included. `seconds` of sampling are summed over the chains,
    or are the subject's share of a wide batch. `wide_sweeps` were made in that layout.
    `objection` is the job's own to the draws, if that is the `message`.
    """

    status: str
    message: str = ""
    result: Any = None
    diagnostics: Mapping[str, Diagnostics] = {}
    sweeps: int = 0
    capacity: int = 0
    seconds: float = 0.0
    wide_sweeps: int = 0
    objection: str = ""


class Run(NamedTuple):
    """Both times are on the wall clock. `device` is for run.json."""

    outcomes: list[Outcome]
    device: Mapping[str, Any]
    compile_seconds: float
    sample_seconds: float


class Progress(NamedTuple):
    """Of `total` subjects, `finished` are done. The latest to report has reached `ess`."""

    finished: int
    total: int
    ess: float | None = None
    noun: str = "subjects"


Reporter = Callable[[Progress], None]
