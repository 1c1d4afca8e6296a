"""Turnover with circadian production that a drug inhibits (Held et al. 2019).

Parameters are `kavg`, `kout`, `alpha`, `t0`, `imax`, `ic50` and `n`. Times are in hours.
Given the drug's concentration the response is linear, so it is an integral of production.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxhormone.core.compartments import Exposure, Parameters
from jaxhormone.core.dosing import Timeline
from jaxhormone.core.mapping import accumulate

OMEGA = 2 * math.pi / 24


class Clock(NamedTuple):
    """The cosine and sine of the daily angle."""

    cos: Array
    sin: Array

    @classmethod
    def at(cls, time: Array) -> Clock:
        return cls(jnp.cos(OMEGA * time), jnp.sin(OMEGA * time))

    def later(self, hours: Array) -> Clock:
        """By at most 2 hours. On a CPU these series are vectorised, and `cos` is not."""
        angle = OMEGA * hours
        cos = sin = jnp.ones_like(angle)
        for order in range(10, 0, -2):
            cos = 1 - cos * angle**2 * (1 / (order * (order - 1)))
            sin = 1 - sin * angle**2 * (1 / (order * (order + 1)))
        return Clock(
            self.cos * cos - self.sin * sin * angle, self.sin * cos + self.cos * sin * angle
        )


def log_level(concentration: Array) -> Array:
    """Finite, with a finite gradient, where there is no drug."""
    least = math.sqrt(jnp.finfo(jnp.result_type(concentration)).tiny)
    return jnp.log(jnp.maximum(concentration, least))


def _potency(parameters: Parameters, concentration: Array) -> Array:
    return parameters["n"] * (log_level(concentration) - jnp.log(parameters["ic50"]))


def uninhibited(parameters: Parameters, concentration: Array) -> Array:
    """The share of production that is left."""
    effect = jax.nn.sigmoid(_potency(parameters, concentration))
    return 1 - parameters["imax"] * jnp.where(concentration > 0, effect, 0)


def production(parameters: Parameters, clock: Clock, concentration: Array) -> Array:
    peak = Clock.at(parameters["t0"])
    rhythm = 1 + parameters["alpha"] * (clock.cos * peak.cos + clock.sin * peak.sin)
    return parameters["kavg"] * rhythm * uninhibited(parameters, concentration)


def loss(parameters: Parameters, response: Array | float) -> Array:
    return parameters["kout"] * response


class Rhythm(NamedTuple):
    """The periodic response to a constant concentration: Eq. 5 and 6 of the paper."""

    mean: Array
    amplitude: Array
    peak: Array

    def at(self, time: Array) -> Array:
        return self.mean + self.amplitude * jnp.cos(OMEGA * (time - self.peak))


def steady(parameters: Parameters, concentration: Array | float = 0.0) -> Rhythm:
    rate = loss(parameters, 1.0)
    made = parameters["kavg"] * uninhibited(parameters, jnp.asarray(concentration))
    amplitude = made * parameters["alpha"] / jnp.hypot(rate, OMEGA)
    return Rhythm(made / rate, amplitude, parameters["t0"] + jnp.arctan2(OMEGA, rate) / OMEGA)


class Rule(NamedTuple):
    """Gauss-Legendre with this many `nodes` on each of an interval's `panels`."""

    panels: int
    nodes: int


ROUGH, FINE, PRECISE = Rule(1, 6), Rule(4, 6), Rule(24, 8)


class Nodes(NamedTuple):
    """Along a first axis, for each interval. `remaining` is the time until it ends."""

    clock: Clock
    concentration: Array
    weight: Array
    remaining: Array


def _spread(edges: Array, effort: Array, panels: int) -> Array:
    """New edges that share the effort equally. It is given between the old ones."""
    total = jnp.cumsum(effort, axis=0)
    goals = jnp.linspace(0, 1, panels + 1).reshape(-1, *[1] * edges.ndim) * total[-1]
    passed = jnp.clip((goals - (total - effort)) / effort, 0, 1)
    return jnp.sum(passed * jnp.diff(edges, axis=0), axis=1).at[-1].set(1)


def _edges(parameters: Parameters, exposure: Exposure, length: Array, panels: int) -> Array:
    """As shares of each interval. They crowd where the integrand changes fast: where inhibition
    switches, at the start while the drug spreads, and at the end if the response is short-lived.
    """
    potency = _potency(parameters, exposure.concentration(length))
    quickest = exposure.rates[0] + (0 if exposure.ka is None else exposure.ka)
    shares = np.append(0, np.geomspace(1e-7, 0.1, panels + 4, endpoint=False))
    shares = np.append(shares, np.linspace(0.1, 1, panels + 2)).reshape(-1, *[1] * potency.ndim)
    edges = jnp.broadcast_to(shares, (len(shares), *potency.shape))
    for count in (2 * panels + 6, panels)[panels < 8 :]:
        potency = _potency(parameters, exposure.concentration(edges * length))
        early = jnp.log1p(quickest * length * edges)
        late = jnp.log1p(loss(parameters, 1.0) * length * (1 - edges) / 4)
        switching = jnp.abs(jnp.diff(jnp.arcsinh(jnp.clip(potency, -25, 25) / math.pi), axis=0))
        edges = _spread(edges, 2 * switching + jnp.diff(edges + early - late, axis=0) + 1e-9, count)
    return edges


def place(parameters: Parameters, exposure: Exposure, timeline: Timeline, rule: Rule) -> Nodes:
    """With one panel, the nodes do not depend on `parameters`."""
    length = jnp.asarray(timeline.length)
    batch = [1] * length.ndim
    edges = jnp.array([0.0, 1.0]).reshape(2, *batch)
    if rule.panels > 1:
        edges = _edges(*jax.lax.stop_gradient((parameters, exposure, length)), rule.panels)
    gauss = jnp.array(np.polynomial.legendre.leggauss(rule.nodes)).reshape(2, -1, 1, *batch)
    halves = jnp.diff(edges, axis=0) * length / 2
    elapsed = (edges[:-1] * length + halves * (1 + gauss[0])).reshape(-1, *halves.shape[1:])
    weights = (halves * gauss[1]).reshape(elapsed.shape)
    clock = Clock.at(jnp.asarray(timeline.start)).later(elapsed)
    return Nodes(clock, exposure.concentration(elapsed), weights, length - elapsed)


def respond(parameters: Parameters, nodes: Nodes, timeline: Timeline) -> Array:
    """At each interval's start, from the periodic steady state without drug."""
    rate, start = loss(parameters, 1.0), jnp.asarray(timeline.start)
    made = production(parameters, nodes.clock, nodes.concentration)
    gained = jnp.sum(nodes.weight * made * jnp.exp(-rate * nodes.remaining), axis=0)
    return accumulate(jnp.exp(-rate * timeline.length), gained, steady(parameters).at(start[0]))
