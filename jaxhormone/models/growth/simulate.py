"""A simulated cohort with the moments of the paper's Table 1, and a truth of our own making."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from jaxhormone.models import simulation

MOMENTS = {
    "height_sds": (-2.80, 0.68, -6.37, -1.59),
    "height_sds_rate": (-0.22, 0.23, -0.87, 0.58),
    "age": (10.9, 2.8, 4.2, 14.6),
    "mass_sds": (0.26, 1.41, -2.8, 6.31),
    "mother_height_sds": (-1.00, 0.94, -4.43, 2.44),
    "father_height_sds": (-0.92, 1.13, -5.09, 3.12),
    "bone_age_ratio": (0.75, 0.13, 0.34, 1.02),
    "birth_weight_sds": (-0.96, 1.00, -5.38, 1.37),
    "gestational_age": (39.3, 1.3, 35, 43),
    "gh_night": (6.1, 3.2, 0, 26.9),
    "gh_clonidine": (7.1, 4.0, 0.4, 40),
    "gh_glucagon": (5.5, 3.2, 0.1, 21.7),
    "igf1_sds": (-1.91, 1.1, -5.31, 0.78),
    "igfbp3_sds": (-0.36, 0.95, -4.38, 3.16),
    "dose": (0.23, 0.03, 0.1, 0.37),
    "igf1_sds_change": (2.54, 0.98, 0.26, 6.37),
    "igfbp3_sds_change": (0.87, 0.93, -3.87, 3.17),
}
"""Mean, SD, least and most."""
CORRELATIONS = {
    ("age", "bone_age_ratio"): 0.4,
    ("igf1_sds", "igfbp3_sds"): 0.5,
    ("gh_clonidine", "gh_glucagon"): 0.3,
    ("igf1_sds_change", "igfbp3_sds_change"): 0.4,
}
GIRLS, PUBERTAL, EXPLAINED = 75 / 272, 59 / 272, 0.65
TARGET_MOMENTS = {"first_year_gain": (0.66, 0.35), "final_height_sds": (-1.04, 0.73)}
TRUE_INPUTS = {
    "first_year_gain": ("age", "igf1_sds", "height_sds_rate", "dose", "mother_height_sds", "sex"),
    "final_height_sds": (
        "height_sds",
        "igf1_sds",
        "first_year_gain",
        "mother_height_sds",
        "father_height_sds",
    ),
}
CALIBRATION_ROWS = 20_000


class SimulatedCohort(NamedTuple):
    """`expected` has each patient's targets without noise; `inputs` lists what each depends on."""

    series: pd.DataFrame
    expected: pd.DataFrame
    inputs: pd.DataFrame


def _inputs(random: np.random.Generator, count: int) -> pd.DataFrame:
    """Beta distributions over each range, joined by a normal copula."""
    normal = {name: random.normal(size=count) for name in MOMENTS}
    for (first, second), rho in CORRELATIONS.items():
        normal[second] = rho * normal[first] + np.sqrt(1 - rho**2) * normal[second]
    table = pd.DataFrame({"sex": (random.random(count) < GIRLS) * 1})
    table["puberty"] = (
        0.8 * normal["age"] + 0.6 * random.normal(size=count) > stats.norm.isf(PUBERTAL)
    ) * 1
    for name, (mean, sd, least, most) in MOMENTS.items():
        share, size = (mean - least) / (most - least), (mean - least) * (most - mean) / sd**2 - 1
        beta = stats.beta(share * size, (1 - share) * size, least, most - least)
        table[name] = beta.ppf(stats.norm.cdf(normal[name])).round(3)
    return table


def _signal(target: str, z: pd.DataFrame, bent: float) -> pd.Series:
    """Of standardised inputs. `bent` is 0 for a linear truth."""
    igf = bent * 1.4 * np.tanh(2 * z["igf1_sds"]) + (1 - bent) * z["igf1_sds"]
    parents = z["mother_height_sds"] + z["father_height_sds"]
    if target == "final_height_sds":
        height = z["height_sds"] + bent * 0.8 * z["height_sds"].clip(lower=0)
        return 0.7 * height - 0.5 * igf + 0.6 * z["first_year_gain"] + 0.45 * parents
    age = bent * 1.1 * z["age"].abs() - 0.45 * z["age"]
    others = 0.4 * z["dose"] + 0.4 * z["mother_height_sds"] + 0.35 * z["sex"]
    return age - 0.6 * igf - 0.55 * z["height_sds_rate"] + others


def simulate(scenario: str = "paper", subjects: int = 272, seed: int = 0) -> SimulatedCohort:
    bent = simulation.choose(scenario, {"paper": 1.0, "linear": 0.0})
    random, fixed = simulation.generator(subjects, seed), np.random.default_rng(2018)
    # A large cohort, the same every time, sets the truth's scale.
    table, usual, expected = _inputs(random, subjects), _inputs(fixed, CALIBRATION_ROWS), {}
    for target, (mean, sd) in TARGET_MOMENTS.items():
        signals = [_signal(target, (x - usual.mean()) / usual.std(), bent) for x in (usual, table)]
        for own, signal, noise in zip((usual, table), signals, (fixed, random), strict=True):
            expected[target] = (
                mean + sd * EXPLAINED**0.5 * (signal - signals[0].mean()) / signals[0].std()
            )
            own[target] = noise.normal(expected[target], sd * (1 - EXPLAINED) ** 0.5).round(3)
    ids = pd.DataFrame({"id": [f"simulated-{number:03}" for number in range(1, subjects + 1)]})
    truth = [(target, name) for target, names in TRUE_INPUTS.items() for name in names]
    return SimulatedCohort(
        ids.join(table), ids.assign(**expected), pd.DataFrame(truth, columns=["target", "input"])
    )
