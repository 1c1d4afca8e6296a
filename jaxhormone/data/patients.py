"""A table with a row for each patient, as numbers."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, header
from jaxhormone.data.grid import Grid
from jaxhormone.data.read import Source, to_grid
from jaxhormone.errors import InputError

_PATIENT = re.compile(
    r"id|p(at)?id|name|mrn|(subject|subj|patient|participant|child|person|case|record)"
    r"(_?(id|no|nr|number|code|name|#))?"
)
_COUNTER = re.compile(r"(.+_)?(id|no|nr|number|#)|lp|index|row|unnamed_0")
_SUMMARY = re.compile(r"mean|average|median|sd|std|sum|total|min(imum)?|max(imum)?", re.IGNORECASE)
SEX_WORDS = dict.fromkeys(("m", "male", "boy", "man"), 0) | dict.fromkeys(
    ("f", "female", "girl", "woman"), 1
)
YES_WORDS = dict.fromkeys(("no", "n", "false", "prepubertal"), 0) | dict.fromkeys(
    ("yes", "y", "true", "pubertal"), 1
)


class Patients(NamedTuple):
    """`numbers` is indexed by line, with `sex` as 1 for a girl.

    `unused` are the columns of text and of IDs. `codes` are the numbers for a boy and a girl.
    """

    place: str
    ids: pd.Series
    numbers: pd.DataFrame
    unused: list[str]
    codes: list[int] | None
    source: dict[str, str]


def key(label: str) -> str:
    """A column's name, whatever its case, spacing and unit."""
    name = header.column(0, label)
    plain = name.key if name.key != "time" else header.normalise(label)
    plain += " sds" * (name.unit.lower() in ("sds", "z", "z-score"))
    plain = re.sub(r"igf ?(1|i)\b", "igf1", plain).replace("igfbp 3", "igfbp3")
    return "sex" if plain == "gender" else plain.replace(" ", "_")


def _texts(grid: Grid, expected: Collection[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Under the first row that names one of the `expected` columns, and that row's labels."""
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
    return pd.DataFrame(body, [x.line for x in rows], keys, dtype=object), dict(
        zip(keys, first.cells, strict=True)
    )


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


def _codes(label: str, numbers: pd.Series, known: list[int] | None, place: str) -> list[int]:
    """As the header states them, or as in training, or else 0 and 1 or 1 and 2."""
    pairs = (
        re.findall(r"(\d)\W+([a-z]+)", label.lower()),
        re.findall(r"([a-z]+)\W+(\d)", label.lower()),
    )
    readings = [
        {SEX_WORDS.get(y): int(x) for x, y in pairs[0]},
        {SEX_WORDS.get(x): int(y) for x, y in pairs[1]},
    ]
    options = [[x[0], x[1]] for x in readings if {0, 1} <= set(x)][:1]
    if not re.search(r"\d", label):
        options = [known] if known else [[0, 1], [1, 2]]
    fitting = [x for x in options if set(numbers.dropna()) <= set(x)]
    if len(fitting) != 1:
        raise InputError(f"{place}: it is unclear which sex {numbers.max():g} is. Write M and F.")
    return fitting[0]


def _ids(
    texts: pd.DataFrame, protected: Collection[str], place: str
) -> tuple[pd.Series, list[str]]:
    """Each row's name, and all the columns that label rows rather than measure them."""

    def is_serial(name: str) -> bool:
        own = texts[name][texts[name] != ""]
        is_long = len(own) > 1 and own.str.fullmatch(r"\d{7,}").all()
        return (name.endswith("id") and bool(_COUNTER.fullmatch(name))) or (
            own.is_unique and bool(is_long or _COUNTER.fullmatch(name))
        )

    free = [name for name in texts.columns if name and name not in protected]
    people, serials = [x for x in free if _PATIENT.fullmatch(x)], [x for x in free if is_serial(x)]
    names = (
        [x for x in people if texts[x].is_unique]
        or people
        or [x for x in serials if texts[x].is_unique]
    )
    ids = texts[names[0]] if names else pd.Series(range(1, len(texts) + 1), texts.index).astype(str)
    is_summary = ids.map(lambda x: bool(_SUMMARY.fullmatch(x)))
    is_summary.iloc[-1] |= len(ids) > 1 and not ids.iloc[-1] and ids.iloc[:-1].all()
    if is_summary.any():
        raise InputError(
            f"{place}, line {is_summary.idxmax()}: this row is no patient's. "
            "Delete it, or give its ID."
        )
    return ids, list(dict.fromkeys(people + serials))


def read(
    source: Source,
    expected: Collection[str],
    decimal: str | None = None,
    codes: list[int] | None = None,
    wanted: Callable[[str], bool] = lambda name: True,
) -> Patients:
    """The header names one of the `expected` columns. Only the `wanted` ones must be sound."""
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal is {decimal!r}. Give . or ,")
    grid = to_grid(source)
    (texts, labels), place = _texts(grid, expected), grid.name
    ids, unused = _ids(texts, expected, place)
    texts = texts.drop(columns=[*unused, ""], errors="ignore")
    cleared = texts[[name for name in texts.columns if wanted(name)]].to_numpy().ravel()
    decimal = decimal or cells.decimal_mark(pd.unique(cleared), grid.separator, place)
    numbers = pd.DataFrame(index=texts.index)
    for name in texts.columns:
        try:
            column = _column(texts[name], decimal, place)
        except InputError:
            if wanted(name):
                raise
            column = None
        if column is None:
            unused.append(name)
        else:
            numbers[name] = column
    if "sex" in numbers and texts["sex"].map(cells.is_value).any():
        codes = _codes(labels["sex"], numbers["sex"], codes, place)
        numbers["sex"] = numbers["sex"].map(dict(zip(codes, (0.0, 1.0), strict=True)))
    origin = {"name": Path(place).name, "sha256": grid.checksum}
    return Patients(place, ids, numbers, unused, codes, origin)
