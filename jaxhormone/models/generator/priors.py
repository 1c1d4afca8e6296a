"""From a subject's records and the user's choices to its model, and to a place to start."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist

from jaxhormone.errors import InputError
from jaxhormone.models.generator.blocks import Study, cut_up
from jaxhormone.models.generator.chain import SAMPLERS, Target
from jaxhormone.models.generator.model import DURATIONS, PHASED, Model, to_coordinates
from jaxhormone.samplers import mixture

PAPER_CV = 0.041
STRAY_SHARE = 0.01
SPREADS = {"k": 0.7, "f": 0.5, "tau_on": 0.6, "tau_off": 0.6, "initial": 0.06}
"""Of the first guess, in the coordinates. The rest have 0.3."""


def _default(level: float) -> dict[str, dist.Distribution]:
    weights = dist.Categorical(np.array([0.75, 0.25]))
    return {
        "k": dist.LogNormal(math.log(0.05 * level), 1.5),
        "f": dist.Uniform(0.0, 1.0),
        "half_life": dist.LogNormal(math.log(70), 0.4),
        "tau_on": dist.MixtureSameFamily(
            weights, dist.LogNormal(np.log([12.0, 180.0]), np.array([0.7, 0.9]))
        ),
        "tau_off": dist.LogNormal(math.log(120), 1.0),
        "cv": dist.LogNormal(math.log(0.06), 0.6),
        "initial": dist.LogNormal(math.log(level), 1.5),
        "fast_half_life": dist.LogNormal(math.log(18), 0.3),
        "fast_share": dist.Beta(6.0, 4.0),
    }


def _paper() -> dict[str, dist.Distribution]:
    return {
        "k": dist.LogNormal(0.0, 5 * math.log(10)),
        "half_life": dist.Normal(80.0, 9.3),
        "tau_on": dist.Uniform(5.0, 480.0),
        "tau_off": dist.Uniform(5.0, 480.0),
    }


def parse(name: str, prior: Any) -> dist.Distribution:
    """A distribution as it is, or the one that has 95% of its mass within a pair of bounds."""
    if isinstance(prior, dist.Distribution):
        return prior
    most = 1 if name in ("f", "fast_share") else math.inf
    least = 1 if name in DURATIONS else 0
    if np.shape(prior) != (2,) or not least < prior[0] < prior[1] < most:
        raise InputError(
            f"The prior of {name} is {prior}. Give the ends of its 95% range, in rising order, "
            f"above {least}{' and below 1' if most == 1 else ''}."
        )
    ends = np.log(prior) - (np.log1p(-np.array(prior)) if most == 1 else 0)
    normal = ends.mean(), np.ptp(ends) / 3.92
    if most == 1:
        return dist.TransformedDistribution(
            dist.Normal(*normal), dist.transforms.SigmoidTransform()
        )
    return dist.LogNormal(*normal)


@dataclass(frozen=True)
class Choices:
    """`changes` replace single priors. Without `cv`, it is estimated, unless by the paper's."""

    priors: str = "default"
    changes: Mapping[str, Any] | None = None
    cv: float | None = None
    two_phase: bool = False
    sampler: str = "default"
    calling: str = "default"
    threshold: float = 0.5

    def __post_init__(self) -> None:
        for name in ("priors", "sampler", "calling"):
            if getattr(self, name) not in SAMPLERS:
                raise InputError(f"--{name} is {getattr(self, name)!r}. Give default or paper.")
        if self.cv is not None and not 0.005 <= self.cv <= 0.5:
            raise InputError(
                f"--cv is {self.cv}. Give a fraction from 0.005 to 0.5, such as 0.041."
            )
        if not 0 < self.threshold < 1:
            raise InputError(f"--threshold is {self.threshold}. Give a probability, such as 0.5.")
        names = self.distributions(1.0, changed=False)
        for name, prior in (self.changes or {}).items():
            if name not in names:
                raise InputError(f"This fit has no prior {name!r}. Give one of {', '.join(names)}.")
            parse(name, prior)

    @property
    def fixed(self) -> dict[str, float]:
        if self.priors == "paper":
            return {"stray_share": 0.0, "cv": self.cv or PAPER_CV}
        return {"stray_share": STRAY_SHARE} | ({"cv": self.cv} if self.cv else {})

    def distributions(self, level: float, changed: bool = True) -> dict[str, dist.Distribution]:
        """`level` is the subject's mean concentration."""
        priors = _default(level) | (_paper() if self.priors == "paper" else {})
        if changed:
            priors |= {name: parse(name, x) for name, x in (self.changes or {}).items()}
        unused = (*self.fixed, *(() if self.two_phase else ("fast_half_life", "fast_share")))
        return {name: prior for name, prior in priors.items() if name not in unused}

    @property
    def record(self) -> dict[str, Any]:
        """For run.json."""
        changes = {
            name: type(x).__name__ if isinstance(x, dist.Distribution) else list(map(float, x))
            for name, x in (self.changes or {}).items()
        }
        return vars(self) | {"changes": changes, "cv": self.fixed.get("cv")}


def _guess(study: Study) -> dict[str, Any]:
    """Short pulses that explain the steepest rises, over a base that explains the troughs."""
    values = np.concatenate([series.values for series in study.records])
    changes = np.concatenate([np.diff(series.values) for series in study.records])
    pulsatile = max(np.quantile(changes, 0.97), 0.05 * values.mean()) / 8
    basal = 0.015 * np.quantile(values, 0.1)
    scatter = np.median(np.abs(np.diff(np.log(values), 2))) / 1.65
    return {
        "k": pulsatile + basal,
        "f": pulsatile / (pulsatile + basal),
        "half_life": 70.0,
        "tau_on": 10.0,
        "tau_off": 100.0,
        "cv": np.clip(scatter, 0.02, 0.3),
        "initial": np.array([series.values[0] for series in study.records]),
        "fast_half_life": 18.0,
        "fast_share": 0.6,
    }


def build(study: Study, choices: Choices = Choices()) -> Target:
    """The model of one subject, not yet padded."""
    priors = choices.distributions(np.mean([series.values.mean() for series in study.records]))
    guess = _guess(study)
    for name in choices.changes or ():
        draws = priors[name].sample(jax.random.key(0), (200,))
        guess[name] = np.clip(guess[name], *np.quantile(draws, [0.1, 0.9]))
    values: dict = {x: np.full(study.phases, guess[x]) if x in PHASED else guess[x] for x in priors}
    start = jax.device_get(to_coordinates(values))
    names = [name for name in sorted(start) for _ in range(start[name].size)]
    proposal = mixture.around(
        np.hstack([start[name] for name in sorted(start)]),
        np.array([SPREADS.get(name, 0.3) for name in names]),
    )
    return Target(Model(*cut_up(study), priors, choices.fixed), start, proposal)  # type: ignore[arg-type]
