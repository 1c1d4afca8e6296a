"""The options of every function that samples."""

from collections.abc import Mapping
from typing import Any, TypedDict

from jaxhormone.api import output
from jaxhormone.api.output import PathLike
from jaxhormone.engine.protocol import Settings


class Running(TypedDict, total=False):
    seed: int
    chains: int
    draws: int | None
    max_sweeps: int
    cores: int | None


def split(
    options: Mapping[str, Any], out: PathLike | None, overwrite: bool
) -> tuple[Settings, dict[str, Any]]:
    """The runner's settings, and the other options. Refuses an `out` that cannot be written."""
    output.check(out, overwrite)
    own = {name: x for name, x in options.items() if name in Running.__annotations__}
    return Settings(**own), {name: x for name, x in options.items() if name not in own}
