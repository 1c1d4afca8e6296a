"""A table with a row for each patient, as numbers."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, header
from jaxhormone.data.grid import Grid
from jaxhormone.data.read import Source, to_grid
from jaxhormone.errors import InputError

_ID = re.compile(
    r"(.+_)?id|(subject|subj|patient|participant|child|person|case|record)(_?(id|no|nr|number|code|name))?"
    r"|name|no|nr|#|index|row|unnamed_0|mrn"
)
SEX_WORDS = dict.fromkeys(("m", "male", "boy", "man"), 0) | dict.fromkeys(
    ("f", "female", "girl", "woman"), 1
)
YES_WORDS = dict.fromkeys(("no", "n", "false", "prepubertal"), 0) | dict.fromkeys(
    ("yes", "y", "true", "pubertal"), 1
)


class Patients(NamedTuple):
    """`numbers` is indexed by line, with `sex` as 1 for a girl. `boy` is what a number meant one.

    `unused` are the columns of text.
    """

    place: str
    ids: pd.Series
    numbers: pd.DataFrame
    unused: list[str]
    boy: int | None
    source: dict[str, str]


def key(label: str) -> str:
    """A column's name, whatever its case, spacing and unit."""
    name = header.column(0, label)
    plain = name.key if name.key != "time" else header.normalise(label)
    return "sex" if plain == "gender" else plain.replace(" ", "_")


def _texts(grid: Grid, expected: Collection[str]) -> pd.DataFrame:
    """Under the first row that names one of the `expected` columns."""
    named = (i for i, x in enumerate(grid.rows) if {*expected} & {*map(key, x.cells)})
    index = next((i for i in named if sum(map(bool, grid.rows[i].cells)) > 1 or not i), None)
    if index is None:
        labels = max((x.cells for x in grid.rows[:5]), key=lambda x: sum(map(bool, x)), default=[])
        raise InputError(
            f"{grid.name} has no column {' or '.join(list(expected)[:3])}, only "
            f"{', '.join(labels[:25])}. Correct the name."
        )
    first = grid.rows[index]
    # Names that differ only in brackets, such as "height (7)" and "height (8)", keep them.
    keys = [key(x) for x in first.cells]
    keys = [
        key(re.sub(r"[][()]", " ", x)) if keys.count(y) > 1 else y
        for x, y in zip(first.cells, keys, strict=True)
    ]
    if twice := [x for x in keys if x and keys.count(x) > 1]:
        raise InputError(f"{grid.name}, line {first.line}: {twice[0]} is there twice. Rename one.")
    rows = [x for x in grid.rows[index + 1 :] if x.cells != first.cells]
    for line, own in rows:
        if any(own[len(keys) :]) or (grid.separator == " " and len(own) < len(keys)):
            raise InputError(
                f"{grid.name}, line {line}: its cells do not match the header. Correct it."
            )
    if not rows:
        raise InputError(f"{grid.name} has a header but no rows. Add one for each patient.")
    body = [(x.cells + [""] * len(keys))[: len(keys)] for x in rows]
    return pd.DataFrame(body, [x.line for x in rows], keys, dtype=object)


def _column(texts: pd.Series, decimal: str, place: str) -> pd.Series | None:
    """None for a column of text."""
    words, filled = (
        SEX_WORDS if texts.name == "sex" else YES_WORDS,
        texts[~texts.map(cells.is_missing)],
    )
    if len(filled) and filled.str.lower().isin(list(words)).mean() > 0.5:
        values = filled.str.lower().map(words).astype(float)
    else:
        # A value below a limit counts as that limit.
        values = filled.map(lambda x: (cells.parse(x, decimal) or [np.nan])[0]).astype(float)
    is_bad = ~np.isfinite(values.to_numpy(float))
    if len(filled) and is_bad.mean() > 0.5:
        return None
    if is_bad.any():
        line = filled.index[is_bad][0]
        raise InputError(
            f"{place}, line {line}, column {texts.name}: {filled[line][:40]!r} is not like the "
            "others. Correct it, or leave a missing value empty."
        )
    return values.astype(float).reindex(texts.index)


def _boy(codes: pd.Series, known: int | None, place: str) -> int:
    seen = set(codes.dropna())
    fitting = [x for x in (0, 1) if seen <= {x, x + 1} and known in (None, x)]
    if len(fitting) != 1 and seen:
        coding = (
            "M and F" if known is None else f"M and F, or {known} and {known + 1} as in training"
        )
        raise InputError(
            f"{place}: it is unclear which sex {max(seen):g} is. Write it as {coding}."
        )
    return fitting[0]


def read(
    source: Source, expected: Collection[str], decimal: str | None = None, boy: int | None = None
) -> Patients:
    """Numbers for sex are 0 and 1 or 1 and 2, with boys first, unless `boy` says which."""
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal is {decimal!r}. Give . or ,")
    grid = to_grid(source)
    texts, place = _texts(grid, expected), grid.name
    labels = [x for x in texts.columns if _ID.fullmatch(x) and x not in expected]
    unique = [x for x in labels if texts[x].is_unique]
    ids = (
        texts[(unique or labels)[0]] if labels else pd.Series(range(1, len(texts) + 1), texts.index)
    )
    texts = texts.drop(columns=[*labels, ""], errors="ignore")
    decimal = decimal or cells.decimal_mark(
        pd.unique(texts.to_numpy().ravel()), grid.separator, place
    )
    columns = {name: _column(texts[name], decimal, place) for name in texts.columns}
    numbers = pd.DataFrame({name: x for name, x in columns.items() if x is not None}, texts.index)
    if "sex" in numbers and texts["sex"].map(cells.is_value).any():
        boy = _boy(numbers["sex"], boy, place)
        numbers["sex"] -= boy
    unused = [name for name, x in columns.items() if x is None]
    origin = {"name": Path(place).name, "sha256": grid.checksum}
    return Patients(place, ids.astype(str), numbers, unused, boy, origin)
