"""Tables whose times run across: HormoneBayes' two rows a subject, or one under a row of times."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np

from jaxhormone.data import cells, header, times
from jaxhormone.data.columns import SUBJECT, TIME, parse_label
from jaxhormone.data.grid import Grid, Row
from jaxhormone.data.series import FEWEST_TIMES
from jaxhormone.errors import InputError

_SAMPLE = re.compile(r"base ?line|basal|bl|pre( ?dose)?|before|fasting|start|o|t ?0")
"""Before the times, such a label is a first sample's rather than a trait's."""


def _trimmed(texts: list[str]) -> list[str]:
    return texts[: max((i + 1 for i, text in enumerate(texts) if text), default=0)]


def _numbers(texts: list[str]) -> np.ndarray:
    values = [cells.parse(text, "," if "," in text else ".") for text in texts]
    return np.array([np.nan if x is None or x.censored else x.number for x in values])


def _is_schedule(texts: list[str], falls: float = 0) -> bool:
    """Enough clock times, or numbers that rise or repeat, but for a share of `falls`."""
    if len(texts := _trimmed(texts)) < FEWEST_TIMES - 1:
        return False
    if all(map(times.CLOCK.fullmatch, texts)):
        return True
    numbers = _numbers(texts)
    # A slip in one cell is then reported as such.
    known = numbers[~np.isnan(numbers)]
    if len(known) < len(texts) - 1 or len(set(known)) < FEWEST_TIMES - 1:
        return False
    return bool((np.diff(known) < 0).mean() <= falls)


def _is_trait(label: str) -> bool:
    key = parse_label(0, label).key
    is_time = header.holds_number(label) or TIME.fullmatch(key) or _SAMPLE.fullmatch(key)
    return bool(key and not is_time)


def _lead(rows: list[Row]) -> int:
    """How many cells stand before the times, if the first row is those of all the rest, or 0."""
    corner, *rest = rows[0].cells
    traits = list(takewhile(_is_trait, rest))
    schedule = _trimmed(rest[len(traits) :])
    keys = [parse_label(0, x).key for x in (corner, *traits)]
    has_names = not any(header.holds_number(row.cells[0]) for row in rows[1:])
    is_corner = any(map(SUBJECT.fullmatch, keys)) or (
        has_names and (not keys[0] or TIME.fullmatch(keys[0]))
    )
    if not (is_corner and _is_schedule(schedule)) or rows[1].cells[0] == corner:
        return 0
    # "id, time, 1, 2" numbers the rows and the subjects, in whatever language.
    if TIME.fullmatch(parse_label(0, schedule[0]).key):
        return 0
    down = ["".join(row.cells[len(traits) : len(traits) + 1]) for row in rows[1:]]
    return 0 if traits and not has_names and _is_schedule(down) else len(keys)


def _transposed(rows: list[Row], lead: int, place: str) -> list[Row]:
    labels, schedule = rows[0].cells[:lead], _trimmed(rows[0].cells[lead:])
    keys = [parse_label(0, x).key for x in labels]
    time = labels[0] if TIME.fullmatch(keys[0]) else "time"
    if not any(map(SUBJECT.fullmatch, keys[1:])):
        labels[0] = "subject"
    long, seen = [Row(rows[0].line, [*labels, time, "value"])], set()
    for line, own in rows[1:]:
        traits, values = tuple(own[:lead]), own[lead:]
        if traits in seen or any(values[len(schedule) :]):
            raise InputError(
                f"{place}, line {line}: give each subject one row, with a cell for each time."
            )
        seen.add(traits)
        long += [Row(line, [*traits, *x]) for x in zip(schedule, values, strict=False)]
    return long


def _has_names(pairs: list[tuple[Row, Row]]) -> bool:
    """A first cell is a time if the times rise from it, unless the row below repeats it."""

    def is_name(above: list[str], below: str) -> bool:
        is_repeated = below == above[0] or (not below and np.ptp(_numbers(above[:2])) == 0)
        return is_repeated or not (header.holds_number(above[0]) and _is_schedule(above))

    # A value of 0 at time 0 looks like a name, so the other subjects decide.
    telling = [
        (above, below)
        for (_, above), (_, (below, *_)) in pairs
        if not (below == above[0] and _numbers(above[:1])[0] == 0 < _numbers(above[1:2])[0])
    ]
    return bool(telling) and all(is_name(*x) for x in telling)


def _check_order(rows: list[Row], place: str) -> None:
    """Names that come twice show the layout, even where a slip spoils the times."""
    names = [row.cells[0] for row in rows]
    if names[::2] != names[1::2] or any(map(header.holds_number, names)):
        return
    if all(_is_schedule(row.cells[1:], falls=0.15) for row in rows[::2]):
        line = next(row.line for row in rows[::2] if not _is_schedule(row.cells[1:]))
        raise InputError(
            f"{place}, line {line}: the times go back. Correct them, or put the samples in order."
        )


def upright(grid: Grid) -> Grid:
    """A grid in such a layout as a long table, and any other as it is."""
    start = next(
        (i for i, x in enumerate(grid.rows[:50]) if sum(map(bool, x.cells)) >= FEWEST_TIMES), 0
    )
    rows = grid.rows[start:]
    if len(rows) > 1 and len(rows[0].cells) > FEWEST_TIMES:
        # A table may start at any column of its sheet.
        indent = min(next(i for i, x in enumerate(row.cells) if x) for row in rows)
        rows = [Row(line, own[indent:]) for line, own in rows] if indent else rows
        if lead := _lead(rows):
            return replace(grid, rows=_transposed(rows, lead, grid.name), is_transposed=True)
    if len(rows) < 2:
        return grid
    if not all(_is_schedule(row.cells[1:]) for row in rows[::2]):
        _check_order(rows, grid.name)
        return grid
    # Subjects numbered in a header, or a few rows whose subjects happen to be in rising order.
    rising = all(_is_schedule(row.cells[1:]) for row in rows[1::2])
    if rising and len(rows) > 2:
        return grid
    if len(rows) % 2:
        raise InputError(
            f"{grid.name}, line {rows[-1].line}: this row of times has no row of values. Add it."
        )
    pairs = list(zip(rows[::2], rows[1::2], strict=True))
    skipped, long = int(_has_names(pairs)), [Row(rows[0].line, ["subject", "time", "value"])]
    seen = set()
    for number, (above, values) in enumerate(pairs, 1):
        name = above.cells[0] if skipped else str(number) if len(pairs) > 1 else grid.stem
        own, measured = _trimmed(above.cells[skipped:]), _trimmed(values.cells[skipped:])
        if name in seen or (skipped and values.cells[0] not in (name, "")):
            raise InputError(
                f"{grid.name}, line {values.line}: start a subject's row of times and its row of "
                "values with one name, which no other subject has."
            )
        if len(measured) > len(own) or len(values.cells) - skipped < len(own):
            raise InputError(
                f"{grid.name}, line {values.line} has {len(measured)} values for {len(own)} times. "
                "Give a cell for each time, and leave it empty if the sample is missing."
            )
        seen.add(name)
        long += [Row(values.line, [name, *x]) for x in zip(own, measured, strict=False)]
    return replace(grid, rows=long, is_numbered=not skipped and len(pairs) > 1)
