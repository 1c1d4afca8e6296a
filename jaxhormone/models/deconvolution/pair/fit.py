"""Deconvolve a cohort of pairs: together where the evidence favours a link, and else apart."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data.series import Pair
from jaxhormone.engine import runner
from jaxhormone.engine.diagnostics import diagnose
from jaxhormone.engine.protocol import Outcome, Progress, Reporter, Run, Settings
from jaxhormone.models.deconvolution import fit as single
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.pair import evidence, jobs, quantities
from jaxhormone.models.deconvolution.pair.priors import lag_range
from jaxhormone.results.assemble import Row, Subject, SubjectResult, assemble, drawn
from jaxhormone.results.fit import Fit

SCREENING_CHAINS, SCREENING_DRAWS = 2, 150
"""Enough to place the driver's pulses. The evidence is valid wherever they are put."""
ROLES = ("driver", "response")


class Plan(NamedTuple):
    """`choices` are the driver's and the response's. `compare` adds single fits to linked ones."""

    choices: tuple[Choices, Choices]
    assume_link: bool = False
    compare: bool = False

    def links(self, found: evidence.Evidence) -> bool:
        is_forced = self.assume_link or self.choices[0].paper is not None
        return is_forced or found.verdict != "not coupled"

    def record(self, pair: Pair) -> dict[str, Any]:
        """For run.json."""
        hormones = {role: series.hormone for role, series in zip(ROLES, pair, strict=True)}
        own = {"assume_link": self.assume_link, "compare": self.compare}
        return self.choices[0].record | own | hormones


def screen(
    cohort: Sequence[Pair],
    settings: Settings,
    plan: Plan,
    progress: Reporter | None = None,
) -> Run:
    """Each outcome's result is the pair's evidence."""
    brief = replace(settings, chains=SCREENING_CHAINS, draws=SCREENING_DRAWS)
    screens = [jobs.evidence_job(pair, plan.choices) for pair in cohort]
    run = runner.run(single.SAMPLER, screens, brief, progress)
    found = iter(evidence.as_cohort([x.result for x in run.outcomes if x.result]))
    return run._replace(
        outcomes=[x._replace(result=x.result and next(found)) for x in run.outcomes]
    )


def _apart(pair: Pair, singles: Sequence[Outcome]) -> Outcome:
    """Two single fits as the outcome of their pair."""
    named = list(zip((series.hormone for series in pair), singles, strict=True))
    message = " ".join(f"for {name}, {x.message}" for name, x in named if x.message)
    if not all(x.result for x in singles):
        return Outcome("failed", message)
    parts = [x.result for x in singles]
    pulses = pd.concat([part.pulses for part in parts]).assign(link_probability=np.nan, pair=np.nan)
    return Outcome(
        "not converged" if message else "converged",
        message,
        SubjectResult(pulses, jobs.side_by_side(pair, parts)),
        {f"{name} {key}": found for name, x in named for key, found in x.diagnostics.items()},
        max(x.sweeps for x in singles),
        max(x.capacity for x in singles),
        sum(x.seconds for x in singles),
    )


def _with_evidence(outcome: Outcome, screened: Outcome, entropies: dict[str, float]) -> Outcome:
    """As quantities that never vary. Those of a link that was not fitted are undefined."""
    posterior, known = outcome.result.groups["posterior"], screened.result.quantities | entropies
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    added = {
        x: np.full(shape, known.get(x, np.nan))
        for x in (*quantities.UNITS, *entropies)
        if x not in posterior
    }
    posterior.update(drawn(added))
    return outcome._replace(
        diagnostics={**outcome.diagnostics, **{name: diagnose(x) for name, x in added.items()}},
        seconds=outcome.seconds + screened.seconds,
    )


def subject(
    pair: Pair, plan: Plan, screened: Outcome, linked: Outcome | None, singles: list[Outcome]
) -> Subject:
    sides = zip(pair, plan.choices, strict=True)
    rows = [row for x, choices in sides for row in single.rows(x, choices, f"{x.hormone} ")]
    entropies = {} if pair.problem else quantities.entropies(pair, plan.choices[0].windows)
    units = quantities.UNITS | dict.fromkeys(entropies, "ApEn")
    rows += [Row(pair.hormones, name, unit, name) for name, unit in units.items()]
    facts: dict[str, Any] = {
        "hormone": pair.hormones,
        "coupling": screened.result and screened.result.verdict,
        "bayes_factor": screened.result and screened.result.bayes_factor,
        "linked": linked is not None,
        "lag_range": None
        if pair.problem
        else [*lag_range(plan.choices[0].preset_for(pair.driver))],
        **dict(zip(ROLES, map(single.facts, pair, plan.choices, strict=True), strict=True)),
    }
    outcome = linked or (_apart(pair, singles) if singles else screened)
    if outcome.result and linked and singles:
        for role, own in zip(ROLES, singles, strict=True):
            facts[role]["single_fit"] = own.status
        if alone := _apart(pair, singles).result:
            outcome.result.groups.update(
                {f"single_{x}": alone.groups[x] for x in ("posterior", "curves")}
            )
    if outcome.result:
        outcome = _with_evidence(outcome, screened, entropies)
    return Subject(pair.driver.subject, rows, facts, outcome)


def fit(
    cohort: Sequence[Pair],
    settings: Settings,
    plan: Plan,
    progress: Reporter | None = None,
) -> Fit:
    start = time.perf_counter()

    def stage(before: float, share: float) -> Reporter:
        """Shows a run as that share of the cohort."""

        def report(state: Progress) -> None:
            done = before + share * state.finished / max(state.total, 1)
            if progress:
                progress(Progress(int(done * len(cohort) + 1e-9), len(cohort), state.ess))

        return report

    screening = screen(cohort, settings, plan, stage(0, 0))
    usable = {i: x.result for i, x in enumerate(screening.outcomes) if x.result}
    together = [i for i, found in usable.items() if plan.links(found)]
    apart = [i for i in usable if plan.compare or i not in together]
    share = len(together) / max(len(together) + len(apart), 1)
    linking = [jobs.linked_job(cohort[i], plan.choices, usable[i].lags) for i in together]
    linked = runner.run(jobs.SAMPLER, linking, settings, stage(0, share))
    alone = [job for i in apart for job in map(single.job, cohort[i], plan.choices, strict=True)]
    singles = runner.run(single.SAMPLER, alone, settings, stage(share, 1 - share))

    joint = dict(zip(together, linked.outcomes, strict=True))
    own = {i: singles.outcomes[2 * n : 2 * n + 2] for n, i in enumerate(apart)}
    subjects = [
        subject(pair, plan, screening.outcomes[i], joint.get(i), own.get(i, []))
        for i, pair in enumerate(cohort)
    ]
    options, runs = plan.record(cohort[0]), (screening, linked, singles)
    return assemble("paired deconvolution", subjects, settings, options, runs, start)
