"""Which times go with which values, where a table has several columns of times."""

import re

import pandas as pd

from jaxhormone.data import cells, times, wide
from jaxhormone.data.columns import TIME, Column, parse_label
from jaxhormone.data.series import FEWEST_TIMES
from jaxhormone.errors import InputError

_SAYS_TIME = re.compile("time", re.IGNORECASE)
"""Alone, "T" may be testosterone and "Min" a subject."""
_SHORT = re.compile(r"t|minutes|hours")
"""With another column's name, these too say time."""


def _words(column: Column) -> list[str]:
    """Without a space too, as in "timeLH"."""
    words = re.sub(r"^time(?!s?\b)|(?<=\w)time$", r" \g<0> ", column.key).split()
    return [x for x in words if x not in ("of", "for")]


def _without(column: Column, names: set[str]) -> Column:
    """Of "time_lh_min" or "time2 (min)", the time and its unit."""
    rest = " ".join(word for word in _words(column) if word not in names)
    return parse_label(column.position, re.sub(r" ?\d+\b", "", rest))


def _names(columns: list[Column]) -> set[str]:
    return {word for x in columns if not wide.is_detail(x) for word in _words(x)}


def labelled(columns: list[Column]) -> list[Column]:
    """Those called a time, but for a number or another column's name."""
    timed = [x for x in columns if _SAYS_TIME.search(x.label)]
    names = _names([x for x in columns if x not in timed])
    return [x for x in timed if TIME.fullmatch(x.key) or TIME.fullmatch(_without(x, names).key)]


def _keeps_pace(texts: pd.Series, main: pd.Series) -> bool:
    """Whether it changes from sample to sample, and mostly as the `main` times do."""
    filled = texts[~cells.are_missing(texts)]
    if filled.nunique() < FEWEST_TIMES - 1 or (filled == filled.shift()).mean() > 0.7:
        return False
    steps = (cells.roughly(texts).diff() * cells.roughly(main).diff()).dropna()
    if steps.empty:
        return times.is_time(filled.iloc[0])
    return bool((steps > 0).sum() >= 0.8 * (steps != 0).sum())


def beside(time: Column, columns: list[Column], body: pd.DataFrame) -> list[Column]:
    """The other columns of times, by label and content. "Zeit FSH" is one beside "Zeit LH"."""
    later = [x for x in columns if x.position > time.position]
    stem = _without(time, _names(later[:1]))
    alike = [x for x in later if {*_words(stem), stem.unit} & {*_words(_without(x, set()))}]
    short = [x for x in later if _words(x)[1:] and any(map(_SHORT.fullmatch, _words(x)))]
    names = _names([x for x in later if x not in alike + short])
    named = names - {x for x in names if x.isdecimal()}
    found = labelled(columns) + [x for x in alike if _without(x, names).key == stem.key]
    found += [x for x in short if named & {*_words(x)} and TIME.fullmatch(_without(x, names).key)]
    others = (x for x in columns if x in found and x != time)
    return [x for x in others if _keeps_pace(body[x.position], body[time.position])]


def of(column: Column, clocks: list[Column], values: list[Column], place: str) -> Column:
    """The times of one of the `values`: those with its name, or else those to its left."""
    if len(clocks) == 1:
        return clocks[0]
    # In "time.1", pandas numbers a repeated label rather than naming subject 1.
    names = _names(values)
    own = {x: {*_words(x)} & names for x in clocks}
    own = {x: set() if "".join(words).isdecimal() else words for x, words in own.items()}
    fitting = [x for x in clocks if own[x] and own[x] <= {*_words(column)}]
    if len(fitting) != 1:
        fitting = fitting or [x for x in clocks if not own[x]]
        order = "".join("t" if x in own else "v" for x in sorted([*clocks, *values]))
        if re.fullmatch("(tv+)+", order):
            left = max(x for x in clocks if x.position < column.position)
            fitting = [left] * (left in fitting)
        elif len(values) == 1:
            fitting = [x for x in fitting if TIME.fullmatch(x.key)]
    if len(fitting) != 1:
        labels = " or ".join(x.label for x in clocks[:4])
        raise InputError(
            f"{place}: the times of {column.label} may be {labels}. "
            f"Label its own 'time {column.key}' or, if one serves all, give it to --time-column."
        )
    return fitting[0]._replace(unit=fitting[0].unit or _without(fitting[0], names).unit)
