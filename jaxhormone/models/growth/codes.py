"""Numbers that stand for a missing value, such as -99."""

import numpy as np
import pandas as pd

from jaxhormone.models.growth.inputs import TARGETS, Problem

_POSITIVE = (88, 99, 99.9, 777, 888, 998, 999, 999.9, 7777, 8888, 9999, 99999)
# A 9 is an age far more often than a code.
CODES = (-9, *_POSITIVE, *(-x for x in _POSITIVE))
POSSIBLE = {
    name: limits
    for limits, names in {
        (0, 30): "age bone_age previous_age treated_age treated_igf_age",
        (0, 50): "gestational_age",
        (0, 250): "height previous_height treated_height mass",
        (100, 250): "mother_height father_height final_height",
        (0, 7000): "birth_weight igf1 treated_igf1",
        (0, 20_000): "igfbp3 treated_igfbp3",
    }.items()
    for name in names.split()
}
"""For one of `TARGETS`. A model records no range of a raw measurement."""


def _are_codes(values: pd.Series, usual: pd.Series, target: str) -> pd.Series:
    """Unlike a child's height of 99 cm, a code is impossible, or far from the `usual` values."""
    name, low, high = str(values.name), usual.min(), usual.max()
    is_odd = values > np.maximum(2 * high - low, 1.25 * high)
    is_odd |= (values < 0) & ((values < 2 * low - high) | (low >= 0))
    is_odd |= (values > 0) & (values < low / 10)
    if "sds" in name.split("_"):
        # A true score of -9 has neighbours.
        is_odd |= ~values.between(low - 1, high + 1)
    if target in TARGETS and name in POSSIBLE:
        is_beyond = ~values.between(*POSSIBLE[name])
        # Where the others are too, the unit is another, such as months.
        is_odd |= is_beyond & (not is_beyond[~values.isin(CODES) & values.notna()].mean() > 0.5)
    return values.isin(CODES) & is_odd


def find(table: pd.DataFrame, target: str, ranges: pd.DataFrame | None = None) -> list[Problem]:
    """One for each code in each column, judged by the `ranges` of training or else by the table."""
    usual = table.mask(table.isin(CODES)) if ranges is None else ranges.reindex(columns=[*table])
    marks = {name: _are_codes(table[name], usual[name], target) for name in table.columns}
    problems = []
    for name, rows in marks.items():
        for x in table[name][rows].unique():
            # --missing holds for every column.
            real = [other for other in marks if (table[other][~marks[other]] == x).any()]
            remedy = f"Give --missing={x:g}"
            if real:
                remedy = f"Blank those cells ({x:g} may be real in {real[0]})"
            reason = f"looks like a code. {remedy} or, if it was measured, write {x + 0.01:.2f}."
            problems.append(Problem(name, table[name] == x, f"{x:g} in {name} {reason}"))
    return problems
