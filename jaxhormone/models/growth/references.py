"""Standard deviation scores from LMS tables (Cole and Green 1992)."""

import functools

import numpy as np
import pandas as pd
from scipy.special import boxcox

from jaxhormone.data import patients
from jaxhormone.data.grid import refuse
from jaxhormone.data.sources import Source
from jaxhormone.errors import InputError

Reference = dict[str, list[float]]
"""The columns sex, at, l, m and s. `at` is what the reference is by."""
BY = {
    "height": "age",
    "mass": "height",
    "birth_weight": "gestational_age",
    "igf1": "age",
    "igfbp3": "age",
}
DAYS_PER_YEAR = 365.25


@functools.cache
def who_height() -> Reference:
    """The WHO's standard to 5 years and its reference from there to 19, in centimetres."""
    from pygrowup.tables.by_day import lfa as by_day
    from pygrowup.tables.by_month import lfa as by_month

    rows = [
        (float(sex == "female"), step / per_year, *(float(row[name]) for name in "lms"))
        for table, per_year in ((by_day.DATA, DAYS_PER_YEAR), (by_month.DATA, 12))
        for sex, own in table.items()
        for step, row in own.items()
    ]
    return dict(zip(("sex", "at", *"lms"), np.array(rows).T.tolist(), strict=True))


def read(name: str, source: Source) -> Reference:
    """Without a column L it is log-normal, and without sex it holds for both."""
    if name == "height" and isinstance(source, str) and source.lower() == "who":
        return who_height()
    if name not in BY:
        raise InputError(f"There is no reference {name!r}. Give one of {', '.join(BY)}.")
    found = patients.read(source, [BY[name]])
    table = found.numbers.rename(columns={BY[name]: "at"})
    if not {"at", "m", "s"} <= set(table):
        raise InputError(
            f"{found.place} needs numbers in the columns {BY[name]}, M and S. Add them."
        )
    if "sex" not in table:
        table = pd.concat([table.assign(sex=0.0), table.assign(sex=1.0)])
    table = table.assign(l=table.get("l", 0.0))[["sex", "at", *"lms"]]
    is_bad = (
        table.isna().any(axis=1)
        | (table[["m", "s"]] <= 0).any(axis=1)
        | table.duplicated(["sex", "at"])
    )
    refuse(found.place, is_bad, f"give each sex and {BY[name]} one full row, with M and S above 0.")
    return {str(column): x.tolist() for column, x in table.items()}


def sds(reference: Reference, value: pd.Series, sex: pd.Series, at: pd.Series) -> pd.Series:
    """NaN outside the table. An infinite `at` is its last row, which for height is an adult."""
    scores, table = pd.Series(np.nan, value.index), pd.DataFrame(reference).sort_values("at")
    for code, own in table.groupby("sex"):
        where = at.replace(np.inf, own["at"].iloc[-1])
        power, median, spread = (np.interp(where, own["at"], own[x], np.nan, np.nan) for x in "lms")
        scores = scores.mask(sex == code, boxcox(value / median, power) / spread)
    return scores
