"""The joint density: parameters, the concentration that the signals give, and the assay."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar
from numpyro.distributions import Distribution

from jaxhormone.core.mapping import accumulate
from jaxhormone.core.normal import log_ndtr
from jaxhormone.models.generator.blocks import Blocks, Samples
from jaxhormone.models.generator.signals import Path, Switching

Parameters = dict[str, Array]
"""`k`, `f`, `tau_on` and `tau_off` have a value for each phase, and `initial` for each record."""
Coordinates = dict[str, Array]
"""Logs of the parameters, with `k` as k f, `f` as k (1 - f) and `fast_share` as odds."""
PHASED = ("k", "f", "tau_on", "tau_off")
DURATIONS = ("tau_on", "tau_off", "half_life", "fast_half_life")
STRAY_SCALE = 0.3


class Model(NamedTuple):
    """`priors` are of the free parameters, and `fixed` holds `stray_share` and any other."""

    blocks: Blocks
    first_samples: Samples
    priors: dict[str, Distribution]
    fixed: Parameters

    def parameters(self, coordinates: Coordinates) -> Parameters:
        values = {name: jnp.exp(x) for name, x in coordinates.items()} | self.fixed
        values["k"] = values["k"] + values["f"]
        values["f"] = jax.nn.sigmoid(coordinates["k"] - coordinates["f"])
        if "fast_share" in values:
            values["fast_share"] = jax.nn.sigmoid(coordinates["fast_share"])
        return values

    def log_prior(self, coordinates: Coordinates) -> Scalar:
        """As a density of the coordinates."""
        values = self.parameters(coordinates)
        total = sum(x.sum() for x in coordinates.values()) - jnp.log(values["k"]).sum()
        if "fast_share" in values:
            total -= 2 * jax.nn.softplus(coordinates["fast_share"])
        for name, prior in sorted(self.priors.items()):
            # A shorter time would make a probability or a loss per minute exceed 1.
            allowed = prior.support(values[name]) & (name not in DURATIONS or values[name] > 1)
            total += jnp.where(allowed, prior.log_prob(values[name]), -jnp.inf).sum()
        return total

    def switching(self, parameters: Parameters) -> Switching:
        return Switching.of(parameters["tau_on"], parameters["tau_off"], self.blocks)

    def log_first(self, parameters: Parameters) -> Scalar:
        """The likelihood of each record's first samples, which no signal reaches."""
        return log_assay(self.first_samples, parameters["initial"], parameters).sum()

    def log_likelihood(self, parameters: Parameters, concentrations: Array) -> Scalar:
        later = log_assay(self.blocks.samples, concentrations, parameters).sum()
        return self.log_first(parameters) + later


def to_coordinates(parameters: Parameters) -> Coordinates:
    values = parameters | {
        "k": parameters["k"] * parameters["f"],
        "f": parameters["k"] * (1 - parameters["f"]),
    }
    if "fast_share" in values:
        values["fast_share"] = values["fast_share"] / (1 - values["fast_share"])
    return {name: jnp.log(x) for name, x in values.items()}


class Response(NamedTuple):
    """How the amounts in each phase of clearance, or pool, change over a block.

    They are multiplied by `kept`, and gain `given` and the signals times their weights.
    """

    kept: Float[Array, "blocks pools"]
    given: Float[Array, "blocks pools"]
    pulsatile: Float[Array, "blocks width pools"]
    basal: Float[Array, "blocks width pools"]

    def gain(self, path: Path) -> Float[Array, "... pools"]:
        each = path.on[..., None] * self.pulsatile + path.basal[..., None] * self.basal
        return self.given + each.sum(axis=-2)


def clearance(parameters: Parameters) -> tuple[Array, Array]:
    """Each pool's loss per minute, and its share of what is secreted."""
    if "fast_share" not in parameters:
        return math.log(2) / parameters["half_life"][None], jnp.ones(1)
    half_lives = jnp.stack([parameters["half_life"], parameters["fast_half_life"]])
    fast = parameters["fast_share"]
    return math.log(2) / half_lives, jnp.stack([1 - fast, fast])


def resting_shares(parameters: Parameters) -> Array:
    """How steady secretion divides the concentration among the pools."""
    rates, shares = clearance(parameters)
    return shares / rates / jnp.sum(shares / rates)


def response(parameters: Parameters, blocks: Blocks) -> Response:
    rates, shares = clearance(parameters)
    log_kept, lengths = jnp.log1p(-rates), blocks.minutes.sum(axis=1, keepdims=True)
    waits = jnp.maximum(lengths - 1 - jnp.arange(blocks.minutes.shape[1]), 0)
    weights = blocks.minutes[..., None] * shares * jnp.exp(waits[..., None] * log_kept)
    k, f = (parameters[name][blocks.phase, None, None] for name in "kf")
    kept, opens = jnp.exp(lengths * log_kept), blocks.opens[:, None]
    initial = parameters["initial"][blocks.record, None] * resting_shares(parameters)
    return Response(kept * ~opens, kept * opens * initial, k * f * weights, k * (1 - f) * weights)


def amounts(change: Response, path: Path) -> Float[Array, "blocks pools"]:
    """At each block's end. Their sum is the concentration."""
    gained = change.gain(path)
    return change.kept * accumulate(change.kept, gained) + gained


def concentrations(parameters: Parameters, blocks: Blocks, path: Path) -> Float[Array, " blocks"]:
    return amounts(response(parameters, blocks), path).sum(axis=-1)


def log_assay(samples: Samples, concentration: Array, parameters: Parameters) -> Array:
    """Of the samples of each minute. The relative error is normal, or for a stray one Cauchy."""
    cv, strays = parameters["cv"], parameters["stray_share"]
    inverse = 1 / jnp.maximum(concentration[..., None], 1e-30)
    error = jnp.clip(samples.values * inverse - 1, max=1e12)
    usual = jnp.log((1 - strays) / (cv * math.sqrt(2 * math.pi))) - (error / cv) ** 2 / 2
    stray = strays * STRAY_SCALE / math.pi / (STRAY_SCALE**2 + error**2)
    if samples.censored is not None:
        usual = jnp.where(samples.censored, jnp.log1p(-strays) + log_ndtr(error / cv), usual)
        below = strays * jnp.arctan2(STRAY_SCALE, -error) / math.pi
        stray = jnp.where(samples.censored, below, stray)
        inverse = jnp.where(samples.censored, 1, inverse)
    # Without strays a far sample's density would underflow, so the excess stays a log.
    excess = jnp.where(strays > 0, 0, jnp.minimum(usual + 30, 0))
    terms = excess + jnp.log(jnp.maximum((jnp.exp(usual - excess) + stray) * inverse, 1e-37))
    return jnp.where(samples.present, terms, 0).sum(axis=-1)


def assay(key: PRNGKeyArray, concentration: Array, parameters: Parameters) -> Array:
    """A measurement of each concentration."""
    keys, shape = jax.random.split(key, 3), concentration.shape
    is_stray = jax.random.bernoulli(keys[0], parameters["stray_share"], shape)
    usual = parameters["cv"] * jax.random.normal(keys[1], shape)
    stray = STRAY_SCALE * jax.random.cauchy(keys[2], shape)
    return concentration * (1 + jnp.where(is_stray, stray, usual))
