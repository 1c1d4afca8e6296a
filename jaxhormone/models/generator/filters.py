"""The model as the particle filter takes it, a block to a step, with two kinds of proposal."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar
from scipy.linalg import hadamard

from jaxhormone.core import particle_filter
from jaxhormone.core.mapping import cumulate, unfused
from jaxhormone.core.particle_filter import StateSpaceModel
from jaxhormone.models.generator import signals
from jaxhormone.models.generator.blocks import Blocks
from jaxhormone.models.generator.model import (
    Model,
    Parameters,
    Response,
    amounts,
    log_assay,
    response,
    resting_shares,
)
from jaxhormone.models.generator.signals import Path, Switching

FLIPS = 16
LISTED_SWITCHES = 2
SPARE_SWITCHING = 0.3
UNGUIDED_SHARE = 0.25


class Particle(NamedTuple):
    """The state at a block's end."""

    amounts: Float[Array, " pools"]
    on: Bool[Array, ""]
    noise: Scalar


def log_future(model: Model, parameters: Parameters, path: Path) -> Callable:
    """For ancestor sampling. Another past shifts all later amounts by a known, decaying one."""
    blocks, change = model.blocks, response(parameters, model.blocks)
    own, entry = amounts(change, path), model.switching(parameters).entry(blocks)
    log_kept = jnp.cumsum(jnp.log(jnp.where(blocks.opens[:, None], 1, change.kept)), axis=0)

    def of(particle: Particle, step: Array) -> Scalar:
        reached = (jnp.arange(len(own)) >= step) & (blocks.record == blocks.record[step])
        remaining = change.kept[step] * jnp.exp(jnp.minimum(log_kept - log_kept[step], 0))
        shifted = own + remaining * (particle.amounts - own[step - 1])
        terms = log_assay(blocks.samples, shifted.sum(axis=-1), parameters)
        first = jnp.where(particle.on, entry[step, 1], entry[step, 0])
        total = jnp.where(reached, terms, 0).sum() + signals.log_bernoulli(path.on[step, 0], first)
        shock = path.noise[step, 0] - signals.MEMORY * particle.noise
        return total - jnp.where(blocks.opens[step] | ~blocks.minutes[step, 0], 0, shock**2 / 2)

    return of


def bootstrap(model: Model, parameters: Parameters) -> tuple[StateSpaceModel, Any]:
    """The paper's filter and its inputs. A move is a block of the path, drawn from the prior."""
    blocks, switching = model.blocks, model.switching(parameters)
    change, width = response(parameters, blocks), blocks.minutes.shape[1]

    def propose(particle: Particle, uniforms: Array, given: tuple) -> Path:
        block, _, own, entry = given
        first = jnp.where(particle.on, entry[1], entry[0])
        shocks = ndtri(uniforms[width:] + jnp.finfo(uniforms.dtype).eps / 2)
        return Path(
            signals.switch(uniforms[:width], first, own, block.minutes),
            signals.drift(particle.noise * ~block.opens, shocks),
        )

    def advance(particle: Particle, path: Path, given: tuple) -> tuple[Particle, Scalar]:
        block, own, *_ = given
        now = own.kept * particle.amounts + own.gain(path)
        moved = Particle(now, path.on[-1], signals.last(path.noise, block.minutes))
        return moved, log_assay(block.samples, now.sum(), parameters)

    initial = Particle(jnp.zeros_like(change.kept[0]), jnp.array(False), jnp.zeros(()))
    inputs = blocks, change, switching, switching.entry(blocks)
    return StateSpaceModel(initial, propose, advance, 2 * width), inputs


class Menu(NamedTuple):
    """What a block's signals may be. It does not depend on the parameters.

    The on-off patterns are all those with few switches, and last a spare one that stands for the
    rest: `log_counts` is 0 for a listed pattern and minus infinity for one that the block cannot
    have. The basal noises are the present one with the signs of its shocks flipped, first by each
    row of a Hadamard matrix and then by its negative. Those form a group, so any of the noises
    would give the same menu, and it says next to nothing about the parameters.
    """

    patterns: Bool[Array, "blocks patterns width"]
    steps: Float[Array, "4 blocks patterns"]
    log_counts: Float[Array, "blocks patterns"]
    noises: Float[Array, "blocks choices width"]
    basals: Float[Array, "blocks choices width"]
    ends: Float[Array, "blocks choices"]

    def path(self, order: Order) -> Path:
        rows = jnp.arange(len(self.patterns))
        return Path(self.patterns[rows, order.pattern], self.noises[rows, order.noise])


class Order(NamedTuple):
    """A move: two places on the menu."""

    pattern: Array
    noise: Array


def _listed(width: int) -> np.ndarray:
    places = (itertools.combinations(range(1, width), n) for n in range(LISTED_SWITCHES + 1))
    flips = np.array([np.isin(np.arange(width), x) for x in itertools.chain(*places)])
    from_off = flips.cumsum(axis=1) % 2 == 1
    return np.concatenate([from_off, ~from_off])


def draw_menu(key: PRNGKeyArray, blocks: Blocks, path: Path) -> tuple[Menu, Order]:
    """A menu that holds `path`, and where."""
    spare_key, noise_key = jax.random.split(key)
    listed, rows = _listed(path.on.shape[1]), len(path.on)
    bits = 2 ** np.arange(path.on.shape[1])
    matches = listed @ bits == (path.on * bits).sum(axis=1, keepdims=True)
    restless = Switching(*jnp.full((2, rows), SPARE_SWITCHING))
    uniforms = jax.random.uniform(spare_key, path.on.shape)
    spare = jax.vmap(signals.switch, (0, None, 0, 0))(uniforms, 0.5, restless, blocks.minutes)
    spare = jnp.where(matches.any(axis=1, keepdims=True), spare, path.on)
    patterns = jnp.concatenate([jnp.tile(listed, (rows, 1, 1)), spare[:, None]], axis=1)
    kinds, later = signals.kinds_of_step(listed), blocks.minutes[:, 1:] * 1.0
    listed_steps = jnp.tensordot(later, kinds.swapaxes(0, 1), 1)
    spare_steps = signals.count_steps(spare, blocks.minutes)
    steps = jnp.concatenate([listed_steps, spare_steps[:, None]], axis=1)
    overrun = (1 - later) @ (listed[:, 1:] != listed[:, :-1]).T.astype(later.dtype) > 0
    log_spare = jnp.log(0.5) + jnp.sum(spare_steps * restless.log_steps(), axis=-1)
    is_unlisted = spare_steps[:, 1] + spare_steps[:, 2] > LISTED_SWITCHES
    log_counts = jnp.where(
        jnp.column_stack([~overrun, is_unlisted]),
        jnp.zeros(patterns.shape[:2]).at[:, -1].set(-log_spare),
        -jnp.inf,
    )
    # The first shock keeps its sign in every row.
    columns = jnp.resize(1 + jax.random.permutation(noise_key, FLIPS - 1), path.on[0, 1:].shape)
    signs = jnp.asarray(hadamard(FLIPS), path.noise.dtype)[:, jnp.append(0, columns)]
    shocks = signals.shocks_of(path.noise, jnp.zeros(rows))[:, None]
    noises = signals.drift(jnp.zeros(()), jnp.concatenate([signs, -signs]) * shocks)
    basal = noises, jax.nn.sigmoid(noises), signals.last(noises, blocks.minutes[:, None])
    place = jnp.where(matches.any(axis=1), matches.argmax(axis=1), len(listed)).astype(jnp.int32)
    return Menu(patterns, jnp.moveaxis(steps, -1, 0), log_counts, *basal), Order(place, 0 * place)


def _closeness(
    blocks: Blocks, parameters: Parameters, change: Response, pulsed: Array
) -> Float[Array, "blocks patterns"]:
    """How well the amount that each pattern adds suits the samples on both sides of the block."""
    begin, end, doubt = blocks.guide
    basal = change.basal.sum(axis=(1, 2)) / 2
    unpulsed = begin * (change.kept @ resting_shares(parameters)) + change.given.sum(1) + basal
    least = change.pulsatile[:, 0].sum(axis=1) / 3
    variance = parameters["cv"] ** 2 * (begin**2 + end**2) + doubt**2 + (basal / 4) ** 2 + least**2
    misfit = (pulsed - (end - unpulsed)[:, None]) ** 2 / jnp.maximum(variance, 1e-30)[:, None]
    return (1 + jnp.minimum(misfit, 1e4) / 10) ** -5


def guided(model: Model, parameters: Parameters, menu: Menu) -> tuple[StateSpaceModel, Any]:
    """A filter that orders from the menu, mostly what the next sample calls for, and its inputs."""
    blocks, switching = model.blocks, model.switching(parameters)
    change = response(parameters, blocks)
    listed = np.float32(1) * _listed(menu.patterns.shape[-1])
    spare = jnp.sum(menu.patterns[:, -1, :, None] * change.pulsatile, axis=1, keepdims=True)
    # Minute by minute, since a product of matrices would be a library call.
    added = (change.pulsatile[:, i, :, None] * on for i, on in enumerate(listed.T))
    pulsed = jnp.concatenate([unfused(sum(added)).swapaxes(1, 2), spare], axis=1)
    basal = change.given[:, None] + menu.basals @ change.basal
    log_steps = zip(menu.steps, switching.log_steps().T, strict=True)
    within = unfused(jnp.exp(sum((x * y[:, None] for x, y in log_steps), menu.log_counts)))
    closeness = unfused(_closeness(blocks, parameters, change, pulsed.sum(axis=-1)))
    entry = switching.entry(blocks)[..., None]
    prior = jnp.where(menu.patterns[:, None, :, 0], entry, 1 - entry) * within[:, None]
    # A pattern is proposed with its prior times `unguided + guidance * closeness`.
    total, suited = (x @ jnp.ones(x.shape[-1]) for x in (prior, prior * closeness[:, None]))
    unguided, guidance = UNGUIDED_SHARE / total, (1 - UNGUIDED_SHARE) / jnp.maximum(suited, 1e-35)
    cumulative = cumulate(prior * (unguided[..., None] + guidance[..., None] * closeness[:, None]))

    def propose(particle: Particle, uniforms: Array, given: dict) -> Order:
        row, rest = jnp.divmod(uniforms[0] * FLIPS, 1)
        is_negated = rest > jax.nn.sigmoid(2 * given["pull"] * particle.noise)
        pattern = particle_filter.search(given["cumulative"], uniforms[1], particle.on * 1)
        return Order(pattern, row.astype(jnp.int32) + FLIPS * is_negated)

    def advance(particle: Particle, order: Order, given: dict) -> tuple[Particle, Scalar]:
        gain = given["pulsed"][order.pattern] + given["basal"][order.noise]
        now, near, (before, was_on) = unfused(
            (
                given["kept"] * particle.amounts + gain,
                given["closeness"][order.pattern],
                (particle.noise, particle.on),
            )
        )
        unguided, guidance = (jnp.where(was_on, *given[x][::-1]) for x in ("unguided", "guidance"))
        # The first shock's density, over both of its signs.
        log_ratio = jnp.log(jnp.cosh(given["pull"] * before) / (unguided + guidance * near))
        log_ratio -= (given["memory"] * before) ** 2 / 2
        moved = Particle(now, given["ends_on"][order.pattern], given["ends"][order.noise])
        return moved, log_ratio + log_assay(given["samples"], now.sum(), parameters)

    memory = signals.MEMORY * (blocks.minutes[:, 0] & ~blocks.opens)
    inputs = {
        "cumulative": cumulative / cumulative[..., -1:],
        "memory": memory,
        "pull": memory * menu.noises[:, 0, 0],
        "ends": menu.ends,
        "unguided": unguided,
        "guidance": guidance,
        "closeness": closeness,
        "pulsed": pulsed,
        "basal": basal,
        "kept": change.kept,
        "ends_on": menu.patterns[..., -1],
        "samples": blocks.samples,
    }
    initial = Particle(jnp.zeros_like(change.kept[0]), jnp.array(False), jnp.zeros(()))
    return StateSpaceModel(initial, propose, advance, 2), inputs
