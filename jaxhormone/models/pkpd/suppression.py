"""The dexamethasone suppression test on simulated animals.

As in the paper, a sick animal is one in which the drug suppresses nothing.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jax.scipy.special import ndtr
from jaxtyping import Array

from jaxhormone.core import dosing, turnover
from jaxhormone.core.compartments import Parameters
from jaxhormone.core.dosing import Dose, Timeline
from jaxhormone.data.times import hour_of_day
from jaxhormone.engine import compiler
from jaxhormone.errors import InputError
from jaxhormone.models.pkpd.mechanism import curves
from jaxhormone.models.pkpd.model import error_sd
from jaxhormone.models.pkpd.population import INTRAMUSCULAR_KA, Population
from jaxhormone.models.pkpd.quantities import derived

ROUTES, DEPOTS = ("im", "iv"), ("im", "sc", "oral", "other")
DOSE, THRESHOLD, USUAL_PEAK = 40.0, 10.0, 9.0
SHOWN_HOURS, LONGEST_WAIT, ANIMALS_PER_DRAW = 36, 96, 50
MAP_DOSES, MAP_THRESHOLDS = 2.0 ** np.arange(-4, 3), np.array([0.5, 1, 1.5, 2])
MAP_HOURS, MAP_WAITS = np.arange(1, 24, 2), np.arange(31)
DOSE_RANGE = 1000


class Protocol(NamedTuple):
    """A `dose` at a clock `hour`. After `wait` hours, a sample above `threshold` is positive."""

    name: str
    route: str
    hour: float | str
    wait: float
    dose: float | None = None
    threshold: float | None = None

    def checked(self, dose: float, threshold: float, routes: Sequence[str]) -> Protocol:
        """With the hour as a number, and these defaults."""
        where = f"Protocol {self.name}"
        own = self._replace(
            route=self.route.lower(),
            hour=hour_of_day(self.hour, f"{where}'s hour"),
            dose=dose if self.dose is None else self.dose,
            threshold=threshold if self.threshold is None else self.threshold,
        )
        if own.route not in routes:
            raise InputError(
                f"{where} has the route {self.route!r}. Give {' or '.join(routes)}. Another needs "
                "a fit with such doses, and --depot."
            )
        if not (0 < own.wait <= LONGEST_WAIT and all(0 < x < 1e12 for x in own[-2:])):  # type: ignore[operator]
            raise InputError(
                f"{where} needs a wait of up to {LONGEST_WAIT} hours, and a positive dose and "
                "threshold."
            )
        return own


PAPER = (Protocol("A", "im", 17, 19), Protocol("B", "iv", 9, 24))


def _negative(animals: Parameters, timeline: Timeline, thresholds: Array) -> tuple[Array, ...]:
    """Also the chance that a sample is at most each threshold, which lie along a first axis."""
    drug, response = curves(None, turnover.ROUGH, animals, timeline)
    assert response is not None
    sd = error_sd("response", response, animals)
    return drug, response, ndtr((thresholds[:, None, None] - response) / sd)


def _mean_negative(animals: Parameters, timeline: Timeline, thresholds: Array) -> Array:
    return _negative(animals, timeline, thresholds)[2].mean(axis=-1)


class Trial(NamedTuple):
    """One protocol's `courses` by hour, and each animal's chance of the right result."""

    courses: pd.DataFrame
    sensitivity: np.ndarray
    specificity: np.ndarray


class Herd:
    """Animals from a population: `ANIMALS_PER_DRAW` in a row share one of its draws.

    `depot` is the route to which the population's `ka` and `bioavailability` belong.
    """

    def __init__(
        self, population: Population, count: int, seed: int, depot: str | None = None
    ) -> None:
        self.draws = -(-count // ANIMALS_PER_DRAW)
        random = np.random.default_rng(seed)
        animals = population.thinned(self.draws).individuals(random, ANIMALS_PER_DRAW)
        assumed = {"ka": np.full_like(animals["cl"], INTRAMUSCULAR_KA)}
        self.animals = {x: y for x, y in animals.items() if x != "bioavailability"} | assumed
        self.by_route = dict.fromkeys(ROUTES, self.animals) | ({depot: animals} if depot else {})
        found = compiler.call(derived, (True,), self.animals)
        self.half_lives, self.is_uncertain = found["terminal_half_life"], len(population.mean) > 1
        peak = float(np.median(found["peak_time"]))
        self.clock = (USUAL_PEAK - peak) % 24 if population.clock is None else population.clock

    def _timeline(
        self, route: str, hour: Any, dose: Any, hours: np.ndarray
    ) -> tuple[Timeline, Any]:
        start = hour - self.clock
        timeline = dosing.timeline([Dose(start, dose, depot=route != "iv")], start + hours)
        return dosing.stack([timeline]), timeline.find(start + hours)

    def test(self, protocol: Protocol) -> Trial:
        last = max(SHOWN_HOURS, np.ceil(protocol.wait))
        hours = np.unique([*np.arange(last + 1), protocol.wait])
        columns, chances = {"hours": hours}, []
        for state, dose in (("sick", 0), ("healthy", protocol.dose)):
            timeline, rows = self._timeline(protocol.route, protocol.hour, dose, hours)
            arguments = (
                self.by_route[protocol.route],
                timeline,
                np.array([protocol.threshold], float),
            )
            drug, response, negative = compiler.call(_negative, (), *arguments)
            chances.append(negative[0, rows[hours == protocol.wait][0]].astype(float))
            shown = {state: response} | (
                {"drug": drug + timeline.bolus / self.animals["vc"]} if dose else {}
            )
            for name, curve in shown.items():
                bands = np.quantile(curve[rows], [0.5, 0.025, 0.975], axis=1).astype(float)
                columns |= dict(zip((name, f"{name}_lower", f"{name}_upper"), bands, strict=True))
        return Trial(pd.DataFrame(columns), 1 - chances[0], chances[1])

    def by_draw(self, chances: np.ndarray) -> np.ndarray:
        """Each posterior draw's mean, without the scatter that its few animals add.

        Parameters without uncertainty leave only the Monte Carlo error of the whole herd's mean.
        """
        table = chances.reshape(self.draws, -1)
        means, noise = table.mean(axis=1), table.var(axis=1, ddof=1).mean() / table.shape[1]
        real = max(means.var() - noise, 0) * self.is_uncertain + noise / self.draws
        return means.mean() + (means - means.mean()) * np.sqrt(real / max(means.var(), real, 1e-30))

    def negatives(
        self, route: str, hour: Any, dose: Any, waits: Any, thresholds: Any
    ) -> np.ndarray:
        """The share of negative results, with axes threshold and wait."""
        timeline, rows = self._timeline(route, hour, dose, waits)
        arguments = self.by_route[route], timeline, np.array(thresholds, float)
        return compiler.call(_mean_negative, (), *arguments)[:, rows].astype(float)

    def lowest_dose(self, protocol: Protocol, specificity: float) -> float:
        """To 1%, or NaN if `DOSE_RANGE` times the protocol's does not reach the specificity."""
        waits = np.append(np.arange(np.ceil(protocol.wait)), protocol.wait)

        def reaches(dose: float) -> bool:
            found = self.negatives(protocol.route, protocol.hour, dose, waits, [protocol.threshold])
            return found[0, -1] >= specificity

        low, high = np.array([1 / DOSE_RANGE, DOSE_RANGE]) * (protocol.dose or DOSE)
        if not reaches(high):
            return np.nan
        while high > 1.01 * low:
            middle = np.sqrt(low * high)
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return high

    def map(self, dose: float, threshold: float) -> pd.DataFrame:
        """Over routes, dosing hours, waits, and multiples of a dose and a threshold."""
        thresholds, tables = threshold * MAP_THRESHOLDS, []
        cells: Sequence = np.reshape(np.meshgrid(MAP_WAITS, thresholds), (2, -1))  # type: ignore[assignment]
        for hour in MAP_HOURS:
            sick = 1 - self.negatives("iv", hour, 0, MAP_WAITS, thresholds)
            for route, own in itertools.product(self.by_route, dose * MAP_DOSES):
                healthy = self.negatives(route, hour, own, MAP_WAITS, thresholds)
                columns = {"route": route, "dose": own, "hour": hour, "wait": cells[0]}
                columns |= {
                    "threshold": cells[1],
                    "sensitivity": sick.ravel(),
                    "specificity": healthy.ravel(),
                }
                tables.append(pd.DataFrame(columns))
        return pd.concat(tables).query("wait > 0").round(5).reset_index(drop=True)
