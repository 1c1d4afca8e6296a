"""A pharmacological study: individuals, their doses, and samples of a drug and its response."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxhormone.core.dosing import Dose


class Measurements(NamedTuple):
    """Times are in hours. A censored value is its limit. `bolus` was given at a sample's own
    time, but before it.
    """

    times: np.ndarray
    values: np.ndarray
    censored: np.ndarray
    bolus: np.ndarray


class Course(NamedTuple):
    """One individual's doses and samples, from a state without drug."""

    individual: str
    doses: Sequence[Dose]
    drug: Measurements
    response: Measurements

    @property
    def total_dose(self) -> float:
        return float(sum(dose.amount for dose in self.doses))


class Study(NamedTuple):
    """`clock` is the hour of the day at time 0. `unfitted` drug samples came before any dose."""

    name: str
    courses: Sequence[Course]
    clock: float | None = None
    unfitted: int = 0
    notes: Sequence[str] = ()

    @property
    def individuals(self) -> list[str]:
        return list(dict.fromkeys(course.individual for course in self.courses))

    @property
    def has_response(self) -> bool:
        return any(len(course.response.times) for course in self.courses)

    @property
    def routes(self) -> list[str]:
        depots = {dose.depot for course in self.courses for dose in course.doses if dose.amount}
        return ["depot" if is_depot else "iv" for is_depot in sorted(depots)]
