"""The rows of a NONMEM-style table, as checked numbers. An unsupported event is refused by name."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxhormone.data import amounts, cells, header, routes, times
from jaxhormone.data.columns import Column, parse_label
from jaxhormone.data.grid import Grid, refuse
from jaxhormone.data.options import TableOptions
from jaxhormone.errors import InputError

NUMBERS = ("time", "amt", "rate", "dur", "evid", "mdv", "dv", "cens", "addl", "ii", "ss", "lloq")
LABELS = ("id", "occ", "study", "cmt", "dvid", "route", "clock", "limit", "c")
SYNONYMS = {
    "id": ("subject",),
    "dv": ("conc", "concentration"),
    "cens": ("blq", "bql", "bloq"),
    "lloq": ("loq",),
    "dvid": ("ytype",),
    "route": ("adm", "admid"),
    "occ": ("occasion", "period", "per", "visit", "treatment", "trt"),
}
UNSUPPORTED = ("date", "dat1", "dat2", "dat3")
DOSES, RESETS = (1, 4), (3, 4)
_RESPONSE = re.compile(r"cort.*|resp.*|pd|effect|r")


@dataclass(frozen=True)
class Options(TableOptions):
    """For a NONMEM-style table. A `dose` is everyone's at time 0, where the table lists none."""

    route: str | None = None
    clock: str | float | None = None
    pk_only: bool = False
    dose: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dose is not None and not 0 < self.dose < np.inf:
            raise InputError(f"--dose is {self.dose}. Give a positive number.")
        if self.route not in (None, "iv", "depot"):
            raise InputError(f"--route is {self.route!r}. Give iv or depot.")
        if self.clock is not None:
            times.hour_of_day(self.clock, "--clock")


def _renamed(columns: list[Column]) -> list[Column]:
    """Where no column has NONMEM's own name, one of its other spellings takes it."""
    for name in dict.fromkeys((*amounts.NAMES, *SYNONYMS)):
        found = [x for x in columns if x.key == name]
        if name in amounts.NAMES:
            # A bare "duration" is the likeliest to be something else.
            ranked = sorted(columns, key=lambda x: x.key.startswith("duration"))
            found += filter(None, (amounts.named(x, name) for x in ranked))
        found += [x for x in columns if name == "route" and routes.HEADER.fullmatch(x.key)]
        found += [x for other in SYNONYMS.get(name, ()) for x in columns if x.key == other]
        for own in found[:1]:
            columns = [own._replace(key=name) if x.position == own.position else x for x in columns]
    return columns


def _header(grid: Grid) -> int:
    for index, row in enumerate(grid.rows):
        columns = _renamed([parse_label(*x) for x in enumerate(row.cells)])
        if {"id", "time"} <= {x.key for x in columns}:
            return index
    raise InputError(f"{grid.name} has no header with ID and TIME. Add one, with AMT and DV.")


def _texts(grid: Grid, options: Options) -> tuple[pd.DataFrame, dict[str, str]]:
    """The known columns, and their units."""
    grid = header.trimmed(grid)
    first, *later = grid.rows[_header(grid) :]
    rows = [row for row in later if not row.cells[0].startswith("#")]
    columns, body = header.under(grid, first.cells, rows)
    columns = _renamed(columns)
    keys, where = [x.key for x in columns], f"{grid.name}, line {first.line}"
    if "dv" not in keys:
        raise InputError(f"{grid.name} has no column DV. Add it, or rename one.")
    if "amt" not in keys and options.dose is None:
        raise InputError(
            f"{grid.name} has no column AMT. Add it or, for one dose at time 0, give --dose."
        )
    if "amt" in keys and options.dose is not None:
        raise InputError(f"{grid.name} lists its doses under AMT. Omit --dose.")
    for key in keys:
        if key in UNSUPPORTED:
            raise InputError(f"{where}: {key.upper()} is not supported. Give TIME in hours.")
        if key in (*NUMBERS, *LABELS) and keys.count(key) > 1:
            raise InputError(f"{where}: there are two columns {key.upper()}. Delete one.")
    known = {x.key: x for x in columns if x.key in (*NUMBERS, *LABELS)}
    table = pd.DataFrame({key: body[x.position] for key, x in known.items()})
    table = table.reindex(columns=[*NUMBERS, *LABELS], fill_value="").astype(object)
    # NONMEM's custom for a row that is commented out.
    kept = table[~table["c"].str.upper().str.startswith("C")]
    for column in columns:
        if options.dose and len(kept):
            amounts.check_one_dose(column, body[column.position][kept.index], kept, grid.name)
    return kept, {key: x.unit for key, x in known.items()}


def _with_doses(table: pd.DataFrame, dose: float) -> pd.DataFrame:
    """A row for each individual's and occasion's, numbered to stand just above its first."""
    first = table.drop_duplicates(["study", "id", "occ"])
    doses = first.assign(time=0.0, amt=dose, evid=1.0, mdv=1.0, dv=np.nan, cens=0.0, is_dose=True)
    return pd.concat([table, doses.set_axis(doses.index - 0.5)]).sort_index()


def _numbers(texts: pd.DataFrame, notation: cells.Notation, place: str) -> pd.DataFrame:
    def column(name: str) -> tuple[np.ndarray, np.ndarray]:
        own = notation if name == "dv" else cells.Notation(notation.decimal)
        values, censored, wrong = own.column(texts[name])

        def reason(line: int) -> str:
            cell = texts[name][line]
            if name == "dv" and cells.UNCLEAR.fullmatch(cell):
                return cells.unreadable(cell)
            return f"{name.upper()} is {cell[:40]!r}. Give a number, or . for none."

        refuse(place, pd.Series(wrong | (censored & (name != "dv")), texts.index), reason)
        return values, censored

    table = texts[list(LABELS)].map(lambda x: "" if cells.is_missing(x) else x)
    table["id"] = texts["id"].replace(".", "")
    parsed = {name: column(name) for name in NUMBERS}
    table, below = table.assign(**{name: x[0] for name, x in parsed.items()}), parsed["dv"][1]
    optional = ["amt", "rate", "dur", "mdv", "cens", "addl", "ii", "ss"]
    table[optional] = table[optional].fillna(0)
    table["cens"] = table["cens"].mask(below, 1)
    is_plain = table["evid"].isna() & (texts["mdv"] == "")
    table["evid"] = table["evid"].fillna((table["amt"] != 0) * 1.0)
    # Without EVID or MDV, a row of zeros at time 0 is a placebo's dose.
    table["mdv"] = table["mdv"].mask(is_plain & (table[["time", "amt", "dv"]] == 0).all(axis=1), 1)
    table["is_dose"] = table["evid"].isin(DOSES) & (table["amt"] > 0)
    return table


def _check(table: pd.DataFrame, place: str) -> None:
    evid, is_dose = table["evid"], table["evid"].isin(DOSES)
    amt, rate, dur, addl, ii = (table[name] for name in ("amt", "rate", "dur", "addl", "ii"))
    unknown = ~evid.isin((0, 2, *DOSES, *RESETS))
    rules = (
        (table["id"] == "", "ID is empty. Fill it in."),
        (
            (evid != 0)
            & (
                ((table["mdv"] == 0) & (table["dv"] > 0) & is_dose)
                | ((table["cens"] == 1) & (evid == 2))
            ),
            "it has a sample but its EVID is not 0. Give the sample its own row, or set MDV to 1.",
        ),
        (table["time"].isna(), "TIME is empty. Fill it in."),
        (unknown, f"EVID {evid[unknown].head(1).sum():g} is not supported. Use 0 to 4."),
        (
            table["ss"] != 0,
            "steady-state dosing (SS) is not supported. List doses with ADDL and II.",
        ),
        (rate == -1, "a modelled rate (RATE −1) is not supported. Give the rate."),
        ((rate == -2) & (dur <= 0), "a modelled duration (RATE −2) is not supported. Give DUR."),
        ((amt < 0) | (dur < 0) | ((rate < 0) & (rate != -2)), "AMT, RATE or DUR is negative."),
        (~is_dose & (amt > 0), "it has an AMT but its EVID is no dose's. Set EVID to 1."),
        (is_dose & (amt == 0) & (rate > 0), "an infusion without AMT is not supported. Give AMT."),
        ((addl < 0) | (addl % 1 > 0) | (addl > 10_000), "give ADDL from 0 to 10,000."),
        (is_dose & (addl > 0) & (ii <= 0), "ADDL needs the interval II. Give it."),
        (table["cens"] == -1, "censoring above a limit (CENS −1) is not supported. Set MDV to 1."),
        (~table["cens"].isin((0, 1)) | ~table["mdv"].isin((0, 1)), "give CENS and MDV as 0 or 1."),
        (
            (table["cens"] == 1) & ~table["limit"].str.fullmatch(r"0?([.,]0*)?"),
            "interval censoring (LIMIT) is not supported. Delete that column.",
        ),
        (
            table["cmt"].str.startswith("-"),
            "turning a compartment off (a negative CMT) is not supported. Use EVID 3.",
        ),
    )
    for rows, reason in rules:
        refuse(place, rows, reason)


def _responses(table: pd.DataFrame, place: str) -> pd.Series:
    """Of two kinds of sample, the higher number or the one named so."""
    samples = table[table["is_sample"]]
    column = "dvid" if routes.spelled(samples["dvid"]).any() else "cmt"
    codes = routes.spelled(samples[column]).mask(samples[column] == "0", "0")
    kinds = sorted(codes.unique(), key=lambda x: (bool(_RESPONSE.fullmatch(x)), len(x), x))
    named = [kind for kind in kinds if _RESPONSE.fullmatch(kind)]
    if len(kinds) > 2 or (len(kinds) == 2 and len(named) != 1 and not all(map(str.isdigit, kinds))):
        raise InputError(
            f"{place} has samples with {column.upper()} {', '.join(x or '.' for x in kinds[:5])}. "
            "Give DVID 1 to the drug's and 2 to the response's, and MDV 1 to any others."
        )
    response = named or kinds[1:] or (["2"] if column == "dvid" else [])
    return codes.isin(response).reindex(table.index, fill_value=False)


def _to_hours(table: pd.DataFrame, units: dict[str, str], options: Options, place: str) -> None:
    """DUR, II and RATE follow TIME, unless their headers say otherwise. RATE becomes DUR."""
    minutes = times.unit(units["time"], options.time_unit, place)
    # Hours are the custom of NONMEM's layout alone.
    if minutes is None and (units["time"] or options.dose):
        raise InputError(
            f"{place}: the unit of TIME is not known. Give --time-unit s, min, h or d."
        )
    minutes = minutes or 60.0
    for name in ("time", "dur", "ii", "rate"):
        is_used = name != "time" and (table[name] > 0).any()
        hours = ((is_used and amounts.minutes(name, units, place)) or minutes) / 60
        table[name] *= 1 / hours if name == "rate" else hours
    has_both = (table["rate"] > 0) & (table["dur"] > 0)
    refuse(
        place,
        table["is_dose"]
        & has_both
        & ~np.isclose(table["rate"] * table["dur"], table["amt"], rtol=0.01),
        "RATE times DUR is not AMT. Give one of the two.",
    )
    table["dur"] = table["dur"].mask(table["rate"] > 0, table["amt"] / table["rate"])


def read(grid: Grid, options: Options) -> pd.DataFrame:
    """By line, in hours, with `is_dose`, `is_sample`, `is_response` and `is_depot`."""
    place, (texts, units) = grid.name, _texts(grid, options)
    table = _numbers(texts, options.notation(texts[list(NUMBERS)], grid), place)
    _check(table, place)
    table = _with_doses(table, options.dose) if options.dose else table
    _to_hours(table, units, options, place)
    is_measured = (table["mdv"] == 0) & table["dv"].notna()
    # A row below the limit is often marked as missing too, but is a measurement.
    table["is_sample"] = (table["evid"] == 0) & (is_measured | (table["cens"] == 1))
    table["is_response"] = _responses(table, place)
    table["is_depot"] = routes.depots(table, options.route, place)
    return table
