"""From a clinic's table to a validated model."""

import time
from collections.abc import Mapping, Sequence

import joblib
import numpy as np
import pandas as pd

from jaxhormone.data.grid import refuse
from jaxhormone.data.patients import Patients
from jaxhormone.engine import compiler, hardware, runner
from jaxhormone.engine.protocol import Reporter
from jaxhormone.errors import InputError
from jaxhormone.models.growth import codes, inputs, tables
from jaxhormone.models.growth.references import Reference
from jaxhormone.models.growth.validation import Plan, validate
from jaxhormone.results.assemble import provenance
from jaxhormone.results.learned import GrowthModel


def _counts_rows(column: pd.Series) -> bool:
    return bool((column.diff().iloc[1:] > 0).all() and (column % 1 == 0).all())


def _ready(patients: Patients, target: str, given: Mapping[str, Reference]) -> list[str]:
    is_default = target in inputs.TARGETS and "height" not in given
    return inputs.ready_heights(patients.numbers, patients.place) if is_default else []


def _choose(
    patients: Patients, target: str, given: Mapping[str, Reference], exclude: Sequence[str]
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The rows that have a target, the inputs' names, and what a reader should know of that."""
    table, place, is_clinical = patients.numbers, patients.place, target in inputs.TARGETS
    if given and not is_clinical:
        raise InputError(f"--reference needs the --target {' or '.join(inputs.TARGETS)}.")
    table, problems = inputs.derive(table, given, place) if is_clinical else (table, [])
    if target not in table:
        raise InputError(
            f"{place} has no numbers for {target}. Give --target one of {', '.join(table.columns)}."
        )
    if unknown := {*exclude} - {*table, *patients.unused}:
        raise InputError(f"{place} has no column {min(unknown)}. Correct --exclude.")
    refuse(
        place,
        patients.repeats,
        lambda line: (
            f"{patients.repeated[line]} is there twice, which would flatter the validation. Give "
            "each patient one row or, if they are two patients, their own IDs with --id-column."
        ),
    )
    offered = inputs.candidates(table, target) if is_clinical else list(table.columns)
    offered = [x for x in offered if x != target and not inputs.sources(x) & {*exclude}]
    rows, needed = table[table[target].notna()], inputs.needs([*offered, target])
    measured = patients.numbers[[x for x in patients.numbers.columns if x in needed - {*exclude}]]
    for problem in codes.find(measured, target) + [x for x in problems if x.name in needed]:
        refuse(place, problem.rows, problem.reason)
    if scores := [name for name, x in inputs.SCORES.items() if x.reference in given]:
        inputs.refuse_contradicted(needed & {*scores}, patients.numbers, given, place)
    ready = _ready(patients, target, given)
    refuse(
        place,
        inputs.resting_on(ready, [*offered, target], patients.numbers, given, place),
        f"a raw height has to be scored like the ready height SDS. {inputs.NAME_REFERENCE}",
    )
    # Ready scores count too: their reference is saved, for new patients' measurements.
    inputs.refuse_unused(given, needed, place)
    names = [x for x in offered if rows[x].nunique() > 1 and not _counts_rows(table[x])]
    lists: dict[str, list[str]] = {
        "Left out as text or an ID": patients.unused,
        "Left out as constant or a row number": [x for x in offered if x not in names],
        "Left out as measured too late": [
            x
            for x in patients.numbers.columns
            if is_clinical and inputs.is_later(x, target) and x not in {*needed, "treated_age"}
        ],
        "Used as measured, for want of a reference": [
            x for x in names if is_clinical and x in inputs.RAW
        ],
        "Imputed with the mean": [f"{x} ({n})" for x, n in rows[names].isna().sum().items() if n],
        "The numbers for a boy and a girl were taken to be": [str(x) for x in patients.codes or ()],
        "Rows without a target": [str(len(table) - len(rows))] * (len(rows) < len(table)),
    }
    return rows, names, [f"{heading}: {', '.join(x)}." for heading, x in lists.items() if x]


def train(
    patients: Patients,
    target: str,
    given: Mapping[str, Reference],
    exclude: Sequence[str],
    poor_below: float | None,
    plan: Plan,
    progress: Reporter | None = None,
) -> GrowthModel:
    start, compiled = time.perf_counter(), compiler.compile_seconds()
    rows, names, notes = _choose(patients, target, given, exclude)
    # The order of a table's rows and columns never changes a result.
    names = sorted(names)
    rows = rows.sort_values([target, *names])
    values, observed = rows[names].to_numpy(float), rows[target].to_numpy(float)
    found = validate(values, observed, plan, progress)
    predictor, cores = found.final.predictor, plan.cores or joblib.cpu_count()
    summaries = {
        "metrics": tables.metrics(found, values, observed),
        "inputs": tables.inputs(found, names, values),
        "search": tables.search(found.final),
        "cancellation": tables.cancellation(found, names, observed),
        "sensitivity": tables.sensitivity(predictor, names, values),
        "agreement": tables.agreement(found.held_out["selected"], observed),
    }
    parameters = {
        "names": names,
        "codes": patients.codes,
        "references": dict(given),
        "ready": _ready(patients, target, given),
        "units": {name: x for name, x in patients.units.items() if x},
        "worded": patients.worded,
        "predictor": predictor.to_json(),
        "errors": {name: np.asarray(x).tolist() for name, x in found.errors._asdict().items()},
    }
    total, compiled = time.perf_counter() - start, compiler.compile_seconds() - compiled
    poor_below = inputs.TARGETS.get(target) if poor_below is None else poor_below
    device = hardware.describe(runner.devices_for_each(plan.settings))
    run = provenance("growth", plan.seed, cores, ("flax", "optax", "scikit-learn"), **device) | {
        "settings": vars(plan) | {"exclude": list(exclude), "poor_below": poor_below},
        "inputs": [patients.source],
        "target": target,
        "patients": len(rows),
        "girls": int(rows["sex"].sum()) if "sex" in rows else None,
        "simulated": bool(patients.ids.str.startswith("simulated").any()),
        "selected": predictor.selected,
        "network_share": float(np.mean([x.predictor.selected == "network" for x in found.folds])),
        "half_width": found.errors.half_width(0.95),
        "notes": notes,
        "seconds": {"compile": compiled, "sample": total - compiled, "total": total},
    }
    return GrowthModel(parameters, run, summaries)
