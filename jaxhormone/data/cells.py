"""The numbers in a table's cells, however they are spelled."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from jaxhormone.errors import InputError

MISSING = {
    "",
    ".",
    "-",
    "--",
    "–",
    "—",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "null",
    "none",
    "missing",
}
# Not "n.d.", which is "not detected" to some and "not done" to others.
BELOW_LIMIT = re.compile(r"blq|bql|bld|bdl|bloq|[<≤]\s*l?lo[dq]", re.IGNORECASE)
NUMBER = re.compile(r"([<≤]|<=)?\s*([-+−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?)")
_GROUPED = {
    ".": re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


class Value(NamedTuple):
    """NaN if missing. A censored value is its limit, or zero where the cell does not state it."""

    number: float
    censored: bool = False


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or BELOW_LIMIT.fullmatch(cell))


def decimal_mark(cells: Iterable[str], separator: str, place: str) -> str:
    """Some number shows it by not being a grouped one, such as 7,5 or 0.125."""
    marked = [m[2] for cell in cells if (m := NUMBER.fullmatch(cell)) and re.search("[.,]", m[2])]
    shown = {
        mark: next((x for x in marked if mark in x and not _GROUPED[other].fullmatch(x)), None)
        for mark, other in (".,", ",.")
    }
    if shown["."] and shown[","]:
        raise InputError(
            f"{place} has both {shown['.']} and {shown[',']}. Use one decimal mark throughout."
        )
    if shown["."] or shown[","]:
        return "." if shown["."] else ","
    with_comma = next((x for x in marked if "," in x), None)
    if with_comma is None:
        return "."
    if separator == ";" and not any("." in x for x in marked):
        return ","
    raise InputError(
        f"{place}: the comma in {with_comma} may mark decimals or thousands. "
        "Give the decimal mark with --decimal."
    )


def parse(cell: str, decimal: str) -> Value | None:
    """None if the cell is neither a number, a limit nor a missing value."""
    match = NUMBER.fullmatch(cell)
    if not match:
        if is_missing(cell):
            return Value(math.nan)
        return Value(0, True) if BELOW_LIMIT.fullmatch(cell) else None
    digits, thousands = match[2].replace("−", "-"), "," if decimal == "." else "."
    if thousands in digits and not _GROUPED[decimal].fullmatch(digits):
        return None
    try:
        return Value(float(digits.replace(thousands, "").replace(",", ".")), bool(match[1]))
    except ValueError:
        return None
