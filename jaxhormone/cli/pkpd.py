"""The commands under `jaxhormone pkpd`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.cli import options, reading, running
from jaxhormone.cli.messages import one_message
from jaxhormone.cli.options import Folder, Overwrite
from jaxhormone.cli.running import MaxSweeps, Seed
from jaxhormone.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Dexamethasone and cortisol: population PK/PD.")
Clock = Annotated[str | None, typer.Option(metavar="HH:MM", help="The time of day at TIME 0.")]


@app.command()
@options.sharing(reading.samples, running.options)
def fit(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="NONMEM-style tables.")],
    out: Folder,
    joint: Annotated[
        bool, typer.Option("--joint", help="Fit drug and response together, not in two stages.")
    ] = False,
    pk_only: Annotated[bool, typer.Option("--pk-only", help="Fit the drug alone.")] = False,
    compartments: Annotated[int, typer.Option(help="The drug's: 1 or 2.")] = 2,
    centre: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE[,SPREAD]", help="One parameter's prior centre."),
    ] = None,
    priors: Annotated[str, typer.Option(help="default, or paper.")] = "default",
    route: Annotated[str | None, typer.Option(help="iv or depot. By default CMT says.")] = None,
    clock: Clock = None,
    dose: reading.Dose = None,
    max_sweeps: MaxSweeps = 20_000,
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Fit the population model of each study."""
    arguments = options.given(locals())
    centres = options.named_numbers(arguments.pop("centre"), "--centre", "cl=0.5")
    options.fit("fit_pkpd", data=arguments.pop("files"), centres=centres, **arguments)


def _protocol(number: int, text: str) -> "jaxhormone.Protocol":
    try:
        fields: dict = dict(part.strip().split("=") for part in text.split(","))
        fields |= {x: float(fields[x]) for x in ("wait", "dose", "threshold") if x in fields}
        return jaxhormone.Protocol(fields.pop("name", f"own {number}"), **fields)
    except TypeError, ValueError:
        raise InputError(
            f"--protocol is {text!r}. Write it as, say, route=iv,hour=20:00,wait=12, and add "
            "name=, dose= or threshold= as needed."
        ) from None


@app.command()
@options.sharing()
def dst(
    out: Folder,
    fit: Annotated[
        Path | None, typer.Argument(help="A fit's folder. Without it, illustrative parameters.")
    ] = None,
    protocol: Annotated[
        list[str] | None,
        typer.Option(help="Your own, such as route=iv,hour=20:00,wait=12,dose=20."),
    ] = None,
    dose: Annotated[float | None, typer.Option(help="By default 40 µg/kg.")] = None,
    threshold: Annotated[float | None, typer.Option(help="By default 10 µg/L.")] = None,
    prevalence: Annotated[float, typer.Option(help="For the predictive values.")] = 0.2,
    sensitivity: Annotated[float, typer.Option(help="What the lowest dose must reach.")] = 0.95,
    specificity: Annotated[float, typer.Option(help="What the lowest dose must reach.")] = 0.8,
    explore: Annotated[bool, typer.Option(help="Make the map, and find the lowest doses.")] = True,
    study: Annotated[str | None, typer.Option(help="Which, if the fit has several.")] = None,
    depot: Annotated[
        str | None,
        typer.Option(help="The route of the fit's absorbed doses: im, sc, oral or other."),
    ] = None,
    clock: Clock = None,
    animals: Annotated[int, typer.Option(help="How many to simulate.")] = 10_000,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Simulate the suppression test: protocols A and B, and your own."""
    arguments = options.given(locals())
    options.set_up()
    with one_message():
        own = [_protocol(*x) for x in enumerate(arguments.pop("protocol") or (), 1)]
        result = jaxhormone.dst(protocols=own, **arguments)
    options.finish(result, out)
