"""What the commands share: options, and the exit codes 2 (bad input) and 3 (a doubtful fit)."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.errors import InputError

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Long or wide tables.")]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Column = Annotated[str | None, typer.Option(help="The column of values.")]
TimeUnit = Annotated[str | None, typer.Option(help="s, min, h or d.")]
TimeColumn = Annotated[str | None, typer.Option(help="The column of times.")]
SubjectColumn = Annotated[str | None, typer.Option(help="The column of subjects.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, if it is unclear.")]
DetectionLimit = Annotated[float | None, typer.Option(help="Censor every value below this.")]
MaxSweeps = Annotated[int, typer.Option(help="Per chain, before giving up.")]
Cores = Annotated[int | None, typer.Option(help="By default all.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Chains = Annotated[int, typer.Option(help="Chains per subject.")]
Draws = Annotated[
    int | None, typer.Option(help="A fixed number per chain. Without it, run until converged.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]


@contextmanager
def one_message() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


def fit(name: str, out: Path, **arguments: Any) -> None:
    from jaxhormone.cli import display

    jaxhormone.configure_jax()
    with one_message(), display.progress() as progress:
        result = getattr(jaxhormone, name)(out=out, progress=progress, **arguments)
    finish(result, out)


def finish(result: "jaxhormone.Fit | jaxhormone.GrowthModel", out: Path) -> None:
    from jaxhormone.cli import display

    display.show(result, out)
    raise typer.Exit(3 if isinstance(result, jaxhormone.Fit) and result.problems else 0)


def named_numbers(texts: list[str] | None, option: str, example: str) -> dict[str, Any]:
    """From repeats of an option, each NAME=NUMBER or NAME=NUMBER,NUMBER."""
    parsed: dict[str, Any] = {}
    with one_message():
        for text in texts or ():
            name, _, numbers = text.partition("=")
            try:
                values = [float(number) for number in numbers.split(",")]
            except ValueError:
                raise InputError(f"{option} is {text!r}. Write it as, say, {example}.") from None
            parsed[name.strip().lower()] = values[0] if len(values) == 1 else tuple(values)
    return parsed
