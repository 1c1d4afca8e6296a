"""Fit studies: a job for each stage, and from their draws to one fit."""

import time
from collections.abc import Sequence

import numpy as np
import xarray as xr

from jaxhormone.data.study import Study
from jaxhormone.engine import runner
from jaxhormone.engine.protocol import Job, Outcome, Progress, Reporter, Run, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.pkpd import chain, design, priors, quantities
from jaxhormone.models.pkpd.chain import Draw
from jaxhormone.models.pkpd.parameters import named
from jaxhormone.models.pkpd.priors import Choices, Stage
from jaxhormone.models.pkpd.result import Sampled, result
from jaxhormone.results.assemble import assemble, stack
from jaxhormone.results.fit import Fit


def job(study: Study, stage: Stage) -> Job:
    target, model = stage.target(), stage.model

    def monitored(draws: Draw) -> dict[str, np.ndarray]:
        found = quantities.by_subject(model, draws, study.individuals)
        return {quantities.key(name, x): y for name, own in found.items() for x, y in own.items()}

    return Job(
        # A study is one block of data, so these serve only to seed it.
        series=[samples.values for samples in model.design.samples.values()],
        capacity=0,
        assemble=lambda _: target,
        quantities=monitored,
        finish=lambda _, draws: Sampled(model, draws),
        objection=chain.objection,
    )


def individual_means(sampled: Sampled) -> dict[str, np.ndarray]:
    """What the paper's second stage takes from its first."""
    model, draws = sampled
    rows = np.mean(draws.offsets, axis=(0, 1), dtype=float) + np.asarray(model.centres)[:, None]
    return named(model.structure.named_links, rows, 0.0)


def _first_job(study: Study, choices: Choices) -> Job | Outcome:
    if problem := design.problem(study):
        return Outcome("failed", problem)
    build = priors.joint_stage if choices.joint and study.has_response else priors.drug_stage
    return job(study, build(study, choices))


def fit(
    studies: Sequence[Study],
    settings: Settings,
    choices: Choices,
    progress: Reporter | None = None,
) -> Fit:
    if choices.mechanism and not any(study.has_response for study in studies):
        raise InputError("No response is read, so there is none for the mechanism. Omit it.")
    start, runs = time.perf_counter(), list[Run]()
    staged = [i for i, study in enumerate(studies) if study.has_response and not choices.joint]

    def run(jobs: list[Job | Outcome]) -> list[Outcome]:
        def report(state: Progress) -> None:
            done = state.finished + len(runs) * len(studies)
            if progress:
                progress(Progress(done, len(studies) + len(staged), state.ess, "stages"))

        runs.append(runner.run(chain.SAMPLER, jobs, settings, report))
        return runs[-1].outcomes

    def second_job(study: Study, first: Outcome) -> Job | Outcome:
        if not first.result:
            return first
        return job(study, priors.response_stage(study, choices, individual_means(first.result)))

    outcomes = [[x] for x in run([_first_job(study, choices) for study in studies])]
    later = run([second_job(studies[i], outcomes[i][0]) for i in staged])
    for index, outcome in zip(staged, later, strict=True):
        outcomes[index].append(outcome)
    names = [study.name for study in studies]
    results = [
        result(study, own, f"{study.name}/" if len(studies) > 1 else "")
        for study, own in zip(studies, outcomes, strict=True)
    ]
    if not any(x.groups for x in results):
        raise InputError(f"Study {names[0]} cannot be fitted: {results[0].facts['message']}")
    subjects = [subject for x in results for subject in x.subjects]
    found = assemble("pkpd", subjects, settings, choices.record, runs, start)
    found.run["studies"] = {name: x.facts for name, x in zip(names, results, strict=True)}
    for group in dict.fromkeys(group for x in results for group in x.groups):
        stacked = stack("study", names, [x.groups.get(group) for x in results])
        if group == "sample_stats":
            # As ArviZ expects it.
            stacked["diverging"] = stacked["diverging"] > 0
            stacked = stacked.squeeze("study", drop=True) if len(names) == 1 else stacked
        found.posterior[group] = xr.DataTree(stacked)
    return found
