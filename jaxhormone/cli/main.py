"""The commands and their arguments."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

import jaxhormone
from jaxhormone.cli import growth, pkpd
from jaxhormone.cli.options import (
    Chains,
    Column,
    Cores,
    Decimal,
    DetectionLimit,
    Draws,
    Files,
    Folder,
    MaxSweeps,
    Overwrite,
    Seed,
    SubjectColumn,
    TimeColumn,
    TimeUnit,
    fit,
    named_numbers,
    one_message,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(pkpd.app, name="pkpd")
app.add_typer(growth.app, name="growth")


def _version(asked: bool) -> None:
    if asked:
        typer.echo(f"jaxhormone {jaxhormone.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian inference for hormone data."""


@app.command()
def demo(
    out: Annotated[Path | None, typer.Option(help="By default a new jaxhormone-demo.")] = None,
    seed: Seed = 0,
    chains: Chains = 4,
    draws: Draws = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a bundled cohort of simulated LH, and write a report."""
    names = (f"jaxhormone-demo-{n}" if n > 1 else "jaxhormone-demo" for n in itertools.count(1))
    out = out or next(Path(name) for name in names if not Path(name).exists())
    fit("demo", out, seed=seed, chains=chains, draws=draws, overwrite=overwrite)


@app.command()
def deconvolve(
    files: Files,
    out: Folder,
    hormone: Annotated[
        str | None, typer.Option(help="lh, fsh, gh, acth, cortisol, insulin or generic.")
    ] = None,
    column: Column = None,
    driver: Annotated[str | None, typer.Option(help="Of a pair, the hormone that leads.")] = None,
    response: Annotated[str | None, typer.Option(help="The hormone that follows it.")] = None,
    assume_link: Annotated[
        bool, typer.Option("--assume-link", help="Link a pair, whatever the evidence.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Show a pair's two single fits beside it.")
    ] = False,
    time_unit: TimeUnit = None,
    time_column: TimeColumn = None,
    subject_column: SubjectColumn = None,
    decimal: Decimal = None,
    detection_limit: DetectionLimit = None,
    priors: Annotated[
        str, typer.Option(help="default, or paper for those of Carlson et al. (2009).")
    ] = "default",
    locations: Annotated[
        str | None,
        typer.Option(help="The prior on pulse times: renewal (default), order, strauss."),
    ] = None,
    seed: Seed = 0,
    chains: Chains = 4,
    draws: Draws = None,
    max_sweeps: MaxSweeps = 200_000,
    cores: Cores = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the pulses, half-life and baseline of each subject, for one hormone or a pair."""
    options = dict(locals())
    fit("deconvolve", data=options.pop("files"), **options)


@app.command()
def generator(
    files: Files,
    out: Folder,
    intervention_at: Annotated[
        float | None, typer.Option(metavar="MINUTES", help="When k, f and the mean times change.")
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
    column: Column = None,
    time_unit: TimeUnit = None,
    time_column: TimeColumn = None,
    subject_column: SubjectColumn = None,
    decimal: Decimal = None,
    detection_limit: DetectionLimit = None,
    seed: Seed = 0,
    chains: Chains = 4,
    draws: Draws = None,
    max_sweeps: MaxSweeps = 200_000,
    cores: Cores = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the LH pulse generator: each subject's pulses, times on and off, k, d and f."""
    options = dict(locals())
    options |= {
        "prior": named_numbers(prior, "--prior", "half_life=60,100"),
        "after": after or None,
    }
    fit("generator", data=options.pop("files"), **options)


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder.")],
    second: Annotated[Path, typer.Argument(metavar="DIR", help="Another, of the same data.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV of every pulse.")] = None,
    tolerance: Annotated[float, typer.Option(help="Minutes between calls of one pulse.")] = 20,
    overwrite: Overwrite = False,
) -> None:
    """Show which pulses two fits both called."""
    with one_message():
        typer.echo(jaxhormone.compare(first, second, out, tolerance=tolerance, overwrite=overwrite))


@app.command()
def simulate(
    model: Annotated[str, typer.Argument(help="deconvolution, generator, pkpd or growth.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    scenario: Annotated[str, typer.Option(help="Each model has paper, and others.")] = "paper",
    subjects: Annotated[int | None, typer.Option(help="How many.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a cohort, with its true pulses and parameters beside it."""
    with one_message():
        result = jaxhormone.simulate(
            model, out, scenario=scenario, subjects=subjects, seed=seed, overwrite=overwrite
        )
    truth = " and ".join(f"{out.stem}_{name}" for name in result._fields[1:])
    typer.echo(f"Wrote {out}, and the truth in {truth}.")


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder.")]) -> None:
    """Write a saved fit's report again."""
    from jaxhormone.results.folder import load_any

    with one_message():
        jaxhormone.write_report(load_any(folder), folder / "report.html")
    typer.echo(f"Wrote {folder / 'report.html'}")
