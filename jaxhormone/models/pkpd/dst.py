"""The suppression test's results as a fit, with a subject for each protocol."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxhormone.data.times import hour_of_day
from jaxhormone.engine import compiler
from jaxhormone.engine.protocol import Diagnostics, Outcome, Run, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.pkpd import suppression
from jaxhormone.models.pkpd.population import Population, illustrative
from jaxhormone.models.pkpd.result import NO_PULSES
from jaxhormone.models.pkpd.suppression import DEPOTS, PAPER, Herd, Protocol, Trial
from jaxhormone.results.assemble import Row, Subject, SubjectResult, assemble, drawn
from jaxhormone.results.fit import Fit

HORSE_VOLUME, HORSE_CORTISOL = (0.2, 10), (20, 90)
HALF_LIFE_BINS = 10
FARTHEST_DOSE = 10
"""The default dose must lie within this factor of a study's largest total."""


@dataclass(frozen=True)
class Choices:
    """`sensitivity` and `specificity` are what the lowest dose must reach.

    `depot` is the route of the study's absorbed doses, which a fit does not know.
    """

    study: str | None = None
    clock: str | float | None = None
    dose: float | None = None
    threshold: float | None = None
    prevalence: float = 0.2
    sensitivity: float = 0.95
    specificity: float = 0.8
    animals: int = 10_000
    explore: bool = True
    depot: str | None = None

    def __post_init__(self) -> None:
        if self.depot not in (None, *DEPOTS):
            raise InputError(f"--depot is {self.depot!r}. Give one of {', '.join(DEPOTS)}.")
        for name in ("prevalence", "sensitivity", "specificity"):
            if not 0 < getattr(self, name) < 1:
                raise InputError(
                    f"--{name} is {getattr(self, name)}. Give a fraction, such as 0.2."
                )
        if not 1000 <= self.animals <= 200_000:
            raise InputError(f"--animals is {self.animals}. Give a number from 1,000 to 200,000.")


def _population(fit: Fit, choices: Choices) -> tuple[Population, Outcome]:
    """With the outcome that the test inherits."""
    studies = fit.run.get("studies", {})
    name = choices.study or (next(iter(studies)) if len(studies) == 1 else None)
    if not studies:
        raise InputError("That is not a PK/PD fit. Give the folder that `pkpd fit` wrote.")
    if name not in studies:
        raise InputError(f"Give --study one of {', '.join(studies)}.")
    facts = studies[name]
    if "kavg" not in facts.get("links", ()) or fit.run["settings"]["mechanism"] != "turnover":
        raise InputError(f"Study {name} has no fit of the built-in cortisol model. Fit one.")
    population = Population.from_dataset(
        fit.posterior["latent"].to_dataset().sel(study=name), facts
    )
    typical = {name: np.median(x) for name, x in population.typical.items()}
    # A volume is the same in L/kg whether AMT and DV are in µg or in mg.
    largest = float(fit.posterior["predictive"]["most_dose"].sel(study=name).max())
    near = suppression.DOSE / FARTHEST_DOSE, suppression.DOSE * FARTHEST_DOSE
    volume = typical["vc"] + typical.get("vt", 0)
    for option, value, (low, high), unit in (
        ("dose", volume, HORSE_VOLUME, "a volume of {:.3g}, hardly in L/kg"),
        ("dose", largest, near, "a largest total dose of {:.3g}, far from the test's 40 µg/kg"),
        (
            "threshold",
            typical["kavg"] / typical["kout"],
            HORSE_CORTISOL,
            "a mean response of {:.3g}, hardly in µg/L",
        ),
    ):
        if getattr(choices, option) is None and not low < value < high:
            raise InputError(
                f"The fit has {unit.format(value)}. Give --{option} in its table's unit."
            )
    return population, Outcome(
        facts["status"], facts["message"] and f"in its fit, {facts['message']}"
    )


def _subject(
    herd: Herd, protocol: Protocol, trial: Trial, choices: Choices, outcome: Outcome
) -> Subject:
    sensitivity, specificity = herd.by_draw(trial.sensitivity), herd.by_draw(trial.specificity)
    sick, healthy = choices.prevalence, 1 - choices.prevalence
    with np.errstate(invalid="ignore"):
        values = {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": sick * sensitivity / (sick * sensitivity + healthy * (1 - specificity)),
            "npv": healthy * specificity / (healthy * specificity + sick * (1 - sensitivity)),
        }
    facts = protocol._asdict()
    if choices.explore:
        dose = herd.lowest_dose(protocol, choices.specificity)
        is_met = np.isfinite(dose) and sensitivity.mean() >= choices.sensitivity
        facts["lowest_dose"] = float(f"{dose:.3g}") if is_met else None
    result = SubjectResult(NO_PULSES, {"posterior": drawn({n: x[None] for n, x in values.items()})})
    outcome = outcome._replace(
        result=result, diagnostics=dict.fromkeys(values, Diagnostics(np.nan, np.nan))
    )
    return Subject(
        facts.pop("name"), [Row("response", x, "probability", x) for x in values], facts, outcome
    )


def _by_half_life(herd: Herd, trial: Trial) -> pd.DataFrame:
    table = pd.DataFrame({"terminal_half_life": herd.half_lives, "specificity": trial.specificity})
    bins = np.argsort(np.argsort(herd.half_lives)) * HALF_LIFE_BINS // len(table)
    return table.astype(float).groupby(bins).mean()


def dst(source: Fit | None, own: Sequence[Protocol], choices: Choices, seed: int) -> Fit:
    start, compiled, settings = time.perf_counter(), compiler.compile_seconds(), Settings(seed)
    dose = suppression.DOSE if choices.dose is None else choices.dose
    threshold = suppression.THRESHOLD if choices.threshold is None else choices.threshold
    population, outcome = (
        _population(source, choices) if source else (illustrative(), Outcome("converged"))
    )
    if "ka" in population.links and not choices.depot:
        raise InputError(
            "The fit has absorbed doses, and their route decides whether protocol A shares their "
            f"ka. Give it as --depot, one of {', '.join(DEPOTS)}."
        )
    if choices.depot and "ka" not in population.links:
        raise InputError("These parameters come from no absorbed doses. Omit --depot.")
    if choices.clock is not None:
        population = population._replace(clock=hour_of_day(choices.clock, "--clock"))
    herd = Herd(population, choices.animals, seed, choices.depot)
    protocols = {x.name: x.checked(dose, threshold, [*herd.by_route]) for x in (*PAPER, *own)}
    if len(protocols) < len(PAPER) + len(own):
        raise InputError("Give each protocol its own name, other than A and B.")
    trials = {name: herd.test(protocol) for name, protocol in protocols.items()}
    subjects = [_subject(herd, protocols[name], x, choices, outcome) for name, x in trials.items()]
    tables = {
        "courses": {name: x.courses for name, x in trials.items()},
        "half_life": {name: _by_half_life(herd, x) for name, x in trials.items()},
    }
    explored = herd.map(dose, threshold) if choices.explore else None
    options = vars(choices) | {
        "dose": dose,
        "threshold": threshold,
        "animals": len(herd.half_lives),
        "source": "fit" if source else "illustrative",
        "clock": herd.clock,
        "clock_assumed": population.clock is None,
        "ka_assumed": choices.depot != "im",
        "bioavailability_assumed": bool(choices.depot)
        and "bioavailability" not in population.links,
    }
    compiled = compiler.compile_seconds() - compiled
    run = Run([], {"kind": "cpu", "cores": 1}, compiled, time.perf_counter() - start - compiled)
    fit = assemble("dst", subjects, settings, options, [run], start)
    fit.run["inputs"] = source.run.get("inputs", []) if source else []
    for name, parts in tables.items():
        fit.add_table(
            name, pd.concat(parts, names=["subject"]).reset_index(0).reset_index(drop=True)
        )
    if explored is not None:
        fit.add_table("map", explored)
    return fit
