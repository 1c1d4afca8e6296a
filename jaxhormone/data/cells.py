"""The numbers in a table's cells, however they are spelled."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.errors import InputError

MISSING = {"", ".", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null"}
MISSING |= {"none", "missing"}
MISSING_CODES = (-9, -99, -999)
BELOW_LIMIT = re.compile(
    r"blq|bql|bld|bdl|bl?loq|([<≤]|below )\s*(l?lo[dq]|dl)|not detect(ed|able)|undetect(ed|able)",
    re.IGNORECASE,
)
UNCLEAR = re.compile(r"n[./]? ?d\.?", re.IGNORECASE)
NUMBER = re.compile(
    r"([<≤]|<=)?\s*([-+−]?(?:\d(?:[\d.,]|[\xa0\u202f'’](?=\d{3}))*|[.,]\d+)(?:[eE][-+]?\d+)?)"
)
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


def are_missing(texts: pd.Series) -> pd.Series:
    return texts.isin([*filter(is_missing, texts.unique())])


def is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or BELOW_LIMIT.fullmatch(cell) or UNCLEAR.fullmatch(cell))


def roughly(texts: pd.Series) -> pd.Series:
    """Plain numbers, with either decimal mark: enough to tell what a column is for."""
    return pd.to_numeric(texts.str.replace(",", "."), errors="coerce")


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
    digits = re.sub(r"[\s'’]", "", match[2]).replace("−", "-")
    thousands = "," if decimal == "." else "."
    if thousands in digits and not _GROUPED[decimal].fullmatch(digits):
        return None
    try:
        return Value(float(digits.replace(thousands, "").replace(",", ".")), bool(match[1]))
    except ValueError:
        return None


def unreadable(cell: str) -> str:
    """Why it is no value, and the remedy."""
    shown = repr(cell[:40])
    if UNCLEAR.fullmatch(cell):
        return (
            f"{shown} may mean not detected or not done. Give --below-limit {shown} for the "
            f"first, or --missing {shown} for the second."
        )
    return f"{shown} is not a number. Correct it or, if it marks no value, give --missing {shown}."


class Notation(NamedTuple):
    """A table's decimal mark, and its own words for values that are missing or below the limit."""

    decimal: str
    missing: Sequence[str] = ()
    below_limit: Sequence[str] = ()

    def column(self, texts: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's number, whether that is a limit, and whether the cell is no value at all."""
        own: dict[str | Value | None, Value] = {}
        for words, meaning in ((self.missing, Value(math.nan)), (self.below_limit, Value(0, True))):
            # A code such as -99 may also be written -99.0.
            spellings = (x for word in words for x in (word.lower(), parse(word, self.decimal)))
            own |= dict.fromkeys(filter(None, spellings), meaning)
        codes, distinct = pd.factorize(texts.to_numpy())
        parsed = [parse(text, self.decimal) for text in distinct]
        values = [own.get(x.lower(), own.get(y, y)) for x, y in zip(distinct, parsed, strict=True)]
        numbers, censored = np.array([x or (np.inf, 0) for x in values], float).reshape(-1, 2).T
        wrong = np.isinf(numbers)
        return np.where(wrong, np.nan, numbers)[codes], censored[codes] > 0, wrong[codes]
