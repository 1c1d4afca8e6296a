"""A fit on disk. The folder appears whole or not at all, and replaces another only when asked."""

import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from jaxhormone.errors import InputError
from jaxhormone.results import learned, netcdf
from jaxhormone.results.fit import FORMAT_VERSION, Fit
from jaxhormone.results.learned import GrowthModel

TABLES = ("changes", "groups", "effects", "courses", "half_life", "map")
"""Those that only some fits have."""
FILES = (
    "posterior.nc",
    "model.json",
    "run.json",
    "report.html",
    *(f"{name}.csv" for name in ("summary", "pulses", *TABLES, *learned.TABLES)),
)
TEXT_COLUMNS = (
    "subject",
    "hormone",
    "quantity",
    "unit",
    "status",
    "group",
    "reference",
    "input",
    "imputed",
    "outside_range",
)
"""Those of a fit whose run.json does not list its own."""
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
# A spreadsheet would run these as formulas. A leading apostrophe is doubled, so reading undoes it.
_FORMULA = re.compile(r"^(?=[=+\-@\t\r'])")
_IS_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD_PANDAS else {}


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse now what `staged` would have to refuse after the work is done."""
    try:
        path = path.resolve()
        existing = next(folder for folder in (path, *path.parents) if folder.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file. Give --out a folder.")
        if existing == path:
            _check_replaceable(path, overwrite)
        tempfile.TemporaryFile(dir=path.parent if existing == path else existing).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Change --out.") from error


def _check_replaceable(path: Path, overwrite: bool) -> None:
    names = {entry.name for entry in path.iterdir()} - set(_LITTER)
    foreign = sorted(names - set(FILES) if "run.json" in names else names)
    if foreign:
        raise InputError(
            f"{path} holds {foreign[0]}, which is not a fit's. Give --out a new folder."
        )
    if names and not overwrite:
        raise InputError(f"{path} holds a fit. Give --out a new folder, or add --overwrite.")
    if path == Path.cwd() or os.path.ismount(path):
        raise InputError(f"{path} cannot be replaced while in use. Give --out a folder inside it.")


@contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """A folder to fill, which becomes `path` if the block succeeds."""
    path, token = path.resolve(), secrets.token_hex(4)
    staging, old = (path.with_name(f"{path.name}.{kind}-{token}") for kind in ("new", "old"))
    staging.mkdir(parents=True)
    try:
        yield staging
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    try:
        check_destination(path, overwrite)
    except InputError as error:
        raise InputError(f"{error} This fit was kept as {staging}.") from error
    if path.exists():
        path.rename(old)
    staging.rename(path)
    shutil.rmtree(old, ignore_errors=True)


def _text_columns(table: pd.DataFrame) -> list[str]:
    return [str(x) for x in table if pd.api.types.infer_dtype(table[x]) in ("string", "mixed")]


def _inert(cell: Any) -> Any:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def write_table(table: pd.DataFrame, path: Path) -> None:
    safe = table.assign(**{name: table[name].map(_inert) for name in _text_columns(table)})
    safe.rename(columns=_inert).to_csv(path, index=False)


def _read_table(folder: Path, name: str, run: dict[str, Any]) -> pd.DataFrame:
    listed = run.get("text_columns", {}).get(name, ())
    table = pd.read_csv(
        folder / f"{name}.csv",
        dtype=dict.fromkeys(map(_inert, (*TEXT_COLUMNS, *listed)), str),
        keep_default_na=False,
        na_values=[""],
        **_EXACT_FLOATS,
    ).rename(columns=lambda label: label.removeprefix("'"))
    return table.assign(**{x: table[x].str.removeprefix("'") for x in _text_columns(table)})


def write_record(run: dict[str, Any], folder: Path) -> None:
    text = json.dumps(run, indent=2, ensure_ascii=False)
    (folder / "run.json").write_text(text + "\n", encoding="utf-8")


def write(fit: Fit | GrowthModel, folder: Path) -> None:
    """All but the report."""
    tables = fit.tables
    if isinstance(fit, Fit):
        tables = {"summary": fit.summary, "pulses": fit.pulses} | tables
    fit.run["text_columns"] = {name: _text_columns(table) for name, table in tables.items()}
    write_record(fit.run, folder)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    if isinstance(fit, GrowthModel):
        (folder / "model.json").write_text(json.dumps(fit.parameters), encoding="utf-8")
        return
    netcdf.write(fit.posterior, folder / "posterior.nc")


def _read(folder: Path, run: dict[str, Any], files: ExitStack) -> Fit | GrowthModel:
    if run["model"] == "growth":
        parameters = json.loads((folder / "model.json").read_text(encoding="utf-8"))
        return GrowthModel(
            parameters, run, {x: _read_table(folder, x, run) for x in learned.TABLES}
        )
    names = ["summary", "pulses", *(name for name in TABLES if name in run.get("tables", ()))]
    tables = {name: _read_table(folder, name, run) for name in names}
    tree = files.enter_context(xr.open_datatree(folder / "posterior.nc", engine="h5netcdf"))
    for name, group in tree.children.items():
        if name != "latent":
            group.load()
    return Fit(tables.pop("summary"), tables.pop("pulses"), tree, run, tables)


@contextmanager
def opened(path: str | os.PathLike, whole: bool = False) -> Iterator[Fit | GrowthModel]:
    """Unless `whole`, the group `latent`, which is most of a fit, is read only when it is used."""
    folder, found = Path(path), None
    with ExitStack() as files:
        try:
            run = json.loads((folder / "run.json").read_text(encoding="utf-8"))
            if run["format_version"] <= FORMAT_VERSION:
                found = _read(folder, run, files)
            if whole and isinstance(found, Fit):
                found.posterior.load()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{folder} is not a whole fit ({error}). Give the folder that --out named."
            ) from error
        if found is None:
            raise InputError(
                f"{folder} was saved by a later version. Upgrade jaxhormone to open it."
            )
        yield found


def _load(path: str | os.PathLike) -> Fit | GrowthModel:
    with opened(path, whole=True) as found:
        return found


def load(path: str | os.PathLike) -> Fit:
    """Read back the fit in a folder."""
    if not isinstance(found := _load(path), Fit):
        raise InputError(f"{path} holds a growth model, not a fit. `load_growth` opens it.")
    return found


def load_growth(path: str | os.PathLike) -> GrowthModel:
    """Read back the growth model in a folder."""
    if not isinstance(found := _load(path), GrowthModel):
        raise InputError(f"{path} is no growth model. Give the folder that `growth train` wrote.")
    return found
