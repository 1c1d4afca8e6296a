"""The rows of a NONMEM-style table, as checked numbers. An unsupported event is refused by name."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxhormone.data import cells, header, times
from jaxhormone.data.columns import AMOUNT, Column, parse_label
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
    "dur": ("tinf", "duration"),
    "route": ("adm",),
    "occ": ("occasion", "period", "per", "visit", "treatment", "trt"),
}
UNSUPPORTED = ("date", "dat1", "dat2", "dat3")
DOSES, RESETS = (1, 4), (3, 4)
_RESPONSE = re.compile(r"cort.*|resp.*|pd|effect|r")
_VEIN = re.compile(r"\b(?:iv|intraven\w*)\b|^(?:bolus|inf|infusion|central)$")
_DEPOT = re.compile(
    r"\b(?:im|sc|sq|ip|po|per os|depot|sublingual|rectal|extravascular"
    r"|(?:intramusc|subcut|intraperit|(?:per)?oral|(?:intra)?nasal|tablet|capsule)\w*)\b"
)
_INFUSION = re.compile(r"\binf(?:us\w*)?\b")
_DOSE = re.compile(rf"dose(?: (?:level|group|{AMOUNT})\b.*)?")
_MINUTES = times.UNITS | dict.fromkeys(("wk", "wks", "week", "weeks"), 7.0 * times.DAY)
_SPELLINGS = {
    r"µ|μ|micro|mc(?=g)": "u",
    "milli": "m",
    "nano": "n",
    r"gram(me)?s?": "g",
    r"iu\b": "u",
    r"\bm(\^?-?2|²)": "sqm",
}
_MEASURE = re.compile(rf"{AMOUNT}|[mu]?l|sqm")
_NO_UNIT = re.compile(
    r"time|units?|amt|amount|dos(e|ing)|interval|duration|infusion|rate|bolus|per"
)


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


def _keys(columns: list[Column]) -> list[str]:
    keys = [column.key for column in columns]
    for name, others in SYNONYMS.items():
        if found := next((x for x in (name, *others) if x in keys), None):
            keys[keys.index(found)] = name
    return keys


def _header(grid: Grid) -> int:
    for index, row in enumerate(grid.rows):
        if {"id", "time"} <= {*_keys([parse_label(0, cell) for cell in row.cells])}:
            return index
    raise InputError(f"{grid.name} has no header with ID and TIME. Add one, with AMT and DV.")


def _check_one_dose(labels: pd.Series, table: pd.DataFrame, place: str) -> None:
    """A column of doses may be in another unit than --dose, but must not contradict it."""
    codes = _codes(labels.mask(labels.map(cells.is_missing), ""))
    is_dosed = (codes != "").groupby([table[x] for x in ("study", "id", "occ")]).transform("any")
    listed = codes[(codes != "") | ~is_dosed]
    refuse(
        place,
        listed != listed.iloc[0],
        "DOSE differs from that above, but --dose gives everyone the same. List each dose in a row "
        "with AMT and omit --dose or, if all had the same amount, delete the column DOSE.",
    )


def _texts(grid: Grid, options: Options) -> tuple[pd.DataFrame, dict[str, str]]:
    """The known columns, and their units."""
    grid = header.trimmed(grid)
    first, *later = grid.rows[_header(grid) :]
    rows = [row for row in later if not row.cells[0].startswith("#")]
    columns, body = header.under(grid, first.cells, rows)
    keys, where = _keys(columns), f"{grid.name}, line {first.line}"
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
    known = {key: x for key, x in zip(keys, columns, strict=True) if key in (*NUMBERS, *LABELS)}
    table = pd.DataFrame({key: body[x.position] for key, x in known.items()})
    table = table.reindex(columns=[*NUMBERS, *LABELS], fill_value="").astype(object)
    # NONMEM's custom for a row that is commented out.
    kept = table[~table["c"].str.upper().str.startswith("C")]
    for column in columns:
        if options.dose and len(kept) and _DOSE.fullmatch(column.key):
            _check_one_dose(body[column.position][kept.index], kept, grid.name)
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


def _codes(labels: pd.Series) -> pd.Series:
    """Compartments and kinds of sample, however they are spelled. 0 is none."""
    return labels.str.lower().str.replace(r"[.,]0*$", "", regex=True).replace("0", "")


def _responses(table: pd.DataFrame, place: str) -> pd.Series:
    """Of two kinds of sample, the higher number or the one named so."""
    samples = table[table["is_sample"]]
    column = "dvid" if _codes(samples["dvid"]).any() else "cmt"
    codes = _codes(samples[column]).mask(samples[column] == "0", "0")
    kinds = sorted(codes.unique(), key=lambda x: (bool(_RESPONSE.fullmatch(x)), len(x), x))
    named = [kind for kind in kinds if _RESPONSE.fullmatch(kind)]
    if len(kinds) > 2 or (len(kinds) == 2 and len(named) != 1 and not all(map(str.isdigit, kinds))):
        raise InputError(
            f"{place} has samples with {column.upper()} {', '.join(x or '.' for x in kinds[:5])}. "
            "Give DVID 1 to the drug's and 2 to the response's, and MDV 1 to any others."
        )
    response = named or kinds[1:] or (["2"] if column == "dvid" else [])
    return codes.isin(response).reindex(table.index, fill_value=False)


def _depots(table: pd.DataFrame, route: str | None, place: str) -> pd.Series:
    """A compartment is central if it is infused or sampled. One other may be a depot."""
    codes, is_dose = _codes(table["cmt"]), table["is_dose"]
    named = table["route"].str.lower().str.replace(".", "").str.replace("_", " ")
    is_absorbed = is_dose & named.str.contains(_DEPOT)
    is_unnamed = is_dose & (named.str.contains(_VEIN) == is_absorbed)
    is_infusion = is_dose & (table["dur"] > 0)
    dosed = sorted(codes[is_dose].unique())
    central = {"central", *codes[is_infusion], *codes[table["is_sample"] & ~table["is_response"]]}
    if len(dosed) == 2 and all(map(str.isdigit, dosed)) and not central & set(dosed):
        central.add(dosed[1])
    if central <= {"central", ""} and "depot" not in dosed:
        central |= set(dosed)
    is_depot = is_dose & ~codes.isin([*central, ""])
    if route:
        is_depot = is_dose & (route == "depot")
    elif is_unnamed.any() and max(codes[x].nunique() for x in (is_depot, is_dose & ~is_depot)) > 1:
        raise InputError(
            f"{place} has doses into CMT {', '.join(dosed)}. Only the central compartment and one "
            "depot are supported: give central doses the CMT of the drug's samples, or use --route."
        )
    else:
        # Without a CMT or a duration to tell, an unknown word would become a bolus.
        is_open = named.str.contains("[a-z]") & ~is_depot & ~is_infusion
        refuse(
            place,
            is_unnamed & (is_open | (named[is_dose].nunique() > 1)) & (len(dosed) < 2),
            lambda line: (
                f"the route {table['route'][line] or '.'!r} is not known. Give ROUTE or ADM as iv, "
                "im, sc or oral, or use --route."
            ),
        )
        is_depot = is_depot.where(is_unnamed, is_absorbed)
    # A loading bolus may share the label of its infusion.
    is_timed = is_infusion.groupby([table[x] for x in ("study", "id", "occ")]).transform("any")
    refuse(
        place,
        is_dose & named.str.contains(_INFUSION) & ~is_timed & (route != "depot"),
        "this infusion has no RATE or DUR. Give one or, for a bolus, set ROUTE to iv.",
    )
    into_response = (
        is_depot & codes.isin(codes[table["is_response"]]) & (codes != "") & (route is None)
    )
    refuse(place, into_response, "a dose into the response's CMT is not supported. Correct CMT.")
    refuse(place, is_depot & is_infusion, "an infusion into a depot is not supported.")
    return is_depot


def _words(unit: str) -> list[str]:
    """Of a header's unit, in one spelling."""
    unit = unit.lower()
    for spelling, usual in _SPELLINGS.items():
        unit = re.sub(spelling, usual, unit)
    return re.findall(r"[^\W\d_]+", unit)


def _minutes(name: str, units: dict[str, str], place: str) -> float | None:
    """The time in this column's unit, if it has one. The rest of RATE's must be AMT's."""
    unit, words = units[name], _words(units[name])
    own, amounts = ({*filter(_MEASURE.fullmatch, x)} for x in (words, _words(units.get("amt", ""))))
    if name == "rate" and own and amounts and own != amounts:
        raise InputError(
            f"{place}: RATE is in {unit}, but AMT in {units['amt']}. Give RATE in AMT's unit per "
            "time, or give DUR."
        )
    if word := next((x for x in words if x in _MINUTES), None):
        count = re.search(rf"(?:/|per) ?([1-9]\d*) ?{word}", unit.lower())
        return _MINUTES[word] * (int(count[1]) if count else 1)
    if any(x not in own and not _NO_UNIT.fullmatch(x) for x in words) and unit != units["time"]:
        raise InputError(
            f"{place}: the unit {unit!r} of {name.upper()} is not known. Give its time in s, min, "
            "h, d or weeks."
        )
    return None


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
        hours = ((is_used and _minutes(name, units, place)) or minutes) / 60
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
    table["is_depot"] = _depots(table, options.route, place)
    return table
