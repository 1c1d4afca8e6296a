"""The options of every command that samples, and what there is to run on."""

from typing import Annotated

import typer

import jaxhormone
from jaxhormone.cli.messages import one_message

app = typer.Typer()
Device = Annotated[str, typer.Option(help="cpu or gpu. auto takes a GPU where it is faster.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Cores = Annotated[int | None, typer.Option(help="By default all.")]
MaxSweeps = Annotated[int, typer.Option(help="Per chain, before giving up.")]


def _join(address: str | None) -> str | None:
    """Now, because importing BlackJAX starts JAX, after which it is too late."""
    if address:
        from jaxhormone.engine import cluster

        jaxhormone.configure_jax()
        with one_message():
            cluster.join(address)
    return address


def options(
    seed: Seed = 0,
    chains: Annotated[int, typer.Option(help="Chains per subject.")] = 4,
    draws: Annotated[
        int | None, typer.Option(help="A fixed number per chain. Without it, run until converged.")
    ] = None,
    max_sweeps: MaxSweeps = 200_000,
    cores: Cores = None,
    device: Device = "auto",
    layout: Annotated[
        str, typer.Option(help="cores (a chain on each) or wide (all chains side by side).")
    ] = "auto",
    cluster: Annotated[
        str | None,
        typer.Option(
            help="Share the subjects among machines: auto, or HOST:PORT,COUNT,INDEX.",
            callback=_join,
        ),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a broken run.")] = False,
) -> None:
    """For `sharing`."""


@app.command()
def info() -> None:
    """Show the versions, the devices and the compilation cache."""
    from jaxhormone.api import running

    jaxhormone.configure_jax()
    for name, value in running.info().items():
        typer.echo(f"{name:12} {value}")
