"""What the runner does for one pair: weigh the evidence for a link, and fit it with one."""

from dataclasses import replace

import numpy as np
import xarray as xr

from jaxhormone.data.series import Pair
from jaxhormone.engine.protocol import Job, Outcome, PyTree, Sampler
from jaxhormone.models import calls
from jaxhormone.models.deconvolution import chain as single_chain
from jaxhormone.models.deconvolution import fit as single
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.models.deconvolution.pair import chain, evidence, quantities
from jaxhormone.models.deconvolution.pair.link import Optional
from jaxhormone.models.deconvolution.pair.model import PairModel, PairState
from jaxhormone.models.deconvolution.pair.priors import build_pair_model
from jaxhormone.models.deconvolution.quantities import quantities as series_quantities
from jaxhormone.results.assemble import SubjectResult, drawn, stack

SAMPLER = Sampler(chain.init, chain.step, single_chain.record, chain.retune)
LAG_MARGIN, PILED_UP = 0.05, 0.3
"""Shares of the lag's range, at each end, and of the draws."""


def evidence_job(pair: Pair, choices: tuple[Choices, Choices]) -> Job | Outcome:
    """For the single sampler, on the driver. Its result is the `Evidence`."""
    if pair.problem:
        return Outcome("failed", pair.problem)
    presets = choices[0].preset_for(pair.driver), choices[1].preset_for(pair.response)
    own = Choices(presets[0]) if choices[0].paper else replace(choices[0], windows=())

    def finish(model: Model, draws: State) -> evidence.Evidence:
        called = calls.call(pair.driver, single.pulses(pair.driver, draws, own))
        masses = called["mass"] * called["probability"]
        return evidence.weigh(called["time"].to_numpy(), masses.to_numpy(), *pair, presets)

    return single.brief_job(pair.driver, own, finish)


def side_by_side(pair: Pair, parts: list[SubjectResult]) -> dict[str, xr.Dataset]:
    """Two hormones' groups, along an axis of their own."""
    hormones = [series.hormone for series in pair]
    return {
        x: stack("hormone", hormones, [part.groups[x] for part in parts]) for x in parts[0].groups
    }


def all_quantities(
    pair: Pair, model: PairModel, draws: PairState, choices: tuple[Choices, Choices]
) -> dict[str, np.ndarray]:
    pulses = quantities.pulses(pair, draws, choices[0])
    both = map(series_quantities, pair, model[:2], draws[:2], pulses, choices, strict=True)
    return quantities.link_quantities(pair, model, draws) | {
        f"{series.hormone} {name}": values
        for series, own in zip(pair, both, strict=True)
        for name, values in own.items()
    }


def result(
    pair: Pair, model: PairModel, draws: PairState, choices: tuple[Choices, Choices]
) -> SubjectResult:
    own = {x: y for x, y in draws.response.parameters.items() if x not in model.link.priors}
    states = draws.driver, draws.response._replace(parameters=own)
    pulses = quantities.pulses(pair, draws, choices[0])
    parts = list(map(single.result, pair, model[:2], states, pulses, choices, strict=True))
    groups, times = side_by_side(pair, parts), quantities.linked_times(pair, draws)
    lag_sd = draws.response.parameters.get("lag_sd")
    groups["links"] = drawn(
        {"response_time": times[1].astype(np.float32)}
        | ({} if lag_sd is None else {"lag_sd": np.asarray(lag_sd)})
    )
    groups["posterior"].update(drawn(quantities.link_quantities(pair, model, draws)))
    reaches = groups["curves"]["reach"].values.tolist()
    return SubjectResult(quantities.link_calls([x.pulses for x in parts], times, reaches), groups)


def lag_objection(model: PairModel, draws: PairState) -> str:
    """A lag beyond its prior's range would pile up at the end, and look precise."""
    if not isinstance(model.link, Optional):
        return ""
    limits, lags = model.link.lag.support, np.asarray(draws.response.parameters["lag"])
    ends = np.array([limits.lower_bound, limits.upper_bound], float)
    if np.mean(np.abs(lags - ends.mean()) > (0.5 - LAG_MARGIN) * np.ptp(ends)) < PILED_UP:
        return ""
    return (
        f"its lag lies at a limit of its range, {ends[0]:.0f} to {ends[1]:.0f} min. "
        "Check that both hormones share a clock, or widen the range with a longer --interval."
    )


def linked_job(pair: Pair, choices: tuple[Choices, Choices], first_lags: np.ndarray | None) -> Job:
    model = build_pair_model(pair, choices, first_lags)

    def assemble(padded: PyTree) -> PairModel:
        return model._replace(
            driver=model.driver._replace(samples=padded[0]),
            response=model.response._replace(samples=padded[1]),
            simultaneous=padded[2],
        )

    return Job(
        series=(model.driver.samples, model.response.samples, model.simultaneous),
        capacity=max(map(single.capacity, pair, choices, strict=True)),
        assemble=assemble,
        quantities=lambda draws: all_quantities(pair, model, draws, choices),
        finish=lambda model, draws: result(pair, model, draws, choices),
        objection=lambda draws: lag_objection(model, draws),
    )
