"""The commands under `jaxhormone growth`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import jaxhormone
from jaxhormone.cli import options, reading
from jaxhormone.cli.messages import one_message
from jaxhormone.cli.options import Folder, Overwrite
from jaxhormone.cli.running import Cores, Device, Seed
from jaxhormone.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Predict the response to growth hormone.")
Table = Annotated[Path, typer.Argument(metavar="FILE", help="A row for each patient.")]
PoorBelow = Annotated[float | None, typer.Option(help="A response below this is poor.")]
References = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=FILE", help="LMS for height, mass, birth_weight, igf1, igfbp3; or height=who."
    ),
]


def _references(texts: list[str] | None) -> dict[str, str]:
    pairs = [text.split("=", 1) for text in texts or ()]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("Write --reference as NAME=FILE, such as igf1=igf1.csv.")
    return dict(pairs)


@app.command()
@options.sharing(reading.table)
def train(
    data: Table,
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="first_year_gain, final_height_sds or any other.")
    ],
    out: Folder,
    reference: References = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="No input.")] = None,
    poor_below: PoorBelow = None,
    method: Annotated[str, typer.Option(help="default, or paper for its one network.")] = "default",
    folds: Annotated[int, typer.Option(help="Of the outer cross-validation.")] = 10,
    id_column: reading.IdColumn = None,
    seed: Seed = 0,
    cores: Cores = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Train a model, validate it, and find the inputs that matter."""
    arguments: dict = options.given(locals()) | {"exclude": exclude or ()}
    with one_message():
        references = _references(arguments.pop("reference"))
    options.fit("train_growth", references=references, **arguments)


@app.command()
@options.sharing(reading.table)
def predict(
    model: Annotated[Path, typer.Argument(help="The folder that `train` wrote.")],
    data: Table,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    reference: References = None,
    level: Annotated[float, typer.Option(help="Of the prediction intervals.")] = 0.95,
    poor_below: PoorBelow = None,
    id_column: reading.IdColumn = None,
    overwrite: Overwrite = False,
    **shared: Any,
) -> None:
    """Predict for new patients, with intervals."""
    arguments = options.given(locals())
    options.set_up()
    with one_message():
        references = _references(arguments.pop("reference"))
        table = jaxhormone.predict_growth(references=references, **arguments)
    imputed, outside = ((table[name] != "").sum() for name in ("imputed", "outside_range"))
    typer.echo(
        f"Wrote {out}: {len(table)} patients, {imputed} with imputed inputs and {outside} outside "
        "the training range."
    )
    if len(odd := table[table["problem"] != ""]):
        subject, problem = odd[["subject", "problem"]].iloc[0]
        typer.echo(f"See the column problem for {len(odd)} of them. For {subject!r}: {problem}")
    if "trained_on" in table:
        typer.echo("The model was trained on simulated patients.")
