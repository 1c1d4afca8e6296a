"""The command of the pulse generator."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxhormone.cli import reading, running
from jaxhormone.cli.messages import one_message
from jaxhormone.cli.options import Folder, Overwrite, fit, given, named_numbers, sharing
from jaxhormone.cli.reading import Files
from jaxhormone.errors import InputError

app = typer.Typer()


def _minutes(text: str) -> float:
    with one_message():
        try:
            return float(text)
        except ValueError:
            raise InputError(
                f"--intervention-at is {text!r}. Give a number of minutes. Clock times count from "
                "the first day's midnight, so 12:00 is 720."
            ) from None


@app.command()
@sharing(reading.options, running.options)
def generator(
    files: Files,
    out: Folder,
    intervention_at: Annotated[
        float | None,
        typer.Option(
            metavar="MINUTES", parser=_minutes, help="When k, f and the mean times change."
        ),
    ] = None,
    after: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The records after an intervention.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Compare groups; `file` makes one of each.")
    ] = None,
    cv: Annotated[
        float | None, typer.Option(help="The assay's, as a fraction. By default it is estimated.")
    ] = None,
    two_phase: Annotated[
        bool, typer.Option("--two-phase", help="Two phases of clearance.")
    ] = False,
    threshold: Annotated[
        float, typer.Option(help="The least probability of a called pulse.")
    ] = 0.5,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LOW,HIGH", help="The 95% range of one parameter's prior."),
    ] = None,
    priors: Annotated[str, typer.Option(help="default, or paper for HormoneBayes'.")] = "default",
    sampler: Annotated[
        str, typer.Option(help="default, or paper for its Gibbs scheme.")
    ] = "default",
    calling: Annotated[
        str, typer.Option(help="default, or paper to call where P(on) rises past the threshold.")
    ] = "default",
    hormone: Annotated[str | None, typer.Option(help="By default lh.")] = None,
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Fit the LH pulse generator: each subject's pulses, times on and off, k, d and f."""
    options = given(locals())
    options |= {
        "prior": named_numbers(prior, "--prior", "half_life=60,100"),
        "after": after or None,
    }
    fit("generator", data=options.pop("files"), **options)
