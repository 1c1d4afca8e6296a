"""From a series and the user's choices to its model."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import jax
import numpy as np

from jaxhormone.core.assay import Samples
from jaxhormone.core.locations import LocationPrior
from jaxhormone.core.rhythms import baseline_curves
from jaxhormone.data.series import Series
from jaxhormone.engine import compiler
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution import own, paper, pieces, presets
from jaxhormone.models.deconvolution.model import Model
from jaxhormone.models.deconvolution.paper import PaperPriors
from jaxhormone.models.deconvolution.pieces import Pieces
from jaxhormone.models.deconvolution.presets import PRESETS, Preset
from jaxhormone.models.deconvolution.windows import TimeWindow

WATCHED = 16


@dataclass(frozen=True)
class Choices:
    """`preset` replaces the hormone's. With `priors` of the paper, it only gives first guesses.

    `pieces` replace the preset's, by the fields of `Pieces`. Each is a name or an object.
    `interval` replaces the preset's too.
    """

    preset: Preset | None = None
    locations: str | LocationPrior | None = None
    priors: str | PaperPriors = "default"
    pieces: Mapping[str, Any] = field(default_factory=dict)
    windows: tuple[TimeWindow, ...] = ()
    interval: float | None = None

    def __post_init__(self) -> None:
        usual = self.preset.pieces if self.preset else {}
        for kind, choice in (*usual.items(), *self.pieces.items()):
            if pieces.piece(kind, choice) is choice:
                own.check(kind, choice, type(Pieces._field_defaults[kind]))
        if isinstance(self.locations, str) and self.locations not in presets.LOCATION_PRIORS:
            choices = ", ".join(presets.LOCATION_PRIORS)
            raise InputError(f"--locations is {self.locations!r}. Choose one of {choices}.")
        if not isinstance(self.locations, str | None):
            own.check("location prior", self.locations, LocationPrior)
        if not self.paper and self.priors != "default":
            raise InputError(f"--priors is {self.priors!r}. Give default or paper.")
        if self.paper and self.interval is not None:
            raise InputError("--priors paper has its own prior on pulse times. Omit --interval.")
        if self.paper and self.locations not in (None, "order"):
            raise InputError("--priors paper has its own prior on pulse times. Omit --locations.")

    @property
    def paper(self) -> PaperPriors | None:
        if isinstance(self.priors, PaperPriors):
            return self.priors
        return PaperPriors() if self.priors == "paper" else None

    @property
    def location_prior(self) -> str | LocationPrior:
        if self.locations is None:
            return "order" if self.paper else "renewal"
        return self.locations

    @property
    def record(self) -> dict[str, Any]:
        """For run.json."""
        locations = self.location_prior
        return {
            "locations": locations if isinstance(locations, str) else type(locations).__name__,
            "priors": "paper" if self.paper else "default",
            **(asdict(self.paper) if self.paper else {}),
            "interval": self.interval,
            "windows": [str(window) for window in self.windows],
            **{kind: pieces.name(choice) for kind, choice in self.pieces.items()},
        }

    def preset_for(self, series: Series) -> Preset:
        named = (PRESETS[word] for word in series.hormone.split() if word in PRESETS)
        preset = self.preset or next(named, None) or Preset.generic(series.spacing)
        return preset if self.interval is None else replace(preset, interval=self.interval)

    def _chosen(self, series: Series) -> dict[str, Any]:
        usual = {} if self.paper else pieces.DEFAULTS | dict(self.preset_for(series).pieces)
        return {kind: next(iter(x)) for kind, x in pieces.NAMED.items()} | usual | dict(self.pieces)

    def pieces_for(self, series: Series) -> Pieces:
        return Pieces(**{kind: pieces.piece(kind, x) for kind, x in self._chosen(series).items()})

    def piece_names(self, series: Series) -> dict[str, str]:
        return {kind: pieces.name(x) for kind, x in self._chosen(series).items()}


def level(series: Series) -> float:
    """The concentration that the model calls one."""
    return float(series.values.mean())


def build_model(series: Series, choices: Choices = Choices()) -> Model:
    """The joint density of one series, by default with the priors of its hormone."""
    preset, locations = choices.preset_for(series), choices.location_prior
    if isinstance(locations, str):
        locations = presets.location_prior(locations, preset, series.duration, series.spacing)
    scaled = series.values / level(series)
    # Rounded, so that another unit gives the same bits and so the same draws.
    log_values = np.log(scaled).round(6) + 0.0
    censored = series.censored if series.censored.any() else None
    columns = series.times - series.times[0], log_values, np.ones(len(scaled), bool), censored
    model = Model(
        Samples(*jax.device_put(columns)),
        presets.priors(preset, locations),
        presets.window(locations, preset, series.duration),
        jax.device_put(np.float64(series.spacing)),
        pieces=choices.pieces_for(series),
    )
    own.check_names(locations, *model.pieces)
    if model.pieces.baseline.priors:
        times = np.linspace(0, series.duration, WATCHED)
        curves = compiler.call(baseline_curves, (), model.pieces.baseline, series.duration, times)
        model = model._replace(watched=jax.device_put(curves.astype(float)))
    if not choices.paper:
        return model
    published = paper.priors(choices.paper, level(series), float(scaled.max()))
    return model._replace(
        priors=published, window=paper.window(series.duration), guesses=model.priors
    )
