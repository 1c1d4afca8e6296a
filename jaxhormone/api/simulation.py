"""Simulated studies of any model."""

from importlib import import_module
from typing import Any

from jaxhormone.api.output import PathLike, write_tables
from jaxhormone.errors import InputError

MODELS = ("deconvolution", "generator", "pkpd", "growth")


def simulate(
    model: str = "deconvolution",
    out: PathLike | None = None,
    *,
    scenario: Any = "paper",
    subjects: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Any:
    """A named tuple of tables. `out` gets the first, the data; the truth goes beside it."""
    if model not in MODELS:
        raise InputError(f"There is no model {model!r} to simulate. Give {', '.join(MODELS)}.")
    size = {} if subjects is None else {"subjects": subjects}
    simulator = import_module(f"jaxhormone.models.{model}.simulate")
    result = simulator.simulate(scenario, seed=seed, **size)
    if out is not None:
        endings = ["", *(f"_{name}" for name in result._fields[1:])]
        write_tables(dict(zip(endings, result, strict=True)), out, overwrite)
    return result
