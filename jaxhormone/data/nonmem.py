"""From NONMEM-style tables to studies."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxhormone.core.dosing import Dose, rounded
from jaxhormone.data import events, occasions, sources, times
from jaxhormone.data.cells import MISSING_CODES
from jaxhormone.data.events import Options
from jaxhormone.data.grid import refuse
from jaxhormone.data.occasions import Rows
from jaxhormone.data.sources import Source
from jaxhormone.data.study import Course, Measurements, Study
from jaxhormone.errors import InputError

Data = Source | Sequence[Source]
_DOSE_FIELDS = ["time", "ii", "addl", "amt", "dur", "is_depot"]


def _censor(table: pd.DataFrame, place: str) -> tuple[pd.DataFrame, list[str]]:
    """A censored sample gets its limit, and a zero is censored. Also says which were guessed."""
    table, notes = table.copy(), []
    for is_response, rows in table[table["is_sample"]].groupby("is_response"):
        values, kind = rows["dv"], "response" if is_response else "drug"
        is_below = (rows["cens"] == 1) | (values < rows["lloq"]) | (values == 0)
        # Additive error can take a response a little below zero.
        is_code = (values < -values.abs().median() / 2 * is_response) | values.isin(MISSING_CODES)
        refuse(place, is_code & (rows["cens"] == 0), "DV is negative. Set MDV or CENS to 1.")
        stated = rows["lloq"].where(rows["lloq"] > 0, values.where(values > 0))
        limits = stated[is_below].fillna(stated[is_below].min()).fillna(stated.min())
        refuse(place, limits.isna(), "this sample's limit is unknown. Give it as DV, with CENS 1.")
        if len(guessed := limits[stated[is_below].isna()]):
            notes.append(
                f"{len(guessed)} {kind} samples are zero or below an unstated limit, and were "
                f"taken as below {guessed.iloc[0]:g}. A column LLOQ gives the true limit."
            )
        table.loc[limits.index, "dv"], table.loc[limits.index, "cens"] = limits, 1
    return table, notes


def _course(name: str, rows: Rows, place: str) -> tuple[Course, int]:
    """Also counts the drug samples before any dose, which can say nothing of the parameters."""
    given = rows[rows["is_dose"]]
    doses = [
        Dose(time + repeat * interval, *rest)
        for time, interval, more, *rest in given[_DOSE_FIELDS].tolist()
        for repeat in range(int(more) + 1)
    ]
    # A sample at the time of a bolus follows it only if its row does.
    amounts = rows["amt"] * (rows["is_dose"] & (rows["dur"] == 0) & ~rows["is_depot"])
    bolus, instants = np.zeros(len(rows)), rounded(rows["time"])
    for instant in np.unique(instants[amounts > 0]):
        bolus[instants == instant] = amounts[instants == instant].cumsum()
    is_response, is_censored = rows["is_sample"] & rows["is_response"], rows["cens"] == 1
    is_drug, first = rows["is_sample"] & ~is_response, given["time"].min(initial=np.inf)
    is_early = is_drug & (rows["time"] <= first) & ((bolus == 0) | is_censored)
    occasions.refuse(
        place,
        rows[is_early & ~is_censored],
        "it has drug before any dose. Put the dose's row first, or set MDV to 1.",
    )
    drug, response = (
        Measurements(rows["time"][x], rows["dv"][x], is_censored[x], bolus[x])
        for x in (is_drug & ~is_early, is_response)
    )
    return Course(name, doses, drug, response), int(is_early.sum())


def _study(name: str, table: pd.DataFrame, options: Options, place: str) -> Study:
    if options.pk_only:
        table = table.assign(is_sample=table["is_sample"] & ~table["is_response"])
    refuse(place, table["id"] == "population", "the ID population is reserved. Rename it.")
    clock = None if options.clock is None else times.hour_of_day(options.clock, "--clock")
    has_clocks, courses, unfitted = table["clock"].any(), [], 0
    table, notes = _censor(table, place)
    records = np.asarray(table.rename_axis("line").to_records())
    for rows in occasions.grouped(records, records["id"]):
        for own in occasions.split(rows, place):
            if has_clocks:
                where = f"{place}, line {math.ceil(own['line'][0])}: CLOCK"
                hours = {times.hour_of_day(x, where) for x in dict.fromkeys(own["clock"]) if x}
                if len(hours) != 1:
                    raise InputError(f"{where} is the time of day at TIME 0. Give one an occasion.")
                hour = hours.pop()
                clock = hour if clock is None else clock
                own["time"] = own["time"] + hour - clock
            course, early = _course(str(own["id"][0]), own, place)
            unfitted += early
            if len(course.drug.times) + len(course.response.times):
                courses.append(course)
    return Study(name, courses, clock, unfitted, notes)


def read(data: Data, options: Options) -> tuple[list[Study], list[dict[str, str]]]:
    """Each table is a study, unless a column STUDY divides it. Also gives their checksums."""
    studies = []
    grids = [x for source in sources.listed(data) for x in sources.grids(source, options)]
    if not options.sheet and (workbooks := sources.by_workbook(grids)):
        raise sources.unclear_sheets(workbooks[0])
    for number, grid in enumerate(grids, 1):
        table = events.read(grid, options)
        stem = str(number) if grid.name == sources.FRAME else grid.stem
        if table["study"].any():
            refuse(grid.name, table["study"] == "", "STUDY is empty. Fill it in.")
        for label, rows in table.groupby("study", sort=False):
            name = f"{stem}/{label!s}" if label and len(grids) > 1 else str(label or stem)
            studies.append(_study(name, rows, options, grid.name))
    if not studies:
        raise InputError("There are no rows to fit. Give a table with doses and samples.")
    name, count = Counter(study.name for study in studies).most_common(1)[0]
    if count > 1:
        raise InputError(f"Study {name} is there {count} times. Give each file its own name.")
    return studies, sources.origins(grids)
