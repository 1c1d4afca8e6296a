"""What a fit reports of the link, for every draw and for every called pulse."""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array
from scipy.special import expit

from jaxhormone.data.series import Pair
from jaxhormone.engine import compiler
from jaxhormone.models.calls import Pulses, inside
from jaxhormone.models.deconvolution import quantities
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.model import State, mass_scores
from jaxhormone.models.deconvolution.pair.model import PairModel, PairState
from jaxhormone.models.deconvolution.pieces import Pieces
from jaxhormone.models.deconvolution.windows import TimeWindow

UNITS = {
    "coupled": "1 or 0",
    "bayes_factor": "ratio",
    "lag": "min",
    "mass_correlation": "correlation",
    "error_correlation": "correlation",
    "response_probability": "probability",
    "driver_probability": "probability",
    "mass_effect": "log odds per SD",
}


def pulses(pair: Pair, draws: PairState, choices: Choices) -> list[Pulses]:
    """Each hormone's merged bursts. In the paper, responses merge where their drivers do."""
    bursts = list(map(quantities.bursts, pair, draws[:2], strict=True))
    limits = [quantities.resolution(x, y, choices) for x, y in zip(pair, draws[:2], strict=True)]
    if choices.paper:
        return quantities.merged(limits[0], *bursts)
    return [quantities.merged(limit, own)[0] for limit, own in zip(limits, bursts, strict=True)]


def linked_times(pair: Pair, draws: PairState) -> np.ndarray:
    """The driver's and the response's, on a first axis. NaN where a burst has no response."""
    driver, response = (x.times for x in map(quantities.bursts, pair, draws[:2], strict=True))
    partners = np.asarray(draws.partners)[..., : driver.shape[-1]]
    answers = np.take_along_axis(response, np.maximum(partners - 1, 0), axis=-1)
    return np.where(partners > 0, [driver, answers], np.nan)


def _mass_scores(pieces: Pieces, draws: State) -> Array:
    return jax.vmap(jax.vmap(lambda state: mass_scores(pieces, state)))(draws)


def entropies(pair: Pair, windows: Sequence[TimeWindow]) -> dict[str, float]:
    """Cross-ApEn, with the driver's samples as templates, for the record and for each window."""
    shared = [[max(x.times[0] for x in pair), min(x.times[-1] for x in pair)]]
    spans = {"": np.array(shared)} | {f"_{x.name}": x.spans(pair.driver) for x in windows}
    return {
        f"cross_approximate_entropy{name}": quantities.entropy(x, *pair)
        for name, x in spans.items()
    }


def link_quantities(pair: Pair, model: PairModel, draws: PairState) -> dict[str, np.ndarray]:
    parameters = {name: np.asarray(x, float) for name, x in draws.response.parameters.items()}
    found = {name: parameters[name] for name in UNITS if name in parameters}
    if not np.any(model.simultaneous.paired):
        del found["error_correlation"]
    if "log_odds" not in parameters:
        return found
    driver = quantities.bursts(pair.driver, draws.driver)
    scores = compiler.call(_mass_scores, (), model.driver.pieces, draws.driver)
    effects = parameters["mass_effect"][..., None] * scores[..., : driver.times.shape[-1]]
    chances = expit(parameters["log_odds"][..., None] + effects)
    driven = np.sum(chances, axis=-1, where=inside(pair.driver, driver.times))
    orphans = pair.driver.duration / parameters["interval"]
    return found | {
        "response_probability": expit(parameters["log_odds"]),
        "driver_probability": driven / (driven + orphans),
    }


def link_calls(tables: list[pd.DataFrame], times: np.ndarray, reaches: list[float]) -> pd.DataFrame:
    """Both hormones' called pulses, given the draws' `linked_times`.

    `link_probability` is that a pulse is there and has a partner. Two calls share a `pair` number
    if they are partners in over half of the draws.
    """
    times = times.reshape(2, -1, times.shape[-1])
    owners = []
    for table, own, reach in zip(tables, times, reaches, strict=True):
        # Each burst belongs to the nearest call within reach, or else to one past the last.
        centres = table["time"].to_numpy()
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, own)
        is_near = np.abs(np.append(centres, np.inf)[nearest] - own) <= reach
        owners.append(np.where(is_near, nearest, len(centres)))
    draw = np.broadcast_to(np.arange(times.shape[1])[:, None], times.shape[1:])

    def shares(*owners: np.ndarray, sizes: list[int]) -> np.ndarray:
        """Of the draws in which each call, or each two together, own a linked burst."""
        shape = [size + 1 for size in sizes]
        cells = int(np.prod(shape))
        seen = np.unique(draw * cells + np.ravel_multi_index(owners, shape)) % cells
        counts = np.bincount(seen, minlength=cells).reshape(shape)
        return counts[(slice(-1),) * len(shape)] / len(draw)

    together = shares(*owners, sizes=[len(table) for table in tables])
    partners = np.nonzero(together > 0.5)
    linked = []
    for table, own, index in zip(tables, owners, partners, strict=True):
        numbers = np.full(len(table), np.nan)
        numbers[index] = np.arange(len(index)) + 1
        linked.append(table.assign(link_probability=shares(own, sizes=[len(table)]), pair=numbers))
    return pd.concat(linked, ignore_index=True)
