"""One subject's samples of one hormone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from jaxhormone.errors import InputError

FEWEST_TIMES = 6
MOST_SAMPLES = 3000
LONGEST_PAUSE = 720
"""Minutes. A longer one that is most of the record parts two records."""
SPELLING = "Leave a missing sample empty, and write one below the assay's limit as, say, <0.5."


@dataclass(frozen=True)
class Series:
    """`times` are minutes; equal times are replicates. A value of NaN is a missing sample.

    Where `censored` is true, the value is the limit that the sample lay below. A zero is censored
    at the series' lowest stated limit, or else at its lowest positive value.

    `origin` is when time zero was: in minutes since 1970 on the local clock for timestamps, NaN for
    clock times of an unknown day, and 0 for elapsed times. `utc_offset` is how many minutes that
    clock was then ahead of UTC, if the timestamps say so.

    `subject` names the series. The series of one person's several visits share a `person`, which is
    otherwise the subject.
    """

    subject: str
    times: np.ndarray
    values: np.ndarray
    censored: np.ndarray = field(default_factory=lambda: np.array(False))
    hormone: str = "hormone"
    unit: str = "concentration"
    missing: int = 0
    origin: float = 0.0
    group: str = ""
    covariates: Mapping[str, float] = field(default_factory=dict)
    person: str = ""
    visit: str = ""
    utc_offset: float = np.nan

    def __post_init__(self) -> None:
        times, values = np.asarray(self.times, float), np.asarray(self.values, float)
        if times.ndim != 1 or times.shape != values.shape or not np.isfinite(times).all():
            raise InputError(f"Subject {self.subject}: give one finite time for each value.")
        censored = np.broadcast_to(np.asarray(self.censored, bool), values.shape)
        limits = values[censored & (values > 0)]
        candidates = limits if limits.size else values[values > 0]
        censored = censored | (values == 0)
        values = np.where(values == 0, candidates.min() if candidates.size else 0, values)
        # Replicates are ordered too, so that the order of rows never changes a result.
        order = np.lexsort((censored, values, times))
        order = order[~np.isnan(values[order])]
        for name, value in (
            ("subject", str(self.subject)),
            ("person", str(self.person or self.subject)),
            ("missing", self.missing + len(times) - len(order)),
            ("times", times[order]),
            ("values", values[order]),
            ("censored", censored[order]),
        ):
            object.__setattr__(self, name, value)

    def renamed(self, person: str) -> Series:
        subject = person + self.subject.removeprefix(self.person)
        return replace(self, subject=subject, person=person)

    @property
    def duration(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def spacing(self) -> float:
        """The median time between samples."""
        return float(np.median(np.diff(np.unique(self.times))))

    @property
    def problem(self) -> str:
        """Why the series cannot be fitted, or an empty string."""
        distinct = len(np.unique(self.times))
        if distinct < FEWEST_TIMES:
            return f"it has values at {distinct} times, and a fit needs {FEWEST_TIMES}."
        if len(self.times) > MOST_SAMPLES:
            return (
                f"it has {len(self.times):,} samples, and the limit is {MOST_SAMPLES:,}. "
                "Cut the record into shorter ones."
            )
        if (pauses := np.diff(self.times)).max() > max(LONGEST_PAUSE, self.duration / 2):
            return (
                f"it has no sample for {pauses.max() / 60:.3g} hours after "
                f"{self.times[pauses.argmax()]:g} min, which is most of its record. Correct the "
                "times, or give each record its own name."
            )
        impossible = (self.values < 0) | np.isinf(self.values)
        if impossible.any():
            first = np.argmax(impossible)
            value = f"{self.values[first]:g}"
            return (
                f"its value at {self.times[first]:g} min is {value}. {SPELLING} "
                f"If it is a code, give --missing={value}."
            )
        if not self.values.any():
            return "all its values are below an unknown limit. Give it with --detection-limit."
        return ""


class Pair(NamedTuple):
    """One subject's two hormones, on one clock."""

    driver: Series
    response: Series

    @property
    def hormones(self) -> str:
        return f"{self.driver.hormone}-{self.response.hormone}"

    @property
    def problem(self) -> str:
        """Why the pair cannot be fitted, or an empty string."""
        for series in self:
            if series.problem:
                return f"for {series.hormone}, {series.problem}"
        shared = min(x.times[-1] for x in self) - max(x.times[0] for x in self)
        if shared < min(x.duration for x in self) / 2:
            spans = (f"{x.hormone} from {x.times[0]:g} to {x.times[-1]:g} min" for x in self)
            return (
                f"its records overlap too little: {' and '.join(spans)}. "
                "Give both hormones' times from the same start."
            )
        return ""
