"""What a table says of a whole series: its visit, its group and its covariates."""

from typing import Any

import pandas as pd

from jaxhormone.data import cells
from jaxhormone.data.columns import Column
from jaxhormone.data.grid import Grid, refuse
from jaxhormone.data.layout import Layout
from jaxhormone.data.options import Options


def _one_each(values: pd.Series, names: pd.Series, column: Column, place: str) -> dict[Any, Any]:
    """One of a series' rows is enough to give it."""
    grouped = values.groupby(names, sort=False)
    counts = grouped.transform("nunique")
    refuse(
        place,
        counts != 1,
        lambda line: (
            f"subject {names[line]} has {counts[line] or 'no'} values of {column.label}. "
            "Give it one."
        ),
    )
    return grouped.first().to_dict()


def labels(texts: pd.Series) -> pd.Series:
    """Whatever its letter case, a label is spelled as it first was."""
    return texts.groupby(texts.str.lower()).transform("first")


def visits(table: Layout, lines: pd.Index, source: Grid, options: Options) -> pd.Series:
    if table.visit is None:
        return pd.Series(source.stem if options.visit else "", lines)
    texts = labels(table.body.loc[lines, table.visit.position])
    refuse(source.name, texts == "", "the visit is empty. Fill it in.")
    return texts


def groups(table: Layout, names: pd.Series, source: Grid) -> dict[Any, str]:
    if table.group is None:
        return dict.fromkeys(names, source.stem)
    texts = labels(table.body.loc[names.index, table.group.position])
    return _one_each(texts.where(texts != ""), names, table.group, source.name)


def covariate(
    texts: pd.Series, names: pd.Series, column: Column, notation: cells.Notation, place: str
) -> dict[Any, float]:
    values, censored, wrong = notation.column(texts)
    refuse(
        place,
        pd.Series(wrong | censored, texts.index),
        lambda line: (
            f"the {column.label} {texts[line][:40]!r} is not a number. Give a covariate as "
            "numbers, or compare its levels with --group."
        ),
    )
    return _one_each(pd.Series(values, texts.index), names, column, place)
