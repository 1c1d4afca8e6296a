"""What the headers of doses, rates and durations say, and whether --dose can stand for them."""

import re

import pandas as pd

from jaxhormone.data import cells, routes, times
from jaxhormone.data.columns import AMOUNT, Column
from jaxhormone.data.grid import refuse
from jaxhormone.errors import InputError

NAMES = {
    "dur": r"(?:(?:inf|infusion|ex)\W?)?dur(?:ation)?(?:\W(?:of\W)?inf(?:usion)?)?"
    r"|t\W?inf|inf(?:usion)?\W?time",
    "rate": r"(?:inf(?:usion)?\W?)?rate(?:\W(?:of\W)?inf(?:usion)?)?",
    "amt": "amt",
    "ii": "ii",
}
_DOSE = re.compile(
    r"(?:(?:ex|n|actual|nominal|planned|total) ?)?(?:dose|amount)"
    rf"(?: ?(?:[ap]|nom|nominal|actual|level|group|amount|amt|per|mcg|{AMOUNT})\b.*)?"
)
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


def _words(unit: str) -> list[str]:
    """Of a header's unit, in one spelling."""
    unit = unit.lower()
    for spelling, usual in _SPELLINGS.items():
        unit = re.sub(spelling, usual, unit)
    return re.findall(r"[^\W\d_]+", unit)


def named(column: Column, name: str) -> Column | None:
    """With its unit, if its header is a spelling of `name`, such as TINF_H for dur."""
    text = column.key if column.unit else column.label.lower().replace("_", "/")
    match = re.fullmatch(rf"(?:{NAMES[name]})(?:\W+(?:in\W)?(.+)|(min|hr?))?", text)
    if not match:
        return None
    unit = match[1] or match[2] or ""
    # Anything but a unit makes it a covariate, such as DUR_DIABETES.
    is_unit = [x in _MINUTES or x == "per" or _MEASURE.fullmatch(x) for x in _words(unit)]
    if unit and not (is_unit and all(is_unit)):
        return None
    # So do days or weeks, which are far more often those of a disease or a treatment.
    is_long = any(_MINUTES.get(x, 0) >= times.DAY for x in _words(unit))
    if name == "dur" and is_long and "inf" not in text:
        return None
    return column._replace(key=name, unit=column.unit or unit)


def minutes(name: str, units: dict[str, str], place: str) -> float | None:
    """The time in this column's unit, if it has one. The rest of RATE's must be AMT's."""
    unit, words = units[name], _words(units[name])
    own, amounts = ({*filter(_MEASURE.fullmatch, x)} for x in (words, _words(units.get("amt", ""))))
    if name == "rate" and own and amounts and own != amounts:
        raise InputError(
            f"{place}: RATE is in {unit}, but AMT in {units['amt']}. Give RATE in AMT's unit per "
            "time, or give DUR."
        )
    if word := next((x for x in words if x in _MINUTES), None):
        count = re.search(rf"(?:/|per) ?(\d*\.?\d+)[ /]?{word}", unit.lower())
        return _MINUTES[word] * (float(count[1]) if count else 1)
    if any(x not in own and not _NO_UNIT.fullmatch(x) for x in words) and unit != units["time"]:
        raise InputError(
            f"{place}: the unit {unit!r} of {name.upper()} is not known. Give its time in s, min, "
            "h, d or weeks."
        )
    return None


def check_one_dose(column: Column, texts: pd.Series, table: pd.DataFrame, place: str) -> None:
    """A column of doses may be in another unit than --dose, but must not contradict it."""
    if not _DOSE.fullmatch(column.key):
        return
    numbers, occasion = cells.roughly(texts), routes.occasion(table)
    is_listed = ~cells.are_missing(texts) & (numbers != 0)
    doses = texts.str.lower().where(numbers.isna(), numbers.astype(float).astype(str))
    doses = doses.where(is_listed, "")[is_listed | ~is_listed.groupby(occasion).transform("any")]
    remedy = (
        "List each dose in a row with AMT and omit --dose or, if all had one dose of the same "
        f"amount, delete the column {column.label}."
    )
    reason = f"{column.label} differs from that above, but --dose gives everyone the same."
    refuse(place, doses != doses.iloc[0], f"{reason} {remedy}")
    # A full column repeats one dose beside each sample. A sparse one marks when each was given.
    if is_listed.mean() <= 0.5 or not (is_listed & ~cells.are_missing(table["dv"])).any():
        time = cells.roughly(table["time"])
        is_later = is_listed & (time > 0) & (time > time.groupby(occasion).transform("min"))
        reason = f"{column.label} lists a later dose, but --dose gives only one, at time 0."
        refuse(place, is_later, f"{reason} {remedy}")
