"""HormoneBayes' layout: for each subject a row of times, then a row of values."""

from dataclasses import replace

import numpy as np

from jaxhormone.data import cells
from jaxhormone.data.grid import Grid, Row
from jaxhormone.data.series import FEWEST_TIMES
from jaxhormone.errors import InputError


def _trimmed(texts: list[str]) -> list[str]:
    return texts[: max((i + 1 for i, text in enumerate(texts) if text), default=0)]


def _is_schedule(texts: list[str]) -> bool:
    """Enough numbers, each above the last."""
    texts = _trimmed(texts)
    values = [cells.parse(text, "," if "," in text else ".") for text in texts]
    numbers = [np.nan if x is None or x.censored else x.number for x in values]
    return len(numbers) >= FEWEST_TIMES - 1 and bool((np.diff(numbers) > 0).all())


def _has_names(pairs: list[tuple[Row, Row]]) -> bool:
    """A first cell is a time if the times rise from it, unless the row below repeats it."""

    def is_name(times: list[str], below: str) -> bool:
        is_repeated = below == times[0] and bool(times[0].strip("0.,"))
        return is_repeated or not _is_schedule(times)

    return all(is_name(times.cells, values.cells[0]) for times, values in pairs)


def upright(grid: Grid) -> Grid:
    """A grid in this layout as a long table, and any other as it is."""
    start = next((i for i, x in enumerate(grid.rows) if sum(map(bool, x.cells)) > 2), 0)
    rows = grid.rows[start:]
    if len(rows) < 2 or not all(_is_schedule(row.cells[1:]) for row in rows[::2]):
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
    for number, (times, values) in enumerate(pairs, 1):
        name = times.cells[0] if skipped else str(number) if len(pairs) > 1 else grid.stem
        own, measured = _trimmed(times.cells[skipped:]), _trimmed(values.cells[skipped:])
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
    return replace(grid, rows=long)
