"""Arguments and exit codes: 0 is done, 2 is input not understood, 3 is subjects with problems."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Chains = Annotated[int, typer.Option(help="Chains per subject.")]
Draws = Annotated[
    int | None, typer.Option(help="A fixed number per chain. Without it, run until converged.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]


@contextmanager
def _one_message() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


def _fit(name: str, out: Path, **arguments: Any) -> None:
    from jaxhormone.cli import display

    jaxhormone.configure_jax()
    with _one_message(), display.progress() as progress:
        fit = getattr(jaxhormone, name)(out=out, progress=progress, **arguments)
    display.show(fit, out)
    raise typer.Exit(0 if fit.converged else 3)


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
    _fit("demo", out, seed=seed, chains=chains, draws=draws, overwrite=overwrite)


@app.command()
def deconvolve(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Long or wide tables.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    hormone: Annotated[
        str | None, typer.Option(help="lh, fsh, gh, acth, cortisol, insulin or generic.")
    ] = None,
    column: Annotated[str | None, typer.Option(help="The column of values.")] = None,
    driver: Annotated[str | None, typer.Option(help="Of a pair, the hormone that leads.")] = None,
    response: Annotated[str | None, typer.Option(help="The hormone that follows it.")] = None,
    assume_link: Annotated[
        bool, typer.Option("--assume-link", help="Link a pair, whatever the evidence.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Show a pair's two single fits beside it.")
    ] = False,
    time_unit: Annotated[str | None, typer.Option(help="s, min, h or d.")] = None,
    time_column: Annotated[str | None, typer.Option(help="The column of times.")] = None,
    subject_column: Annotated[str | None, typer.Option(help="The column of subjects.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if it is unclear.")] = None,
    detection_limit: Annotated[
        float | None, typer.Option(help="Censor every value below this.")
    ] = None,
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
    max_sweeps: Annotated[int, typer.Option(help="Per chain, before giving up.")] = 200_000,
    cores: Annotated[int | None, typer.Option(help="By default all.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the pulses, half-life and baseline of each subject, for one hormone or a pair."""
    options = dict(locals())
    _fit("deconvolve", data=options.pop("files"), **options)


@app.command()
def simulate(
    model: Annotated[str, typer.Argument(help="deconvolution")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    scenario: Annotated[
        str, typer.Option(help="paper, irregular, flat, pairs or partial-pairs.")
    ] = "paper",
    subjects: Annotated[int, typer.Option(help="How many.")] = 10,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a cohort, with its true pulses and parameters beside it."""
    with _one_message():
        jaxhormone.simulate(
            model, out, scenario=scenario, subjects=subjects, seed=seed, overwrite=overwrite
        )
    typer.echo(f"Wrote {out}, and the truth in {out.stem}_pulses and {out.stem}_parameters.")


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder.")]) -> None:
    """Write a saved fit's report again."""
    with _one_message():
        jaxhormone.write_report(jaxhormone.load(folder), folder / "report.html")
    typer.echo(f"Wrote {folder / 'report.html'}")
