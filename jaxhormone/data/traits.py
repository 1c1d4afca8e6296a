"""What a table says of a whole series: its group and its covariates."""

from typing import Any

import numpy as np
import pandas as pd

from jaxhormone.data import cells
from jaxhormone.data.grid import Grid
from jaxhormone.data.header import Column
from jaxhormone.data.layout import Layout
from jaxhormone.errors import InputError


def _one_each(values: pd.Series, names: pd.Series, column: Column, place: str) -> dict[Any, Any]:
    """One of a series' rows is enough to give it."""
    grouped = values.groupby(names, sort=False)
    for name, count in grouped.nunique().items():
        if count != 1:
            raise InputError(
                f"{place}, line {(names == name).idxmax()}: subject {name} has {count or 'no'} "
                f"values of {column.label}. Give it one."
            )
    return grouped.first().to_dict()


def labels(texts: pd.Series) -> pd.Series:
    """Whatever its letter case, a label is spelled as it first was."""
    return texts.groupby(texts.str.lower()).transform("first")


def groups(table: Layout, names: pd.Series, source: Grid) -> dict[Any, str]:
    if table.group is None:
        return dict.fromkeys(names, source.stem)
    texts = labels(table.body.loc[names.index, table.group.position])
    return _one_each(texts.where(texts != ""), names, table.group, source.name)


def covariate(
    texts: pd.Series, names: pd.Series, column: Column, decimal: str, place: str
) -> dict[Any, float]:
    values = texts.map(lambda text: cells.parse(text, decimal))
    wrong = values.map(lambda x: x is None or x.censored or np.isinf(x.number))
    if wrong.any():
        line = texts.index[wrong][0]
        raise InputError(
            f"{place}, line {line}, column {column.label}: {texts[line][:40]!r} is not a number. "
            "Give a covariate as numbers, or compare its levels with --group."
        )
    return _one_each(values.map(lambda x: x.number), names, column, place)
