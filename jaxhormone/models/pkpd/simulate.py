"""Studies with the design of Held et al. (2019), drawn from the model."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.core import dosing, turnover
from jaxhormone.core.dosing import Dose
from jaxhormone.engine import compiler
from jaxhormone.models import simulation
from jaxhormone.models.pkpd import quantities
from jaxhormone.models.pkpd.mechanism import curves
from jaxhormone.models.pkpd.population import Population, illustrative
from jaxhormone.models.pkpd.predictive import measured

BOLUSES, INFUSED_SHARE, INFUSION_HOURS = (0, 0.1, 1, 10), 0.7, 3
TIMES = np.array([0, 1, 2, 3, 4, 5, 6, 9, 12, 18, 24, 36, 48.0])
LIMITS = {"drug": 0.025, "response": 0.5}
COLUMNS = ["ID", "OCC", "TIME", "EVID", "AMT", "RATE", "DVID", "DV", "MDV", "CENS"]


class SimulatedStudy(NamedTuple):
    """`series` is in NONMEM's layout. `parameters` is the truth, with a row for the population."""

    series: pd.DataFrame
    parameters: pd.DataFrame


def _treatment(random: np.random.Generator, animals: dict, occasion: int) -> list[tuple]:
    bolus, rows = BOLUSES[occasion - 1], list[tuple]()
    doses = [Dose(0, bolus), Dose(0, round(INFUSED_SHARE * bolus, 9), INFUSION_HOURS)]
    timeline = dosing.timeline(doses, TIMES)
    found = compiler.call(curves, (None, turnover.FINE), animals, dosing.stack([timeline]))
    for number, (kind, curve) in enumerate(zip(LIMITS, found, strict=True), 1):
        values = measured(random, kind, curve[timeline.find(TIMES)], animals)
        for (index, animal), value in np.ndenumerate(values):
            shown = float(f"{max(value, LIMITS[kind]):.5g}"), 0, int(value < LIMITS[kind])
            rows.append((animal + 1, occasion, TIMES[index], 0, 0, 0, number, *shown))
    for animal in range(len(animals["cl"]) if bolus else 0):
        for dose in doses:
            rate = round(dose.amount / dose.duration, 9) if dose.duration else 0
            rows.append((animal + 1, occasion, 0, 1, dose.amount, rate, 0, 0, 1, 0))
    return rows


def simulate(
    scenario: str | Population = "paper", subjects: int = 6, seed: int = 0
) -> SimulatedStudy:
    """Each animal gets saline and three doses, and is sampled 13 times, first before the dose."""
    population = simulation.choose(scenario, {"paper": illustrative()}).thinned(1)
    random = simulation.generator(subjects, seed)
    animals = population.individuals(random, subjects)
    rows = [row for occasion in range(1, 5) for row in _treatment(random, animals, occasion)]
    table = pd.DataFrame(rows, columns=COLUMNS).sort_values(["ID", "OCC", "TIME", "EVID", "DVID"])
    if population.clock is not None:
        table["CLOCK"] = population.clock
    names = [quantities.POPULATION, *map(str, range(1, subjects + 1))]
    truth = pd.DataFrame({x: [*y, *animals[x]] for x, y in population.typical.items()})
    truth = truth.join(pd.DataFrame(quantities.variation(population)))
    return SimulatedStudy(
        table.reset_index(drop=True), truth.set_axis(names).reset_index(names="subject")
    )
