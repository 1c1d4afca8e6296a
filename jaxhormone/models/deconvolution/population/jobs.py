"""A population as one job for the runner, and its outcome as one for each subject."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxhormone.data.series import Pair, Series
from jaxhormone.engine.diagnostics import shortfall
from jaxhormone.engine.protocol import Diagnostics, Job, Outcome
from jaxhormone.models.deconvolution import fit as single
from jaxhormone.models.deconvolution import quantities as series_quantities
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.design import Design
from jaxhormone.models.deconvolution.pair import jobs as paired
from jaxhormone.models.deconvolution.pair.model import PairModel
from jaxhormone.models.deconvolution.population import chain, quantities
from jaxhormone.models.deconvolution.population.build import build_population
from jaxhormone.models.deconvolution.population.model import Population, PopulationState, sides
from jaxhormone.results.assemble import SubjectResult

POPULATION = "population"


def key(side: int, name: str, contrast: int | None = None) -> str:
    """Among the job's quantities. It shows in the message of a fit that has not converged."""
    owner = "the population's" if contrast is None else f"contrast {contrast + 1} of"
    return f"{owner} {('', 'response ', 'link ')[side]}{name}"


def _objection(model: Population, draws: PopulationState) -> str:
    if not isinstance(model.members, PairModel):
        return ""
    return paired.lag_objection(jax.tree.map(lambda x: x[0], model.members), draws.members)


class Cohort(NamedTuple):
    """`series` has each member's one or two, and `choices` one for each side."""

    series: Sequence[Sequence[Series]]
    choices: Sequence[Choices]
    design: Design

    def _members(self, model: Population, draws: PopulationState) -> Any:
        for index, own in enumerate(self.series):
            member = jax.tree.map(lambda x, i=index: x[i], model.members)
            yield own, member, jax.tree.map(lambda x, i=index: x[:, :, i], draws.members)

    def _quantities(self, own: Sequence[Series], model: Any, draws: Any) -> dict[str, np.ndarray]:
        if len(own) == 2:
            return paired.all_quantities(
                Pair(*own), model, draws, (self.choices[0], self.choices[1])
            )
        pulses = single.pulses(own[0], draws, self.choices[0])
        return series_quantities.quantities(own[0], model, draws, pulses, self.choices[0])

    def _result(self, own: Sequence[Series], model: Any, draws: Any) -> SubjectResult:
        if len(own) == 2:
            return paired.result(Pair(*own), model, draws, (self.choices[0], self.choices[1]))
        pulses = single.pulses(own[0], draws, self.choices[0])
        return single.result(own[0], model, draws, pulses, self.choices[0])

    def _shared(self, model: Population, draws: PopulationState) -> quantities.Shared:
        return quantities.shared(model, self.series, self.design, draws)

    def watched(self, model: Population, draws: PopulationState) -> dict[str, np.ndarray]:
        """A member's start with its number."""
        typical, effects, _ = self._shared(model, draws)
        found = {key(*x): y for x, y in typical.items()}
        found |= {key(*x, i): y for i, own in enumerate(effects) for x, y in own.items()}
        for index, member in enumerate(self._members(model, draws)):
            found |= {f"{index} {name}": x for name, x in self._quantities(*member).items()}
        return found

    def finish(
        self, model: Population, draws: PopulationState
    ) -> tuple[quantities.Shared, list[SubjectResult]]:
        return self._shared(model, draws), [self._result(*x) for x in self._members(model, draws)]

    def job(self, first_lags: np.ndarray | None = None) -> Job:
        model = build_population(*self, first_lags)
        capacity = max(
            max(map(single.capacity, own, self.choices, strict=True)) for own in self.series
        )
        return Job(
            # These only seed the chains. The model has its samples padded and stacked already.
            series=[side.samples.log_values.ravel() for side in sides(model.members)],
            capacity=capacity + chain.SPARED_TERMS + 4,
            assemble=lambda _: model,
            quantities=lambda draws: self.watched(model, draws),
            finish=self.finish,
            objection=lambda draws: _objection(model, draws),
        )


def split(outcome: Outcome, count: int) -> tuple[Outcome, list[Outcome]]:
    """The population's outcome, and each member's. No member is better than the population."""
    if outcome.result is None:
        return outcome, [outcome] * count
    remedy, (shared, results) = outcome.message.rpartition(". ")[2], outcome.result
    owned: dict[str, dict[str, Diagnostics]] = {}
    for name, found in outcome.diagnostics.items():
        owner, _, rest = name.partition(" ")
        owned.setdefault(owner if owner.isdigit() else "", {})[
            rest if owner.isdigit() else name
        ] = found

    def judged(result: Any, diagnostics: Mapping[str, Diagnostics]) -> Outcome:
        missing = shortfall(owned[""]) or shortfall(diagnostics)
        return outcome._replace(
            status="not converged" if missing or outcome.objection else "converged",
            message=outcome.objection or (missing and f"{missing}. {remedy}"),
            result=result,
            diagnostics=diagnostics,
            seconds=outcome.seconds / (1 if result is shared else count),
        )

    return judged(shared, owned[""]), [judged(x, owned[str(i)]) for i, x in enumerate(results)]
