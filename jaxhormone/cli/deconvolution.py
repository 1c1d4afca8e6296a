"""The commands of deconvolution."""

from typing import Annotated, Any

import typer

from jaxhormone.cli import reading, running
from jaxhormone.cli.options import Folder, Overwrite, fit, given, sharing
from jaxhormone.cli.reading import Files

app = typer.Typer()


@app.command()
@sharing(reading.options, running.options)
def deconvolve(
    files: Files,
    out: Folder,
    hormone: Annotated[
        str | None, typer.Option(help="lh, fsh, gh, acth, cortisol, insulin or generic.")
    ] = None,
    driver: Annotated[str | None, typer.Option(help="Of a pair, the hormone that leads.")] = None,
    response: Annotated[str | None, typer.Option(help="The hormone that follows it.")] = None,
    assume_link: Annotated[
        bool, typer.Option("--assume-link", help="Link a pair, whatever the evidence.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Show a pair's two single fits beside it.")
    ] = False,
    priors: Annotated[
        str, typer.Option(help="default, or paper for those of Carlson et al. (2009).")
    ] = "default",
    locations: Annotated[
        str | None,
        typer.Option(help="The prior on pulse times: renewal (default), order, strauss."),
    ] = None,
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Find the pulses, half-life and baseline of each subject, for one hormone or a pair."""
    options = given(locals())
    fit("deconvolve", data=options.pop("files"), **options)
