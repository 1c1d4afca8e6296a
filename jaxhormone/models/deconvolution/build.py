"""From a series and the user's choices to its model."""

from dataclasses import asdict, dataclass
from typing import Any

import jax
import numpy as np

from jaxhormone.core.assay import Samples
from jaxhormone.core.locations import LocationPrior
from jaxhormone.data.series import Series
from jaxhormone.errors import InputError
from jaxhormone.models.deconvolution import paper, presets
from jaxhormone.models.deconvolution.model import Model
from jaxhormone.models.deconvolution.paper import PaperPriors
from jaxhormone.models.deconvolution.presets import PRESETS, Preset


@dataclass(frozen=True)
class Choices:
    """`preset` replaces the hormone's. With `priors` of the paper, it only gives first guesses."""

    preset: Preset | None = None
    locations: str | LocationPrior | None = None
    priors: str | PaperPriors = "default"

    def __post_init__(self) -> None:
        if isinstance(self.locations, str) and self.locations not in presets.LOCATION_PRIORS:
            choices = ", ".join(presets.LOCATION_PRIORS)
            raise InputError(f"--locations is {self.locations!r}. Choose one of {choices}.")
        if not self.paper and self.priors != "default":
            raise InputError(f"--priors is {self.priors!r}. Give default or paper.")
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
        }

    def preset_for(self, series: Series) -> Preset:
        named = (PRESETS[word] for word in series.hormone.split() if word in PRESETS)
        return self.preset or next(named, None) or Preset.generic(series.spacing)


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
    peak = float(scaled.max())
    model = Model(
        Samples(*jax.device_put(columns)),
        presets.priors(preset, locations, peak),
        presets.window(locations, preset, series.duration),
        jax.device_put(np.float64(series.spacing)),
    )
    if not choices.paper:
        return model
    published = paper.priors(choices.paper, level(series), peak)
    return model._replace(
        priors=published, window=paper.window(series.duration), guesses=model.priors
    )
