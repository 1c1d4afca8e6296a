"""What the commands share: options, and the exit code 3 of a doubtful fit."""

import atexit
import gc
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.cli import settings
from jaxhormone.cli.messages import one_message
from jaxhormone.errors import InputError

Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]


def sharing(*groups: Callable[..., None]) -> Callable[[Callable], Callable]:
    """Give a command, as its `**shared`, --settings and each group's other parameters."""

    def extend(command: Any) -> Callable:
        found: dict[str, inspect.Parameter] = {}
        for function in (command, *groups, settings.option):
            for name, parameter in inspect.signature(function).parameters.items():
                found.setdefault(name, parameter.replace(kind=parameter.KEYWORD_ONLY))
        del found["shared"]
        command.__signature__ = inspect.Signature(list(found.values()))
        command.__annotations__ = {name: x.annotation for name, x in found.items()}
        return command

    return extend


def given(variables: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments, from its `locals()`."""
    found = variables | variables["shared"]
    return {name: x for name, x in found.items() if name not in ("shared", "settings")}


def set_up() -> None:
    """Before a command computes."""
    # Importing and tracing make many objects that last. Searching them for cycles takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from jaxhormone.engine import traces

    jaxhormone.configure_jax()
    traces.keep()


def fit(name: str, out: Path, **arguments: Any) -> None:
    set_up()
    from jaxhormone.cli import display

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
