"""From a study's sampled stages to its subjects, its facts and its groups of posterior.nc."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxhormone.data.study import Study
from jaxhormone.engine.protocol import Outcome
from jaxhormone.models.pkpd import chain, predictive, quantities
from jaxhormone.models.pkpd.chain import Draw
from jaxhormone.models.pkpd.linear import Linearised
from jaxhormone.models.pkpd.model import Model
from jaxhormone.models.pkpd.parameters import named
from jaxhormone.models.pkpd.population import Population
from jaxhormone.models.pkpd.quantities import DRUG_QUANTITIES, POPULATION, UNITS
from jaxhormone.results.assemble import Row, Subject, SubjectResult, drawn

FITTED_DRAWS = 40
NO_PULSES = pd.DataFrame(columns=["hormone"], dtype=str)


class Sampled(NamedTuple):
    """The result of a stage's job."""

    model: Model
    draws: Draw

    @property
    def name(self) -> str:
        kinds = "+".join(sorted(self.model.design.samples))
        return {"drug": "pk", "response": "pd"}.get(kinds, "joint")


class StudyResult(NamedTuple):
    subjects: list[Subject]
    facts: dict[str, Any]
    groups: dict[str, xr.Dataset]


def _overall(outcomes: Sequence[Outcome]) -> Outcome:
    """A study is as good as its worst stage."""
    worst = max(outcomes, key=lambda x: ("converged", "not converged", "failed").index(x.status))
    is_doubted = worst.status == "not converged" and worst.result.model.structure.has_tissue
    return worst._replace(
        message=worst.message + " If the drug shows one phase, give --compartments 1." * is_doubted,
        result=None,
        diagnostics={name: y for x in outcomes for name, y in x.diagnostics.items()},
        sweeps=sum(x.sweeps for x in outcomes),
        seconds=sum(x.seconds for x in outcomes),
    )


def _observed(study: Study, stages: Sequence[Sampled]) -> pd.DataFrame:
    """Every fitted sample, with its individual's prediction and residual."""
    tables, groups = [], predictive.dose_groups(study)
    for model, draws in stages:
        linearised = Linearised(model)
        near = [linearised.at(*point) for point in chain.points(model, draws, FITTED_DRAWS)]
        rows = [
            (course.individual, number, groups[number], kind == "response", *sample)
            for kind in sorted(model.design.samples)
            for number, course in enumerate(study.courses)
            for sample in zip(*getattr(course, kind)[:3], strict=True)
        ]
        columns = ["subject", "course", "dose_group", "is_response", "time", "value", "censored"]
        table, means = pd.DataFrame(rows, columns=columns), np.mean([x.means for x in near], axis=0)
        is_drug = ~table["is_response"].to_numpy()
        table["predicted"] = np.exp(means, where=is_drug, out=means)
        tables.append(table.assign(residual=np.mean([x.residuals for x in near], axis=0)))
    return pd.concat(tables)


def _stage_facts(outcome: Outcome) -> dict[str, Any]:
    model, draws = outcome.result
    energy, structure = draws.energy.astype(float), model.structure
    centres = named(structure.named_links, np.asarray(model.centres, float), float(model.window))
    return {
        "divergences": int(draws.divergences[:, -1].sum()),
        "e_bfmi": (np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1)).tolist(),
        "leapfrogs": int(draws.leapfrogs[:, -1].sum()),
        "least_ess": min(x.ess_bulk for x in outcome.diagnostics.values()),
        "largest_r_hat": max(x.r_hat for x in outcome.diagnostics.values()),
        "sweeps": outcome.sweeps,
        "seconds": outcome.seconds,
        "centres": {name: float(x) for name, x in centres.items()},
        "spreads": dict(
            zip(structure.names, np.array(model.spreads, float).round(6).tolist(), strict=True)
        ),
        "error_scales": {name: float(x) for name, x in model.error_scales.items()},
    }


def _row(subject: str, quantity: str, units: dict[str, str]) -> Row:
    unit = units.get(quantity, "correlation" if quantity.startswith("corr_") else "SD") or "ratio"
    hormone = "drug" if quantity in DRUG_QUANTITIES else "response"
    return Row(hormone, quantity, unit, quantities.key(subject, quantity))


def result(study: Study, outcomes: Sequence[Outcome], prefix: str) -> StudyResult:
    """`prefix` goes before its subjects' names."""
    outcome = _overall(outcomes)
    facts: dict[str, Any] = {"status": outcome.status, "message": outcome.message, "prefix": prefix}
    if outcome.status == "failed":
        rows = [_row(POPULATION, "cl", UNITS)]
        return StudyResult(
            [Subject(prefix + POPULATION, rows, {"study": study.name}, outcome)], facts, {}
        )
    stages: list[Sampled] = [x.result for x in outcomes]
    mechanism, last = stages[-1].model.structure.mechanism, stages[-1].draws
    units = UNITS | {n: x.unit for n, x in (mechanism.parameters if mechanism else {}).items()}
    values = [quantities.by_subject(*stage, study.individuals) for stage in stages]
    observed, subjects = dict(list(_observed(study, stages).groupby("subject"))), []
    for name in values[0]:
        own = {quantity: x for stage in values for quantity, x in stage[name].items()}
        groups = {"posterior": drawn(own)}
        if name in observed:
            columns = observed[name].drop(columns="subject").astype(float)
            groups["observed_data"] = xr.Dataset(
                {x: ("sample", y.values) for x, y in columns.items()}
            )
        rows, found = [_row(name, x, units) for x in own], SubjectResult(NO_PULSES, groups)
        subjects.append(
            Subject(prefix + name, rows, {"study": study.name}, outcome._replace(result=found))
        )
    population = functools.reduce(Population.join, (quantities.population(*x) for x in stages))
    diverging = sum(np.diff(x.draws.divergences, prepend=0) for x in stages) > 0
    groups = {
        "latent": population.to_dataset(len(last.energy)),
        "sample_stats": drawn(
            {"diverging": np.asarray(diverging, float), "energy": np.asarray(last.energy)}
        ),
        "predictive": predictive.by_dose(study, population, mechanism),
    }
    if stages[-1].model.has_quadrature:
        groups["steady"] = predictive.at_steady_exposure(population)
    facts |= {
        "individuals": len(study.individuals),
        "occasions": len(study.courses),
        "routes": study.routes,
        "samples": sum(map(len, observed.values())),
        "censored": sum(int(x["censored"].sum()) for x in observed.values()),
        "unfitted": study.unfitted,
        "notes": list(study.notes),
        "clock": study.clock,
        "links": population.links,
        "window": population.window,
        "stages": {x.result.name: _stage_facts(x) for x in outcomes},
    }
    return StudyResult(subjects, facts, groups)
