"""What new individuals would show: by dose, and at steady exposure."""

import numpy as np
import xarray as xr
from jaxtyping import Array

from jaxhormone.core import dosing, turnover
from jaxhormone.core.compartments import Parameters
from jaxhormone.data.study import Course, Study
from jaxhormone.engine import compiler
from jaxhormone.models.pkpd.mechanism import Mechanism, curves
from jaxhormone.models.pkpd.model import error_sd
from jaxhormone.models.pkpd.population import Population
from jaxhormone.results.assemble import stack
from jaxhormone.results.summary import band

DRAWS, POINTS, MOST_GROUPS = 600, 100, 6
SMALLEST_GAP = 0.15
"""Between the logs of total doses that are shown apart."""


def _routes(course: Course) -> dict[str, float]:
    """1 for each that it has."""
    own = {
        "depot" if x.depot else "infusion" if x.duration else "bolus"
        for x in course.doses
        if x.amount
    }
    return {route: float(route in own) for route in ("bolus", "infusion", "depot")}


def dose_groups(study: Study) -> np.ndarray:
    """A number for each course. Routes divide them, then the widest gaps between total doses."""
    logs = np.log([course.total_dose + 1e-300 for course in study.courses])
    # Each mix of routes lies further from the others than any two doses can.
    logs += np.array([[*_routes(course).values()] for course in study.courses]) @ [1e4, 2e4, 4e4]
    ordered = np.sort(logs)
    gaps = np.diff(ordered)
    widest = np.argsort(-gaps)[: MOST_GROUPS - 1]
    return np.searchsorted(np.sort(ordered[widest[gaps[widest] > SMALLEST_GAP]]), logs)


def measured(random: np.random.Generator, kind: str, curve: np.ndarray, errors: dict) -> np.ndarray:
    """With the assay's error."""
    error = error_sd(kind, curve, errors) * random.normal(size=curve.shape)  # type: ignore[arg-type]
    return curve * np.exp(error) if kind == "drug" else curve + error


def _times(courses: list[Course]) -> np.ndarray:
    times = np.concatenate([x.times for course in courses for x in (course.drug, course.response)])
    shares = np.linspace(0, 1, POINTS)
    return times.min() + np.ptp(times) * shares * (1 + 3 * shares) / 4


def by_dose(study: Study, population: Population, mechanism: Mechanism | None) -> xr.Dataset:
    """Samples of new individuals, given the schedule of each group's middle course."""
    random, numbers, members = np.random.default_rng(0), dose_groups(study), []
    for number in range(numbers.max() + 1):
        own = [course for course, x in zip(study.courses, numbers, strict=True) if x == number]
        members.append(sorted(own, key=lambda course: course.total_dose))
    longest = dosing.LONGEST_INTERVAL if study.has_response else np.inf
    timelines = [dosing.timeline(x[len(x) // 2].doses, _times(x), longest) for x in members]
    padded, parts = dosing.stack(timelines), []
    for number, own in enumerate(members):
        animals, times = population.thinned(DRAWS).individuals(random), _times(own)
        timeline = dosing.Timeline(*(np.asarray(x)[:, [number]] for x in padded))
        drug, response = compiler.call(curves, (mechanism, turnover.ROUGH), animals, timeline)
        rows = timelines[number].find(times)
        drug = drug + timeline.bolus / animals["vc"]
        columns = {
            "time": ("point", times),
            "least_dose": own[0].total_dose,
            "most_dose": own[-1].total_dose,
            **_routes(own[len(own) // 2]),
        }
        for kind, curve in (("drug", drug), ("response", response)):
            if curve is not None:
                columns |= band(kind, measured(random, kind, curve[rows], animals).T, np.median)
        parts.append(xr.Dataset(columns))
    return stack("dose_group", range(len(parts)), parts).drop_vars("dose_group")  # type: ignore[arg-type]


def _steady(parameters: Parameters, exposures: Array) -> tuple[Array, Array]:
    return turnover.steady(parameters, exposures[:, None])[:2]


def at_steady_exposure(population: Population) -> xr.Dataset:
    """The response's mean and amplitude, for the typical individual and for new ones."""
    population = population.thinned(DRAWS)
    exposures = np.median(population.typical["ic50"]) * np.geomspace(0.01, 100, POINTS)
    columns = {"exposure": ("point", exposures)}
    new = population.individuals(np.random.default_rng(0))
    for prefix, parameters in (("", population.typical), ("individual_", new)):
        mean, amplitude = compiler.call(
            _steady, (), {x: parameters[x] for x in population.links}, exposures
        )
        for name, values in (("mean", mean), ("amplitude", amplitude)):
            columns |= band(prefix + name, values.T, np.median)
    return xr.Dataset(columns)
