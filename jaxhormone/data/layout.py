"""What each of a table's columns is for."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, header, rowwise, times
from jaxhormone.data.grid import Grid
from jaxhormone.data.header import TIME, Column, normalise
from jaxhormone.data.options import Options
from jaxhormone.errors import InputError

_SUBJECT = re.compile(
    r"id|(subject|subj|patient|participant|animal|person|volunteer|individual|series)"
    r"( ?(id|no|number|code|name))?"
)
_SAMPLE = re.compile(r"(sample|obs|observation|tube|row)( ?(id|no|nr|number|#))?")
_COUNTER = re.compile(r"no|nr|n|#|index|unnamed 0")
_ANNOTATION = re.compile(r"date|day|notes?|comments?|remarks?|units?|group|sex|age|rep(licate)?")


class Layout(NamedTuple):
    """`body` holds text, indexed by line. `candidates` may hold values, and `others` do not."""

    body: pd.DataFrame
    time: Column
    subject: Column | None
    candidates: list[Column]
    others: list[Column]
    group: Column | None
    visit: Column | None
    covariates: list[Column]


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


def _names_series(texts: pd.Series) -> bool:
    """Text, or a few whole numbers that each fill many rows."""
    return _is_text(texts) or bool(texts.str.isdigit().all() and 6 * texts.nunique() <= len(texts))


def _is_row_number(column: Column, columns: list[Column], body: pd.DataFrame) -> bool:
    if _SAMPLE.fullmatch(column.key):
        return True
    # Further right, "N" may be a subject. pandas and R leave their row numbers unnamed.
    unnamed = not column.label and any(TIME.fullmatch(other.key) for other in columns)
    if column == columns[0] and (unnamed or _COUNTER.fullmatch(column.key)):
        return body[column.position].is_unique
    return bool(_SUBJECT.fullmatch(column.key)) and _counts_rows(body[column.position])


def detect(grid: Grid, options: Options) -> Layout:
    (everything, body), place = header.split(rowwise.upright(grid)), grid.name

    def factor(label: str | None, option: str) -> Column | None:
        """ "file" names no column, unless the table has one called that."""
        if not label or (label == "file" and all(c.key != "file" for c in everything)):
            return None
        return find(everything, label, option, place)

    group, visit = factor(options.group, "--group"), factor(options.visit, "--visit")
    covariates = [find(everything, label, "--covariate", place) for label in options.covariates]
    taken = (group, visit, *covariates)
    columns = [c for c in everything if c not in taken and not _is_row_number(c, everything, body)]

    def named(label: str | None, pattern: re.Pattern, option: str) -> Column | None:
        return (
            find(everything, label, option, place)
            if label
            else _only(columns, pattern, option, place)
        )

    subject = named(options.subject_column, _SUBJECT, "--subject-column")
    time = named(options.time_column, TIME, "--time-column")
    if time is None:
        rest = [column for column in columns if column != subject]
        if len(rest) < 2:
            raise InputError(f"{place} needs a column of times and a column of values.")
        time, found = (rest[0], None) if subject else _by_position(rest, body, place)
        subject, columns = subject or found, columns[columns.index(time) :]
    rest = [column for column in columns if column not in (time, subject)]
    unknown = [column for column in rest if not _ANNOTATION.fullmatch(column.key)]
    leading = unknown[0] if unknown and unknown[0].position < time.position else None
    if subject is None and leading and _names_series(body[leading.position]):
        subject = unknown.pop(0)
    texts = [column for column in unknown if _is_text(body[column.position])]
    if subject is None and texts:
        raise InputError(
            f"{place}: column {texts[0].label or texts[0].position + 1} holds text. If it names "
            "the subjects, give it to --subject-column; if not, delete it."
        )
    candidates = [column for column in unknown if column not in texts]
    numbered = [c._replace(label=c.label or str(c.position - time.position)) for c in candidates]
    others = [column for column in rest if column not in (subject, *candidates)]
    return Layout(body, time, subject, numbered, others, group, visit, covariates)
