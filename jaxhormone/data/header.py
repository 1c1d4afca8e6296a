"""Find the header and the body in a grid."""

import re
from itertools import zip_longest
from typing import NamedTuple

import pandas as pd

from jaxhormone.data import cells, times
from jaxhormone.data.grid import Grid, Row
from jaxhormone.errors import InputError

TIME = re.compile(
    r"((sampl(e|ing)|elapsed|clock|date) ?)?(times?( ?(point|stamp)s?)?|t|elapsed|clock)"
)


class Column(NamedTuple):
    """`label` is as typed, or the column's number; `key` is in lower case, without the unit."""

    position: int
    label: str
    key: str = ""
    unit: str = ""


def normalise(label: str) -> str:
    return " ".join(re.sub(r"[_.:\-]", " ", label.lower()).split())


def column(position: int, label: str) -> Column:
    match = re.fullmatch(r"(.*?)\s*[(\[](.*)[)\]]", label)
    name, unit = (match[1], match[2].strip()) if match else (label, "")
    key = normalise(name or unit)
    # "time_min", "time in hours", "time/h", or just "minutes".
    *words, last = re.split(r"[\s/,]+", key)
    stem = " ".join(word for word in words if word != "in")
    if last in times.UNITS and (
        TIME.fullmatch(stem) or (not stem and len(last) > 1 and "day" not in last)
    ):
        key, unit = "time", last
    return Column(position, label, key, unit)


def _is_data(row: Row) -> bool:
    timed = [i for i, cell in enumerate(row.cells) if times.is_time(cell)]
    return bool(timed) and any(cells.is_value(cell) for cell in row.cells[timed[0] + 1 :])


def _names_time(rows: list[Row], index: int) -> bool:
    """A subject called T, or a column of "min", does not: it recurs in the next row."""
    own, following = rows[index].cells, rows[index + 1].cells if index + 1 < len(rows) else []
    return sum(map(bool, own)) > 1 and any(
        TIME.fullmatch(column(i, cell).key) and following[i : i + 1] != [cell]
        for i, cell in enumerate(own)
    )


def _header(grid: Grid) -> tuple[list[str], int]:
    """The labels, if there are any, and where the body starts.

    The header is the last row down to the data that names a time, or else is as wide as they are.
    """
    rows = grid.rows
    start = next((i for i, row in enumerate(rows) if _is_data(row)), None)
    if start is None:
        raise InputError(
            f"{grid.name} has no row with a time and a value. It needs the columns subject, time "
            "and a hormone, or time and one column for each subject."
        )
    named = [i for i in range(start + 1) if _names_time(rows, i)]
    width = max(2, sum(map(bool, rows[start].cells)) - 1)
    wordy = [i for i in range(start) if not any(map(times.is_time, rows[i].cells))]
    index = max(named or [i for i in wordy if sum(map(bool, rows[i].cells)) >= width], default=None)
    if index is None:
        # Rows above the first value may be samples that are missing.
        return [], max(wordy, default=-1) + 1
    labels, units = rows[index].cells, [cell.strip("()[]") for cell in rows[index].cells]
    if index - 1 in named and any(unit.lower() in times.UNITS for unit in units):
        # That was a row of units, under the names.
        pairs = zip_longest(rows[index - 1].cells, units, fillvalue="")
        labels = [name if cells.is_missing(unit) else f"{name} ({unit})" for name, unit in pairs]
    return labels, index + 1


def split(grid: Grid) -> tuple[list[Column], pd.DataFrame]:
    """The columns that have a label or a cell, and the body's text, indexed by line."""
    header, start = _header(grid)
    rows = [row for row in grid.rows[start:] if row.cells != header]
    if not rows:
        raise InputError(f"{grid.name} has a header but no samples. Add a row for each.")
    width = max([len(header), *(len(row.cells) for row in rows)])
    padded = [row.cells + [""] * (width - len(row.cells)) for row in rows]
    body = pd.DataFrame(padded, [row.line for row in rows], range(width), dtype=object)
    if grid.separator == " " and (body.to_numpy() == "").any():
        line = body.index[(body == "").any(axis=1)][0]
        raise InputError(
            f"{grid.name}, line {line}: a cell is absent. Write a missing value as NA."
        )
    labels = header + [""] * (body.shape[1] - len(header))
    columns = [column(i, label) for i, label in enumerate(labels) if label or body[i].any()]
    if header and (extra := [c for c in columns if c.position >= len(header)]):
        line = body.index[body[extra[0].position] != ""][0]
        raise InputError(
            f"{grid.name}, line {line} has more cells than the header. Name every column, and "
            "do not use the separator as a decimal mark."
        )
    return columns, body
