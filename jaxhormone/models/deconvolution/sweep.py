"""One sweep over a single series: four kernels, each exact for the model's joint density."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxhormone.core.mapping import one_kernel
from jaxhormone.models.deconvolution import extras, jumping, moves, stretch_jumps
from jaxhormone.models.deconvolution.jumping import Jumper
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.models.deconvolution.tuning import Lesson, Tuning
from jaxhormone.samplers import birth_death, jumps
from jaxhormone.samplers.birth_death import Configuration
from jaxhormone.samplers.tiles import Tiled

MIX = ((jumps.birth_or_death, 0.5), (jumps.split_or_merge, 0.18), (jumps.shift, 0.87))
FULL_RECORD = 160
"""In samples."""


def _mix(model: Model) -> jumping.Mix:
    """A population waits for its members' counts, and a short record has few pulses to shift."""
    *rest, (shift, share) = MIX
    length = min(len(model.samples.times) / FULL_RECORD, 1)
    return (*rest, (shift, share * length)) if model.pooled else MIX


@one_kernel
def _settle(key: PRNGKeyArray, jumper: Jumper, end: Configuration, placing: Array) -> State:
    """The steps that need no surrogate."""
    model = jumper.model
    target, blocks = moves.Conditional(model), moves.blocks(model.priors.locations.priors)
    keys = iter(jax.random.split(key, 4 + len(blocks)))
    state = jumper.finish(next(keys), end)
    state, signal = extras.hop(next(keys), model, state, end.signal, jumper.proposals)
    moved = moves.move_on_lattice(
        next(keys), target, state, moves.MASS_PARAMETERS, model.log_prior_coefficients
    )
    for names in blocks:
        moved = moves.move_on_lattice(next(keys), target, moved, names, model.log_prior_locations)
    moved = extras.move(next(keys), target, moved, signal)
    return moves.hold(jumper.start, moved, placing, ["interval", "irregularity"])


def sweep(
    key: PRNGKeyArray,
    model: Model,
    state: State,
    tuning: Tuning,
    count_bias: Float[Array, " terms"],
    placing: Bool[Array, ""],
) -> tuple[State, tuple[Lesson, Bool[Array, ""]]]:
    """The target is the posterior times exp(count_bias[count]). Also says if slots ran out.

    While `placing`, only the pulses, the parameters of their times and the coefficients move.
    """
    model = extras.while_placing(model.in_order() if model.stretches else model, placing)
    target, keys = moves.Conditional(model), jax.random.split(key, 4)
    freedom = jnp.where(placing, 0, 1).astype(state.coefficients.dtype)
    state, stand_in, transport_rates = moves.transport_parameters(
        keys[0],
        target,
        state,
        tuning,
        freedom,
        moves.transported(model),
        partial(tuning.prior_factors, model),
        partial(moves.follow_kinetics, model, state),
    )
    root = stand_in.covariance_root()
    state, hmc_rate = moves.move_coefficients(
        keys[1], target, state, tuning, freedom, stand_in, root
    )

    jumper = Jumper.of(model, state, tuning)
    jumper = jumper._replace(log_weights=jumper.log_weights + count_bias)
    if model.pooled:
        # Among a few large pulses, a small one needs a wider spread.
        jumper = jumper.summing("mass_spread")
    if model.stretches and isinstance(basis := stand_in.basis, Tiled):
        signal = state.coefficients @ basis
        prior = tuning.prior_factors(model, state)
        end, infos = stretch_jumps.jump(keys[2], jumper, prior, model.stretches, signal, MIX)
        is_full = jumping.is_full(infos) | basis.is_short
    else:
        start = birth_death.start_process(state.pulses, state.coefficients, stand_in, root)
        (process,), infos = jumping.jump(
            keys[2], [jumper], [start], jumper.log_density, jumper.propose, _mix(model)
        )
        end, is_full = process.configuration, jumping.is_full(infos)
    state = _settle(keys[3], jumper, end, placing)
    return state, (jumper.lesson((transport_rates, hmc_rate), infos, end.signal), is_full)
