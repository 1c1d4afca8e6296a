"""Find the table in a grid, and what each of its columns is for."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, times
from jaxhormone.data.grid import Grid, Row
from jaxhormone.errors import InputError

_TIME = re.compile(
    r"((sampl(e|ing)|elapsed|clock|date) ?)?(times?( ?(point|stamp)s?)?|t|elapsed|clock)"
)
_SUBJECT = re.compile(
    r"id|(subject|subj|patient|participant|animal|person|volunteer|individual|series)"
    r"( ?(id|no|number|code|name))?"
)
_COUNTER = re.compile(
    r"(sample|obs|observation|tube|row)( ?(id|no|nr|number|#))?|no|nr|n|#|index|unnamed 0"
)
_ANNOTATION = re.compile(r"date|day|notes?|comments?|remarks?|units?|group|sex|age|rep(licate)?")


class Column(NamedTuple):
    """`label` is as typed, or the column's number; `key` is in lower case, without the unit."""

    position: int
    label: str
    key: str = ""
    unit: str = ""


class Layout(NamedTuple):
    """`body` holds text, indexed by line. `candidates` may hold values, and `others` do not."""

    body: pd.DataFrame
    time: Column
    subject: Column | None
    candidates: list[Column]
    others: list[Column]


def normalise(label: str) -> str:
    return " ".join(re.sub(r"[_.:\-]", " ", label.lower()).split())


def _column(position: int, label: str) -> Column:
    match = re.fullmatch(r"(.*?)\s*[(\[](.*)[)\]]", label)
    name, unit = (match[1], match[2].strip()) if match else (label, "")
    key = normalise(name)
    # "time_min", "time in hours", "time/h", or just "minutes".
    *words, last = re.split(r"[\s/,]+", key)
    stem = " ".join(word for word in words if word != "in")
    if last in times.UNITS and (
        _TIME.fullmatch(stem) or (not stem and len(last) > 1 and "day" not in last)
    ):
        key, unit = "time", last
    return Column(position, label, key, unit)


def _is_data(row: Row) -> bool:
    if any(_TIME.fullmatch(_column(0, cell).key) for cell in row.cells if len(cell) > 1):
        return False
    timed = [i for i, cell in enumerate(row.cells) if times.is_time(cell)]
    return bool(timed) and any(cells.is_value(cell) for cell in row.cells[timed[0] + 1 :])


def _table(grid: Grid) -> tuple[list[Column], pd.DataFrame]:
    """The header is the last row above the data that names a time, or else is as wide as they."""
    start = next((i for i, row in enumerate(grid.rows) if _is_data(row)), None)
    if start is None:
        raise InputError(
            f"{grid.name} has no row with a time and a value. It needs the columns subject, time "
            "and a hormone, or time and one column for each subject."
        )
    named = [
        i
        for i, row in enumerate(grid.rows[: start + 50])
        if sum(map(bool, row.cells)) > 1
        and any(_TIME.fullmatch(_column(0, cell).key) for cell in row.cells)
        and not _is_data(row)
    ]
    above = [i for i in named if i < start][-1:] or named[:1]
    filled = sum(map(bool, grid.rows[start].cells))
    wide = [
        i
        for i in range(start)
        if not any(map(times.is_time, grid.rows[i].cells))
        and sum(map(bool, grid.rows[i].cells)) >= max(2, filled - 1)
    ]
    header_at = max(above or wide, default=None)
    if header_at is None:
        # Rows above the first value may be samples that are missing.
        while start and any(map(times.is_time, grid.rows[start - 1].cells)):
            start -= 1
    header = [] if header_at is None else grid.rows[header_at].cells
    rows = grid.rows[start if header_at is None else header_at + 1 :]
    rows = [row for row in rows if row.cells != header]
    width = max([len(header), *(len(row.cells) for row in rows)])
    padded = [row.cells + [""] * (width - len(row.cells)) for row in rows]
    body = pd.DataFrame(padded, [row.line for row in rows], range(width), dtype=object)
    if grid.separator == " " and (body.to_numpy() == "").any():
        line = body.index[(body == "").any(axis=1)][0]
        raise InputError(
            f"{grid.name}, line {line}: a cell is absent. Write a missing value as NA."
        )
    labels = header + [""] * (body.shape[1] - len(header))
    columns = [_column(i, label) for i, label in enumerate(labels) if label or body[i].any()]
    if header and (extra := [c for c in columns if c.position >= len(header)]):
        line = body.index[body[extra[0].position] != ""][0]
        raise InputError(
            f"{grid.name}, line {line} has more cells than the header. Name every column, and "
            "do not use the separator as a decimal mark."
        )
    return columns, body


def _numbers(texts: pd.Series) -> pd.Series:
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce")


def _is_text(texts: pd.Series) -> bool:
    filled = [cell for cell in texts.head(2000) if not cells.is_missing(cell)]
    return 2 * sum(cells.is_value(cell) or times.is_time(cell) for cell in filled) < len(filled)


def _counts_rows(texts: pd.Series) -> bool:
    numbers = _numbers(texts).to_numpy()
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def _by_position(
    columns: list[Column], body: pd.DataFrame, place: str
) -> tuple[Column, Column | None]:
    """The time and subject columns of a table whose header does not name the time."""
    first, second = body[columns[0].position], body[columns[1].position]
    if len(columns) > 2:
        rising = (_numbers(second).groupby(first).diff().dropna() >= 0).mean() > 0.95
        timed = rising or not _numbers(second).notna().any()
        if _is_text(first) or (timed and 6 * first.nunique() <= len(first)):
            return columns[1], columns[0]
        if _counts_rows(first) and _numbers(second).is_monotonic_increasing:
            return columns[1], None
    numbers = _numbers(first)
    if _is_text(first) or (
        numbers.duplicated().any() and numbers.notna().all() and not numbers.is_monotonic_increasing
    ):
        raise InputError(
            f"{place}: it is not clear which column holds the times. Add a header that names the "
            "columns, such as subject, time, lh."
        )
    return columns[0], None


def find(columns: list[Column], label: str, option: str, place: str) -> Column:
    for column in columns:
        if label.lower() == column.label.lower() or normalise(label) == column.key:
            return column
    labels = ", ".join(column.label for column in columns[:12])
    raise InputError(f"{place} has no column {label!r}. Give {option} one of: {labels}.")


def _only(columns: list[Column], pattern: re.Pattern, option: str, place: str) -> Column | None:
    matching = [column for column in columns if pattern.fullmatch(column.key)]
    if len(matching) > 1:
        labels = " or ".join(column.label for column in matching[:3])
        raise InputError(f"{place}: choose between {labels} with {option}.")
    return matching[0] if matching else None


def detect(grid: Grid, time_column: str | None, subject_column: str | None) -> Layout:
    columns, body = _table(grid)
    place, has_header = grid.name, any(column.label for column in columns)
    if has_header:
        # An unnamed column is the row number that pandas and R write, if it comes first.
        first = columns[0]
        if (
            not first.label
            and any(_TIME.fullmatch(column.key) for column in columns)
            and body[first.position].is_unique
        ):
            columns = columns[1:]
    subject = (
        find(columns, subject_column, "--subject-column", place)
        if subject_column
        else _only(columns, _SUBJECT, "--subject-column", place)
    )
    time = (
        find(columns, time_column, "--time-column", place)
        if time_column
        else _only(columns, _TIME, "--time-column", place)
    )
    if subject and not subject_column and _counts_rows(body[subject.position]):
        columns, subject = [c for c in columns if c != subject], None
    columns = [c for c in columns if c in (time, subject) or not _COUNTER.fullmatch(c.key)]
    if time is None:
        rest = [column for column in columns if column != subject]
        if len(rest) < 2:
            raise InputError(f"{place} needs a column of times and a column of values.")
        time, found = (rest[0], None) if subject else _by_position(rest, body, place)
        subject, columns = subject or found, columns[columns.index(time) :]
    rest = [column for column in columns if column not in (time, subject)]
    texts = [c for c in rest if _is_text(body[c.position]) and not _ANNOTATION.fullmatch(c.key)]
    if subject is None and texts and texts[0].position < time.position:
        subject = texts.pop(0)
    if subject is None and texts:
        raise InputError(
            f"{place}: column {texts[0].label or texts[0].position + 1} holds text. If it names "
            "the subjects, give it to --subject-column; if not, delete it."
        )
    rest = [column for column in rest if column != subject]
    candidates = [c for c in rest if c not in texts and not _ANNOTATION.fullmatch(c.key)]
    numbered = [c._replace(label=c.label or str(i)) for i, c in enumerate(candidates, 1)]
    return Layout(body, time, subject, numbered, [c for c in rest if c not in candidates])
