"""A column of times, as minutes."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells
from jaxhormone.errors import InputError

UNITS = {
    name: minutes
    for minutes, names in {
        1 / 60: "s sec secs second seconds",
        1.0: "min mins m minute minutes",
        60.0: "h hr hrs hour hours",
        1440.0: "d day days",
    }.items()
    for name in names.split()
}
PLAUSIBLE_MINUTES = (3, 60)
CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*([ap]m)?", re.IGNORECASE)
STAMP = re.compile(r"\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{1,4}[ T,]+\d{1,2}:\d\d.*")


def is_time(cell: str) -> bool:
    return bool(cells.NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell) or STAMP.fullmatch(cell))


class Timing(NamedTuple):
    """`origins` say when each line's time zero was, as `Series.origin` does."""

    minutes: pd.Series
    origins: pd.Series | float


def _refuse(place: str, line: int, cell: str) -> InputError:
    found = f"{cell!r} is not a time like the others" if cell else "the time is empty"
    return InputError(f"{place}, line {line}: {found}. Correct it, or delete the row.")


def _from_clock(texts: pd.Series, subjects: pd.Series, place: str) -> pd.Series:
    def minutes(line: int, text: str) -> float:
        if not (match := CLOCK.fullmatch(text)):
            raise _refuse(place, line, text)
        hour = int(match[1]) % 12 + 12 * (match[4].lower() == "pm") if match[4] else int(match[1])
        return 60 * hour + int(match[2]) + float(match[3] or 0) / 60

    times = pd.Series(list(map(minutes, texts.index, texts)), texts.index)
    if times.max() > 1440:
        return times
    steps = times.groupby(subjects).diff()
    # Going back on the clock is passing midnight, if the wait that this implies is short.
    backwards = steps[(steps < 0) & (steps > -720)]
    if len(backwards):
        line = backwards.index[0]
        raise InputError(
            f"{place}, line {line}: the clock goes back to {texts[line]}. "
            "Put the rows in the order of sampling, or give elapsed minutes."
        )
    return times + 1440 * (steps < 0).groupby(subjects).cumsum()


def _from_stamps(texts: pd.Series, subjects: pd.Series, place: str) -> Timing:
    """Minutes from each subject's first sample."""
    readings = []
    for day_first in (False,) if re.match(r"\d{4}", texts.iloc[0]) else (False, True):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            stamps = pd.to_datetime(texts, errors="coerce", dayfirst=day_first, utc=True)
        minutes = (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / 60
        origins = minutes.groupby(subjects).transform("min")
        readings.append(Timing((minutes - origins).round(6), origins))
    complete = [reading for reading in readings if reading.minutes.notna().all()]
    if not complete:
        best = max((x.minutes for x in readings), key=pd.Series.count)
        line = best.index[best.isna()][0]
        raise _refuse(place, line, texts[line])
    # Day and month the wrong way round put a month between consecutive days.
    shortest = min(complete, key=lambda reading: reading.minutes.max())
    if shortest.minutes.max() > 27 * 1440 and not complete[0].minutes.equals(complete[-1].minutes):
        raise InputError(f"{place}: day and month cannot be told apart. Write dates as 2027-01-31.")
    return shortest


def _scale(
    times: pd.Series, subjects: pd.Series, stated: str, given: str | None, place: str
) -> float:
    if given and stated in UNITS and UNITS[given] != UNITS[stated]:
        raise InputError(
            f"{place}: the header gives times in {stated}, but --time-unit is {given}. "
            "Correct one of them."
        )
    if given or stated in UNITS:
        return UNITS[given or stated]
    steps = np.concatenate([np.diff(np.unique(own)) for _, own in times.groupby(subjects)])
    if not steps.size:
        raise InputError(f"{place}: no subject has samples at two times. Check the columns.")
    spacing, (least, most) = np.median(steps).round(6), PLAUSIBLE_MINUTES
    if not least <= spacing <= most:
        raise InputError(
            f"{place}: the time unit is not stated, and the median spacing, {spacing:.3g}, is "
            f"outside the {least} to {most} that is taken as minutes. Give --time-unit min or h."
        )
    return 1.0


def to_minutes(
    texts: pd.Series, subjects: pd.Series, stated: str, given: str | None, decimal: str, place: str
) -> Timing:
    """`texts` are indexed by line. The unit is `stated` in the header or `given` by the user."""
    if CLOCK.fullmatch(texts.iloc[0]):
        return Timing(_from_clock(texts, subjects, place), np.nan)
    if STAMP.fullmatch(texts.iloc[0]):
        return _from_stamps(texts, subjects, place)
    numbers = {}
    for line, text in texts.drop_duplicates().items():
        value = cells.parse(text, decimal)
        if value is None or value.censored or not np.isfinite(value.number):
            raise _refuse(place, int(str(line)), text)
        numbers[text] = value.number
    times = texts.map(numbers).astype(float)
    return Timing(times * _scale(times, subjects, stated, given, place), 0.0)


def hour_of_day(text: str | float, where: str) -> float:
    """From 17:30, 5:30 pm or 17.5."""
    match, hour = CLOCK.fullmatch(str(text).strip()), np.nan
    if match:
        hour = int(match[1]) + int(match[2]) / 60
        hour = hour % 12 + 12 * (match[4].lower() == "pm") if match[4] else hour
    elif value := cells.parse(str(text).replace(",", "."), "."):
        hour = value.number
    if not 0 <= hour <= 24:
        raise InputError(f"{where} is {text!r}. Give a time of day, such as 09:30.")
    return hour
