"""The command that shows how a file is understood."""

from typing import Annotated, Any

import typer

from jaxhormone.cli import reading
from jaxhormone.cli.messages import one_message
from jaxhormone.cli.options import given, sharing

app = typer.Typer()
AsThere = Annotated[str | None, typer.Option(metavar="NAME", help="As in the fit.")]


@app.command()
@sharing(reading.options)
def check(
    files: reading.Files,
    model: Annotated[
        str | None,
        typer.Option(help="deconvolution, generator, pkpd or growth. By default the header says."),
    ] = None,
    hormone: AsThere = None,
    driver: AsThere = None,
    response: AsThere = None,
    group: AsThere = None,
    visit: AsThere = None,
    covariates: Annotated[
        list[str] | None, typer.Option("--covariate", metavar="NAME", help="As in the fit.")
    ] = None,
    target: AsThere = None,
    dose: reading.Dose = None,
    id_column: reading.IdColumn = None,
    **shared: Any,
) -> None:
    """Show how a file is understood, without fitting it."""
    options = given(locals())
    from jaxhormone.api import checking

    with one_message():
        found = checking.check(options.pop("files"), **options)
    typer.echo(found)
    raise typer.Exit(3 if found.problems else 0)
