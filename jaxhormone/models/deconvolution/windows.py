"""Parts of a record, such as the night, within which the measures are taken again."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxhormone.core.rhythms import DAY
from jaxhormone.data.series import Series
from jaxhormone.data.times import hour_of_day
from jaxhormone.errors import InputError

EXAMPLE = "Write it as night=22:00-06:00, or in minutes as late=120-360."
_NUMBER = r"-?\d+(?:\.\d*)?"


def _may_be_elapsed(series: Series) -> bool:
    """Times such as 0:00, 0:10 may count from the start as well as from midnight."""
    return bool(series.origin == 0 or (np.isnan(series.origin) and series.times[0] < 60))


def _own_zero(series: Series) -> float:
    """The minute of the day at time zero, by the series' clock."""
    return np.nan_to_num(series.origin) % DAY


class TimeWindow(NamedTuple):
    """Minutes on the series' own axis, or of the day if `daily`.

    `clock` is the minute of the day at time zero, for series whose times may be elapsed.
    """

    name: str
    start: float
    end: float
    daily: bool = False
    clock: float | None = None

    def __str__(self) -> str:
        """As it is typed."""
        ends = (
            f"{x // 60 % 24:02.0f}:{x % 60:02.0f}" if self.daily else f"{x:g}"
            for x in (self.start, self.end)
        )
        return f"{self.name}={'-'.join(ends)}"

    def spans(self, series: Series) -> np.ndarray:
        """A row of start and end for each part of the record that lies within."""
        spans, (first, last) = np.array([[self.start, self.end]]), series.times[[0, -1]]
        if self.daily:
            zero = self.clock if _may_be_elapsed(series) else _own_zero(series)
            # It was given as the time of the first sample, so the times are the clock's.
            zero = 0 if np.isnan(series.origin) and zero == first else zero
            if zero is None:
                raise InputError(
                    f"--window {self.name} is in clock time, and subject {series.subject} has "
                    f"{'elapsed times' if series.origin == 0 else 'times that may be elapsed'}. "
                    "Add --clock with the time of day at time zero: 00:00 if that is midnight."
                )
            days = np.arange(math.floor(first / DAY) - 1, math.ceil(last / DAY) + 2)
            spans = spans - zero + DAY * days[:, None]
        spans = np.clip(spans, first, last)
        return spans[spans[:, 1] > spans[:, 0]]


def _window(name: str, span: str, clock: float | None) -> TimeWindow:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", name):
        raise InputError(f"--window has the name {name!r}. Use letters and digits. {EXAMPLE}")
    if ":" in span and span.count("-") == 1:
        start, end = (
            round(60 * hour_of_day(x, f"A time of --window {name}")) for x in span.split("-")
        )
        return TimeWindow(name, start, end if end > start else end + DAY, True, clock)
    match = re.fullmatch(rf"\s*({_NUMBER})\s*-\s*({_NUMBER})\s*", span)
    if not match or float(match[1]) >= float(match[2]):
        raise InputError(f"--window {name} is {span!r}. {EXAMPLE}")
    return TimeWindow(name, float(match[1]), float(match[2]), False, clock)


def parse(
    windows: str | Sequence[str] | Mapping[str, str] | None, clock: str | float | None
) -> tuple[TimeWindow, ...]:
    """Each is NAME=START-END. One without a name is called `window`."""
    zero = None if clock is None else round(60 * hour_of_day(clock, "--clock"), 6) % DAY
    if isinstance(windows, Mapping):
        windows = [f"{name}={span}" for name, span in windows.items()]
    parts = [x.rpartition("=") for x in ([windows] if isinstance(windows, str) else windows or ())]
    found = tuple(_window(name.strip() or "window", span, zero) for name, _, span in parts)
    if len({x.name for x in found}) < len(found):
        raise InputError(f"Give each --window a name of its own. {EXAMPLE}")
    if zero is not None and not found:
        raise InputError("--clock only places a --window. Add one, or omit --clock.")
    return found


def _check_zero(window: TimeWindow, cohort: Sequence[Series]) -> None:
    """Series with a clock of their own must leave no doubt of where the window lies."""
    # Beside elapsed times, --clock is for those alone.
    is_mixed = any(series.origin == 0 for series in cohort)
    for series in (x for x in cohort if not _may_be_elapsed(x)):
        zero, first = _own_zero(series), series.times[0]
        start = round(zero + first) % DAY
        place = f"subject {series.subject} starts at {start // 60:02.0f}:{start % 60:02.0f}"
        if not is_mixed and window.clock not in (None, round(zero), start):
            raise InputError(
                f"--clock is for elapsed times, and {place} by its own clock. Omit --clock or, if "
                "the times are elapsed, call their column 'elapsed'."
            )
        is_settled = window.daily or window.clock == 0 or window.start >= series.duration
        if np.isnan(series.origin) and not is_settled:
            raise InputError(
                f"--window {window} may count from midnight or from the first sample, since "
                f"{place}. Give it in clock times, or add --clock 00:00 to count from midnight."
            )


def check(windows: Sequence[TimeWindow], cohort: Sequence[Series]) -> None:
    usable = [series for series in cohort if not series.problem]
    for window in windows:
        _check_zero(window, usable)
        if usable and window.end - window.start < min(series.spacing for series in usable):
            raise InputError(
                f"--window {window} is shorter than the time between samples. {EXAMPLE}"
            )
        if usable and not sum(len(window.spans(series)) for series in usable):
            first, last = usable[0].times[[0, -1]]
            raise InputError(
                f"--window {window.name} lies outside every record; the first runs from "
                f"{first:g} to {last:g} min. {EXAMPLE}"
            )


def locate(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """One more than the number of each time's span, or zero if it has none."""
    found = np.zeros(times.shape, int)
    for number, (start, end) in enumerate(spans, 1):
        found[(times >= start) & (times <= end)] = number
    return found
