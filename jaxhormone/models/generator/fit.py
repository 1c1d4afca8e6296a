"""Fit a cohort: from records to jobs for the runner, and from its draws to a fit."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxhormone.data.series import Series
from jaxhormone.engine import runner
from jaxhormone.engine.protocol import Job, Outcome, Reporter, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.generator import quantities
from jaxhormone.models.generator.blocks import Study
from jaxhormone.models.generator.chain import SAMPLERS
from jaxhormone.models.generator.priors import Choices, build
from jaxhormone.models.generator.quantities import MEASURES
from jaxhormone.models.generator.result import result
from jaxhormone.models.observed import sample_counts
from jaxhormone.results.assemble import Row, Subject, assemble
from jaxhormone.results.fit import Fit
from jaxhormone.results.groups import compare_groups
from jaxhormone.results.summary import contrast


def studies(
    cohort: list[Series], later: list[Series] | None, intervention: float | None
) -> list[Study]:
    """Records from before and after are matched by subject."""
    if intervention is not None and (later is not None or not np.isfinite(intervention)):
        raise InputError("Give either --intervention-at, in minutes, or --after.")
    if later is None:
        return [Study([series], intervention) for series in cohort]
    named = {series.subject: series for series in later}
    if unmatched := sorted(set(named) ^ {series.subject for series in cohort}):
        raise InputError(
            f"Subject {unmatched[0]} has a record only before or only after. "
            "Name the subjects alike in both tables."
        )
    for series in cohort:
        if len({series.unit, named[series.subject].unit} - {"concentration"}) > 1:
            raise InputError(f"Subject {series.subject}'s records differ in unit. Convert one.")
    return [Study([series, named[series.subject]]) for series in cohort]


def job(study: Study, choices: Choices) -> Job:
    target = build(study, choices)
    model = target.model
    return Job(
        series=model.blocks,
        capacity=0,
        assemble=lambda blocks: target._replace(model=model._replace(blocks=blocks)),
        quantities=lambda draws: quantities.quantities(model, draws),
        finish=lambda padded, draws: result(study, choices, model, padded.model, draws),
    )


def _subject(study: Study, choices: Choices, outcome: Outcome) -> Subject:
    first, units = study.records[0], quantities.units(choices.distributions(1.0), study.phases)
    rows = [Row(first.hormone, name, x.format(unit=first.unit), name) for name, x in units.items()]
    return Subject(
        first.subject, rows, sample_counts(study.records) | {"group": first.group}, outcome
    )


def _changes(subjects: Sequence[Subject]) -> pd.DataFrame:
    rows = []
    for subject in (x for x in subjects if x.outcome.result):
        draws = subject.outcome.result.groups["posterior"]
        for name, measure in MEASURES.items():
            before, after = draws[name].values, draws[f"{name}_after"].values
            change = np.log(after / before) if measure == "ratio" else after - before
            rows.append(
                {"subject": subject.name, "quantity": name, "measure": measure}
                | contrast(change, measure == "ratio")
                | {"status": subject.outcome.status}
            )
    return pd.DataFrame(rows)


def fit(
    cohort: Sequence[Study],
    settings: Settings,
    choices: Choices,
    progress: Reporter | None = None,
) -> Fit:
    start = time.perf_counter()
    jobs = [Outcome("failed", x.problem) if x.problem else job(x, choices) for x in cohort]
    run = runner.run(SAMPLERS[choices.sampler], jobs, settings, progress)
    subjects = [_subject(x, choices, y) for x, y in zip(cohort, run.outcomes, strict=True)]
    design = {"intervention_at": cohort[0].intervention, "two_records": len(cohort[0].records) > 1}
    fit = assemble("generator", subjects, settings, choices.record | design, [run], start)
    if cohort[0].phases > 1:
        fit.add_table("changes", _changes(subjects))
    if any(study.records[0].group for study in cohort):
        measures = MEASURES | {"half_life": "ratio"}
        if cohort[0].phases > 1:
            measures |= {f"{name}_after": measure for name, measure in MEASURES.items()}
        fit.add_table("groups", compare_groups(fit, measures))
    return fit
