"""A file, data frame or array as rows of text cells that remember where they came from."""

import csv
import hashlib
import io
import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import charset_normalizer
import pandas as pd

from jaxhormone.errors import InputError

LARGEST_FILE = 100 * 2**20
SEPARATORS = ("\t", ";", ",", "|", " ")
_FIELD = re.compile(r"[<≤]?\s*[-+]?[\d.,:]*\d[\d.]*([eE][-+]?\d+)?")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """`name` stands in messages and `stem` for a lone subject. Empty rows are gone."""

    name: str
    stem: str
    rows: list[Row]
    checksum: str
    separator: str = ""


def _tidy(rows: list[Row]) -> list[Row]:
    stripped = (Row(line, [cell.strip() for cell in cells]) for line, cells in rows)
    return [row for row in stripped if any(row.cells) and not re.match("#+ ", row.cells[0])]


def _split(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        # A limit or a unit belongs to its neighbour: "< 0.5", "time (min)".
        lines = [re.sub(r"(?<=[<≤])\s+|\s+(?=[(\[])", "", line.strip()) for line in lines]
        lines = [line.replace("\t", " ") for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")
    return _tidy([Row(reader.line_num, cells) for cells in reader])


def _separator(lines: list[str]) -> str:
    """The one that leaves the most rows made of several cells, numbers among them."""

    def fitness(separator: str) -> tuple[int, int]:
        rows = [row.cells for row in _split(lines[:200], separator) if len(row.cells) > 1]
        numeric = [cells for cells in rows if any(_FIELD.fullmatch(cell) for cell in cells)]
        # "10 7,5" splits at the comma too, but leaves a cell that is two numbers.
        broken = sum(bool(re.fullmatch(r"[\d.,]+([\s;|]+[\d.,]+)+", c)) for r in rows for c in r)
        return len(numeric) - min(broken, len(numeric)), -SEPARATORS.index(separator)

    best = max(SEPARATORS, key=fitness)
    # Missing values must not tip the count towards a separator that is only part of the numbers.
    rivals = [s for s in SEPARATORS if fitness(s)[0] >= 0.7 * fitness(best)[0]]
    return rivals[0]


def _text(cell: Any) -> str:
    if cell is None or pd.isna(cell):
        return ""
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}"
    return str(cell)


def _rows(frame: pd.DataFrame, first_line: int) -> list[Row]:
    values = frame.itertuples(index=False, name=None)
    return [Row(line, [_text(c) for c in cells]) for line, cells in enumerate(values, first_line)]


def _workbook_rows(path: Path, content: bytes) -> list[Row]:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook. Save it as .xlsx or CSV.") from error
    filled = {name: rows for name, sheet in sheets.items() if (rows := _tidy(_rows(sheet, 1)))}
    if len(filled) > 1:
        raise InputError(
            f"{path} has several sheets ({', '.join(map(str, filled))}). "
            "Save those with samples as separate files, and name them all."
        )
    return next(iter(filled.values()), [])


def from_file(path: Path) -> Grid:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE >> 20} MB. Split it by subject.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the name.") from error
    checksum = hashlib.sha256(content).hexdigest()
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return Grid(str(path), path.stem, _workbook_rows(path, content), checksum)
    text = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path} is not text. Save it as CSV (UTF-8) or .xlsx.")
    lines = ["" if re.match("#+ ", line) else line for line in re.split(r"\r\n|\r|\n", str(text))]
    try:
        separator = _separator(lines)
        return Grid(str(path), path.stem, _split(lines, separator), checksum, separator)
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}). Save it as CSV.") from error


def from_frame(frame: pd.DataFrame) -> Grid:
    """Columns that are only numbered 0, 1, ... are no header. A named index is a column."""
    has_header = list(frame.columns) != list(range(frame.shape[1]))
    if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) and not frame.index.name:
        frame = frame.rename_axis("time")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame, has_header = frame.reset_index(), True
    header = [Row(0, [_text(name) for name in frame.columns])] if has_header else []
    rows = _tidy(header + _rows(frame, 1))
    return Grid("the table", "1", rows, hashlib.sha256(repr(rows).encode()).hexdigest())
