"""Reversible jumps for a point process that is seen through a sum of responses.

The signal is a sum of fixed terms and of one response per point, each with a coefficient. A jump
proposes new times only. All coefficients are then refitted through the Gaussian surrogate, so a
jump is accepted about as often as if they had been integrated out. Shapes and work are fixed.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float, Int, Scalar

from jaxhormone.core.locations import Points, gaps
from jaxhormone.samplers.jumps import UNIFORMS, Jump, Proposal, Tuning
from jaxhormone.samplers.metropolis import accept
from jaxhormone.samplers.surrogate import Gaussian, Regression, Surrogate

SPARE_SLOTS = 2
"""A proposal is built in free slots. With fewer than these, some jump cannot be made."""


class Target(NamedTuple):
    """`logdensity_fn` takes the points, the coefficients (fixed terms first) and their signal.

    `likelihood` and `prior` are the surrogate's factors. All slots must share one prior factor.
    """

    response_fn: Callable[[Float[Array, " width"]], Float[Array, "width samples"]]
    logdensity_fn: Callable[[Points, Float[Array, " terms"], Float[Array, " samples"]], Scalar]
    likelihood: Gaussian
    prior: Gaussian


class BirthDeathState(NamedTuple):
    """Points stay sorted, but their terms stay put: `terms[i]` is the term of the i-th point."""

    points: Points
    terms: Int[Array, " slots"]
    basis: Float[Array, "terms samples"]
    regression: Regression
    logdensity: Scalar

    @property
    def coefficients(self) -> Float[Array, " terms"]:
        return _in_order(self.regression.coefficients, self.terms)


class BirthDeathInfo(NamedTuple):
    """`is_full` says that a jump was refused for want of slots, which truncates the target."""

    acceptance_rate: Float[Array, " moves"]
    site: Float[Array, " moves"]
    is_full: Bool[Array, " moves"]


def _in_order(coefficients: Array, terms: Array) -> Array:
    return jnp.concatenate([coefficients[: -terms.shape[0]], coefficients[terms]])


def init(
    points: Points,
    coefficients: Float[Array, " terms"],
    surrogate: Surrogate,
    covariance_root: Float[Array, "terms terms"],
    target: Target,
) -> BirthDeathState:
    size = coefficients.shape[0]
    fixed = size - points.times.shape[0]
    root = covariance_root * (jnp.arange(size) < fixed + points.count)
    return BirthDeathState(
        points,
        jnp.arange(fixed, size, dtype=jnp.int32),
        surrogate.basis,
        Regression(coefficients, surrogate.whitened_mean @ root, root.T @ root),
        target.logdensity_fn(points, coefficients, coefficients @ surrogate.basis),
    )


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
    times = jnp.where(is_new, new_times, points.times[source])
    return Points(times, points.count + jump.added - jump.removed), terms[source]


def _refit(
    state: BirthDeathState, basis: Array, curves: Array, jump: Jump, scores: Array, target: Target
) -> tuple[Regression, Scalar]:
    """Remove terms last to first and add them first to last, so that the reverse jump retraces it.

    The j-th new point inherits the score of the j-th old one. A score with no such partner is
    drawn from, or given back to, a standard normal.
    """

    def precision_times(vector: Array) -> Array:
        signal = vector @ basis
        return basis @ (signal * target.likelihood.precision) + target.prior.precision * vector

    regression, log_ratio = state.regression, jnp.zeros_like(state.logdensity)
    passed = {}
    for j in reversed(range(curves.shape[0])):
        term, is_removed = state.terms[jump.position + j], j < jump.removed
        regression, score, log_jacobian = regression.remove(term, is_removed)
        passed[j] = jnp.where(is_removed, score, scores[j])
        log_ratio += log_jacobian
    for j, curve in enumerate(curves):
        term, is_added = state.terms[-1 - j], j < jump.added
        overlaps = basis @ (curve * target.likelihood.precision)
        own = Gaussian(
            overlaps[term] + target.prior.precision[-1],
            jnp.sum(curve * target.likelihood.shift) + target.prior.shift[-1],
        )
        regression, log_jacobian = regression.add(
            term, is_added, passed[j], overlaps, own, precision_times
        )
        log_normal = -0.5 * (passed[j] ** 2 + math.log(2 * math.pi))
        unpartnered = (j < jump.removed).astype(log_normal.dtype) - is_added
        log_ratio += log_jacobian + unpartnered * log_normal
    return regression, log_ratio


def build_kernel(
    proposal: Proposal, moves: int
) -> Callable[[Array, BirthDeathState, Target, Tuning], tuple[BirthDeathState, BirthDeathInfo]]:
    """A kernel that makes `moves` jumps of one kind."""

    def kernel(
        key: Array, state: BirthDeathState, target: Target, tuning: Tuning
    ) -> tuple[BirthDeathState, BirthDeathInfo]:
        def move(state: BirthDeathState, noise: Array) -> tuple[BirthDeathState, BirthDeathInfo]:
            jump = proposal(noise[:UNIFORMS], state.points, tuning)
            curves, basis = target.response_fn(jnp.clip(jump.times, *tuning.window)), state.basis
            for j, curve in enumerate(curves):
                # A free term's row is only multiplied by zero, so a rejection need not restore it.
                basis = basis.at[state.terms[-1 - j]].set(curve)
            regression, log_ratio = _refit(state, basis, curves, jump, noise[-SPARE_SLOTS:], target)
            points, terms = _splice(state.points, state.terms, jump)
            logdensity = target.logdensity_fn(
                points, _in_order(regression.coefficients, terms), regression.coefficients @ basis
            )
            is_full = points.count > terms.shape[0] - SPARE_SLOTS
            is_valid = jnp.all(gaps(points, tuning.window) > 0) & ~is_full
            log_ratio += logdensity - state.logdensity + jump.log_ratio
            (points, terms, regression, logdensity), rate = accept(
                noise[UNIFORMS],
                jnp.where(is_valid, log_ratio, -jnp.inf),
                (points, terms, regression, logdensity),
                (state.points, state.terms, state.regression, state.logdensity),
            )
            state = BirthDeathState(points, terms, basis, regression, logdensity)
            return state, BirthDeathInfo(rate, jump.site, is_full)

        dtype, width = state.logdensity.dtype, UNIFORMS + 1 + SPARE_SLOTS
        uniforms = jax.random.uniform(key, (moves, width), dtype, jnp.finfo(dtype).eps)
        scores = ndtri(uniforms[:, -SPARE_SLOTS:])
        noise = jnp.concatenate([uniforms[:, :-SPARE_SLOTS], scores], axis=1)
        return jax.lax.scan(move, state, noise)

    return kernel
