"""Gather the subjects of a run into one fit."""

import platform
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxhormone.engine.protocol import Outcome, Run, Settings
from jaxhormone.errors import InputError
from jaxhormone.results.fit import FORMAT_VERSION, Fit
from jaxhormone.results.summary import summarise

PACKAGES = ("jaxhormone", "jax", "jaxlib", "blackjax", "numpyro", "numpy", "arviz-stats")
SUMMARY_COLUMNS = [
    "subject",
    "hormone",
    "quantity",
    "unit",
    "mean",
    "sd",
    "lower",
    "upper",
    "ess_bulk",
    "r_hat",
    "status",
]


class SubjectResult(NamedTuple):
    """`quantities` have the axes chain and draw. `groups` go into posterior.nc by their names."""

    quantities: Mapping[str, np.ndarray]
    pulses: pd.DataFrame
    groups: Mapping[str, xr.Dataset]


class Subject(NamedTuple):
    """`outcome.result` is a `SubjectResult`, or None if it failed. `facts` go into run.json."""

    name: str
    hormone: str
    units: Mapping[str, str]
    observed: xr.Dataset
    facts: Mapping[str, Any]
    outcome: Outcome


def _stack(subjects: Sequence[Subject], parts: Sequence[xr.Dataset | None]) -> xr.Dataset:
    """Along a subject axis, after chain and draw. NaN pads short subjects and fills failed ones."""
    present = {index: part for index, part in enumerate(parts) if part is not None}
    stacked = {}
    for name, first in next(iter(present.values())).variables.items():
        arrays = {index: part.variables[name].values for index, part in present.items()}
        shape = np.max([array.shape for array in arrays.values()], axis=0).astype(int)
        values = np.full((len(parts), *shape), np.nan, first.dtype)
        for index, array in arrays.items():
            values[index, ...][tuple(map(slice, array.shape))] = array
        stacked[name] = ("subject", *first.dims), values
    dataset = xr.Dataset(stacked, {"subject": [subject.name for subject in subjects]})
    drawn = [name for name in ("chain", "draw") if name in dataset.dims]
    numbers = {name: np.arange(dataset.sizes[name]) for name in drawn}
    return dataset.assign_coords(numbers).transpose(*drawn, "subject", ...)


def _tree(subjects: Sequence[Subject]) -> xr.DataTree:
    def groups(result: SubjectResult) -> dict[str, xr.Dataset]:
        draws = {name: (("chain", "draw"), x) for name, x in result.quantities.items()}
        return {"posterior": xr.Dataset(draws), **result.groups}

    parts = [groups(s.outcome.result) if s.outcome.result else {} for s in subjects]
    tree = {name: _stack(subjects, [p.get(name) for p in parts]) for name in max(parts, key=len)}
    # A series that was refused for its size must not set every subject's padding.
    observed = [s.observed if s.outcome.result else None for s in subjects]
    tree["observed_data"] = _stack(subjects, observed)
    status = ("subject", [subject.outcome.status for subject in subjects])
    tree["posterior"] = tree["posterior"].assign_coords(status=status)
    return xr.DataTree.from_dict(tree)


def _summary(subjects: Sequence[Subject]) -> pd.DataFrame:
    rows = []
    for subject in subjects:
        outcome = subject.outcome
        for name, unit in subject.units.items():
            row: dict[str, Any] = {
                "subject": subject.name,
                "hormone": subject.hormone,
                "quantity": name,
            }
            if outcome.result:
                row |= summarise(outcome.result.quantities[name])
                row |= outcome.diagnostics[name]._asdict()
            rows.append(row | {"unit": unit, "status": outcome.status})
    return pd.DataFrame(rows, columns=SUMMARY_COLUMNS)


def _pulses(subjects: Sequence[Subject]) -> pd.DataFrame:
    tables = [
        s.outcome.result.pulses.assign(subject=s.name, hormone=s.hormone, status=s.outcome.status)
        for s in subjects
        if s.outcome.result
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[["subject", "hormone", *table.columns.drop(["subject", "hormone"])]]


def assemble(
    model: str,
    subjects: Sequence[Subject],
    settings: Settings,
    options: Mapping[str, Any],
    run: Run,
    start: float,
) -> Fit:
    """`start` is when the work began, on `time.perf_counter`."""
    if not any(subject.outcome.result for subject in subjects):
        first = subjects[0]
        raise InputError(f"No subject can be fitted. Subject {first.name}: {first.outcome.message}")
    record = {
        "format_version": FORMAT_VERSION,
        "model": model,
        "seed": settings.seed,
        "settings": {**asdict(settings), **options},
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
        "device": {"kind": "cpu", "machine": platform.machine(), "cores": run.cores},
        "subjects": {
            subject.name: {
                "status": subject.outcome.status,
                "message": subject.outcome.message,
                "hormone": subject.hormone,
                **subject.facts,
                "sweeps": subject.outcome.sweeps,
                "capacity": subject.outcome.capacity,
                "seconds": subject.outcome.seconds,
            }
            for subject in subjects
        },
        "seconds": {"compile": run.compile_seconds, "sample": run.sample_seconds},
    }
    fit = Fit(_summary(subjects), _pulses(subjects), _tree(subjects), record)
    fit.run["seconds"]["total"] = time.perf_counter() - start
    return fit
