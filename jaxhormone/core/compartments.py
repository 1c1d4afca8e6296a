"""The two-compartment model in closed form, as two modes that decay apart.

Parameters are `cl`, `cld`, `vc` and `vt`; with a depot also `ka`, and perhaps `bioavailability`.
They broadcast against a timeline's batch. Without `cld` and `vt` there is one compartment.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from jaxhormone.core.dosing import Timeline
from jaxhormone.core.mapping import accumulate

Parameters = Mapping[str, Array]
Pair = tuple[Array, Array]


def _mean_decay(x: Array) -> Array:
    """(1 - exp(-x)) / x, with an accurate gradient near 0."""
    is_small = x < 0.02
    safe, small = jnp.where(is_small, 1, x), jnp.where(is_small, x, 0)
    series = jnp.ones_like(x)
    for order in range(6, 1, -1):
        series = 1 - small / order * series
    return jnp.where(is_small, series, -jnp.expm1(-safe) / safe)


def modes(parameters: Parameters) -> tuple[Pair, Pair]:
    """The fast and the slow rate, and the concentration that a unit bolus gives each."""
    if "vt" not in parameters:
        rate = parameters["cl"] / parameters["vc"]
        return (rate, rate), (0 * rate, 1 / parameters["vc"])
    cl, cld, vc, vt = (parameters[name] for name in ("cl", "cld", "vc", "vt"))
    leaving, outward, inward = cl / vc, cld / vc, cld / vt
    gap = leaving + outward - inward
    root = jnp.sqrt(gap**2 + 4 * outward * inward)
    fast = (leaving + outward + inward + root) / 2
    # The two shares' product is known, which spares the smaller one a cancellation.
    larger = (root + jnp.where(gap > 0, gap, -gap)) / 2
    smaller = outward * inward / larger
    shares = jnp.where(gap > 0, larger, smaller), jnp.where(gap > 0, smaller, larger)
    return (fast, leaving * inward / fast), (shares[0] / root / vc, shares[1] / root / vc)


def terminal_half_life(parameters: Parameters) -> Array:
    return jnp.log(2) / modes(parameters)[0][1]


class Exposure(NamedTuple):
    """Each mode's concentration just after each interval's doses, and what feeds it then."""

    rates: Pair
    weights: Pair
    levels: Pair
    infusion: Array
    ka: Array | None
    depot: Array | None

    def _modes(self, elapsed: Array) -> list[Array]:
        found = []
        for rate, weight, level in zip(self.rates, self.weights, self.levels, strict=True):
            kept = jnp.exp(-rate * elapsed)
            gained = -self.infusion / rate * jnp.expm1(-rate * elapsed)
            if self.ka is not None and self.depot is not None:
                is_slower = self.ka < rate
                gap = jnp.where(is_slower, rate - self.ka, self.ka - rate) * elapsed
                slower = jnp.where(is_slower, jnp.exp(-self.ka * elapsed), kept)
                gained += self.depot * self.ka * elapsed * slower * _mean_decay(gap)
            found.append(level * kept + weight * gained)
        return found

    def concentration(self, elapsed: Array) -> Array:
        """At a time since each interval's start, which may have further axes in front."""
        fast, slow = self._modes(elapsed)
        return fast + slow


def expose(parameters: Parameters, timeline: Timeline) -> tuple[Exposure, Array]:
    """Also gives the concentration just before each interval's bolus."""
    (rates, weights), ka, depot = modes(parameters), parameters.get("ka"), None
    _, length, bolus, given, infusion = map(jnp.asarray, timeline)
    if ka is not None:
        given, kept = given * parameters.get("bioavailability", 1), jnp.exp(-ka * length)
        depot = given + accumulate(kept, kept * given)
    fresh = Exposure(rates, weights, (weights[0] * bolus, weights[1] * bolus), infusion, ka, depot)
    kept = jnp.stack([jnp.exp(-rate * length) for rate in rates], axis=1)
    fast, slow = accumulate(kept, jnp.stack(fresh._modes(length), axis=1)).swapaxes(0, 1)
    levels = fast + fresh.levels[0], slow + fresh.levels[1]
    return fresh._replace(levels=levels), fast + slow
