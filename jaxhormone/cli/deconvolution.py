"""The commands of deconvolution."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.cli import reading, running
from jaxhormone.cli.messages import one_message
from jaxhormone.cli.options import Folder, Overwrite, fit, given, named_numbers, set_up, sharing
from jaxhormone.cli.reading import Files

app = typer.Typer()


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


_study, _piece = (
    partial(_option, "The study"),
    partial(_option, "The model's pieces", metavar="NAME"),
)


def study(
    population: Annotated[bool, _study("Fit all subjects together.", "--population")] = False,
    group: Annotated[
        str | None, _study("Compare groups; `file` makes one of each.", metavar="COLUMN")
    ] = None,
    covariates: Annotated[
        list[str] | None, _study("A number such as age.", "--covariate", metavar="COLUMN")
    ] = None,
    visit: Annotated[
        str | None, _study("Tells a subject's visits apart.", metavar="COLUMN")
    ] = None,
    window: Annotated[
        list[str] | None,
        _study("Measure within it too: night=22:00-06:00.", metavar="NAME=FROM-TO"),
    ] = None,
    clock: Annotated[str | None, _study("The time of day at time zero.", metavar="HH:MM")] = None,
) -> None:
    """For `sharing`."""


def pieces(
    baseline: Annotated[str | None, _piece("drifting, constant, circadian or smooth.")] = None,
    masses: Annotated[str | None, _piece("steady, or daily for a rhythm.")] = None,
    elimination: Annotated[str | None, _piece("one-phase or two-phase.")] = None,
    shape: Annotated[str | None, _piece("gaussian or skewed.")] = None,
    widths: Annotated[str | None, _piece("common or per-pulse.")] = None,
    error: Annotated[str | None, _piece("strays, normal, student or additive.")] = None,
) -> None:
    """For `sharing`. The hormone's preset picks those that are left out."""


@app.command()
@sharing(study, pieces, reading.options, running.options)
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
    interval: Annotated[
        float | None, typer.Option(help="The usual minutes between pulses, if not the preset's.")
    ] = None,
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


_expected, _design = partial(_option, "What you expect"), partial(_option, "The design")


@app.command()
@sharing()
def plan(
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV file to write.")] = None,
    hormone: Annotated[str, _expected("Its preset gives the times left out.")] = "lh",
    half_life: Annotated[float | None, _expected("In minutes.")] = None,
    interval: Annotated[float | None, _expected("Mean minutes between pulses.")] = None,
    width: Annotated[float | None, _expected("A burst's SD, in minutes.")] = None,
    mass: Annotated[float, _expected("A pulse's mean mass, as a concentration.")] = 3,
    baseline: Annotated[float, _expected("In the same unit.")] = 2,
    variation: Annotated[float, _expected("The SD of their logs between subjects.")] = 0.25,
    effect: Annotated[
        list[str] | None, _expected("Patients over controls: pulse_mass=1.5.", metavar="NAME=RATIO")
    ] = None,
    cv: Annotated[float, _design("The assay's, as a fraction.")] = 0.08,
    spacing: Annotated[float, _design("Minutes between samples.")] = 10,
    duration: Annotated[float, _design("Of a record, in minutes.")] = 480,
    subjects: Annotated[
        list[int] | None, _design("In each group. By default 6, 12 and 24.")
    ] = None,
    population: Annotated[
        bool, _design("Fit each study as one. Far slower.", "--population")
    ] = False,
    pool: Annotated[
        int | None,
        typer.Option(
            help="Subjects to fit for each group. By default 10 times the largest --subjects."
        ),
    ] = None,
    studies: Annotated[int, typer.Option(help="To draw, of each size.")] = 200,
    seed: running.Seed = 0,
    cores: running.Cores = None,
    device: running.Device = "auto",
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Simulate and fit a planned study, to give its detection rates and power."""
    options = {name: x for name, x in given(locals()).items() if x is not None}
    from jaxhormone.cli import display

    set_up()
    effects = named_numbers(options.pop("effect", None), "--effect", "pulse_mass=1.5")
    with one_message(), display.progress() as progress:
        result = jaxhormone.plan(effects=effects, progress=progress, **options)
    for table in result[::-1]:
        typer.echo(table.to_string(index=False, float_format="{:.2f}".format) + "\n")
