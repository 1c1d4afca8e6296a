"""A dosing schedule as intervals of constant input, which end at every dose and sample."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    # It imports JAX, which a check of a table does not wait for.
    from jaxtyping import ArrayLike

LONGEST_INTERVAL = 2.0
"""Hours. The quadrature of `turnover` needs none longer."""


class Dose(NamedTuple):
    """A bolus; an infusion if it has a `duration`; or first-order absorption from a `depot`."""

    time: float
    amount: float
    duration: float = 0.0
    depot: bool = False


class Timeline(NamedTuple):
    """Intervals lie along the first axis, and any further axes are a batch.

    `bolus` and `depot` are given at an interval's start. The last interval has no length.
    """

    start: ArrayLike
    length: ArrayLike
    bolus: ArrayLike
    depot: ArrayLike
    rate: ArrayLike

    def find(self, times: np.ndarray) -> np.ndarray:
        """The intervals that start at these times, in one timeline."""
        return np.searchsorted(np.asarray(self.start), rounded(times))


def rounded(times: ArrayLike) -> np.ndarray:
    """So that 0.1 + 0.2 and 0.3 are one time."""
    return np.round(np.asarray(times, float), 9)


def timeline(
    doses: Sequence[Dose], times: ArrayLike, longest: float = LONGEST_INTERVAL
) -> Timeline:
    """From the first dose or sample to the last sample. Doses at one time add up."""
    begins, amounts, durations, is_depot = np.array(doses, float).reshape(-1, 4).T
    begins, ends, times = rounded(begins), rounded(begins + durations), rounded(times)
    marks = np.unique([*begins, *ends, *times])
    pieces = [
        np.linspace(a, b, max(1, int(np.ceil((b - a) / longest - 1e-9))), endpoint=False)
        for a, b in itertools.pairwise(marks[marks <= times.max()])
    ]
    knots = np.concatenate([*pieces, [times.max()]])

    def at_knots(when: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(knots, when), values, len(knots) + 1)[:-1]

    is_infusion = ends > begins
    rates = np.divide(amounts, ends - begins, where=is_infusion, out=np.zeros(len(amounts)))
    running = np.cumsum(at_knots(begins, is_infusion) - at_knots(ends, is_infusion)) > 0
    return Timeline(
        knots,
        np.diff(knots, append=knots[-1]),
        at_knots(begins, amounts * ~is_infusion * (1 - is_depot)),
        at_knots(begins, amounts * ~is_infusion * is_depot),
        np.cumsum(at_knots(begins, rates) - at_knots(ends, rates)) * running,
    )


def stack(timelines: Sequence[Timeline]) -> Timeline:
    """Along a last axis. Intervals without length pad the shorter ones."""
    most = max(np.size(x.start) for x in timelines)
    return Timeline(
        *(
            np.stack([np.pad(x, (0, most - len(x))) for x in column], axis=-1)
            for column in zip(*timelines, strict=True)
        )
    )
