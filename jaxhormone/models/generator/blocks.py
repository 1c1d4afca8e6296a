"""A subject's records on the model's grid of minutes, cut into blocks that end at the samples."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxhormone.data.series import Series

LONGEST_RECORD = 72 * 60
WIDTHS = (5, 10, 15, 20)


class Samples(NamedTuple):
    """Those of one minute lie along the last axis. `censored` is None where no sample is."""

    values: Float[Array, "... replicates"]
    present: Bool[Array, "... replicates"]
    censored: Bool[Array, "... replicates"] | None


class Guide(NamedTuple):
    """Rough concentrations at a block's ends, for proposals alone. `doubt` is of their change."""

    begin: Float[Array, " blocks"]
    end: Float[Array, " blocks"]
    doubt: Float[Array, " blocks"]


class Blocks(NamedTuple):
    """Padding with zeros adds blocks without minutes.

    `minutes` marks a block's own, which come first. `phase` is 1 after an intervention. A block
    `opens` a record if nothing before it carries over. `samples` are taken at its end.
    """

    minutes: Bool[Array, "blocks width"]
    phase: Int[Array, " blocks"]
    record: Int[Array, " blocks"]
    opens: Bool[Array, " blocks"]
    samples: Samples
    guide: Guide


class Study(NamedTuple):
    """One record, which may hold an intervention; or two records, before and after one."""

    records: Sequence[Series]
    intervention: float | None = None

    @property
    def phases(self) -> int:
        return len(self.records) + (self.intervention is not None)

    @property
    def problem(self) -> str:
        """Why the subject cannot be fitted, or an empty string."""
        for series in self.records:
            if series.problem:
                return series.problem
            if series.censored.all():
                return (
                    "every sample of its record is below the assay's limit, which says nothing "
                    "about pulses. Leave it out."
                )
            if not 30 <= series.duration <= LONGEST_RECORD:
                return (
                    f"its record lasts {series.duration:g} min, outside the limits of 30 min and "
                    f"{LONGEST_RECORD // 60} h. Check the time unit, or cut the record."
                )
        times, cut = self.records[0].times, self.intervention
        minutes = times[0] + np.unique(sample_minutes(self.records[0]))
        if cut is not None and min(np.sum(minutes <= cut), np.sum(minutes > cut)) < 3:
            return (
                f"its samples run from {times[0]:g} to {times[-1]:g} min, with fewer than 3 on one "
                f"side of {cut:g}. Correct --intervention-at."
            )
        return ""


def sample_minutes(series: Series) -> np.ndarray:
    """Since the first sample, to the nearest."""
    return np.floor(series.times - series.times[0] + 0.5).astype(int)


def _knots(series: Series, width: int, cut: int | None) -> np.ndarray:
    marks = np.unique([*sample_minutes(series), *([] if cut is None else [cut])])
    pieces = (
        np.linspace(a, b, -(-(b - a) // width), endpoint=False).round()
        for a, b in itertools.pairwise(marks)
    )
    return np.concatenate([*pieces, marks[-1:]]).astype(int)


def _samples(series: Series, knots: np.ndarray, replicates: int, any_censored: bool) -> Samples:
    minutes = sample_minutes(series)
    place = np.searchsorted(knots, minutes), np.arange(len(minutes)) - minutes.searchsorted(minutes)
    tables = [np.zeros((len(knots), replicates), kind) for kind in (float, bool, bool)]
    for table, column in zip(tables, (series.values, True, series.censored), strict=True):
        table[place] = column
    return Samples(tables[0], tables[1], tables[2] if any_censored else None)  # type: ignore[arg-type]


def _guide(samples: Samples, knots: np.ndarray) -> Guide:
    counts = samples.present.sum(axis=1)
    seen = counts > 0
    means = samples.values.sum(axis=1)[seen] / counts[seen]
    curve = np.interp(knots, knots[seen], means)
    vague = (
        np.zeros(len(knots)) if samples.censored is None else samples.censored.any(1) * curve / 2
    )
    doubt = np.abs(np.diff(curve)) * ~(seen[1:] & seen[:-1]) + np.maximum(vague[1:], vague[:-1])
    return Guide(curve[:-1], curve[1:], doubt)


def cut_up(study: Study) -> tuple[Blocks, Samples]:
    """The blocks of all records, and each record's first samples."""
    gaps = np.concatenate([np.diff(np.unique(sample_minutes(x))) for x in study.records])
    width = next((w for w in WIDTHS if w >= np.quantile(gaps, 0.8, method="lower")), 15)
    replicates = max(int(np.bincount(sample_minutes(x)).max()) for x in study.records)
    any_censored = any(x.censored.any() for x in study.records)
    parts, firsts = [], []
    for index, series in enumerate(study.records):
        cut = None if study.intervention is None else round(study.intervention - series.times[0])
        knots = _knots(series, width, cut)
        samples, starts = _samples(series, knots, replicates, any_censored), knots[:-1]
        phase = np.full(len(starts), index) if cut is None else (starts >= cut).astype(int)
        columns = np.arange(width) < np.diff(knots)[:, None], phase, np.full_like(phase, index)
        later = jax.tree.map(lambda x: x[1:], samples)
        parts.append(Blocks(*columns, starts == 0, later, _guide(samples, knots)))  # type: ignore[arg-type]
        firsts.append(jax.tree.map(lambda x: x[0], samples))
    return (
        jax.tree.map(lambda *x: np.concatenate(x), *parts),
        jax.tree.map(lambda *x: np.stack(x), *firsts),
    )
