"""One series' pulses as a process for the birth-death kernel."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, Scalar

from jaxhormone.core.locations import Points
from jaxhormone.core.mapping import one_kernel
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.models.deconvolution.tuning import Lesson, Steps, Tuning, mass_factors, usual_masses
from jaxhormone.samplers import birth_death, jumps, lattice
from jaxhormone.samplers.birth_death import (
    BirthDeathInfo,
    BirthDeathState,
    Configuration,
    Process,
    ProcessState,
)

Mix = Sequence[tuple[Callable[..., jumps.Jump], float]]
"""Kinds of jump, and how many of each to make for a term: births first, and shifts last."""
Processes = tuple[ProcessState, ...]
TERMS_OF = {"irregularity": Model.log_prior_locations, "mass_spread": Model.log_prior_coefficients}
"""The parameters that jumps can sum out, and all that each enters beside its own prior."""


class Jumper(NamedTuple):
    """While pulses jump, the parameters are those of `start`, but for any that would pin the count.

    A learned interval changes inversely with the count. `log_weights` holds its log prior for each
    count, on the scale that it moves on. Others are summed over `combs`, and drawn again at the
    `finish`: the irregularity, so that a regular train can break up, and maybe the masses' spread.
    """

    model: Model
    start: State
    process: Process
    proposals: jumps.Tuning
    log_weights: Float[Array, " terms"]
    combs: Mapping[str, lattice.Comb] = {}

    @classmethod
    def of(cls, model: Model, state: State, tuning: Tuning) -> Jumper:
        process = Process(
            lambda times: model.responses(state, times, model.samples.times),
            model.window,
            tuning.likelihood_factors(model),
            lambda times: mass_factors(*usual_masses(model, state, times)),
        )
        log_weights = jnp.zeros_like(state.coefficients)
        if "interval" in state.parameters:
            intervals = _interval(model, state, jnp.arange(log_weights.shape[0]))
            log_priors = model.log_hyperprior({"interval": intervals}, ["interval"])
            log_weights = log_priors + jnp.log(intervals)
        jumper = cls(model, state, process, tuning.proposals(model), log_weights)
        # A long record knows its irregularity too well for one pulse to change it.
        is_free = "irregularity" in model.priors.locations.priors and not model.stretches
        return jumper.summing("irregularity") if is_free else jumper

    def summing(self, name: str) -> Jumper:
        """Neither the surrogate nor the rest of a larger model may depend on that parameter."""
        comb = lattice.Comb.through(
            self.start.parameters[name], lambda x: self.model.log_hyperprior({name: x}, [name])
        )
        return self._replace(combs={**self.combs, name: comb})

    def _located(self, points: Points) -> State:
        state = self.start._replace(pulses=points)
        if "interval" in state.parameters:
            state = state.changed(interval=_interval(self.model, self.start, points.count))
        return state

    def state(self, at: Configuration) -> State:
        return self._located(at.points)._replace(coefficients=at.coefficients)

    def _log_teeth(self, state: State, name: str) -> Float[Array, " teeth"]:
        each = jax.vmap(lambda x: TERMS_OF[name](self.model, state.changed(**{name: x})))
        total = self.combs[name].log_weights + each(self.combs[name].teeth)
        # Outside its support, a script's prior may give anything.
        return jnp.where(total < jnp.inf, total, -jnp.inf)

    def _log_terms(self, state: State, name: str) -> Scalar:
        if name in self.combs:
            return jax.nn.logsumexp(self._log_teeth(state, name))
        return TERMS_OF[name](self.model, state)

    def log_locations(self, points: Points) -> Scalar:
        own = self._log_terms(self._located(points), "irregularity")
        return own + self.log_weights[points.count]

    def log_given_locations(self, at: Configuration) -> Scalar:
        """A sum over pulses and samples, so a part of the record has its own."""
        state = self.start._replace(pulses=at.points, coefficients=at.coefficients)
        prior = self._log_terms(state, "mass_spread")
        return prior + self.model.log_likelihood(state.parameters, at.signal)

    def log_density(self, at: Configuration) -> Scalar:
        return self.log_locations(at.points) + self.log_given_locations(at)

    def propose(self, kind: jumps.Proposal) -> Callable[..., Sequence[jumps.Jump]]:
        return lambda uniforms, points: [kind(uniforms[0], points, self.proposals)]

    def finish(self, key: PRNGKeyArray, end: Configuration) -> State:
        """Free slots are zero, so that the runner can take them away again."""
        times = jnp.where(end.points.active, end.points.times, 0)
        state = self.state(end._replace(points=end.points._replace(times=times)))
        uniforms = jax.random.uniform(key, (len(self.combs),), times.dtype)
        for uniform, (name, comb) in zip(uniforms, self.combs.items(), strict=True):
            tooth = lattice.draw(uniform, self._log_teeth(state, name))
            state = state.changed(**{name: comb.teeth[tooth]})
        return state

    def lesson(
        self, rates: tuple[Array, Scalar], infos: Sequence[BirthDeathInfo], signal: Array
    ) -> Lesson:
        """`rates` are those of the transport and HMC steps."""
        births, shifts = infos[0], infos[-1]
        bins = jnp.zeros_like(self.proposals.birth_weights)
        turnover = bins.at[self.proposals.bin(births.site)].add(births.acceptance_rate)
        return Lesson(Steps(*rates, shifts.acceptance_rate.mean()), turnover, signal)


def _interval(model: Model, state: State, count: Array) -> Array:
    if pooled := model.pooled.get("interval"):
        # The tighter the population, the less a subject's own count says.
        power = 1 / (1 + (0.2 / pooled.scale) ** 2)
        return state.parameters["interval"] * ((state.pulses.count + 1) / (count + 1)) ** power
    return state.parameters["interval"] * (state.pulses.count + 1) / (count + 1)


def jump(
    key: PRNGKeyArray,
    jumpers: Sequence[Jumper],
    states: Sequence[ProcessState],
    logdensity_fn: Callable[..., Scalar],
    propose: Callable[[jumps.Proposal], Callable[..., Sequence[jumps.Jump]]],
    mix: Mix,
    kernel: Callable[..., tuple[BirthDeathState, BirthDeathInfo]] = birth_death.kernel,
) -> tuple[Processes, list[BirthDeathInfo]]:
    """Make the jumps of `mix` in these series together."""
    # The samples limit how many pulses there usually are, whatever the capacity has grown to.
    terms, samples = states[0].basis.shape
    effort = min(terms, max(24, samples // 4))
    processes = [jumper.process for jumper in jumpers]
    current, infos = birth_death.init(states, logdensity_fn), []
    for kind_key, (kind, share) in zip(jax.random.split(key, len(mix)), mix, strict=True):
        target = birth_death.Target(processes, logdensity_fn, propose(kind))
        current, info = one_kernel(kernel)(kind_key, current, target, math.ceil(share * effort))
        infos.append(info)
    return current.processes, infos


def in_rounds(
    jump_fn: Callable[[Array, Processes], tuple[Processes, list[BirthDeathInfo]]],
    rounds: Array,
    states: Processes,
) -> tuple[Processes, list[BirthDeathInfo]]:
    """`jump_fn` takes a round's number. The infos are the last round's, but full if any was."""

    def step(number: Array, carry: tuple) -> tuple:
        moved, infos = jump_fn(number, carry[0])
        both = zip(infos, carry[1], strict=True)
        return moved, [x._replace(is_full=x.is_full | y.is_full) for x, y in both]

    infos = jax.tree.map(jnp.zeros_like, jax.eval_shape(jump_fn, rounds, states)[1])
    return jax.lax.fori_loop(0, rounds, step, (states, infos))


def is_full(infos: Sequence[BirthDeathInfo]) -> Bool[Array, ""]:
    return jnp.concatenate([info.is_full for info in infos]).any()
