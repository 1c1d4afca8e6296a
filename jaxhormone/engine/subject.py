"""One subject's chains: warm up, run in chunks, grow when full, and stop when converged."""

import hashlib
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxhormone.engine import compiler, shapes
from jaxhormone.engine.diagnostics import diagnose, shortfall
from jaxhormone.engine.packing import Packed
from jaxhormone.engine.protocol import Job, Outcome, PyTree, Sampler, Settings

CHUNK = 50
"""Draws per compiled call."""
SETTLING_SWEEPS = 100
"""A chain may fill its capacity on its way in. After these sweeps, that makes it grow."""
RESTARTS = 3
"""After an objection to the draws."""
KEPT_DRAWS = 500
"""Per chain, however long the run: memory does not grow, and all subjects share one shape."""
SMALLEST_CAPACITY, LARGEST_CAPACITY = 32, 1024


class SubjectError(RuntimeError):
    """The subject cannot be sampled. The message says why, and what to do."""


def _key(seed: Array) -> Array:
    return jax.random.wrap_key_data(seed, impl="threefry2x32")


def _start(sampler: Sampler, capacity: int, seed: Array, data: Packed) -> PyTree:
    return sampler.init(_key(seed), data.unpack(), capacity)


def _advance(
    sampler: Sampler, seed: Array, packed: Packed, chain: PyTree, counters: Array
) -> tuple[PyTree, PyTree, Array]:
    data, (first, thin, warmup_start) = packed.unpack(), counters

    def sweep(iteration: Array, carry: tuple[PyTree, Array]) -> tuple[PyTree, Array]:
        key = jax.random.fold_in(_key(seed), iteration)
        tuned = jnp.where(warmup_start < 0, -1, iteration - warmup_start)
        chain, is_full = sampler.step(key, data, carry[0], iteration, tuned)
        return chain, carry[1] | (is_full & (iteration >= SETTLING_SWEEPS))

    def draw(carry: tuple[PyTree, Array], start: Array) -> tuple[tuple[PyTree, Array], PyTree]:
        carry = jax.lax.fori_loop(start, start + thin, sweep, carry)
        return carry, sampler.record(carry[0])

    starts = first + thin * jnp.arange(CHUNK)
    (chain, is_full), draws = jax.lax.scan(draw, (chain, jnp.array(False)), starts)
    return chain, draws, is_full


def _seeds(job: Job, settings: Settings) -> np.ndarray:
    """From the seed and the series itself: a subject's name and place in the batch play no part."""
    content = b"".join(x.tobytes() for x in jax.tree.leaves(shapes.single_precision(job.series)))
    entropy = [settings.seed, int.from_bytes(hashlib.sha256(content).digest()[:16])]
    return np.random.SeedSequence(entropy).generate_state(4 * settings.chains).reshape(-1, 2, 2)


def _join(chunks: list[PyTree], axis: int) -> PyTree:
    """Concatenate draws. Those from before the capacity grew are padded to match."""

    def join(*parts: np.ndarray) -> np.ndarray:
        trailing = parts[-1].shape[axis + 1 :]
        padded = [shapes.resize(x, x.shape[: axis + 1] + trailing) for x in parts]
        return np.concatenate(padded, axis)

    return jax.tree.map(join, *chunks)


class _Chains:
    """The chains of one subject. They share a capacity, and run on the runner's cores."""

    def __init__(
        self, sampler: Sampler, job: Job, settings: Settings, cores: Executor, stop: threading.Event
    ) -> None:
        self.sampler, self.cores, self.stop = sampler, cores, stop
        self.data = shapes.single_precision(
            job.assemble(shapes.pad_series(job.series, sampler.padding))
        )
        self.packed = Packed.of(self.data)
        self.seeds = _seeds(job, settings)
        self.sweeps, self.seconds = 0, 0.0
        self.usual_capacity = job.capacity
        self.states = self._fresh(job.capacity)

    def _fresh(self, capacity: int) -> list[PyTree]:
        if capacity > LARGEST_CAPACITY:
            raise SubjectError(
                f"it needs room for more than {LARGEST_CAPACITY:,} pulses. "
                "Check the time unit, or cut the record into shorter ones"
            )
        self.capacity = shapes.round_up(max(capacity, SMALLEST_CAPACITY), SMALLEST_CAPACITY // 2)
        start = compiler.prepare(
            _start, (self.sampler, self.capacity), self.seeds[0, 0], self.packed
        )
        return [start(seed, self.packed) for seed in self.seeds[:, 0]]

    def _resize(self, capacity: int) -> None:
        """Unless that would cut off something other than zeros."""
        previous = self.capacity
        states = jax.tree.map(
            lambda x, like: shapes.resize(x, like.shape), self.states, self._fresh(capacity)
        )
        pairs = zip(jax.tree.leaves(self.states), jax.tree.leaves(states), strict=True)
        if all(np.count_nonzero(old) == np.count_nonzero(new) for old, new in pairs):
            self.states = states
        else:
            self.capacity = previous

    def _chunk(self, thin: int, warmup_start: int = -1) -> PyTree:
        """A chunk in which the capacity held any chain back is thrown away and run again."""
        counters = np.array([self.sweeps, thin, warmup_start], np.int32)
        while not self.stop.is_set():
            arguments = [
                (seed, self.packed, state, counters)
                for seed, state in zip(self.seeds[:, 1], self.states, strict=True)
            ]
            advance = compiler.prepare(_advance, (self.sampler,), *arguments[0])
            runs = list(self.cores.map(_timed, [advance] * len(arguments), arguments))
            self.seconds += sum(seconds for _, seconds in runs)
            states, draws, is_full = zip(*(result for result, _ in runs), strict=True)
            if not all(np.isfinite(x).all() for x in jax.tree.leaves(draws)):
                raise SubjectError("its draws are not finite. Check its values for slips of unit")
            if not any(is_full):
                self.states = list(states)
                self.sweeps += CHUNK * thin
                return jax.tree.map(lambda *chains: np.stack(chains), *draws)
            self._resize(self.capacity + 1)
        raise CancelledError

    def warm_up(self, sweeps: int) -> list[PyTree]:
        start = self.sweeps
        chunks = [self._chunk(1, warmup_start=start) for _ in range(math.ceil(sweeps / CHUNK))]
        # Room that the chains needed only on their way in would slow every later sweep.
        self._resize(self.usual_capacity)
        return chunks

    def retune(self, draws: PyTree) -> None:
        self.states = self.sampler.retune(self.data, self.states, draws)

    def sample(self, draws: int, thin: int = 1) -> PyTree:
        """At least `draws` more per chain, `thin` sweeps apart."""
        return _join([self._chunk(thin) for _ in range(math.ceil(draws / CHUNK))], axis=1)


def _timed(function: Callable[..., PyTree], arguments: tuple) -> tuple[PyTree, float]:
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def _take(draws: PyTree, index: slice | np.ndarray) -> PyTree:
    return jax.tree.map(lambda x: x[:, index], draws)


def run_subject(
    sampler: Sampler,
    job: Job,
    settings: Settings,
    cores: Executor,
    stop: threading.Event,
    report: Callable[[float], None],
) -> Outcome:
    chains = _Chains(sampler, job, settings, cores, stop)
    for window in sampler.warmup[:-1]:
        chains.retune(_join(chains.warm_up(window), axis=1))
    chains.warm_up(sampler.warmup[-1])
    wanted, thin, (next_review, stuck_ess) = settings.draws or KEPT_DRAWS, 1, sampler.review
    history = _take(chains.sample(wanted), slice(wanted))
    restarts = 0
    while True:
        if (objection := job.objection(history)) and restarts < RESTARTS:
            chains.retune(history)
            chains.warm_up(sampler.warmup[-1])
            history, restarts = _take(chains.sample(wanted, thin), slice(wanted)), restarts + 1
            continue
        length = jax.tree.leaves(history)[0].shape[1]
        # A run that had to go on may have begun badly, so its first tenth counts as warm-up.
        first = min(length // 10, length - wanted)
        draws = _take(history, np.linspace(first, length - 1, wanted).round().astype(int))
        diagnostics = {name: diagnose(x) for name, x in job.quantities(draws).items()}
        missing, ess = shortfall(diagnostics), min(d.ess_bulk for d in diagnostics.values())
        report(ess)
        allowed = settings.max_sweeps - chains.sweeps
        if objection or not missing or settings.draws or allowed <= 0:
            break
        if chains.sweeps >= next_review:
            next_review *= 4
            if not ess >= stuck_ess and allowed > 2 * chains.sweeps:
                chains.retune(history)
                chains.warm_up(chains.sweeps // 4 if sampler.warmup[-1] else 0)
                history = chains.sample(wanted, thin)
                continue
        if length >= 2.5 * wanted:
            history, thin, length = _take(history, slice(1, None, 2)), 2 * thin, length // 2
        history = _join([history, chains.sample(min(length // 4, allowed // thin + 1), thin)], 1)
    remedy = "Raise or omit --draws" if settings.draws else "Raise --max-sweeps"
    return Outcome(
        status="not converged" if missing or objection else "converged",
        message=objection or (f"{missing}. {remedy}." if missing else ""),
        result=job.finish(chains.data, draws),
        diagnostics=diagnostics,
        sweeps=chains.sweeps,
        capacity=chains.capacity,
        seconds=chains.seconds,
    )
