"""Jumps in a long record, one stretch after another, so that a jump's cost does not grow with it.

A stretch's jumps see only the samples around it. Each run of them is then accepted or rejected as
a whole, on what it did to the later samples, which makes it exact (Liu's surrogate transitions).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxhormone.core.locations import Points, Window
from jaxhormone.core.mapping import first_rows, one_kernel
from jaxhormone.models.deconvolution import jumping
from jaxhormone.models.deconvolution.jumping import Jumper, Mix
from jaxhormone.models.deconvolution.model import Model, State, Stretches
from jaxhormone.models.deconvolution.tuning import TARGET_RATES
from jaxhormone.samplers import birth_death, jumps, surrogate
from jaxhormone.samplers.birth_death import BirthDeathInfo, Configuration, Process
from jaxhormone.samplers.surrogate import Gaussian

LEAD, LAG = 1 / 12, 1 / 4
"""The samples that a stretch sees before and after its own, as shares of those."""
INITIAL = 1
"""The one fixed term that a stretch refits. The whole record knows the others far better."""


class _Stretch(NamedTuple):
    """The pulses in `window`: `held` of them, from the slot `first` on, when it was cut out.

    It sees `size` samples from the index `start` on.
    """

    window: Window
    first: Int[Array, ""]
    held: Int[Array, ""]
    start: Int[Array, ""]
    size: int

    @classmethod
    def of(cls, model: Model, state: State, pulses: Points, begin: Array, own: int) -> _Stretch:
        """Around `own` samples from the index `begin` on, which may lie outside the record."""
        times, reach = model.samples.times, model.reach(state)
        size = min(round(own * (1 + LEAD + LAG)), len(times))
        start = jnp.clip(begin - round(own * LEAD), 0, len(times) - size)
        opens, closes = times[jnp.clip(jnp.stack([begin, begin + own]), 0, len(times) - 1)]
        # Its bursts must lie wholly within the samples that it sees, unless there are no others.
        opens = jnp.where(start > 0, jnp.maximum(opens, times[start] + reach), opens)
        last = times[start + size - 1]
        closes = jnp.where(last < times[-1], jnp.minimum(closes, last - reach), closes)
        window = Window(
            jnp.where(begin <= 0, model.window.start, opens),
            jnp.where(closes >= times[-1], model.window.end, closes),
        )
        first, end = (jnp.sum(pulses.active & (pulses.times < x), dtype=jnp.int32) for x in window)
        return cls(window, first, end - first, start, size)

    def seen(self, values: Float[Array, "*rows samples"]) -> Float[Array, "*rows size"]:
        return jax.lax.dynamic_slice_in_dim(values, self.start, self.size, -1)

    def cut(self, values: Float[Array, " total"], slots: int) -> Float[Array, " slots"]:
        """Its pulses' own, of values for each slot of the whole record."""
        own = jax.lax.dynamic_slice_in_dim(jnp.pad(values, (0, slots)), self.first, slots)
        return jnp.where(jnp.arange(slots) < self.held, own, 0)

    def paste(self, values: Float[Array, " total"], own: Array, count: Array) -> Array:
        """With the first `count` of `own` in place of those that it `held`."""
        total, padded = len(values), jnp.pad(values, (0, len(values)))
        later = jax.lax.dynamic_slice_in_dim(padded, self.first + self.held, total)
        pasted = jax.lax.dynamic_update_slice_in_dim(padded, own, self.first, 0)
        return jax.lax.dynamic_update_slice_in_dim(pasted, later, self.first + count, 0)[:total]

    def located(self, whole: Points, own: Points) -> Points:
        return Points(self.paste(whole.times, *own), whole.count - self.held + own.count)

    def proposals(self, whole: jumps.Tuning) -> jumps.Tuning:
        own = whole._replace(window=self.window, birth_weights=whole.birth_weights[: self.size])
        return own.aimed(whole.birth_weights[whole.bin(own.middles)])


def _log_later(jumper: Jumper, stretch: _Stretch, reached: Array, signal_fn: Callable) -> Scalar:
    """The log likelihood of the `reached` samples after the stretch's, a block at a time."""
    model, size = jumper.model, stretch.size

    def add(number: Array, total: Scalar) -> Scalar:
        begin = stretch.start + size * (number + 1)
        block = stretch._replace(start=jnp.minimum(begin, len(model.samples.times) - size))
        samples = jax.tree.map(block.seen, model.samples)
        is_new = block.start + jnp.arange(size) >= begin
        own = model._replace(samples=samples._replace(present=samples.present & is_new))
        return total + own.log_likelihood(jumper.start.parameters, signal_fn(block.seen))

    return jax.lax.fori_loop(0, -(-reached // size), add, jnp.zeros_like(model.samples.times[0]))


def _jump_within(
    key: PRNGKeyArray,
    jumper: Jumper,
    initial_prior: Gaussian,
    stretch: _Stretch,
    whole: Configuration,
    slots: int,
    mix: Mix,
) -> tuple[Configuration, list[BirthDeathInfo]]:
    model, state, process = jumper.model, jumper.start, jumper.process
    samples = jax.tree.map(stretch.seen, model.samples)
    fixed, masses = jnp.split(whole.coefficients, [state.fixed_terms])
    points = Points(stretch.cut(whole.points.times, slots), stretch.held)
    coefficients = jnp.append(fixed[INITIAL], stretch.cut(masses, slots))

    def response_fn(pulse_times: Array) -> Array:
        return model.responses(state, pulse_times, samples.times)

    # With no samples of its own, the initial level stays as it is.
    initial = model.decays(state, model.samples.times)[-1] * (stretch.start == 0)
    basis = first_rows(response_fn, *points, stretch.seen(initial)[None])
    rest = stretch.seen(whole.signal) - coefficients @ basis
    precision, shift = map(stretch.seen, process.likelihood)
    likelihood = Gaussian(precision, shift - precision * rest)
    prior = jax.tree.map(jnp.append, initial_prior, process.prior_fn(points.times))
    stand_in = surrogate.build(basis, jnp.append(True, points.active), likelihood, prior)
    start = birth_death.start_process(points, coefficients, stand_in, stand_in.covariance_root())

    is_later = jnp.arange(len(initial)) >= stretch.start + stretch.size
    decays = model.decays(state, jnp.maximum(model.samples.times - samples.times[-1], 0))
    # Further on, what is left of a pulse is lost in rounding.
    reached = jnp.sum(is_later & (decays.max(axis=0) > jnp.finfo(decays.dtype).eps / 1000))
    tails = jnp.concatenate([initial[None], decays])

    def multiples(at: Configuration) -> Float[Array, " tails"]:
        left = model.remains(state, at.points.times, samples.times[-1])
        return jnp.append(at.coefficients[0], left @ at.coefficients[1:])

    first_multiples = multiples(start.configuration)

    def log_beyond(at: Configuration) -> Scalar:
        change = multiples(at) - first_multiples
        return _log_later(
            jumper, stretch, reached, lambda seen: seen(whole.signal) + change @ seen(tails)
        )

    def with_fixed(at: Configuration, masses: Array) -> Array:
        return jnp.append(fixed.at[INITIAL].set(at.coefficients[0]), masses)

    def logdensity_fn(at: Configuration) -> Scalar:
        own = Configuration(at.points, with_fixed(at, at.coefficients[1:]), rest + at.signal)
        located = stretch.located(whole.points, at.points)
        return local.log_locations(located) + local.log_given_locations(own)

    local = jumper._replace(
        model=model._replace(samples=samples),
        process=Process(response_fn, stretch.window, likelihood, process.prior_fn),
        proposals=stretch.proposals(jumper.proposals),
    )
    (end,), infos = jumping.jump(
        key,
        [local],
        [start],
        logdensity_fn,
        local.propose,
        mix,
        partial(birth_death.corrected_kernel, remainder_fn=log_beyond),
    )
    at = end.configuration
    signal = whole.signal + is_later * ((multiples(at) - first_multiples) @ tails)
    signal = jax.lax.dynamic_update_slice_in_dim(signal, rest + at.signal, stretch.start, 0)
    coefficients = with_fixed(at, stretch.paste(masses, at.coefficients[1:], at.points.count))
    return Configuration(stretch.located(whole.points, at.points), coefficients, signal), infos


@one_kernel
def jump(
    key: PRNGKeyArray,
    jumper: Jumper,
    prior: Gaussian,
    stretches: Stretches,
    signal: Float[Array, " samples"],
    mix: Mix,
) -> tuple[Configuration, list[BirthDeathInfo]]:
    """The stretches' borders are drawn anew each time.

    `prior` has the surrogate's factors at the start, and `signal` is the start's concentration.
    """
    initial_prior = Gaussian(*(x[INITIAL] for x in prior))
    model, state, size = jumper.model, jumper.start, stretches.samples
    slots, number = stretches.slots(state), -(-len(signal) // size) + 1
    length = jnp.argmax(model.samples.times) + 1

    def visit(whole: Configuration, given: tuple) -> tuple[Configuration, list[BirthDeathInfo]]:
        key, begin, is_due = given
        stretch = _Stretch.of(model, state, whole.points, begin, size)
        is_full = stretch.held > slots - birth_death.SPARE_SLOTS
        is_full |= whole.points.count - stretch.held + slots > len(whole.points.times)
        within = partial(_jump_within, key, jumper, initial_prior, stretch, whole, slots, mix)
        idle = jax.tree.map(jnp.zeros_like, jax.eval_shape(within)[1])
        is_open = is_due & (stretch.window.length > 0) & ~is_full
        whole, (*infos, shifts) = jax.lax.cond(is_open, within, lambda: (whole, idle))
        # Where there was nothing to shift, nothing is learned about shifts.
        rates = jnp.where(is_open & (stretch.held > 0), shifts.acceptance_rate, TARGET_RATES.shift)
        return whole, [*infos, BirthDeathInfo(rates, shifts.site, shifts.is_full | is_full)]

    keys = jax.random.split(key, number + 2)
    begins = size * jnp.arange(number) - jax.random.randint(keys[0], (), 0, size)
    # A stretch that the record's end cuts short is visited that much less often.
    inside = jnp.minimum(begins + size, length) - jnp.maximum(begins, 0)
    due = jax.random.randint(keys[1], (number,), 0, size) < inside
    start = Configuration(state.pulses, state.coefficients, signal)
    end, infos = jax.lax.scan(visit, start, (keys[2:], begins, due))
    return end, jax.tree.map(jnp.ravel, infos)
