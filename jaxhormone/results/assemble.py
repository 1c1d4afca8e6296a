"""Gather the subjects of a run into one fit."""

import platform
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jaxhormone.engine import spool
from jaxhormone.engine.protocol import Outcome, Run, Settings
from jaxhormone.errors import InputError
from jaxhormone.results.fit import FORMAT_VERSION, Fit
from jaxhormone.results.summary import summarise

PACKAGES = ("jaxhormone", "jax", "jaxlib", "numpy")
SAMPLING_PACKAGES = ("blackjax", "numpyro", "arviz-stats")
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
    """`groups` go into posterior.nc by their names. "posterior" holds the quantities."""

    pulses: pd.DataFrame
    groups: Mapping[str, xr.Dataset]


class Row(NamedTuple):
    """Of summary.csv. `key` is the quantity's name in the outcome's diagnostics."""

    hormone: str
    quantity: str
    unit: str
    key: str


class Subject(NamedTuple):
    """`outcome.result` is a `SubjectResult`, or None if it failed. `facts` go into run.json."""

    name: str
    rows: Sequence[Row]
    facts: Mapping[str, Any]
    outcome: Outcome


def drawn(arrays: Mapping[str, np.ndarray], last_axis: str = "burst") -> xr.Dataset:
    axes = ("chain", "draw", last_axis)
    return xr.Dataset({name: (axes[: x.ndim], x) for name, x in arrays.items()})


def stack(axis: str, labels: Sequence[str], parts: Sequence[xr.Dataset | None]) -> xr.Dataset:
    """Along a new axis, after chain and draw. NaN pads short parts and fills absent ones."""
    present = {index: part for index, part in enumerate(parts) if part is not None}
    stacked = {}
    for name in dict.fromkeys(name for part in present.values() for name in part.data_vars):
        arrays = {index: part.variables[name] for index, part in present.items() if name in part}
        first = next(iter(arrays.values()))
        shape = np.max([array.shape for array in arrays.values()], axis=0).astype(int)
        values = spool.empty((len(parts), *shape), first.dtype)
        for index in range(len(parts)):
            values[index] = np.nan
            if index in arrays:
                own = arrays[index].values
                values[index, ...][tuple(map(slice, own.shape))] = own
                spool.release(own)
            spool.release(values)
        stacked[name] = (axis, *first.dims), values
    dataset = xr.Dataset(stacked, {**next(iter(present.values())).coords, axis: list(labels)})
    drawn = [name for name in ("chain", "draw") if name in dataset.dims]
    numbers = {name: np.arange(dataset.sizes[name]) for name in drawn}
    return dataset.assign_coords(numbers).transpose(*drawn, axis, ...)


def _tree(subjects: Sequence[Subject]) -> xr.DataTree:
    names = [subject.name for subject in subjects]
    parts: list[Mapping] = [s.outcome.result.groups if s.outcome.result else {} for s in subjects]
    groups = dict.fromkeys(group for part in parts for group in part)
    tree = {group: stack("subject", names, [p.get(group) for p in parts]) for group in groups}
    status = ("subject", [subject.outcome.status for subject in subjects])
    tree["posterior"] = tree["posterior"].assign_coords(status=status)
    return xr.DataTree.from_dict(tree)


def _summary(subjects: Sequence[Subject]) -> pd.DataFrame:
    table = []
    for name, rows, _, outcome in subjects:
        for row in rows:
            cells: dict[str, Any] = row._asdict() | {"subject": name, "status": outcome.status}
            if outcome.result:
                draws = outcome.result.groups["posterior"][row.quantity]
                own = draws.sel(hormone=row.hormone) if "hormone" in draws.dims else draws
                cells |= summarise(own.values) | outcome.diagnostics[row.key]._asdict()
                spool.release(own.values)
            table.append(cells)
    return pd.DataFrame(table, columns=SUMMARY_COLUMNS)


def _pulses(subjects: Sequence[Subject]) -> pd.DataFrame:
    tables = [
        s.outcome.result.pulses.assign(subject=s.name, status=s.outcome.status)
        for s in subjects
        if s.outcome.result
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[["subject", "hormone", *table.columns.drop(["subject", "hormone"])]]


def provenance(
    model: str, seed: int, cores: int, packages: Sequence[str], **device: Any
) -> dict[str, Any]:
    """How every run.json begins."""
    versions = {name: version(name) for name in (*PACKAGES, *packages)}
    return {
        "format_version": FORMAT_VERSION,
        "model": model,
        "seed": seed,
        "versions": {"python": platform.python_version()} | versions,
        "device": {"kind": "cpu", "machine": platform.machine(), "cores": cores} | device,
    }


def assemble(
    model: str,
    subjects: Sequence[Subject],
    settings: Settings,
    options: Mapping[str, Any],
    runs: Sequence[Run],
    start: float,
) -> Fit:
    """`start` is when the work began, on `time.perf_counter`."""
    if not any(subject.outcome.result for subject in subjects):
        first = subjects[0]
        raise InputError(f"No subject can be fitted. Subject {first.name}: {first.outcome.message}")
    device = max((run.device for run in runs), key=lambda device: device["kind"] == "gpu")
    record = provenance(model, settings.seed, packages=SAMPLING_PACKAGES, **device) | {
        "settings": {**settings.record, **options},
        "subjects": {
            subject.name: {
                "status": subject.outcome.status,
                "message": subject.outcome.message,
                **subject.facts,
                "sweeps": subject.outcome.sweeps,
                "wide_sweeps": subject.outcome.wide_sweeps,
                "capacity": subject.outcome.capacity,
                "seconds": subject.outcome.seconds,
            }
            for subject in subjects
        },
        "seconds": {
            "compile": sum(run.compile_seconds for run in runs),
            "sample": sum(run.sample_seconds for run in runs),
        },
    }
    fit = Fit(_summary(subjects), _pulses(subjects), _tree(subjects), record)
    fit.run["seconds"]["total"] = time.perf_counter() - start
    return fit
