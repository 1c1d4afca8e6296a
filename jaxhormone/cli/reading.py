"""The options of every command that reads series."""

from pathlib import Path
from typing import Annotated

import typer

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Long or wide tables.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, if it is unclear.")]


def options(
    column: Annotated[str | None, typer.Option(help="The column of values.")] = None,
    time_unit: Annotated[str | None, typer.Option(help="s, min, h or d.")] = None,
    time_column: Annotated[str | None, typer.Option(help="The column of times.")] = None,
    subject_column: Annotated[str | None, typer.Option(help="The column of subjects.")] = None,
    decimal: Decimal = None,
    detection_limit: Annotated[
        float | None, typer.Option(help="Censor every value below this.")
    ] = None,
) -> None:
    """For `sharing`."""
