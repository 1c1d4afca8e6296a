"""From a study and the user's choices to each stage's model, and to a place to start."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from jaxhormone.data.study import Study
from jaxhormone.errors import InputError
from jaxhormone.models.pkpd.chain import Target
from jaxhormone.models.pkpd.design import lay_out
from jaxhormone.models.pkpd.linear import Errors, Linearised
from jaxhormone.models.pkpd.mechanism import Mechanism
from jaxhormone.models.pkpd.model import Model, Structure
from jaxhormone.models.pkpd.parameters import (
    CORRELATED,
    DRUG,
    ERRORS,
    RESPONSE,
    SCALED,
    TIED,
    TISSUE,
    Parameter,
    linked,
    named,
)

ERROR_SCALE, HORSE_CORTISOL = 2.5, 50.0
INDIVIDUAL_SD = 0.4


@dataclass(frozen=True)
class Choices:
    """`centres` map a parameter to its typical value, or to that and its spread."""

    joint: bool = False
    priors: str = "default"
    centres: Mapping[str, Any] | None = None
    mechanism: Mechanism | None = None
    compartments: int = 2

    def __post_init__(self) -> None:
        if self.priors not in ("default", "paper"):
            raise InputError(f"--priors is {self.priors!r}. Give default or paper.")
        if self.compartments not in (1, 2):
            raise InputError(f"--compartments is {self.compartments!r}. Give 1 or 2.")
        if self.mechanism:
            self.mechanism.check()
        known = self.drug | self.response
        for name in self.centres or ():
            if name not in known:
                raise InputError(f"There is no parameter {name!r}. Give one of {', '.join(known)}.")
        for name, parameter in known.items():
            given = self.given(name, parameter)
            if not (np.isfinite(linked(given.link, given.centre)) and 0 <= given.spread < 5):
                raise InputError(f"The centre or spread of {name} is impossible. Correct it.")

    @property
    def drug(self) -> dict[str, Parameter]:
        return {n: x for n, x in DRUG.items() if self.compartments == 2 or n not in TISSUE}

    @property
    def response(self) -> dict[str, Parameter]:
        if self.mechanism:
            return dict(self.mechanism.parameters)
        hill = RESPONSE["n"]._replace(link="softplus" if self.priors == "paper" else "log")
        return RESPONSE | {"n": hill}

    def given(self, name: str, parameter: Parameter) -> Parameter:
        values = np.atleast_1d((self.centres or {}).get(name, ())).tolist()
        return parameter._replace(**dict(zip(("centre", "spread"), values, strict=False)))

    @property
    def record(self) -> dict[str, Any]:
        """For run.json."""
        centres = {name: np.array(x, float).tolist() for name, x in (self.centres or {}).items()}
        mechanism = "own" if self.mechanism else "turnover"
        return vars(self) | {"centres": centres, "mechanism": mechanism}


class Stage(NamedTuple):
    """`individuals` are rough estimates of each one's linked values, and `errors` of the errors."""

    model: Model
    individuals: np.ndarray
    errors: Errors

    @property
    def values(self) -> dict[str, np.ndarray]:
        return named(self.model.structure.named_links, self.individuals.T, self.model.window)

    def target(self) -> Target:
        point = self.individuals - np.asarray(self.model.centres), self.errors
        return Target(self.model, Linearised(self.model).evidence([point]), self.errors)


def _settle(
    blank: Model,
    parameters: Mapping[str, Parameter],
    guesses: list[dict[str, float]],
    errors: Errors,
    choices: Choices,
) -> Stage:
    """Centre the priors on the best pooled fit from these guesses, unless centres are given."""

    def centred(centres: Mapping[str, float], window: float) -> Model:
        rows = [
            linked(x.link, float(centres.get(n, x.centre)), window) for n, x in parameters.items()
        ]
        return blank._replace(centres=np.array(rows), window=window)

    marks = {name: np.array(list(parameters)) == name for pair in TIED for name in pair}
    ties = np.array([1.0 * marks[first] - marks[second] for first, second in TIED])
    ties *= blank.structure.has_tissue
    prior, fits = np.diag((1.5 * np.asarray(blank.doubts)) ** -2) + 1e4 * ties.T @ ties, []
    for guess in guesses:
        model = centred(guess, guess.get("t0", 0.0))
        offsets, found, height = Linearised(model).climb(np.zeros((1, len(prior))), errors, prior)
        pooled = named(blank.structure.named_links, model.centres + offsets[0], model.window)
        fits.append((height, pooled, found))
    _, pooled, errors = max(fits, key=lambda fit: fit[0])
    scaled = set() if blank.structure.mechanism else set(SCALED) - set(choices.centres or ())
    chosen = {
        n: pooled[n] if n in scaled else choices.given(n, x).centre for n, x in parameters.items()
    }
    # A phase near the end of its window would have a second mode at the other end.
    phases = [pooled[name] for name, x in parameters.items() if x.link == "phase"]
    window = float((phases[0] + 12) % 24 - 12) if phases and choices.priors != "paper" else 0.0
    model = centred(chosen, window)
    linearised, prior = Linearised(model), np.eye(len(prior)) / INDIVIDUAL_SD**2
    offsets = np.tile(
        centred(pooled, window).centres - model.centres, (blank.structure.individuals, 1)
    )
    for _ in range(2):
        offsets, errors, _ = linearised.climb(0 * offsets + offsets.mean(axis=0), errors, prior)
    return Stage(model, offsets + model.centres, errors)


def _blank(study: Study, kind: str, parameters: Mapping[str, Parameter], choices: Choices) -> Model:
    mechanism = choices.mechanism if kind == "response" else None
    correlated = len(CORRELATED) if kind == "response" and not mechanism else 0
    links = tuple(x.link for x in parameters.values())
    return Model(
        Structure(tuple(parameters), links, len(study.individuals), correlated, mechanism),
        lay_out(study, (kind,)),
        centres=np.zeros(len(parameters)),
        doubts=np.array([x.doubt for x in parameters.values()], float),
        spreads=np.array([choices.given(*item).spread for item in parameters.items()], float),
        window=0.0,
        error_scales=dict.fromkeys(ERRORS[kind], ERROR_SCALE),
        fixed={},
    )


def drug_stage(study: Study, choices: Choices) -> Stage:
    is_absent = {"ka": "depot" not in study.routes, "bioavailability": len(study.routes) < 2}
    parameters, found = {n: x for n, x in choices.drug.items() if not is_absent.get(n)}, []
    for course in (x for x in study.courses if not x.drug.censored.all()):
        first, peak = min(x.time for x in course.doses), course.drug.values.argmax()
        hours, values = course.drug.times - first, course.drug.values
        area = np.trapezoid([values[0], *values], [0, *hours])
        if area > 0:
            volume = max(x.amount for x in course.doses) / values[peak]
            found.append((course.total_dose / area, volume, 2 / max(hours[peak], hours[-1] / 100)))
    cl, volume, ka = np.median(found or [(1, 1, 1)], axis=0)
    guesses = [
        {"cl": cl, "cld": cl, "vc": x * volume, "vt": x * volume, "ka": ka} for x in (1, 0.3)
    ]
    blank = _blank(study, "drug", parameters, choices)
    return _settle(blank, parameters, guesses, {"drug_error": 0.3}, choices)


def response_stage(study: Study, choices: Choices, drug: Mapping[str, np.ndarray]) -> Stage:
    """`drug` holds each individual's parameters."""
    blank = _blank(study, "response", choices.response, choices)._replace(fixed=drug)
    level = float(np.quantile(np.abs(blank.design.samples["response"].values), 0.75)) or 1.0
    if choices.priors != "paper":
        blank.error_scales["additive_error"] *= level / HORSE_CORTISOL
    exposures = np.quantile(np.concatenate([x.drug.values for x in study.courses]), [0.1, 0.7])
    guesses = [
        {"kavg": level * RESPONSE["kout"].centre, "ic50": ic50, "t0": t0}
        for ic50, t0 in itertools.product(exposures, (0.0, 8.0, -8.0))
    ]
    errors = {"proportional_error": 0.2, "additive_error": level / 30}
    return _settle(blank, choices.response, [{}] if choices.mechanism else guesses, errors, choices)


def joint_stage(study: Study, choices: Choices) -> Stage:
    drug = drug_stage(study, choices)
    response = response_stage(study, choices, drug.values)
    first, second = response.model, drug.model
    names, links = (
        getattr(first.structure, x) + getattr(second.structure, x) for x in ("names", "links")
    )
    model = first._replace(
        structure=replace(first.structure, names=names, links=links),
        design=lay_out(study, ("drug", "response")),
        error_scales=first.error_scales | second.error_scales,
        fixed={},
        centres=np.append(first.centres, second.centres),
        doubts=np.append(first.doubts, second.doubts),
        spreads=np.append(first.spreads, second.spreads),
    )
    individuals = np.hstack([response.individuals, drug.individuals])
    return Stage(model, individuals, response.errors | drug.errors)
