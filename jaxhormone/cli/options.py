"""What the commands share: options, and the exit codes 2 (bad input) and 3 (a doubtful fit)."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.errors import InputError

Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]


def sharing(*groups: Callable[..., None]) -> Callable[[Callable], Callable]:
    """Give a command, as its `**shared`, those parameters of each group that it lacks."""

    def extend(command: Any) -> Callable:
        found: dict[str, inspect.Parameter] = {}
        for function in (command, *groups):
            for name, parameter in inspect.signature(function).parameters.items():
                found.setdefault(name, parameter.replace(kind=parameter.KEYWORD_ONLY))
        del found["shared"]
        command.__signature__ = inspect.Signature(list(found.values()))
        command.__annotations__ = {name: x.annotation for name, x in found.items()}
        return command

    return extend


def given(variables: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments, from its `locals()`."""
    return {x: y for x, y in variables.items() if x != "shared"} | variables["shared"]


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
