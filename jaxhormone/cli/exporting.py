"""The commands that make something of a saved fit."""

from pathlib import Path
from typing import Annotated

import typer

import jaxhormone
from jaxhormone.cli.messages import one_message
from jaxhormone.cli.options import Folder, Overwrite

app = typer.Typer()
Saved = Annotated[Path, typer.Argument(metavar="DIR", help="A fit's folder.")]
Subjects = Annotated[
    list[str] | None, typer.Option("--subject", metavar="NAME", help="Draw only these subjects.")
]


@app.command()
def report(
    folder: Saved,
    subjects: Subjects = None,
    everyone: Annotated[bool, typer.Option("--all", help="Draw every subject.")] = False,
) -> None:
    """Write a saved fit's report again."""
    from jaxhormone.results.folder import opened

    with one_message(), opened(folder) as fit:
        chosen = list(fit.run.get("subjects", ())) if everyone else subjects or None
        jaxhormone.write_report(fit, folder / "report.html", subjects=chosen)
    typer.echo(f"Wrote {folder / 'report.html'}")


@app.command()
def figures(
    folder: Saved,
    out: Folder,
    format: Annotated[str, typer.Option(help="pdf, svg or png.")] = "pdf",
    subjects: Subjects = None,
    overwrite: Overwrite = False,
) -> None:
    """Save a fit's figures, a file each."""
    from jaxhormone.api.exporting import write_figures

    with one_message():
        paths = write_figures(
            folder, out, format=format, subjects=subjects or None, overwrite=overwrite
        )
    typer.echo(f"Wrote {len(paths)} {format} files to {out}")


@app.command()
def workbook(
    folder: Saved,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .xlsx file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Save a fit's tables as one workbook."""
    from jaxhormone.api.exporting import write_workbook

    with one_message():
        write_workbook(folder, out, overwrite=overwrite)
    typer.echo(f"Wrote {out}")
