"""From files, data frames and arrays to one series a subject."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, grid, layout, times, traits
from jaxhormone.data.header import Column, normalise
from jaxhormone.data.layout import Layout
from jaxhormone.data.options import Options
from jaxhormone.data.series import SPELLING, Series
from jaxhormone.errors import InputError

Source = str | os.PathLike | pd.DataFrame | np.ndarray | grid.Grid | Series
Data = Source | Sequence[Source] | tuple[np.ndarray, np.ndarray]
Known = Collection[str]
"""The names of the hormones that have a preset."""
_GENERIC_VALUE = re.compile(r"conc(entration)?|values?|levels?|y|dv|hormone|result|measurement")
_REPLICATE = re.compile(r"rep(licate)?")
_OCCASION = re.compile(r"visit|occ(asion)?|period|session|day|phase|cycle|treatment|condition")


class Cohort(NamedTuple):
    """`inputs` holds each table's name and SHA-256."""

    series: list[Series]
    inputs: list[dict[str, str]]


def named(columns: list[Column], hormone: str) -> list[Column]:
    """Those called that, or else those with it among their words."""
    exact = [column for column in columns if hormone and column.key == hormone]
    return exact or [column for column in columns if hormone in column.key.split()]


def _value_columns(
    table: Layout, options: Options, known: Known, place: str
) -> tuple[list[Column], bool]:
    """The columns to fit, and whether each is a subject rather than a hormone."""
    wanted = normalise(options.hormone or "")
    hormones = [c for c in table.candidates if c.key and c.key in (*known, wanted)]
    generic = [c for c in table.candidates if _GENERIC_VALUE.fullmatch(c.key)]
    is_wide = table.subject is None and not hormones and not generic
    if options.column:
        return [layout.find(table.candidates, options.column, "--column", place)], is_wide
    if not table.candidates:
        raise InputError(f"{place} has no column of values. Add one with numbers in it.")
    if is_wide:
        return table.candidates, True
    matching = named(table.candidates, wanted)
    choice = matching or (generic if wanted else []) or hormones or generic or table.candidates
    labels = ", ".join(column.label for column in table.candidates[:12])
    if len(choice) > 1:
        raise InputError(
            f"{place} has several columns of values ({labels}). Name one with --column."
        )
    if wanted in known and choice[0].key in known and choice[0].key != wanted:
        raise InputError(
            f"{place} has no column {wanted}, only {labels}. Change --hormone, or name the column "
            "with --column."
        )
    return choice, False


def _hormone(column: Column | None, options: Options, known: Known) -> str:
    """What the user called it, or else the header. Only a known name selects a preset."""
    own = column.key if column and not _GENERIC_VALUE.fullmatch(column.key) else ""
    if options.hormone is None:
        return next((word for word in own.split() if word in known), own or "hormone")
    wanted = normalise(options.hormone)
    if wanted not in (*known, "generic", own):
        raise InputError(
            f"--hormone is {options.hormone!r}, which has no preset. Give one of "
            f"{', '.join(known)}, or generic."
        )
    return wanted


def _check_repeats(table: Layout, keys: pd.DataFrame, used: list[Column], place: str) -> None:
    """Rows of one subject and time are replicates, unless something shows that they are not."""
    repeated = keys.duplicated()
    spare = [c for c in (*table.candidates, *table.others) if c not in used]
    if not repeated.any():
        return
    line = keys.index[repeated][0]
    for column in spare:
        labels = table.body.loc[keys.index, column.position]
        tells_apart = keys.assign(label=labels).duplicated().sum() < repeated.sum() / 2
        # Another hormone's values tell replicates apart too, but take far more levels.
        is_factor = _OCCASION.fullmatch(column.key) or (
            6 * labels.nunique() <= len(labels) and not labels.str.contains(r"\d[.,]\d").any()
        )
        if tells_apart and is_factor and not _REPLICATE.fullmatch(column.key):
            raise InputError(
                f"{place}, line {line}: a time repeats, with another {column.label}. Give each "
                "series its own subject name, or name the column of subjects with --subject-column."
            )
    restarts = (keys["time"].diff() < 0).sum()
    if table.subject is None and restarts and not any(_REPLICATE.fullmatch(c.key) for c in spare):
        raise InputError(
            f"{place}, line {line}: the times start again. Add a column named subject or, if "
            "these are replicates, sort the rows by time."
        )


def _values(texts: pd.Series, column: Column, decimal: str, place: str) -> np.ndarray:
    """Numbers in the first column, and 1 for censored in the second."""
    parsed = {}
    for line, text in texts.drop_duplicates().items():
        parsed[text] = cells.parse(text, decimal)
        if parsed[text] is None:
            raise InputError(
                f"{place}, line {line}, column {column.label}: {text[:40]!r} is not a number. "
                + SPELLING
            )
    return np.array([parsed[text] for text in texts], float).reshape(-1, 2)


def _visits(table: Layout, lines: pd.Index, source: grid.Grid, options: Options) -> pd.Series:
    if table.visit is None:
        return pd.Series(source.stem if options.visit else "", lines)
    visits = traits.labels(table.body.loc[lines, table.visit.position])
    if not visits.all():
        line = (visits == "").idxmax()
        raise InputError(f"{source.name}, line {line}: the visit is empty. Fill it in.")
    return visits


def _read(source: grid.Grid, options: Options, known: Known) -> list[Series]:
    place = source.name
    table = layout.detect(source, options)
    columns, is_wide = _value_columns(table, options, known, place)
    positions = [column.position for column in (table.time, *columns)]
    body = table.body[~table.body[positions].map(cells.is_missing).all(axis=1)]
    names = body[table.subject.position] if table.subject else pd.Series(source.stem, body.index)
    if not names.all():
        raise InputError(
            f"{place}, line {(names == '').idxmax()}: the subject is empty. Fill it in."
        )
    people, visits = names, _visits(table, body.index, source, options)
    names = people + "/" + visits if options.visit else people
    positions += [column.position for column in table.covariates]
    decimal = options.decimal or cells.decimal_mark(
        pd.unique(body[positions].to_numpy().ravel()), source.separator, place
    )
    units = table.time.unit.lower().rstrip("."), options.time_unit and options.time_unit.lower()
    minutes, zero = times.to_minutes(body[table.time.position], names, *units, decimal, place)
    origins = np.broadcast_to(zero, len(minutes))
    _check_repeats(table, pd.DataFrame({"subject": names, "time": minutes}), columns, place)
    groups = traits.groups(table, names, source) if options.group else {}
    covariates = {
        label: traits.covariate(body[column.position], names, column, decimal, place)
        for label, column in zip(options.covariates, table.covariates, strict=True)
    }
    cohort = []
    for column in columns:
        values, censored = _values(body[column.position], column, decimal, place).T
        if options.detection_limit is not None:
            below = values < options.detection_limit
            values, censored = np.where(below, options.detection_limit, values), censored + below
        hormone = _hormone(None if is_wide else column, options, known)
        label = re.sub(r"\s*[(\[].*/.*[)\]]$", "", column.label)
        unit = column.unit if "/" in column.unit or not is_wide else ""
        is_named = is_wide and (column.key or len(table.candidates) > 1)
        for name, rows in names.groupby(names, sort=False).indices.items():
            series = minutes.to_numpy()[rows], values[rows], censored[rows] > 0
            person, visit = label if is_named else people.iloc[rows[0]], visits.iloc[rows[0]]
            subject = f"{person}/{visit}" if visit else person
            cohort.append(
                Series(
                    subject,
                    *series,
                    hormone,
                    unit or "concentration",
                    origin=origins[rows[0]],
                    group=groups.get(name, ""),
                    covariates={label: own[name] for label, own in covariates.items()},
                    person=person,
                    visit=visit,
                )
            )
    return cohort


def to_grid(source: Source) -> grid.Grid:
    if isinstance(source, grid.Grid):
        return source
    if isinstance(source, str | os.PathLike):
        return grid.from_file(Path(source))
    if isinstance(source, pd.DataFrame) or (isinstance(source, np.ndarray) and source.ndim == 2):
        return grid.from_frame(pd.DataFrame(source))
    raise InputError(
        "Give file names, a DataFrame, a 2-D array, (times, values) or Series objects."
    )


def read(data: Data, options: Options, known: Known) -> Cohort:
    if (
        isinstance(data, tuple)
        and len(data) == 2
        and not isinstance(data[0], pd.DataFrame)
        and np.ndim(data[0]) == 1  # type: ignore[arg-type]
    ):
        if len(data[0]) != len(data[1]):  # type: ignore[arg-type]
            raise InputError("Give as many values as times, with NaN for a missing one.")
        frame = pd.DataFrame(np.asarray(data[1])).rename(columns=lambda i: str(i + 1))
        data = frame.assign(time=np.asarray(data[0]))
    parts, inputs = [], []
    for source in data if isinstance(data, list | tuple) else [data]:
        if isinstance(source, Series):
            hormone = _hormone(None, options, known) if options.hormone else source.hormone.lower()
            parts.append(("", [replace(source, hormone=hormone)]))
        else:
            table = to_grid(source)  # type: ignore[arg-type]
            parts.append((table.stem, _read(table, options, known)))
            inputs.append({"name": Path(table.name).name, "sha256": table.checksum})
    cohort = [series for _, part in parts for series in part]
    if len(parts) > 1 and len({series.subject for series in cohort}) < len(cohort):
        cohort = [
            replace(s, subject=f"{stem}/{s.subject}", person=f"{stem}/{s.person}") if stem else s
            for stem, part in parts
            for s in part
        ]
    if not cohort:
        raise InputError("There is no series to fit. Give at least one.")
    name, count = Counter(series.subject for series in cohort).most_common(1)[0]
    if count > 1:
        raise InputError(f"Subject {name} is there {count} times. Give each series its own name.")
    return Cohort(cohort, inputs)
