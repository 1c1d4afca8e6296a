"""Bad input ends a command with one message and the exit code 2."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from jaxhormone.errors import InputError


@contextmanager
def one_message() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
