"""A table as rows of text cells that remember where they came from."""

import csv
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from jaxhormone.errors import InputError

MOST_CELLS = 20_000_000
SEPARATORS = ("\t", ";", ",", "|", " ")
_FIELD = re.compile(r"[<≤]?\s*[-+]?[\d.,:]*\d[\d.]*([eE][-+]?\d+)?")
_COMMENT = re.compile(r"#+ +|```")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """`name` stands in messages and `stem` for a lone subject. Empty rows and comments are gone.

    `origin` has the file's name and SHA-256. `comment` is the last one above the rows, without its
    mark: some programs write the header so. `is_numbered` if its subjects were given no names, and
    `is_transposed` if each row was a series: then only its last column holds values.
    """

    name: str
    stem: str
    rows: list[Row]
    origin: dict[str, str]
    separator: str = ""
    comment: Row | None = None
    encoding: str = ""
    is_numbered: bool = False
    is_transposed: bool = False


def refuse(
    place: str, rows: pd.Series, reason: str | Callable[[Any], str], column: str = ""
) -> None:
    """At the first of the marked lines, if there is one. A `reason` may depend on that line.

    Rows that were made from one line are numbered with fractions just below it.
    """
    if rows.any():
        line: Any = rows.idxmax()
        where = f"{place}, line {math.ceil(line)}" + f", column {column}" * bool(column)
        raise InputError(f"{where}: {reason(line) if callable(reason) else reason}")


def check_size(cells: int, place: str) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{place} has over {MOST_CELLS:,} cells. Split it by subject.")


def tidy(rows: Iterable[tuple[int, list[str]]]) -> tuple[list[Row], Row | None]:
    """A grid's `rows` and `comment`."""
    kept: list[Row] = []
    comment = None
    for line, raw in rows:
        cells = [cell.strip() for cell in raw]
        if not any(cells):
            continue
        if mark := _COMMENT.match(cells[0]):
            comment = comment if kept else Row(line, [cells[0][mark.end() :], *cells[1:]])
        elif any(cells[1:]) or not cells[0].startswith(("#", "//", "%")):
            kept.append(Row(line, cells))
    return kept, comment


def _split(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        # A limit or a unit belongs to its neighbour: "< 0.5", "time (min)".
        lines = [re.sub(r"(?<=[<≤])\s+|\s+(?=[(\[])", "", line.strip()) for line in lines]
        lines = [line.replace("\t", " ") for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t")
    return tidy((reader.line_num, cells) for cells in reader)[0]


def _separator(lines: list[str]) -> str:
    """The one that leaves the most rows made of several cells, numbers among them."""

    def fitness(separator: str) -> int:
        rows = [row.cells for row in _split(lines, separator) if len(row.cells) > 1]
        numeric = [cells for cells in rows if any(_FIELD.fullmatch(cell) for cell in cells)]
        # "10 7,5" splits at the comma too, but leaves a cell that is two numbers.
        broken = sum(bool(re.fullmatch(r"[\d.,]+([ \t;|]+[\d.,]+)+", c)) for r in rows for c in r)
        return max(len(numeric) - broken, 0)

    scores = {separator: fitness(separator) for separator in SEPARATORS}
    if not any(scores.values()):
        return max(SEPARATORS[:-1], key="".join(lines).count)
    # Missing values must not tip the count towards a separator that is only part of the numbers.
    return next(x for x in SEPARATORS if scores[x] >= 0.7 * max(scores.values()))


def from_text(text: str, name: str, stem: str, origin: dict[str, str]) -> Grid:
    written = re.split(r"\r\n|\r|\n", text)
    # Before the cells are split, since a comment may have a lone quotation mark.
    lines = ["" if _COMMENT.match(line) else line for line in written]
    start = next((i for i, line in enumerate(lines) if line.strip()), 0)
    last = next((i for i in reversed(range(start)) if written[i].startswith("#")), None)
    try:
        separator = _separator(lines[start : start + 200])
        check_size(text.count(separator.strip(" ") or "\n"), name)
        above = [] if last is None else _split([written[last].lstrip("# ")], separator)
        comment = Row(last + 1, above[0].cells) if last is not None and above else None
        return Grid(name, stem, _split(lines, separator), origin, separator, comment)
    except csv.Error as error:
        raise InputError(f"{name} is not a table ({error}). Save it as CSV.") from error
