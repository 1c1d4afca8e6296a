"""Proposals for a point process whose points follow those of another, after a lag."""

import math

import jax.numpy as jnp
from jax.scipy.special import logit
from jax.scipy.stats import logistic
from jaxtyping import Array, Float, Scalar

from jaxhormone.core.locations import Points
from jaxhormone.samplers.jumps import Jump, Tuning, pick

LOGISTIC_SCALE = 0.55
"""Of a logistic distribution with an SD of one. Proposed lags have that shape."""
REMOVALS = 0.4
"""How often `toggle` removes a follower rather than redraws its time."""


def echo(
    uniforms: Float[Array, " 4"],
    jump: Jump,
    leader: Points,
    follower: Points,
    lag: Scalar,
    lag_sd: Scalar,
    absence: Scalar | float = 0.0,
) -> Jump:
    """The follower's side of `jump`. It starts at the point nearest to where the lag leads.

    A point that replaces another keeps that one's lag. The lag of a further point is drawn from,
    or given back to, a logistic distribution. With the chance of `absence`, nothing changes.
    """
    index = jnp.arange(jump.times.shape[0], dtype=jnp.int32)
    is_removed, is_added, scale = index < jump.removed, index < jump.added, LOGISTIC_SCALE * lag_sd
    old_leads = leader.times[jump.position + index]
    nearest = follower.nearest(old_leads[:1] + lag)[0]
    old_lags = follower.times[nearest + index] - old_leads
    new_lags = jnp.where(is_removed, old_lags, lag + scale * logit(uniforms[index]))
    times = jump.times + new_lags
    earlier = jnp.sum(follower.active & (follower.times < times[0]))
    position = jnp.where(jump.removed > 0, nearest, earlier)
    unpartnered = is_removed.astype(times.dtype) - is_added
    log_ratio = jnp.sum(
        jnp.where(unpartnered == 0, 0, unpartnered * logistic.logpdf(new_lags, lag, scale))
    )

    # The reverse jump must find the first new point nearer than those on either side of it.
    following, aim = position + jump.removed, jump.times[0] + lag
    after = jnp.where(following < follower.count, follower.times[following], jnp.inf)
    after = jnp.where(jump.added > 1, times[-1], after)
    before = jnp.where(position > 0, follower.times[position - 1], -jnp.inf)
    is_found = ((before + times[0]) / 2 < aim) & (aim <= (times[0] + after) / 2)
    exists = following <= follower.count
    possible = exists & (is_found | (jump.added == 0))
    echoes = uniforms[-1] >= absence
    return Jump(
        position,
        jump.removed * exists * echoes,
        jump.added * exists * echoes,
        times,
        jnp.where(echoes, jnp.where(possible, log_ratio, -jnp.inf), 0),
        times[0],
    )


def orphaned(tuning: Tuning, leader: Points, lag: Scalar, lag_sd: Scalar) -> Tuning:
    """Aim births and deaths away from where the lags lead, which is `toggle`'s ground."""
    aims = leader.times[:, None] + lag
    is_near = leader.active[:, None] & (jnp.abs(tuning.middles[None] - aims) < 2.5 * lag_sd)
    return tuning.aimed(tuning.birth_weights * jnp.where(is_near.any(axis=0), 0.02, 1))


def toggle(
    uniforms: Float[Array, " 4"], leader: Points, follower: Points, lag: Scalar, lag_sd: Scalar
) -> Jump:
    """Add a follower where a leader's lag leads, or remove or redraw the one within four SDs.

    Where there are several, nothing happens, as no addition could undo a removal.
    """
    aim, scale = leader.times[pick(uniforms[0], leader.count)] + lag, LOGISTIC_SCALE * lag_sd
    near = jnp.sum(follower.active & (jnp.abs(follower.times - aim) < 4 * lag_sd))
    position = jnp.sum(follower.active & (follower.times <= aim - 4 * lag_sd), dtype=jnp.int32)
    old, new = follower.times[position], aim + scale * logit(uniforms[1])
    removes, adds = near > 0, (near == 0) | (uniforms[2] > REMOVALS)
    possible = (near < 2) & (leader.count > 0) & (~adds | (jnp.abs(new - aim) < 4 * lag_sd))
    log_old, log_new = logistic.logpdf(jnp.stack([old, new]), aim, scale) - math.log(REMOVALS)
    log_ratio = jnp.where(removes, log_old, 0) - jnp.where(adds, log_new, 0)
    counts = removes.astype(jnp.int32), adds.astype(jnp.int32)
    return Jump(position, *counts, new[None], jnp.where(possible, log_ratio, -jnp.inf), aim)
