"""One subject's run: warm up, draw until converged, and start again where stuck."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxhormone.engine import shapes
from jaxhormone.engine.chains import Chains, Tally, join
from jaxhormone.engine.checkpoint import Slot
from jaxhormone.engine.diagnostics import diagnose, shortfall
from jaxhormone.engine.host import Host
from jaxhormone.engine.protocol import Diagnostics, Outcome, PyTree, Settings

RESTARTS = 3
"""After an objection to the draws."""
KEPT_DRAWS = 500
"""Per chain, however long the run: memory does not grow, and all subjects share one shape."""
SAVING_SECONDS = 30


@dataclass
class Course:
    """Where a subject's run stands between two looks at its draws."""

    next_review: int
    thin: int = 1
    restarts: int = 0


class Verdict(NamedTuple):
    diagnostics: Mapping[str, Diagnostics]
    objection: str

    @property
    def slowest(self) -> str:
        return min(self.diagnostics, key=lambda name: self.diagnostics[name].ess_bulk)

    @property
    def ess(self) -> float:
        return self.diagnostics[self.slowest].ess_bulk


def _length(draws: PyTree) -> int:
    return jax.tree.leaves(draws)[0].shape[1]


def _take(draws: PyTree, index: slice | np.ndarray) -> PyTree:
    return jax.tree.map(lambda x: x[:, index], draws)


def _kept(history: PyTree, wanted: int) -> PyTree:
    length = _length(history)
    # A run that had to go on may have begun badly, so its first twentieth counts as warm-up.
    first = min(length // 20, length - wanted)
    return _take(history, np.linspace(first, length - 1, wanted).round().astype(int))


def _judge(
    quantities: Callable,
    objection: Callable,
    history: PyTree,
    wanted: int,
    suspects: Sequence[str] | None,
) -> Verdict:
    """With `suspects` it looks at those first, and stops at a quantity that falls short."""
    found, objected = quantities(_kept(history, wanted)), objection(history)
    diagnostics = {}
    for name in dict.fromkeys([*(suspects or ()), *found]):
        diagnostics[name] = diagnose(found[name])
        if suspects is not None and not objected and shortfall({name: diagnostics[name]}):
            return Verdict({name: diagnostics[name]}, objected)
    return Verdict({name: diagnostics[name] for name in found}, objected)


def _retune(retune: Callable, data: PyTree, states: PyTree, draws: PyTree) -> PyTree:
    return shapes.single_precision(shapes.stack(retune(data, shapes.unstack(states), draws)))


class Subject:
    def __init__(self, chains: Chains, settings: Settings, host: Host, slot: Slot | None) -> None:
        self.chains, self.settings, self.host, self.slot = chains, settings, host, slot
        self.sampler, self.job = chains.sampler, chains.padded.job
        self.wanted, self.course = settings.draws or KEPT_DRAWS, Course(self.sampler.review[0])
        self.history: PyTree = None

    @property
    def _numbers(self) -> tuple[tuple, tuple]:
        return astuple(self.chains.tally), astuple(self.course)

    async def _retune(self, draws: PyTree) -> None:
        arguments = self.sampler.retune, self.chains.padded.data, self.chains.states, draws
        self.chains.states = await self.host(_retune, *arguments)

    async def _draw_anew(self, warmup: int) -> None:
        await self.chains.warm_up(warmup)
        self.history = await self._draws(min(self.wanted, KEPT_DRAWS))

    async def _draws(self, count: int) -> PyTree:
        return _take(await self.chains.sample(count, self.course.thin), slice(count))

    async def _begin(self) -> None:
        """From the checkpoint, if that has the subject."""
        chains = self.chains
        await chains.take_seat()
        chains.states = await chains.fresh(chains.tally.capacity)
        if self.slot and (saved := self.slot.load()):
            draws = jax.eval_shape(jax.vmap(self.sampler.record), chains.states)
            structure = jax.tree.structure((self._numbers, chains.states, draws))
            (tally, course), chains.states, self.history = jax.tree.unflatten(
                structure, saved.values()
            )
            chains.tally = Tally(*(x.item() for x in tally))
            self.course = Course(*(x.item() for x in course))
            return
        for window in self.sampler.warmup[:-1]:
            await self._retune(join(await chains.warm_up(window)))
        await self._draw_anew(self.sampler.warmup[-1])

    async def _save(self) -> None:
        if self.slot:
            leaves = jax.tree.leaves((self._numbers, self.chains.states, self.history))
            await self.host(self.slot.save, {str(i): np.asarray(x) for i, x in enumerate(leaves)})

    async def _go_on(self, verdict: Verdict) -> bool:
        """Draw more, or start again. Returns false if the subject is to end instead."""
        course, sweeps, warmup = self.course, self.chains.tally.sweeps, self.sampler.warmup[-1]
        allowed = self.settings.max_sweeps - sweeps
        if verdict.objection and course.restarts < RESTARTS:
            course.restarts += 1
            await self._retune(self.history)
            await self._draw_anew(warmup)
            return True
        is_final = verdict.objection or self.settings.draws or allowed <= 0
        if is_final or not shortfall(verdict.diagnostics):
            return False
        if sweeps >= course.next_review:
            course.next_review *= 4
            if not verdict.ess >= self.sampler.review[1] and allowed > 2 * sweeps:
                self.chains.tally.is_slow = True
                await self._retune(self.history)
                await self._draw_anew(sweeps // 4 if warmup else 0)
                return True
        if _length(self.history) >= 2.5 * self.wanted:
            self.history, course.thin = _take(self.history, slice(1, None, 2)), 2 * course.thin
        more = min(_length(self.history) // 8, allowed // course.thin + 1)
        self.history = join([self.history, await self.chains.sample(more, course.thin)])
        return True

    def _trusted(self, suspects: Sequence[str]) -> Sequence[str] | None:
        """A review and the last look need every quantity."""
        limit = min(self.course.next_review, self.settings.max_sweeps)
        return None if self.settings.draws or self.chains.tally.sweeps >= limit else suspects

    async def _sample(self, report: Callable[[float], None]) -> Verdict:
        await self._begin()
        saved_at, suspects = time.monotonic(), list[str]()
        while True:
            if time.monotonic() > saved_at + SAVING_SECONDS:
                await self._save()
                saved_at = time.monotonic()
            if (missing := self.wanted - _length(self.history)) > 0:
                more = min(missing, max(KEPT_DRAWS, self.wanted // 1000 * 50))
                self.history = join([self.history, await self._draws(more)])
                continue
            verdict = await self.host(
                _judge,
                self.job.quantities,
                self.job.objection,
                self.history,
                self.wanted,
                self._trusted(suspects),
            )
            suspects = list(dict.fromkeys([verdict.slowest, *suspects]))
            report(verdict.ess)
            if not await self._go_on(verdict):
                return verdict

    async def _finish(self) -> Any:
        """The seat is kept until the host has room, so that draws do not pile up in memory."""
        async with self.host.finishing:
            self.chains.leave()
            draws = _kept(self.history, self.wanted)
            result = await self.host(self.job.finish, self.chains.padded.data, draws)
            await self._save()
        return result

    async def run(self, report: Callable[[float], None]) -> Outcome:
        try:
            diagnostics, objection = await self._sample(report)
            result = await self._finish()
        finally:
            self.chains.leave()
        missing, tally = shortfall(diagnostics), self.chains.tally
        remedy = "Raise or omit --draws" if self.settings.draws else "Raise --max-sweeps"
        return Outcome(
            status="not converged" if missing or objection else "converged",
            message=objection or (f"{missing}. {remedy}." if missing else ""),
            result=result,
            diagnostics=diagnostics,
            sweeps=tally.sweeps,
            wide_sweeps=tally.wide_sweeps,
            capacity=tally.capacity,
            seconds=tally.seconds,
            objection=objection,
        )
