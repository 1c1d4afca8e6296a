"""A column of times, as minutes."""

import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells
from jaxhormone.data.grid import refuse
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
LONG_UNITS = [name for name in UNITS if len(name) > 1]
PLAUSIBLE_MINUTES = (3, 60)
DAY = 1440
EXCEL_DAYS, EXCEL_1970 = (20_000, 80_000), 25_569
"""The numbers under which a spreadsheet keeps the dates of our time, and that of 1 January 1970."""
CLOCK = re.compile(
    r"(-)?(\d+)[:h]([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE
)
STAMP = re.compile(r"\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{1,4}[ T,]+\d{1,2}:\d\d.*")
OFFSET = re.compile(r"(?i):\d\d[\d.]*(?: ?[ap]m)? ?(?:Z|([+-])(\d\d):?(\d\d)?)$")
WITH_UNIT = re.compile(rf"(-?[\d.,]+) ?(h|{'|'.join(LONG_UNITS)})", re.IGNORECASE)


def is_time(cell: str) -> bool:
    return any(kind.fullmatch(cell) for kind in (cells.NUMBER, CLOCK, STAMP, WITH_UNIT))


class Timing(NamedTuple):
    """Each line's `Series.origin` and `Series.utc_offset` go with it. `unit` is in words."""

    minutes: pd.Series
    origins: pd.Series | float
    unit: str
    utc_offsets: pd.Series | float = np.nan


def _check(minutes: pd.Series, texts: pd.Series, place: str, noun: str = "time") -> pd.Series:
    def reason(line: int) -> str:
        cell = texts[line]
        found = f"{cell!r} is not a {noun} like the others" if cell else f"the {noun} is empty"
        return f"{found}. Correct it, or delete the row."

    refuse(place, minutes.isna(), reason)
    return minutes


def _on_clock(text: str) -> float:
    if not (match := CLOCK.fullmatch(text)):
        return np.nan
    sign, hours, minutes, seconds, half = match.groups("")
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    return (-1 if sign else 1) * (60 * hour + int(minutes) + float(seconds or 0) / 60)


def _in_order(clock: pd.Series, place: str) -> pd.Series:
    """One subject's times of day, as minutes from the first day's midnight."""
    steps, distinct = clock.diff(), np.unique(clock % DAY)
    waits = np.diff(distinct, append=distinct[0] + DAY)
    # A record with one long pause on the clock starts after it, whatever the order of its rows.
    is_clear = len(waits) > 2 and waits.max() > max(120, 3 * np.sort(waits)[-2])
    # Going back on the clock is passing midnight, if the wait that this implies is short.
    backwards = (steps < 0) & (steps > -DAY / 2)
    is_sorted = not (steps < 0).any() and waits[-1] <= 3 * np.median(waits)
    # A step or two back is more likely a slip or a 12-hour clock, and a repeat another day.
    if is_clear and clock.is_unique and (is_sorted or (steps < 0).sum() > 2):
        return clock % DAY + DAY * (clock % DAY < distinct[(waits.argmax() + 1) % len(waits)])
    refuse(
        place,
        backwards,
        "the clock goes back. Put the rows in the order of sampling, on a 24-hour clock, or add a "
        "column date.",
    )
    return clock + DAY * (steps < 0).cumsum()


def _days(texts: pd.Series, subjects: pd.Series, place: str) -> pd.Series:
    """Minutes from each subject's first day, which a date or a number gives."""
    texts = texts.where(texts != "").groupby(subjects).ffill().fillna("")
    numbers = pd.to_numeric(texts.str.replace(r"(?i)^d(ay)? ?", "", regex=True), errors="coerce")
    if numbers.notna().all() and numbers.max() < EXCEL_DAYS[1]:
        return DAY * (numbers - numbers.groupby(subjects).transform("min"))
    return _from_stamps(texts, subjects, place, "date").minutes // DAY * DAY


def _is_dated(days: pd.Series, subjects: pd.Series) -> pd.Series:
    """A date that never changes may be that of the visit, rather than of each sample."""
    return days.where(~cells.are_missing(days)).groupby(subjects).transform("nunique") > 1


def _from_clock(
    clock: pd.Series, subjects: pd.Series, days: pd.Series | None, place: str
) -> Timing:
    if clock.max() > DAY or clock.min() < 0:
        return Timing(clock, np.nan, "hours and minutes")
    dated = pd.Series(False, clock.index) if days is None else _is_dated(days, subjects)
    parts = [_in_order(own, place) for _, own in clock[~dated].groupby(subjects[~dated])]
    if days is not None and dated.any():
        parts.append(clock[dated] + _days(days[dated], subjects[dated], place))
    minutes = pd.concat(parts).reindex(clock.index)
    return Timing(minutes, np.nan, "times of day" + " with their dates" * bool(dated.any()))


def _since_first(
    wall: pd.Series, subjects: pd.Series, place: str, offsets: pd.Series | float = np.nan
) -> Timing:
    """From minutes since 1970 on the local clock, which is `offsets` ahead of UTC."""
    # Every sample may bear the date of the visit.
    undated = (wall // DAY).groupby(subjects).transform("nunique") == 1
    if _passes_midnight(clock := wall[undated] % DAY, subjects[undated]):
        later = _from_clock(clock, subjects[undated], None, place).minutes - clock
        wall = wall.add(later, fill_value=0).reindex(wall.index)
    offsets = pd.Series(offsets, wall.index)
    instants = wall - offsets.fillna(0)
    first = instants.groupby(subjects).transform("idxmin")
    start, origins, offsets = (first.map(x) for x in (instants, wall, offsets))
    return Timing((instants - start).round(6), origins, "dates and times", offsets)


def _utc_offset(text: str) -> float:
    if not (match := OFFSET.search(text)):
        return np.nan
    sign, hours, minutes = match.groups("0")
    return (-1 if sign == "-" else 1) * (60 * int(hours) + int(minutes))


def _from_stamps(texts: pd.Series, subjects: pd.Series, place: str, noun: str = "time") -> Timing:
    is_iso = re.match(r"\d{4}", texts.iloc[0])
    readings = []
    for style in [{"format": "ISO8601"}] if is_iso else [{"dayfirst": False}, {"dayfirst": True}]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            stamps = pd.to_datetime(texts, errors="coerce", utc=True, **style)
        minutes = (stamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().round() / 60
        readings.append(minutes)
    _check(max(readings, key=pd.Series.count), texts, place, noun)
    offsets = texts.map(_utc_offset)
    complete = [
        _since_first(x + offsets.fillna(0), subjects, place, offsets)
        for x in readings
        if x.notna().all()
    ]
    # Day and month the wrong way round put a month between consecutive days.
    shortest = min(complete, key=lambda reading: reading.minutes.max())
    if shortest.minutes.max() > 27 * DAY and not complete[0].minutes.equals(complete[-1].minutes):
        raise InputError(f"{place}: day and month cannot be told apart. Write dates as 2027-01-31.")
    return shortest


def _steps(times: pd.Series, subjects: pd.Series) -> np.ndarray:
    return np.concatenate([np.diff(np.unique(own)) for _, own in times.groupby(subjects)])


def _lacks_colons(times: pd.Series, subjects: pd.Series) -> bool:
    """Whether they are times of day, as 850, 900 or 8.50, 9.00: even only when so read."""
    if times.nunique() < 8 or not (times.isin(range(2401)) & (times % 100 < 60)).all():
        return False

    def evenness(minutes: pd.Series) -> float:
        in_rows = (minutes.groupby(subjects).diff().dropna() % DAY).to_numpy()
        orders = (x[x > 0] for x in (in_rows, _steps(minutes, subjects)))
        return max((np.mean(np.abs(x - np.median(x)) <= 2) for x in orders if x.size), default=0)

    return evenness(times) < evenness(times // 100 * 60 + times % 100) >= 0.8


def _passes_midnight(minutes: pd.Series, subjects: pd.Series, is_dated: bool = False) -> bool:
    """Whether they are those of the clock: down the rows, they rise but for a fall at 24:00."""
    own = minutes.groupby(subjects)
    steps, first, last = own.diff(), own.transform("first"), own.transform("last")
    if not ((steps < 0).any() and minutes.between(0, DAY).all()):
        return False
    short = 3 * np.median(_steps(minutes, subjects))
    wraps = (steps < 0) & (steps + DAY).between(0, short, "right") & (minutes <= first)
    # Elapsed times with a few rows out of place also fall, but near an end and across no pause.
    wraps &= (own.cumcount() > 2) & (own.cumcount(ascending=False) > 1) | (first - last > short)
    # Times that run from zero twice may be replicates, or another series.
    wraps &= (first > short) | (last <= first) | (is_dated & (last < DAY * 2 / 3))
    # A slip or two is then refused, rather than hiding the clock.
    return bool(wraps.any() and ((steps < 0) & ~wraps).mean() <= 0.02)


def _fill_a_day(minutes: pd.Series, subjects: pd.Series) -> bool:
    """Once and without a pause, as elapsed minutes do in any order of the rows."""
    steps, own = _steps(minutes, subjects), minutes.groupby(subjects)
    is_once = (own.last() < own.first()).all()
    if not (is_once and steps.size):
        return False
    return bool(max(steps.max(), DAY - np.ptp(minutes)) <= 3 * np.median(steps))


def _by_day(
    minutes: pd.Series, subjects: pd.Series, days: pd.Series | None, place: str
) -> pd.Series:
    """In the order of sampling, as far as the days tell it. They need not be readable."""
    own = minutes.groupby(subjects)
    # Beside times that rise from zero, the dates may be the assay's.
    is_elapsed = (own.diff().dropna() > 0).all() and (own.first() == 0).all()
    if days is not None and not is_elapsed and (dated := _is_dated(days, subjects)).any():
        with suppress(InputError):
            order = (minutes + _days(days[dated], subjects[dated], place)).reindex(minutes.index)
            return minutes.iloc[np.argsort(order.fillna(0).to_numpy(), kind="stable")]
    return minutes


def unit(stated: str, given: str | None, place: str) -> float | None:
    """In minutes, if it is `stated` in the header or `given` by the user."""
    word = re.split(r"[\s.,]", stated.lower())[0]
    found = {UNITS[x] for x in (word, (given or "").lower()) if x in UNITS}
    if len(found) > 1:
        raise InputError(
            f"{place}: the header gives times in {stated}, but --time-unit is {given}. "
            "Correct one of them."
        )
    return found.pop() if found else None


def _check_minutes(times: pd.Series, subjects: pd.Series, place: str) -> None:
    steps = _steps(times, subjects)
    if not steps.size:
        raise InputError(f"{place}: no subject has samples at two times. Check the columns.")
    spacing, (least, most) = np.median(steps).round(6), PLAUSIBLE_MINUTES
    if not least <= spacing <= most:
        raise InputError(
            f"{place}: the time unit is not stated, and the median spacing, {spacing:.3g}, is "
            f"outside the {least} to {most} that is taken as minutes. Give --time-unit min, h or, "
            "for a spreadsheet's fractions of a day, d."
        )


def _lacks_hours(
    clock: pd.Series, subjects: pd.Series, stated: str, given: str | None, place: str
) -> bool:
    """Whether times such as 144:00 are minutes and seconds."""
    steps, own = _steps(clock, subjects), clock.groupby(subjects)
    if clock.max() <= DAY or not steps.size or np.median(steps) < 30:
        return False
    is_long = (own.max() - own.min()).max() > 2 * DAY
    scale = unit(stated.partition(":")[0].replace("hh", "h").strip("[]"), given, place)
    if scale is None and is_long:
        raise InputError(
            f"{place}: the times run to {clock.max() // 60:.0f}:{clock.max() % 60:02.0f}, which "
            "may be hours or minutes. Give --time-unit h for h:mm, or min for mm:ss."
        )
    return scale == 1 and (is_long or clock.min() <= 0)


def to_minutes(
    texts: pd.Series,
    subjects: pd.Series,
    days: pd.Series | None,
    stated: str,
    given: str | None,
    decimal: str,
    place: str,
) -> Timing:
    """`texts`, and any `days` that go with times of day, are indexed by line."""
    if CLOCK.fullmatch(texts.iloc[0]):
        clock = _check(texts.map({x: _on_clock(x) for x in texts.unique()}), texts, place)
        if stated.lower() in ("mm:ss", "min:s", "min:sec") or (
            texts.iloc[0].count(":") == 1 and _lacks_hours(clock, subjects, stated, given, place)
        ):
            return Timing(clock / 60, 0.0, "minutes and seconds")
        return _from_clock(clock, subjects, days, place)
    if STAMP.fullmatch(texts.iloc[0]):
        return _from_stamps(texts, subjects, place)
    if match := WITH_UNIT.fullmatch(texts.iloc[0]) or WITH_UNIT.fullmatch(texts.iloc[-1]):
        stated, texts = match[2], texts.str.removesuffix(match[2]).str.strip()
    numbers, censored, _ = cells.Notation(decimal).column(texts)
    times = _check(pd.Series(numbers, texts.index).mask(censored), texts, place)
    scale = unit(stated, given, place)
    is_dated = times.between(*EXCEL_DAYS).all() and (times % 1 > 0).mean() > 0.5
    if is_dated and scale in (None, DAY):
        return _since_first(((times - EXCEL_1970) * DAY * 60).round() / 60, subjects, place)
    digits = times if scale is None and (times % 1 == 0).all() else (100 * times).round(6)
    if scale in (None, 60) and _lacks_colons(digits, subjects):
        return _from_clock(digits // 100 * 60 + digits % 100, subjects, days, place)
    if scale is None:
        _check_minutes(times, subjects, place)
    minutes = times * (scale or 1)
    ordered = _by_day(minutes, subjects, days, place)
    is_dated = ordered is not minutes
    may_pass = is_dated or (scale or 1) >= 60 or not _fill_a_day(minutes, subjects)
    if may_pass and _passes_midnight(ordered, subjects.reindex(ordered.index), is_dated):
        return _from_clock(minutes, subjects, days, place)
    if scale is None:
        return Timing(minutes, 0.0, "minutes, since no unit is given")
    return Timing(minutes, 0.0, [name for name, x in UNITS.items() if x == scale][-1])


def hour_of_day(text: str | float, where: str) -> float:
    """From 17:30, 5:30 pm or 17.5."""
    value = cells.parse(str(text).replace(",", "."), ".")
    hour = value.number if value else _on_clock(str(text).strip()) / 60
    if not 0 <= hour <= 24:
        raise InputError(f"{where} is {text!r}. Give a time of day, such as 09:30.")
    return hour
