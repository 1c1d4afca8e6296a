"""From every draw's pulses to one list of called pulses."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from jaxhormone.data.series import Series
from jaxhormone.results.summary import interval

THRESHOLD, DOUBTFUL_THRESHOLD = 0.5, 0.8
PLACED = 0.99
"""A pulse in a gap that is this probable within reach needs no wider window."""
COLUMNS = [
    "time",
    "time_lower",
    "time_upper",
    "probability",
    "mass",
    "mass_lower",
    "mass_upper",
    "edge",
]


class Pulses(NamedTuple):
    """Each draw's pulses in time order along the last axis, padded with NaN, in data units."""

    times: np.ndarray
    masses: np.ndarray


def inside(series: Series, times: np.ndarray) -> np.ndarray:
    """Pulses count when they lie between the first sample and the last."""
    return (times >= series.times[0]) & (times <= series.times[-1])


def _usual_interval(pulses: Pulses) -> float:
    intervals = np.diff(pulses.times, axis=-1)
    intervals = intervals[~np.isnan(intervals)]
    return float(np.median(intervals)) if intervals.size else np.inf


def reach(series: Series, pulses: Pulses) -> float:
    """How far a draw's pulse may lie from a call and still be that pulse."""
    return float(np.clip(_usual_interval(pulses) / 5, series.spacing, 3 * series.spacing))


def probability(pulses: Pulses, times: np.ndarray, radius: float) -> np.ndarray:
    """That at least one pulse lies within `radius` of each of the increasing `times`."""
    centres = pulses.times.reshape(-1, pulses.times.shape[-1])
    starts = np.searchsorted(times, centres - radius)
    ends = np.searchsorted(times, centres + radius)
    # Where a draw's windows overlap, the later starts where the earlier ends.
    starts[:, 1:] = np.maximum(starts[:, 1:], ends[:, :-1])
    opened, closed = (np.bincount(x.ravel(), minlength=len(times) + 1) for x in (starts, ends))
    return np.cumsum(opened - closed)[:-1] / len(centres)


def _threshold(series: Series, pulses: Pulses, radius: float) -> float:
    has_pulses = inside(series, pulses.times).any(axis=-1)
    # Noise in a short record can look like pulses, so a series that may have none must do better.
    least = DOUBTFUL_THRESHOLD if has_pulses.mean() < 0.95 else THRESHOLD
    # Where samples are sparse, some pulse is often within reach by chance alone.
    return float(np.clip(2 * radius / _usual_interval(pulses) + 0.1, least, 0.95))


def _gap(series: Series, time: float, radius: float) -> np.ndarray | None:
    """The samples on both sides of `time`, if a call's window does not span them."""
    index = np.searchsorted(series.times, time)
    ends = series.times[max(index - 1, 0) : index + 1]
    return ends if np.ptp(ends) > 2 * radius else None


def call(series: Series, pulses: Pulses, threshold: float | None = None) -> pd.DataFrame:
    """Take peaks of the posterior's pulse density, highest first.

    Each draw gives a peak its nearest pulse within reach that no earlier peak took. The share of
    draws that have one is the probability. Without a `threshold`, one is chosen to suit the series.

    Samples cannot tell apart the pulses in a gap between them. So a peak there takes them all, and
    each draw's largest stands for them.
    """
    radius = reach(series, pulses)
    usual = threshold or _threshold(series, pulses, radius)
    times, masses = (x.reshape(-1, x.shape[-1]) for x in pulses)
    draws, free = np.arange(len(times)), ~np.isnan(times)
    step = series.spacing / 4
    origin = times.min(where=free, initial=series.times[0])
    bins = np.where(free, (times - origin) / step, 0).astype(int)
    rows = []
    while free.any():
        density = gaussian_filter1d(
            np.bincount(bins[free]) / len(times), radius / 2 / step, mode="constant"
        )
        # The kernel's least weight within reach bounds what the peak can still collect.
        if density.max() < min(usual, THRESHOLD) * np.exp(-2) * step / (
            radius / 2 * np.sqrt(2 * np.pi)
        ):
            break
        peak = (density.argmax() + 0.5) * step
        distance = np.where(free, np.abs(times - origin - peak), np.inf)
        chosen, least = distance.argmin(axis=1), usual
        found = distance[draws, chosen] <= radius
        if not found.any():
            found = distance[draws, chosen] == distance.min()
        elif found.mean() < PLACED and (gap := _gap(series, origin + peak, radius)) is not None:
            within = (distance <= radius) | (free & (times >= gap[0]) & (times <= gap[1]))
            largest = np.where(within, masses, -np.inf).argmax(axis=1)
            # A peak that is probable enough as it stands keeps its place and its threshold.
            is_placed = found.mean() >= usual
            least = usual if is_placed else threshold or _threshold(series, pulses, np.ptp(gap) / 2)
            chosen, found = np.where(found & is_placed, chosen, largest), within.any(axis=1)
            free &= ~within
        taken = draws[found], chosen[found]
        free[taken] = False
        if found.mean() >= least:
            rows.append(describe(series, times[taken], masses[taken], found.mean()))
    return tabulate(rows)


def describe(series: Series, times: np.ndarray, masses: np.ndarray, chance: float) -> tuple:
    """A call's row, from its pulse in each draw that has one."""
    lower, upper = interval(times)
    # Its rise or its fall was not seen whole.
    edge = lower < series.times[0] + series.spacing or upper > series.times[-1] - series.spacing
    return np.median(times), lower, upper, chance, masses.mean(), *interval(masses), edge


def tabulate(rows: list[tuple]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS, dtype=float).astype({"edge": bool})
    return table.sort_values("time", ignore_index=True)
