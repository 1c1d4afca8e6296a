"""What the models' simulators share."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.errors import InputError

MOST_SUBJECTS = 10_000


class Simulation(NamedTuple):
    """`series` is a long table; `pulses` and `parameters` are the truth."""

    series: pd.DataFrame
    pulses: pd.DataFrame
    parameters: pd.DataFrame


def choose[Scenario](scenario: str | Scenario, named: Mapping[str, Scenario]) -> Scenario:
    if not isinstance(scenario, str):
        return scenario
    if scenario not in named:
        raise InputError(f"--scenario is {scenario!r}. Choose one of {', '.join(named)}.")
    return named[scenario]


def generator(subjects: int, seed: int) -> np.random.Generator:
    if not 1 <= subjects <= MOST_SUBJECTS or seed < 0:
        raise InputError(f"Give --subjects from 1 to {MOST_SUBJECTS:,}, and a --seed of 0 or more.")
    return np.random.default_rng(seed)


def cohort(
    subject: Callable[[np.random.Generator, str], Simulation], subjects: int, seed: int
) -> Simulation:
    random = generator(subjects, seed)
    parts = [subject(random, f"s{number:03}") for number in range(1, subjects + 1)]
    return Simulation(*(pd.concat(x, ignore_index=True) for x in zip(*parts, strict=True)))
