"""What a fit reports, computed for every draw."""

import numpy as np

from jaxhormone.data.series import Series
from jaxhormone.models.calls import Pulses, inside
from jaxhormone.models.deconvolution import paper
from jaxhormone.models.deconvolution.build import Choices, level
from jaxhormone.models.deconvolution.model import FIXED_TERMS, State

UNITS = {
    "pulse_count": "pulses",
    "half_life": "min",
    "baseline": "{unit}",
    "pulse_mass": "{unit}",
    "pulse_width": "min",
    "error_sd": "log scale",
    "pulse_frequency": "pulses/h",
    "pulse_interval": "min",
    "pulsatile_secretion": "{unit}",
    "basal_secretion": "{unit}",
    "pulsatile_fraction": "fraction",
}


def bursts(series: Series, draws: State) -> Pulses:
    """The model's Gaussian bursts, as sampled."""
    active = np.arange(draws.pulses.times.shape[-1]) < np.asarray(draws.pulses.count)[..., None]
    masses = np.asarray(draws.coefficients, float)[..., FIXED_TERMS:] * level(series)
    times = np.asarray(draws.pulses.times, float) + series.times[0]
    used = slice(max(1, int(np.max(draws.pulses.count))))
    return Pulses(*(np.where(active, x, np.nan)[..., used] for x in (times, masses)))


def resolution(series: Series, draws: State, choices: Choices) -> np.ndarray | float:
    """Bursts closer than this cannot be told apart."""
    if choices.paper:
        return paper.MERGED_SPACINGS * series.spacing
    # Two equal Gaussians have one peak when they are within two SDs.
    return np.maximum(2 * np.asarray(draws.parameters["width"]), 1.5 * series.spacing)


def merged(limit: np.ndarray | float, *bursts: Pulses) -> list[Pulses]:
    """Join those of the first set that are closer than `limit`, at their centre of mass.

    Further sets are joined at the same places.
    """
    times, masses = np.stack([x.times for x in bursts]), np.stack([x.masses for x in bursts])
    for i in range(times.shape[-1] - 1):
        # The earlier one joins the later, which so stands for all that have joined it.
        close = times[0, ..., i + 1] - times[0, ..., i] < limit
        both = (slice(None), close, slice(i, i + 2))
        total = masses[both].sum(axis=-1)
        times[:, close, i + 1] = (times[both] * masses[both]).sum(axis=-1) / total
        masses[:, close, i + 1] = total
        times[:, close, i] = masses[:, close, i] = np.nan
    order = np.argsort(times, axis=-1)
    return list(map(Pulses, *(np.take_along_axis(x, order, axis=-1) for x in (times, masses))))


def quantities(series: Series, draws: State, pulses: Pulses) -> dict[str, np.ndarray]:
    """`pulses` are the draws' bursts after merging."""
    (times, masses), counted = pulses, inside(series, pulses.times)
    count = counted.sum(axis=-1)
    pulsatile = masses.sum(axis=-1, where=counted)
    first = times.min(axis=-1, where=counted, initial=series.times[-1])
    last = times.max(axis=-1, where=counted, initial=series.times[0])
    parameters = {name: np.asarray(x, float) for name, x in draws.parameters.items()}
    baseline = np.asarray(draws.coefficients, float)[..., 0] * level(series)
    basal = baseline * np.log(2) / parameters["half_life"] * series.duration
    return {
        "pulse_count": count.astype(float),
        "half_life": parameters["half_life"],
        "baseline": baseline,
        "pulse_mass": pulsatile / np.maximum(count, 1),
        "pulse_width": parameters["width"],
        "error_sd": parameters["error_sd"],
        "pulse_frequency": count / series.duration * 60,
        "pulse_interval": np.where(count > 1, (last - first) / np.maximum(count - 1, 1), np.nan),
        "pulsatile_secretion": pulsatile,
        "basal_secretion": basal,
        "pulsatile_fraction": pulsatile / (pulsatile + basal),
    }
