"""The options of every command that samples."""

from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Cores = Annotated[int | None, typer.Option(help="By default all.")]
MaxSweeps = Annotated[int, typer.Option(help="Per chain, before giving up.")]


def options(
    seed: Seed = 0,
    chains: Annotated[int, typer.Option(help="Chains per subject.")] = 4,
    draws: Annotated[
        int | None, typer.Option(help="A fixed number per chain. Without it, run until converged.")
    ] = None,
    max_sweeps: MaxSweeps = 200_000,
    cores: Cores = None,
) -> None:
    """For `sharing`."""
