"""Reversible jumps for point processes that are each seen through a sum of responses.

The signal is a sum of fixed terms and of one response per point, each with a coefficient. A jump
proposes new times only. All coefficients are then refitted through the Gaussian surrogate, so a
jump is accepted about as often as if they had been integrated out. Shapes are fixed.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float, Int, Scalar

from jaxhormone.core.indexing import take
from jaxhormone.core.locations import Points, Window, gaps
from jaxhormone.core.mapping import repeat
from jaxhormone.samplers.jumps import UNIFORMS, Jump
from jaxhormone.samplers.metropolis import accept
from jaxhormone.samplers.surrogate import Gaussian, Regression, Surrogate
from jaxhormone.samplers.tiles import Tiled

SPARE_SLOTS = 2
"""A proposal is built in free slots. With fewer than these, some jump cannot be made."""


class Process(NamedTuple):
    """`likelihood` has the surrogate's factors on the samples. `prior_fn` gives points' own."""

    response_fn: Callable[[Float[Array, " width"]], Float[Array, "width samples"]]
    window: Window
    likelihood: Gaussian
    prior_fn: Callable[[Float[Array, " width"]], Gaussian]


class Configuration(NamedTuple):
    """What a density sees of one process. The coefficients start with the fixed terms."""

    points: Points
    coefficients: Float[Array, " terms"]
    signal: Float[Array, " samples"]


class ProcessState(NamedTuple):
    """Points stay sorted, but their terms stay put: `terms[i]` is the term of the i-th point.

    `precision` is the surrogate's. In it and in `basis`, what belongs to a free term is stale.
    """

    points: Points
    terms: Int[Array, " slots"]
    basis: Float[Array, "terms samples"]
    regression: Regression
    precision: Float[Array, "terms terms"]

    @property
    def configuration(self) -> Configuration:
        coefficients = self.regression.coefficients
        fixed, masses = coefficients[: -self.terms.shape[0]], take(coefficients, self.terms)
        return Configuration(self.points, jnp.append(fixed, masses), coefficients @ self.basis)


class BirthDeathState(NamedTuple):
    processes: tuple[ProcessState, ...]
    logdensity: Scalar


class Target(NamedTuple):
    """`logdensity_fn` takes each process's `Configuration`.

    `proposal` takes a row of uniforms for each process, then each one's points.
    """

    processes: Sequence[Process]
    logdensity_fn: Callable[..., Scalar]
    proposal: Callable[..., Sequence[Jump]]


class BirthDeathInfo(NamedTuple):
    """`is_full` says that slots ran out: a jump was refused only for that, or began without."""

    acceptance_rate: Float[Array, " moves"]
    site: Float[Array, " moves"]
    is_full: Bool[Array, " moves"]


def start_process(
    points: Points,
    coefficients: Float[Array, " terms"],
    surrogate: Surrogate,
    covariance_root: Float[Array, "terms terms"],
) -> ProcessState:
    assert not isinstance(surrogate.basis, Tiled)
    size = coefficients.shape[0]
    fixed = size - points.times.shape[0]
    root = covariance_root * (jnp.arange(size) < fixed + points.count)
    return ProcessState(
        points,
        jnp.arange(fixed, size, dtype=jnp.int32),
        surrogate.basis,
        Regression(coefficients, surrogate.whitened_mean @ root, surrogate.square(root)),
        surrogate.square(surrogate.factor),
    )


def init(
    processes: Sequence[ProcessState], logdensity_fn: Callable[..., Scalar]
) -> BirthDeathState:
    return BirthDeathState(tuple(processes), logdensity_fn(*(x.configuration for x in processes)))


def _splice(points: Points, terms: Array, jump: Jump) -> tuple[Points, Array]:
    """New points take the terms of the last slots, and removed ones leave theirs there."""
    slots = terms.shape[0]
    index = jnp.arange(slots, dtype=jnp.int32)
    offset = index - jump.position
    is_new = (offset >= 0) & (offset < jump.added)
    source = jnp.where(offset < 0, index, index - jump.added + jump.removed)
    source = jnp.where(is_new, slots - 1 - offset, source)
    source = jnp.where(index >= slots - jump.removed, jump.position + slots - 1 - index, source)
    new_times = jnp.where(offset == 0, jump.times[0], jump.times[-1])
    times = jnp.where(is_new, new_times, take(points.times, source))
    return Points(times, points.count + jump.added - jump.removed), terms[source]


def _refit(
    state: ProcessState, jump: Jump, scores: Array, process: Process
) -> tuple[ProcessState, Scalar]:
    """Remove terms last to first and add them first to last, so that the reverse jump retraces it.

    The j-th new point inherits the score of the j-th old one. A score with no such partner is
    drawn from, or given back to, a standard normal.
    """
    width, times = len(jump.times), jnp.clip(jump.times, *process.window)
    index = jnp.arange(width)

    def remove(step: Array, enabled: Array, carry: tuple) -> tuple:
        (regression, scores, log_ratio), j = carry, jump.removed - 1 - step
        regression, score, log_jacobian = regression.remove(state.terms[jump.position + j], enabled)
        return regression, jnp.where(index == j, score, scores), log_ratio + log_jacobian

    start = state.regression, scores[:width], jnp.zeros_like(jump.log_ratio)
    regression, scores, log_ratio = repeat(remove, jump.removed, width, start)

    def add(j: Array, enabled: Array, carry: tuple) -> tuple:
        basis, regression, precision, log_ratio = carry
        term, curve = state.terms[len(state.terms) - 1 - j], process.response_fn(times[j][None])[0]
        basis = basis.at[term].set(curve)
        overlaps = basis @ (curve * process.likelihood.precision)
        prior = process.prior_fn(times[j][None])
        own = Gaussian(
            overlaps[term] + prior.precision[0],
            jnp.sum(curve * process.likelihood.shift) + prior.shift[0],
        )
        regression, log_jacobian = regression.add(
            term, enabled, scores[j], overlaps, own, precision
        )
        is_own = jnp.arange(len(overlaps)) == term
        row = jnp.where(is_own, own.precision, overlaps)
        precision = jnp.where(is_own[:, None], row, jnp.where(is_own, row[:, None], precision))
        return basis, regression, precision, log_ratio + log_jacobian

    removed = state.basis, regression, state.precision, log_ratio
    basis, regression, precision, log_ratio = repeat(add, jump.added, width, removed)
    unpartnered = (index < jump.removed).astype(scores.dtype) - (index < jump.added)
    log_ratio -= 0.5 * jnp.sum(unpartnered * (scores**2 + math.log(2 * math.pi)))
    return state._replace(basis=basis, regression=regression, precision=precision), log_ratio


def _propose(
    state: ProcessState, jump: Jump, scores: Array, process: Process
) -> tuple[ProcessState, Scalar]:
    """The state after the jump, and the log ratio but for the densities."""
    refitted, log_ratio = _refit(state, jump, scores, process)
    points, terms = _splice(state.points, state.terms, jump)
    is_valid = jnp.all(gaps(points, process.window) > 0)
    log_ratio = jnp.where(is_valid, log_ratio + jump.log_ratio, -jnp.inf)
    return refitted._replace(points=points, terms=terms), log_ratio


def _noise(key: Array, state: BirthDeathState, moves: int) -> Float[Array, "moves processes _"]:
    """A jump's uniforms, one more to accept it by, and a normal score for each new point."""
    dtype, width = state.logdensity.dtype, UNIFORMS + 1 + SPARE_SLOTS
    shape = (moves, len(state.processes), width)
    uniforms = jax.random.uniform(key, shape, dtype, jnp.finfo(dtype).eps)
    return jnp.concatenate([uniforms[..., :-SPARE_SLOTS], ndtri(uniforms[..., -SPARE_SLOTS:])], -1)


def _have_room(processes: Sequence[ProcessState]) -> Bool[Array, ""]:
    return jnp.stack([x.points.count <= len(x.terms) - SPARE_SLOTS for x in processes]).all()


def _move(
    target: Target, state: BirthDeathState, noise: Array, spent: Scalar | float = 0.0
) -> tuple[BirthDeathState, BirthDeathInfo]:
    """`spent` is the part of the log ratio by which the move has been judged already."""
    jumps = target.proposal(noise[:, :UNIFORMS], *(x.points for x in state.processes))
    proposals = map(
        _propose, state.processes, jumps, noise[:, -SPARE_SLOTS:], target.processes, strict=True
    )
    moved, log_ratios = zip(*proposals, strict=True)
    proposed = init(moved, target.logdensity_fn)
    # A free term's row is only multiplied by zero, so a rejection need not restore it.
    kept = (
        x._replace(basis=y.basis, precision=y.precision)
        for x, y in zip(state.processes, moved, strict=True)
    )
    log_ratio = proposed.logdensity - state.logdensity + sum(log_ratios) - spent
    uniform, fits = noise[0, UNIFORMS], _have_room(moved)
    current = state._replace(processes=tuple(kept))
    is_crowded = ~_have_room(state.processes)
    state, rate = accept(jnp.where(fits, uniform, 1), log_ratio, proposed, current)
    return state, BirthDeathInfo(rate, jumps[0].site, is_crowded | (~fits & (uniform < rate)))


def kernel(
    key: Array, state: BirthDeathState, target: Target, moves: int
) -> tuple[BirthDeathState, BirthDeathInfo]:
    """Make `moves` moves of one kind, each a jump in every process, judged together."""
    return jax.lax.scan(partial(_move, target), state, _noise(key, state, moves))


def corrected_kernel(
    key: Array,
    state: BirthDeathState,
    target: Target,
    moves: int,
    remainder_fn: Callable[..., Scalar],
) -> tuple[BirthDeathState, BirthDeathInfo]:
    """The same for a log density that is the target's plus a costly `remainder_fn`.

    A run of moves of one kind is reversible, so the remainder can judge it as one proposal.
    """
    moves_key, accept_key = jax.random.split(key)
    moved, info = kernel(moves_key, state, target, moves)
    before, after = (remainder_fn(*(x.configuration for x in y.processes)) for y in (state, moved))
    uniform = jax.random.uniform(accept_key, (), before.dtype)
    return accept(uniform, after - before, moved, state)[0], info


def delayed_kernel(
    key: Array,
    state: BirthDeathState,
    target: Target,
    moves: int,
    screen_fn: Callable[[Configuration, Array], Scalar],
) -> tuple[BirthDeathState, BirthDeathInfo]:
    """The same for several processes, with delayed acceptance, which spares most of the work.

    A move must first pass on `screen_fn`, a rough log density of the first process and of the
    number of points in all. The info's acceptance rates are those of this first stage.
    """
    noises = _noise(key, state, moves)

    def until_one_passes(carry: tuple) -> tuple:
        tried, state, infos = carry
        first, points = state.processes[0], [x.points for x in state.processes]
        count = sum((x.count for x in points[1:]), points[0].count)
        current = screen_fn(first.configuration, count)

        def screen(carry: tuple) -> tuple:
            tried, _, basis, infos = carry
            noise = noises[tried]
            jump, *others = target.proposal(noise[:, :UNIFORMS], *points)
            change = sum(x.added - x.removed for x in (jump, *others))
            moved, log_ratio = _propose(
                first._replace(basis=basis), jump, noise[0, -SPARE_SLOTS:], target.processes[0]
            )
            log_ratio += screen_fn(moved.configuration, count + change) - current
            passed, rate = accept(noise[1, UNIFORMS], log_ratio, log_ratio, -jnp.inf)
            info = BirthDeathInfo(rate, jump.site, ~_have_room(state.processes))
            infos = jax.tree.map(lambda all_, one: all_.at[tried].set(one), infos, info)
            return tried + 1, passed, moved.basis, infos

        start = tried, jnp.full_like(current, -jnp.inf), first.basis, infos
        tried, passed, _, infos = jax.lax.while_loop(
            lambda carry: (carry[0] < moves) & (carry[1] == -jnp.inf), screen, start
        )

        def finish() -> tuple[BirthDeathState, Array]:
            moved, info = _move(target, state, noises[tried - 1], passed)
            return moved, infos.is_full.at[tried - 1].set(info.is_full)

        state, is_full = jax.lax.cond(passed > -jnp.inf, finish, lambda: (state, infos.is_full))
        return tried, state, infos._replace(is_full=is_full)

    zeros = jnp.zeros(moves, noises.dtype)
    start = jnp.int32(0), state, BirthDeathInfo(zeros, zeros, zeros > 0)
    return jax.lax.while_loop(lambda carry: carry[0] < moves, until_one_passes, start)[1:]
