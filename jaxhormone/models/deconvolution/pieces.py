"""The exchangeable pieces of the model, and the built-in ones by name."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array
from numpyro.distributions import Distribution

from jaxhormone.core import gamma, noise, pulses, rhythms
from jaxhormone.core.locations import Parameters
from jaxhormone.errors import InputError


class Widths(NamedTuple):
    """With a `width_spread`, each pulse has its own width, and their logs have that SD."""

    width_spread: Distribution | None = None

    @property
    def priors(self) -> Mapping[str, Distribution]:
        return {} if self.width_spread is None else self._asdict()


class Pieces(NamedTuple):
    """By default, those of Carlson, Johnson and Brown (2009)."""

    shape: pulses.PulseShape = pulses.Gaussian()
    elimination: pulses.Elimination = pulses.OnePhase()
    baseline: rhythms.Baseline = rhythms.Constant()
    masses: rhythms.MassRhythm = rhythms.SteadyMass()
    widths: Widths = Widths()
    error: noise.ErrorModel = noise.Normal()

    @property
    def priors(self) -> dict[str, Distribution]:
        return {name: prior for piece in self for name, prior in piece.priors.items()}

    def remains(self, elapsed: Array, parameters: Parameters) -> list[Array]:
        """What a pulse of unit mass leaves in each phase of the elimination."""
        phases = self.elimination.phases(parameters)
        return [share * self.shape.response(elapsed, rate, parameters) for share, rate in phases]

    def response(self, elapsed: Array, parameters: Parameters) -> Array:
        """The concentration that a pulse of unit mass leaves."""
        return jax.numpy.asarray(sum(self.remains(elapsed, parameters)))


def _log_normal(median: float, spread: float) -> Distribution:
    return dist.LogNormal(math.log(median), spread)


NAMED: dict[str, dict[str, Callable[[], Any]]] = {
    "shape": {"gaussian": pulses.Gaussian, "skewed": lambda: pulses.Skewed(_log_normal(1.2, 0.6))},
    "elimination": {
        "one-phase": pulses.OnePhase,
        "two-phase": lambda: pulses.TwoPhases(gamma.Beta(2.0, 3.0), gamma.Beta(2.5, 6.0)),
    },
    "baseline": {
        "constant": rhythms.Constant,
        "drifting": lambda: rhythms.Drifting(_log_normal(0.015, 1.5)),
        "circadian": lambda: rhythms.Circadian(_log_normal(0.1, 1.0)),
        "smooth": lambda: rhythms.Smooth(_log_normal(0.08, 1.2), np.minimum(1, 2 / np.r_[1:9.0])),
    },
    "masses": {
        "steady": rhythms.SteadyMass,
        "daily": lambda: rhythms.DailyMass(dist.Normal(0.0, 0.5), dist.Normal(0.0, 0.5)),
    },
    "widths": {"common": Widths, "per-pulse": lambda: Widths(_log_normal(0.35, 0.5))},
    "error": {
        "normal": noise.Normal,
        "strays": noise.Strays,
        "student": noise.StudentT,
        "additive": lambda: noise.Additive(noise.Strays(), _log_normal(0.02, 1.2)),
    },
}
DEFAULTS = {"baseline": "drifting", "error": "strays"}


def name(choice: Any) -> str:
    return choice if isinstance(choice, str) else type(choice).__name__


def piece(kind: str, choice: Any) -> Any:
    """From a name, or else a script's own object as it is."""
    if kind not in NAMED:
        raise InputError(f"There is no piece called {kind}. Give {', '.join(NAMED)}.")
    if isinstance(choice, str):
        if choice not in NAMED[kind]:
            raise InputError(f"--{kind} is {choice!r}. Choose one of {', '.join(NAMED[kind])}.")
        return NAMED[kind][choice]()
    return choice
