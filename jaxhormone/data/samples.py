"""One table's samples, as a series for each subject."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, clocks, hormones, layout, times, traits
from jaxhormone.data.columns import TIME, Column
from jaxhormone.data.grid import Grid, refuse
from jaxhormone.data.hormones import Known
from jaxhormone.data.layout import Layout
from jaxhormone.data.options import Options
from jaxhormone.data.series import FEWEST_TIMES, Series
from jaxhormone.errors import InputError

_REPLICATE = re.compile(r"rep(licate)?")
_OCCASION = re.compile(r"visit|occ(asion)?|period|session|day|phase|cycle|treatment|condition")


class Reading(NamedTuple):
    """One table's series, and its `roles`: what each of the labels was taken for."""

    table: Grid
    series: list[Series]
    roles: dict[str, list[str]]


def _check_repeats(table: Layout, keys: pd.DataFrame, used: list[Column], place: str) -> None:
    """Rows of one subject and time are replicates, unless something shows that they are not."""
    repeated = keys.duplicated()
    if not repeated.any():
        return
    # Of several columns that seem to be subjects, one may number them.
    positions = {i for column in used if len(used) == 1 for i in column.positions}
    spare = [c for c in (*table.candidates, *table.others) if c.position not in positions]
    for column in spare:
        labels = table.body.loc[keys.index, column.position]
        tells_apart = keys.assign(label=labels).duplicated().sum() < repeated.sum() / 2
        # Another hormone's values tell replicates apart too, but take far more levels.
        is_factor = _OCCASION.fullmatch(column.key) or (
            6 * labels.nunique() <= len(labels) and not labels.str.contains(r"\d[.,]\d").any()
        )
        refuse(
            place,
            repeated & bool(tells_apart and is_factor and not _REPLICATE.fullmatch(column.key)),
            f"a time repeats, with another {column.label}. Give each series its own subject name, "
            "or name that column with --subject-column or, in a deconvolution, --visit.",
        )
    if not any(_REPLICATE.fullmatch(column.key) for column in spare):
        # One late row may be a second assay of a sample, but a second run of rows is a series.
        is_late = repeated & (keys["time"] < keys.groupby("subject")["time"].cummax())
        is_run = is_late & (keys["time"].diff() > 0) & is_late.shift(fill_value=False)
        is_second = is_run.groupby(keys["subject"]).transform("mean") > 0.35
        # A shorter run that follows a whole day may be that of a clock which began at midnight.
        steps = keys.groupby("subject")["time"].diff()
        goes_on = is_run & (steps <= 1.5 * steps[steps > 0].median())
        is_next_day = steps.between(-times.DAY, 60 - times.DAY) & goes_on.shift(
            -2, fill_value=False
        )
        is_second |= is_next_day.groupby(keys["subject"]).transform("any")
        refuse(
            place,
            is_late & (is_second | (table.subject is None)),
            "the times start again. Give each series its own name in a column subject or, if "
            "these are replicates, sort the rows by time. If they pass midnight, add a column day.",
        )


def _samples(table: Layout, columns: list[Column]) -> pd.DataFrame:
    """The rows that have a time or a value, with a subject that is named once filled down."""
    body = table.body
    if table.subject:
        names = body[table.subject.position]
        if names.iloc[0] and names[names != ""].is_unique:
            body = body.copy()
            body[table.subject.position] = names.where(names != "").ffill()
    if table.analyte:
        body = body[body[table.analyte.position].str.lower().isin((columns[0].label.lower(), ""))]
    is_empty = cells.are_missing(body[table.time.position])
    values = body.loc[is_empty, [i for column in columns for i in column.positions]]
    return body.drop(values.index[values.map(cells.is_missing).all(axis=1).astype(bool)])


def _values(
    texts: pd.Series, column: Column, notation: cells.Notation, options: Options, place: str
) -> tuple[np.ndarray, np.ndarray]:
    values, censored, wrong = notation.column(texts)
    marked = pd.Series(wrong, texts.index)
    refuse(place, marked, lambda line: cells.unreadable(texts.loc[line]), column.label)
    if (limit := options.detection_limit) is None:
        return values, censored
    # Subtracting a blank leaves values a little under zero. A code stays, and fails its subject.
    is_code = np.isin(values, (-1, *cells.MISSING_CODES))
    is_code &= not ((values < 0) & ~is_code).any() or values < -9
    below = (values < limit) & (values >= -5 * limit) & ~is_code
    return np.where(below, limit, values), censored | below


def _without_copies(
    minutes: np.ndarray, values: np.ndarray, censored: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Replicates that nearly all agree exactly are one assay's.

    As independent samples, they would show that there is no error.
    """
    samples = minutes, values, censored
    if len(np.unique(minutes)) == len(minutes):
        return samples
    rows = pd.DataFrame({"time": minutes, "value": values, "censored": censored})
    measured = rows[(values > 0) & ~censored]
    values_at = measured[measured.duplicated("time", keep=False)].groupby("time")["value"].nunique()
    if len(values_at) < FEWEST_TIMES or (values_at == 1).mean() < 0.95:
        return samples
    kept = ~rows.duplicated().to_numpy()
    return minutes[kept], values[kept], censored[kept]


def _roles(
    table: Layout, columns: list[Column], is_wide: bool, units: dict[Column, str]
) -> dict[str, list[str]]:
    def labels(*own: Column | None) -> list[str]:
        return [
            (x.label or f"column {x.position + 1}")
            + f" in {len(x.positions)} replicates" * bool(x.replicates)
            for x in own
            if x
        ]

    chosen = {x[:2] for x in (*columns, *units, traits.unit_column(table)) if x}
    spare = *table.candidates, *sorted({*table.others, *table.times})
    return {
        "Subjects": ["a column each"] if is_wide and len(columns) > 1 else labels(table.subject),
        "Times": [f"{labels(x)[0]}, read as {unit}" for x, unit in units.items()],
        "Values": labels(*columns),
        "Not read": labels(*(x for x in spare if x[:2] not in chosen)),
    }


def _cohort(
    source: Grid,
    table: Layout,
    columns: list[Column],
    is_wide: bool,
    options: Options,
    known: Known,
) -> tuple[list[Series], str]:
    """Of columns that share the table's `time`, and what that was read as."""
    place, body = source.name, _samples(table, columns)
    if body.empty:
        raise InputError(f"{place} has no samples. Add a row for each.")
    people = body[table.subject.position] if table.subject else pd.Series(source.stem, body.index)
    refuse(place, people == "", "the subject is empty. Fill it in.")
    # Names that differ in case alone are one subject's, unless both have a sample at one time.
    folded, written = traits.labels(people), body[table.time.position]
    if not people.equals(folded) and people.groupby([folded, written]).nunique().max() == 1:
        people = folded
    visits = traits.visits(table, body.index, source, options)
    names = people + "/" + visits if options.visit else people
    numeric = [i for column in (table.time, *columns, *table.covariates) for i in column.positions]
    notation = options.notation(body[numeric], source)
    stated, days = table.time.unit, body[table.day.position] if table.day else None
    timing = times.to_minutes(
        body[table.time.position], names, days, stated, options.time_unit, notation.decimal, place
    )
    _check_repeats(table, pd.DataFrame({"subject": names, "time": timing.minutes}), columns, place)
    if "elapsed" in table.time.key and np.isnan(timing.origins).all():
        timing = timing._replace(origins=0.0, unit="hours and minutes elapsed")
    minutes = timing.minutes.to_numpy()
    origins, offsets = (np.broadcast_to(x, len(body)) for x in (timing.origins, timing.utc_offsets))
    groups = traits.groups(table, names, people, source) if options.group else {}
    units = traits.units(table, names, place)
    covariates = {
        label: traits.covariate(body[column.position], names, people, column, notation, place)
        for label, column in zip(options.covariates, table.covariates, strict=True)
    }
    cohort, members = [], names.groupby(names, sort=False).indices
    is_headed = TIME.fullmatch(table.time.key)
    for column in columns:
        each = [_values(body[i], column, notation, options, place) for i in column.positions]
        values, censored = (np.column_stack(x) for x in zip(*each, strict=True))
        hormone = hormones.name(None if is_wide else column, options, known)
        label = re.sub(r"\s*[(\[].*/.*[)\]]$", "", column.label)
        unit = column.unit if "/" in column.unit or not is_wide else ""
        is_named = is_wide and (len(table.candidates) > 1 or (column.key and is_headed))
        for name, rows in members.items():
            person, visit = label if is_named else people.iloc[rows[0]], visits.iloc[rows[0]]
            own = minutes[rows].repeat(len(each)), values[rows].ravel(), censored[rows].ravel()
            cohort.append(
                Series(
                    f"{person}/{visit}" if visit else person,
                    *_without_copies(*own),
                    hormone=hormone,
                    unit=unit or units.get(name) or "concentration",
                    origin=origins[rows[0]],
                    group=groups.get(name, ""),
                    covariates={label: x[name] for label, x in covariates.items()},
                    person=person,
                    visit=visit,
                    utc_offset=offsets[rows[0]],
                )
            )
    return cohort, timing.unit


def read(source: Grid, options: Options, known: Known) -> Reading:
    table = layout.detect(source, options)
    columns, is_wide = hormones.value_columns(table, options, known, source.name)
    sharing: dict[Column, list[Column]] = {}
    for column in columns:
        time = clocks.of(column, table.times, table.candidates, source.name)
        sharing.setdefault(time, []).append(column)
    cohort, units = [], {}
    for time, own in sharing.items():
        # Near midnight, a row's date need not be that of its other times.
        day = table.day if time.position == table.time.position else None
        timed = table._replace(time=time, day=day)
        series, units[time] = _cohort(source, timed, own, is_wide, options, known)
        cohort += series
    return Reading(source, cohort, _roles(table, columns, is_wide, units))
