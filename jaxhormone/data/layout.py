"""What each of a table's columns is for."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, header, times
from jaxhormone.data.grid import Grid
from jaxhormone.data.header import TIME, Column, normalise
from jaxhormone.errors import InputError

_SUBJECT = re.compile(
    r"id|(subject|subj|patient|participant|animal|person|volunteer|individual|series)"
    r"( ?(id|no|number|code|name))?"
)
_COUNTER = re.compile(
    r"(sample|obs|observation|tube|row)( ?(id|no|nr|number|#))?|no|nr|n|#|index|unnamed 0"
)
_ANNOTATION = re.compile(r"date|day|notes?|comments?|remarks?|units?|group|sex|age|rep(licate)?")


class Layout(NamedTuple):
    """`body` holds text, indexed by line. `candidates` may hold values, and `others` do not."""

    body: pd.DataFrame
    time: Column
    subject: Column | None
    candidates: list[Column]
    others: list[Column]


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
    columns, body = header.split(grid)
    place, has_header = grid.name, any(column.label for column in columns)
    if has_header:
        # An unnamed column is the row number that pandas and R write, if it comes first.
        first = columns[0]
        if (
            not first.label
            and any(TIME.fullmatch(column.key) for column in columns)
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
        else _only(columns, TIME, "--time-column", place)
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
    numbered = [c._replace(label=c.label or str(c.position - time.position)) for c in candidates]
    return Layout(body, time, subject, numbered, [c for c in rest if c not in candidates])
