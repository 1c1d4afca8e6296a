"""What a fit reports, computed for every draw."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxhormone.core.entropy import approximate_entropy
from jaxhormone.core.locations import Parameters
from jaxhormone.core.pulses import secretion
from jaxhormone.core.rhythms import DAY, Constant, Drifting, baseline_curves
from jaxhormone.data.series import Series
from jaxhormone.engine import compiler
from jaxhormone.errors import InputError
from jaxhormone.models.calls import Pulses
from jaxhormone.models.deconvolution import paper, windows
from jaxhormone.models.deconvolution.build import Choices, level
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.models.deconvolution.pieces import Pieces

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
    "peak_secretion_rate": "{unit}/min",
    "concentration_amplitude": "{unit}",
    "interval_cv": "ratio",
    "approximate_entropy": "ApEn",
}
WHOLE = ("half_life", "pulse_width", "error_sd")
"""Those that a window has no value of its own for."""
PIECE_UNITS = {
    "fast_half_life": "min",
    "slow_half_life": "min",
    "fast_share": "fraction",
    "skew": "ratio",
    "width_spread": "log scale",
    "additive_sd": "{unit}",
    "baseline_range": "{unit}",
    "mass_range": "ratio",
}
UNREPORTED = ("drift", "fast_ratio", "mass_cosine", "mass_sine")
"""Other quantities say the same more plainly."""
FEWEST_ENTROPY_SAMPLES, POINTS = 10, 48


def _piece_quantities(pieces: Pieces) -> list[str]:
    names = [name for name in pieces.priors if name not in UNREPORTED]
    if pieces.elimination.priors:
        names += ["fast_half_life", "slow_half_life"]
    if pieces.masses.priors:
        names.append("mass_range")
    # The default baseline is there to absorb drift, and is usually shrunk to nothing.
    if not isinstance(pieces.baseline, Constant | Drifting):
        names.append("baseline_range")
    return names


def units(series: Series, choices: Choices) -> dict[str, str]:
    """Of every quantity that this series has."""
    found = dict(UNITS)
    if not series.problem:
        names = _piece_quantities(choices.pieces_for(series))
        if taken := [name for name in names if name in UNITS]:
            raise InputError(f"A piece has a prior for {taken[0]}. Give it another name.")
        found |= {name: PIECE_UNITS.get(name, "own unit") for name in names}
    for window in choices.windows:
        found |= {f"{x}_{window.name}": unit for x, unit in UNITS.items() if x not in WHOLE}
    return {name: unit.format(unit=series.unit) for name, unit in found.items()}


def bursts(series: Series, draws: State) -> Pulses:
    """The model's Gaussian bursts, as sampled."""
    active = np.arange(draws.pulses.times.shape[-1]) < np.asarray(draws.pulses.count)[..., None]
    masses = np.asarray(draws.masses, float) * level(series)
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
    return list(
        map(Pulses, *(np.take_along_axis(x, order, axis=-1) for x in (times, masses)), strict=True)
    )


def _shapes(pieces: Pieces, parameters: Parameters) -> dict[str, Array]:
    """For each draw, what follows from the pieces. Peaks are those of a pulse of unit mass."""

    def one(own: Parameters) -> dict[str, Array]:
        elapsed = own["width"] * jnp.linspace(-1.5, 4.375, POINTS)
        phases = pieces.elimination.phases(own)
        rhythm = pieces.masses.log_factor(jnp.linspace(0, DAY, POINTS), own)
        return {
            "peak rate": secretion(pieces.shape, elapsed, own).max(),
            "peak rise": pieces.response(elapsed, own).max(),
            "fast_half_life": jnp.log(2) / phases[0][1],
            "slow_half_life": jnp.log(2) / phases[-1][1],
            "mass_range": jnp.exp(jnp.ptp(jnp.asarray(rhythm))),
        }

    return jax.vmap(jax.vmap(one))(dict(parameters))


def _baselines(series: Series, model: Model, draws: State, span: np.ndarray) -> np.ndarray:
    """At even steps across the span, along a last axis."""
    times = span[0] - series.times[0] + np.ptp(span) * (np.arange(POINTS) + 0.5) / POINTS
    curves = compiler.call(baseline_curves, (), model.pieces.baseline, series.duration, times)
    return (np.asarray(draws.coefficients)[..., :1] + draws.weights @ curves) * level(series)


def entropy(spans: np.ndarray, first: Series, second: Series | None = None) -> float:
    """Of the samples within the spans, in their order. NaN if there are too few."""
    values = [x.values[windows.locate(spans, x.times) > 0] for x in (first, second) if x]
    enough = min(map(len, values)) >= FEWEST_ENTROPY_SAMPLES
    return approximate_entropy(*values) if enough else np.nan


def _measures(
    series: Series, pulses: Pulses, spans: np.ndarray, own: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Within the spans. `own` has the draws' half-life, peaks, and baseline there."""
    places, duration = windows.locate(spans, pulses.times), np.ptp(spans, axis=1).sum()
    count, pulsatile = (places > 0).sum(axis=-1), pulses.masses.sum(axis=-1, where=places > 0)
    whole = (places[..., 1:] > 0) & (np.diff(places) == 0)
    gaps, number = np.diff(pulses.times), whole.sum(axis=-1)
    interval = gaps.sum(axis=-1, where=whole) / np.where(number > 0, number, np.nan)
    squares = np.sum((gaps - interval[..., None]) ** 2, axis=-1, where=whole)
    mass, basal = pulsatile / np.maximum(count, 1), own["baseline"] * np.log(2) / own["half_life"]
    return {
        "pulse_count": count.astype(float),
        "baseline": own["baseline"],
        "pulse_mass": mass,
        "pulse_frequency": count / duration * 60,
        "pulse_interval": interval,
        "pulsatile_secretion": pulsatile,
        "basal_secretion": basal * duration,
        "pulsatile_fraction": pulsatile / np.maximum(pulsatile + basal * duration, 1e-300),
        "peak_secretion_rate": mass * own["peak rate"],
        "concentration_amplitude": mass * own["peak rise"],
        "interval_cv": np.sqrt(squares / np.where(number > 1, number - 1, np.nan)) / interval,
        "approximate_entropy": np.full(count.shape, entropy(spans, series)),
    }


def quantities(
    series: Series, model: Model, draws: State, pulses: Pulses, choices: Choices
) -> dict[str, np.ndarray]:
    """`pulses` are the draws' bursts after merging."""
    needed = {x: draws.parameters[x] for x in ("half_life", "width", *model.pieces.priors)}
    found = {**draws.parameters, **compiler.call(_shapes, (), model.pieces, needed)}
    own = {name: np.asarray(x, float) for name, x in found.items()}
    own["baseline"] = np.asarray(draws.coefficients, float)[..., 0] * level(series)
    record = series.times[None, [0, -1]]
    values = own | {"pulse_width": own["width"]} | _measures(series, pulses, record, own)
    if "additive_sd" in own:
        values["additive_sd"] = own["additive_sd"] * level(series)
    if "baseline_range" in (names := units(series, choices)):
        values["baseline_range"] = np.ptp(_baselines(series, model, draws, record[0]), axis=-1)
    for window in choices.windows:
        if len(spans := window.spans(series)):
            means = [_baselines(series, model, draws, span).mean(axis=-1) for span in spans]
            mean = np.maximum(np.average(means, axis=0, weights=np.ptp(spans, axis=1)), 0)
            within = _measures(series, pulses, spans, own | {"baseline": mean})
            values |= {f"{name}_{window.name}": x for name, x in within.items()}
    return {name: values.get(name, np.nan * own["baseline"]) for name in names}
