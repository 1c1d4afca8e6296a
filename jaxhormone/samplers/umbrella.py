"""Help a chain across improbable counts, such as those between "no pulses" and "many".

A second chain, the scout, samples the target times exp(bias[count]), under which the counts have
no valley. The two exchange states by a Metropolis rule, so the first stays exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxhormone.samplers.metropolis import accept, choose

SCOUT_SHARE = 0.75
"""Of the sweeps. The rest keep the first chain moving while the scout is far away."""
RAREST = 0.002
"""The share of draws that every count is given beside its own."""


class Pair[State](NamedTuple):
    main: State
    scout: State


def bridging_bias(counts: np.ndarray, size: int) -> np.ndarray:
    """From earlier draws. It fills each valley up to its lower side, and is zero elsewhere."""
    shares = np.bincount(counts.ravel(), minlength=size) / counts.size + RAREST
    rising, falling = np.maximum.accumulate(shares), np.maximum.accumulate(shares[::-1])[::-1]
    return np.log(np.minimum(rising, falling) / shares)


def kernel[State, Info](
    key: PRNGKeyArray,
    pair: Pair[State],
    sweep_fn: Callable[[PRNGKeyArray, State, Array], tuple[State, Info]],
    count_fn: Callable[[State], Array],
    bias: Float[Array, " counts"],
) -> tuple[Pair[State], Info]:
    """Sweep one of the two and offer an exchange. With no bias they are one and the same chain."""
    choice_key, sweep_key = jax.random.split(key)
    choice, uniform = jax.random.uniform(choice_key, (2,), bias.dtype)
    is_biased = jnp.any(bias != 0)
    scouting = is_biased & (choice < SCOUT_SHARE)
    moved, info = sweep_fn(sweep_key, choose(scouting, pair.scout, pair.main), bias * scouting)
    main, scout = choose(scouting, Pair(pair.main, moved), Pair(moved, pair.scout))
    log_ratio = bias[count_fn(main)] - bias[count_fn(scout)]
    exchanged, _ = accept(uniform, log_ratio, Pair(scout, main), Pair(main, scout))
    return choose(is_biased, exchanged, Pair(moved, moved)), info
