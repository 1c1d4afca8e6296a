"""The commands and their arguments."""

import itertools
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.cli import checking, deconvolution, exporting, generator, growth, pkpd, running
from jaxhormone.cli.messages import one_message
from jaxhormone.cli.options import Overwrite, fit, given, sharing
from jaxhormone.cli.running import Seed

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(checking.app)
app.add_typer(deconvolution.app)
app.add_typer(generator.app)
app.add_typer(exporting.app)
app.add_typer(running.app)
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
@sharing(running.options)
def demo(
    out: Annotated[Path | None, typer.Option(help="By default a new jaxhormone-demo.")] = None,
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Fit a bundled cohort of simulated LH, and write a report."""
    options = given(locals())
    names = (f"jaxhormone-demo-{n}" if n > 1 else "jaxhormone-demo" for n in itertools.count(1))
    options["out"] = out or next(Path(name) for name in names if not Path(name).exists())
    fit("demo", **options)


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
