"""Where an individual's rows start afresh, without drug."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxhormone.data.events import RESETS
from jaxhormone.data.grid import refuse

_AGAIN = "TIME starts again. Give each occasion its own OCC, or start it with EVID 4."


def _check_order(rows: pd.DataFrame, has_resets: bool, place: str) -> None:
    """Rows out of order are fine, unless they look like a second occasion."""
    samples, doses = rows[rows["is_sample"]], rows[rows["is_dose"]]
    goes_back = samples["time"] < samples.groupby("is_response")["time"].cummax()
    refuse(place, goes_back & (has_resets | samples.duplicated(["time", "is_response"])), _AGAIN)
    repeats = doses.assign(dur=doses["dur"] > 0).duplicated(["time", "dur", "is_depot"])
    refuse(place, repeats & (doses["time"] < rows["time"].cummax()[doses.index]), _AGAIN)


def _segments(occasion: pd.DataFrame, place: str) -> list[pd.DataFrame]:
    """Between resets. Samples that only lead up to an occasion's first reset are its baseline."""
    numbers = occasion["evid"].isin(RESETS).cumsum()
    first, rest = occasion[numbers == 0], occasion[numbers > 0]
    if len(rest) and not first["is_dose"].any() and first["time"].max() <= rest["time"].iloc[0]:
        numbers = numbers.clip(lower=1)
    segments = [own for _, own in occasion.groupby(numbers)]
    for own, following in itertools.pairwise(segments):
        if own["is_dose"].any() and not own["is_sample"].any():
            early = following["is_sample"] & (following["time"] < following["time"].iloc[0])
            early.iloc[0] = following["time"].iloc[0] == own["time"].iloc[0]
            refuse(place, early, "a reset parts doses from their samples. Put the rows in order.")
    return segments


def _anchor(rows: pd.DataFrame) -> float:
    return (rows[rows["is_dose"]] if rows["is_dose"].any() else rows)["time"].min()


def _restarts(before: pd.DataFrame, own: pd.DataFrame) -> bool:
    """Whether an occasion's times are counted anew, rather than on the clock of those before."""
    if own["evid"].isin(RESETS).any() or _anchor(own) == _anchor(before):
        return True
    first, second = before["time"], own["time"]
    if second.min() >= first.max() or second.max() < first.min():
        return False
    slack = min(np.ptp(first), np.ptp(second)) / 10
    return _anchor(own) < _anchor(before) or second.min() <= first.min() + slack


def split(rows: pd.DataFrame, place: str) -> Iterator[pd.DataFrame]:
    """One individual's periods, each in the order of time."""
    periods: list[pd.DataFrame] = []
    labels, has_resets = (
        rows["occ"].replace("", np.nan).ffill().bfill().fillna(""),
        bool(rows["evid"].isin(RESETS).any()),
    )
    for _, occasion in rows.groupby(labels, sort=False):
        for own in _segments(occasion, place):
            _check_order(own, has_resets, place)
            if not periods or _restarts(periods[-1], own):
                periods.append(own)
            else:
                periods[-1] = pd.concat([periods[-1], own]).sort_index()
    return (own.sort_values("time", kind="stable") for own in periods)
