"""What a table says of a whole series: its visit, its group, its unit and its covariates."""

from typing import Any

import pandas as pd

from jaxhormone.data import cells
from jaxhormone.data.columns import Column
from jaxhormone.data.grid import Grid, refuse
from jaxhormone.data.layout import Layout
from jaxhormone.data.options import Options

_PER_VOLUME = r"(?i)/ ?(?:100 ?)?[dmuµμ]?l\b"
_NO_LABEL = cells.MISSING - {"", "none", "-", "--", "–", "—"}
"""A treatment may be "none", and a status + or -."""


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


def _shared(values: pd.Series, people: pd.Series) -> pd.Series:
    """What changes for nobody need be given at only one of a person's visits."""
    grouped = values.groupby(people)
    return grouped.transform("first") if grouped.nunique().max() == 1 else values


def labels(texts: pd.Series) -> pd.Series:
    """Whatever its letter case, a label is spelled as it first was."""
    return texts.groupby(texts.str.lower()).transform("first")


def _refuse_missing(texts: pd.Series, marked: pd.Series, column: Column, place: str) -> None:
    refuse(
        place,
        marked,
        lambda line: (
            f"{texts[line]!r} marks a missing label. Fill it in or delete those rows. If it is a "
            "real label, spell it another way."
        ),
        column.label,
    )


def visits(table: Layout, lines: pd.Index, source: Grid, options: Options) -> pd.Series:
    if table.visit is None:
        return pd.Series(source.stem if options.visit else "", lines)
    texts = labels(table.body.loc[lines, table.visit.position])
    refuse(source.name, texts == "", "the visit is empty. Fill it in.")
    _refuse_missing(texts, texts.str.lower().isin(_NO_LABEL), table.visit, source.name)
    return texts


def groups(table: Layout, names: pd.Series, people: pd.Series, source: Grid) -> dict[Any, str]:
    if table.group is None:
        return dict.fromkeys(names, source.stem)
    texts = labels(table.body.loc[names.index, table.group.position])
    is_marked = texts.str.lower().isin(_NO_LABEL)
    given = texts.mask(is_marked | (texts == ""))
    is_lacking = given.groupby(names).transform("count") == 0
    _refuse_missing(texts, is_marked & is_lacking, table.group, source.name)
    return _one_each(_shared(given, people), names, table.group, source.name)


def unit_column(table: Layout) -> Column | None:
    """That of the values' units, where it can mean only one column of them."""
    if len({x.position for x in table.candidates}) > 1 or any(x.unit for x in table.candidates):
        return None
    named = (x for x in table.others if x.key in ("unit", "units"))
    return next((x for x in named if table.body[x.position].str.contains(_PER_VOLUME).any()), None)


def units(table: Layout, names: pd.Series, place: str) -> dict[Any, str]:
    if (column := unit_column(table)) is None:
        return {}
    texts = labels(table.body.loc[names.index, column.position])
    given = texts.mask(cells.are_missing(texts))
    if given.nunique() <= 1:
        return dict.fromkeys(names, "".join(given.dropna()[:1]))
    return _one_each(given, names, column, place)


def covariate(
    texts: pd.Series,
    names: pd.Series,
    people: pd.Series,
    column: Column,
    notation: cells.Notation,
    place: str,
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
    return _one_each(_shared(pd.Series(values, texts.index), people), names, column, place)
