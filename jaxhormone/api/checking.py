"""How a file is understood, without a fit. Nothing here may wait for JAX to be imported."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxhormone.data import (
    clocks,
    header,
    hormones,
    layout,
    pairs,
    patients,
    read,
    rowwise,
    sources,
)
from jaxhormone.data.columns import TIME, parse_label
from jaxhormone.data.grid import Grid
from jaxhormone.data.hormones import KNOWN
from jaxhormone.data.options import Options, TableOptions
from jaxhormone.data.samples import Reading
from jaxhormone.data.series import Series
from jaxhormone.errors import InputError

MOST_SHOWN = 12
_WESTERN = "Windows-1252. If names look wrong, give --encoding, such as cp1250"
_TRAITS = {"sex", "age", "height", "height_sds"}


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """`table` has a row for each series, individual or column. `problems` would stop their fits."""

    notes: list[str]
    table: pd.DataFrame
    problems: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        rows = self.table.to_string(
            index=False, max_rows=40, float_format="{:g}".format, na_rep="–"
        )
        failing = [f"{name} cannot be fitted: {why}" for name, why in self.problems.items()]
        return "\n".join([*self.notes, "", rows, *[""] * bool(failing), *_few(failing)])


def _few(texts: list[str]) -> list[str]:
    more = len(texts) - MOST_SHOWN
    return texts[:MOST_SHOWN] + [f"and {more:,} more"] * (more > 0)


def _span(values: np.ndarray) -> str:
    return f"{values.min():.5g} to {values.max():.5g}" if len(values) else "–"


def _row(series: Series) -> dict[str, Any]:
    return {
        "subject": series.subject,
        "hormone": series.hormone,
        **({"group": series.group} if series.group else {}),
        **series.covariates,
        "samples": len(series.times),
        "missing": series.missing,
        "censored": int(series.censored.sum()),
        "minutes": _span(series.times),
        "every": round(series.spacing, 2) if len(set(series.times)) > 1 else np.nan,
        "values": _span(series.values),
    }


def _described(found: list[Reading]) -> list[str]:
    """Tables that were read alike are described together."""
    alike: dict[tuple, list[str]] = {}
    for table, series, roles in found:
        roles = roles | {"Subjects": roles["Subjects"] or ["one, named after its table"]}
        roles |= {"Unit": [*dict.fromkeys(x.unit for x in series if x.unit != Series.unit)]}
        roles |= {"Text": [_WESTERN] * (table.encoding == "cp1252")}
        lines = (f"  {role}: {', '.join(_few(own))}" for role, own in roles.items() if own)
        alike.setdefault(tuple(lines), []).append(table.name)
    return [x for lines, names in alike.items() for x in ("; ".join(_few(names)), *lines)]


def _series(data: list, tables: list[Grid], options: Options) -> Check:
    """Each hormone in turn, where there are several and none is chosen."""
    choices = [options]
    if not (options.hormone or options.column):
        labels = layout.detect(tables[0], options).candidates
        names = [*hormones.by_name(tables, KNOWN)] or [
            x for x in KNOWN if hormones.named(labels, x)
        ]
        choices = [replace(options, hormone=x) for x in names] if len(names) > 1 else choices
    notes, cohort = [], []
    for own in choices:
        chosen = [table for source in data for table in read.tables_of(source, own, KNOWN)]
        found = read.readings(chosen if len(tables) > 1 else tables, own, KNOWN)
        notes += _described(found)
        cohort += read.combine(found).series
    notes.append(f"Subjects for `deconvolve` or `generator`: {len({x.subject for x in cohort}):,}")
    notes += ["Choose a hormone with --hormone."] * (len(choices) > 1)
    problems = {x.subject: x.problem for x in cohort if x.problem}
    return Check(notes, pd.DataFrame(map(_row, cohort)), problems)


def _pairs(data: list, driver: str | None, response: str | None, options: Options) -> Check:
    cohort, _ = pairs.read_pairs(data, driver, response, options, KNOWN)
    problems = {x.driver.subject: x.problem for x in cohort if x.problem}
    rows = [_row(series) for pair in cohort for series in pair]
    return Check([f"Pairs for `deconvolve`: {len(cohort):,}"], pd.DataFrame(rows), problems)


def _studies(data: list, given: dict[str, Any]) -> Check:
    from jaxhormone.data import events, nonmem

    studies, _ = nonmem.read(data, _options(events.Options, given, "doses and samples"))
    notes = [
        f"Study {x.name}: {len(x.individuals):,} individuals on {len(x.courses):,} occasions, "
        f"dosed by {' and '.join(x.routes) or 'no route'}, for `pkpd fit`. {' '.join(x.notes)}"
        for x in studies
    ]
    rows = [
        {"study": study.name, "individual": x.individual, "doses": len(x.doses)}
        | {"total": x.total_dose, "drug": len(x.drug.times), "response": len(x.response.times)}
        | {"censored": int(x.drug.censored.sum() + x.response.censored.sum())}
        | {"hours": _span(np.append(x.drug.times, x.response.times))}
        for study in studies
        for x in study.courses
    ]
    return Check(notes, pd.DataFrame(rows))


def _patients(data: list, expected: set[str], options: patients.Options) -> Check:
    if len(data) > 1:
        raise InputError("Give one table of patients.")
    found = patients.read(data[0], expected, options)
    notes = [f"Rows of patients for `growth`: {len(found.ids):,}"]
    notes.append(f"  IDs: {', '.join(_few(list(found.ids.unique())))}")
    notes += [f"  Text or IDs, and so no inputs: {', '.join(found.unused)}"] * bool(found.unused)
    notes += ["  sex is 0 for a boy and 1 for a girl"] * ("sex" in found.numbers)
    rows = [
        {"column": name, "missing": x.isna().sum(), "values": _span(x.dropna().to_numpy())}
        for name, x in found.numbers.items()
    ]
    reason = "training needs one row for each patient."
    return Check(notes, pd.DataFrame(rows), dict.fromkeys(found.ids[found.repeats], reason))


def _options(kind: Any, given: dict[str, Any], content: str) -> Any:
    if foreign := given.keys() - {x.name for x in fields(kind)}:
        option = min(foreign).replace("_", "-").replace("covariates", "covariate")
        raise InputError(f"--{option} is not for a table of {content}. Omit it, or give --model.")
    return kind(**given)


def check(
    data: Any,
    *,
    model: str | None = None,
    driver: str | None = None,
    response: str | None = None,
    target: str | None = None,
    **options: Any,
) -> Check:
    """Read files or frames as the `model`'s command would, which their header otherwise suggests.

    `model` is deconvolution, generator, pkpd or growth. `options` are that command's for reading.
    """
    given = {name: x for name, x in options.items() if x is not None and x is not False}
    data, files = sources.listed(data), TableOptions(given.get("sheet", ()), given.get("encoding"))
    tables = [table for source in data for table in sources.grids(source, files)]
    # A lone table need not be read twice.
    data = tables if len(tables) == 1 else data
    top = [x for row in header.with_comment(tables[0]).rows[:30] for x in row.cells]
    labels = [parse_label(0, cell) for cell in top]
    keys = {x.key for x in labels}
    traits = {patients.key(target)} if target else _TRAITS & {*map(patients.key, top)}
    if model == "pkpd" or (not model and (keys & {"amt", "evid"} or "dose" in given)):
        return _studies(data, given)
    is_timed = any(map(TIME.fullmatch, keys)) or "time_column" in given
    if traits and not (model or target or is_timed):
        # Beside traits, what looks like several times may be ages or a patient's events.
        is_across = rowwise.upright(header.trimmed(tables[0])).is_transposed
        if is_across or len(clocks.labelled(labels)) > 1:
            try:
                return check(data, model="deconvolution", driver=driver, response=response, **given)
            except InputError as error:
                found = check(data, model="growth", **given)
                return replace(found, notes=[*found.notes, f"If it holds series instead: {error}"])
    if model == "growth" or (not model and (target or (traits and not is_timed))):
        if not traits:
            raise InputError("Name a column of the patients' table with --target.")
        return _patients(data, traits, _options(patients.Options, given, "patients"))
    if model not in (None, "deconvolution", "generator"):
        raise InputError(f"--model is {model!r}. Give deconvolution, generator, pkpd or growth.")
    if driver or response:
        return _pairs(data, driver, response, _options(Options, given, "series"))
    return _series(data, tables, _options(Options, given, "series"))
