"""Which pulses two fits of the same data both called."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from jaxhormone.errors import InputError
from jaxhormone.results.fit import Fit

TOLERANCE = 20.0


@dataclass(frozen=True, repr=False, eq=False)
class Agreement:
    """`pulses` has a row for each, whose `found_by` is "both", "first" or "second".

    `left_out` are the subjects that only one fit has, or that did not converge in both.
    """

    pulses: pd.DataFrame
    left_out: list[str]

    def __repr__(self) -> str:
        both, first, second = (
            (self.pulses["found_by"] == x).sum() for x in ("both", "first", "second")
        )
        lines = [f"Both fits called {both} pulses."]
        for name, alone in (("first", first), ("second", second)):
            share = f", so {both / (both + alone):.0%} of its calls agree" if both + alone else ""
            lines.append(f"The {name} called {alone} more{share}.")
        if self.left_out:
            lines.append(f"Left out, as not converged in both: {', '.join(self.left_out)}.")
        return "\n".join(lines)


def match(first: np.ndarray, second: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The places of as many one-to-one pairs of times as lie within `tolerance`."""
    distances = np.abs(first[:, None] - second)
    rows, columns = linear_sum_assignment(np.where(distances <= tolerance, distances, 1e9))
    close = distances[rows, columns] <= tolerance
    return rows[close], columns[close]


def _values(fit: Fit, subject: str) -> set[float]:
    values = fit.posterior["observed_data"].to_dataset()["value"].sel(subject=subject).values
    return set(values[~np.isnan(values)])


def _centres(fit: Fit, subject: str) -> np.ndarray:
    """Of the calls. The generator's times are of switches on, and its pulses last mass / (k f)."""
    pulses = fit.pulses[fit.pulses["subject"] == subject]
    if fit.run["model"] != "generator":
        return pulses["time"].to_numpy()
    draws = fit.posterior["posterior"].to_dataset().sel(subject=subject)
    phases = pulses.get("phase", ["before"] * len(pulses))
    endings = ["_after" if phase == "after" else "" for phase in phases]
    rates = np.array([np.median(draws["k" + x] * draws["f" + x]) for x in endings])
    return (pulses["time"] + pulses["mass"] / rates / 2).to_numpy()


def compare(first: Fit, second: Fit, tolerance: float) -> Agreement:
    """Match two fits' calls, subject by subject, whose centres are within `tolerance` minutes."""
    if not tolerance > 0:
        raise InputError(f"--tolerance is {tolerance}. Give a positive number of minutes.")
    for fit in (first, second):
        if fit.is_paired or fit.run["settings"].get("two_records") or "time" not in fit.pulses:
            raise InputError("Give two fits that call the pulses of one hormone in one record.")
    names = list(dict.fromkeys([*first.run["subjects"], *second.run["subjects"]]))
    used = [
        x
        for x in names
        if all(x in f.run["subjects"] and x not in f.problems for f in (first, second))
    ]
    if not used:
        raise InputError("No subject converged in both fits. Give two fits of the same data.")
    tables = []
    for name in used:
        if _values(first, name) != _values(second, name):
            raise InputError(f"Subject {name} has other samples in each fit. Fit the same data.")
        one, other = (
            x.pulses.loc[x.pulses["subject"] == name, ["time", "probability"]]
            for x in (first, second)
        )
        rows, columns = match(_centres(first, name), _centres(second, name), tolerance)
        partners = len(one) + np.arange(len(other))
        partners[columns] = rows
        both = (
            one.reset_index(drop=True)
            .add_suffix("_first")
            .join(other.set_axis(partners).add_suffix("_second"), how="outer")
        )
        times = both[["time_first", "time_second"]]
        found = np.select(
            [times.notna().all(axis=1), times["time_first"].notna()], ["both", "first"], "second"
        )
        tables.append(both.assign(subject=name, found_by=found).iloc[times.min(axis=1).argsort()])
    table = pd.concat(tables, ignore_index=True)
    return Agreement(
        table[["subject", "found_by", *table.columns[:4]]], [x for x in names if x not in used]
    )
