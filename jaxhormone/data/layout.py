"""What each of a table's columns is for."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, clocks, header, rowwise, wide
from jaxhormone.data.columns import SUBJECT, TIME, Column, parse_label
from jaxhormone.data.grid import Grid
from jaxhormone.data.options import Options
from jaxhormone.data.series import FEWEST_TIMES
from jaxhormone.errors import InputError

_SAMPLE = re.compile(r"(sample|obs|observation|tube|vial|draw|row)( ?(id|no|nr|num|number|#))?")
_COUNTER = re.compile(r"(.* )?(no|nr|n|#|number|index|unnamed 0)")
_ANNOTATION = re.compile(r"date|day|notes?|comments?|remarks?|units?|group|sex|age|rep(licate)?")
_DAY = re.compile(r"((sampl(e|ing)|collection|study) )?(date|day)")
_ANALYTE = re.compile(r"hormone|analyte|assay|variable|parameter")


class Layout(NamedTuple):
    """`body` holds text, indexed by line. `candidates` may hold values, and `others` do not.

    Where a column `analyte` names each row's hormone, each hormone is a candidate at one position.
    `times` are the columns to choose a candidate's from, and `time` is one of them.
    `is_numbered` if only their order tells the subjects apart.
    """

    body: pd.DataFrame
    time: Column
    subject: Column | None
    candidates: list[Column]
    others: list[Column]
    group: Column | None
    visit: Column | None
    covariates: list[Column]
    times: list[Column]
    day: Column | None = None
    analyte: Column | None = None
    is_numbered: bool = False


def _is_text(texts: pd.Series) -> bool:
    filled = [cell for cell in texts.to_numpy()[:: 1 + len(texts) // 500] if cell]
    filled = [cell for cell in filled if not cells.is_missing(cell)]
    return 2 * sum(map(header.holds_number, filled)) < len(filled)


def _counts(texts: pd.Series) -> bool:
    """Whole numbers that mostly rise by one, in the order of the rows or of their size."""
    if not all(map(str.isdecimal, texts.to_numpy())) or len(texts) < FEWEST_TIMES:
        return False
    numbers = texts.to_numpy(float)
    return any((np.diff(x) == 1).mean() >= 0.8 for x in (numbers, numbers[::-1], np.sort(numbers)))


def _numbers_samples(column: Column, time: Column, body: pd.DataFrame) -> bool:
    """Whether it counts, whatever its label. Subjects may be numbered in turn too, at one time."""
    texts, times = body[column.position], body[time.position].to_numpy()
    if column.position < time.position and texts.is_unique and _is_text(texts):
        return True
    may_count = column.position < time.position or _COUNTER.fullmatch(column.key)
    if not (may_count and all(map(str.isdecimal, texts))) or texts.nunique() < FEWEST_TIMES:
        return False
    steps = np.abs(np.diff(texts.to_numpy(float))) == 1
    if (texts.is_unique and _counts(texts)) or (steps & (times[1:] != times[:-1])).mean() >= 0.8:
        return True
    # In any order of the rows, a sample's number goes with one time.
    is_repeated = 2 * texts.nunique() <= len(texts)
    return is_repeated and pd.Series(times, texts.index).groupby(texts).nunique().max() == 1


def _by_position(
    columns: list[Column], body: pd.DataFrame, place: str
) -> tuple[Column, Column | None]:
    """The time and subject columns of a table whose header does not name the time."""
    first, second = body[columns[0].position], body[columns[1].position]
    if len(columns) > 2:
        rising = (cells.roughly(second).groupby(first).diff().dropna() >= 0).mean() > 0.95
        timed = rising or not cells.roughly(second).notna().any()
        distinct = not pd.concat([first, second], axis=1).duplicated().any()
        if _is_text(first) or ((timed or distinct) and 6 * first.nunique() <= len(first)):
            return columns[1], columns[0]
        if (
            first.is_unique
            and first.str.isdecimal().all()
            and cells.roughly(first).sort_values().diff().median() <= 2
        ):
            later = cells.roughly(second).iloc[cells.roughly(first).argsort()]
            if later.is_monotonic_increasing or (later.isna().all() and not _is_text(second)):
                return columns[1], None
    numbers = cells.roughly(first)
    if _is_text(first) or (
        numbers.duplicated().any() and numbers.notna().all() and not numbers.is_monotonic_increasing
    ):
        raise InputError(
            f"{place}: it is not clear which column holds the times. Add a header that names the "
            "columns, such as subject, time, lh, or give --time-column."
        )
    return columns[0], None


def find(columns: list[Column], label: str, option: str, place: str) -> Column:
    for column in columns:
        if column.is_called(label):
            return column
    labels = ", ".join(column.label for column in columns[:12])
    raise InputError(f"{place} has no column {label!r}. Give {option} one of: {labels}.")


def _only(columns: list[Column], pattern: re.Pattern, option: str, place: str) -> Column | None:
    matching = [column for column in columns if pattern.fullmatch(column.key)]
    if len(matching) > 1:
        labels = " or ".join(column.label for column in matching[:3])
        raise InputError(f"{place}: choose between {labels} with {option}.")
    return matching[0] if matching else None


def _names_series(column: Column, body: pd.DataFrame) -> bool:
    """Text, or a few whole numbers that each fill many rows."""
    texts = body[column.position]
    if wide.is_detail(column) and texts.nunique() == 1:
        return False
    is_whole = texts[texts != ""].str.isdigit().all()
    return _is_text(texts) or bool(is_whole and 6 * texts.nunique() <= len(texts))


def _may_name(texts: pd.Series) -> bool:
    """Remarks fill few rows and hold no number, and one word throughout tells nothing apart."""
    is_dense = 2 * (texts != "").sum() > len(texts) or any(map(cells.is_value, texts.unique()))
    return texts.nunique() > 1 and is_dense


def _row_numbers(columns: list[Column], body: pd.DataFrame) -> set[Column]:
    """Those that their labels give away."""
    found = {column for column in columns if _SAMPLE.fullmatch(column.key)}
    serial = [column for column in columns if SUBJECT.fullmatch(column.key)]
    # Further right, "N" may be a subject. pandas and R leave their row numbers unnamed.
    is_unnamed = not columns[0].label and any(TIME.fullmatch(other.key) for other in columns)
    serial += columns[:1] * bool(is_unnamed or _COUNTER.fullmatch(columns[0].key))
    return found | {x for x in serial if len(body) > 1 and body[x.position].is_unique}


def _by_analyte(table: Layout, analyte: Column) -> Layout:
    (values,) = table.candidates
    names = table.body[analyte.position]
    spelled = names[names != ""].groupby(names.str.lower()).first()
    each = [parse_label(values.position, name) for name in spelled]
    each = [x._replace(unit=x.unit or values.unit, replicates=values.replicates) for x in each]
    return table._replace(candidates=each, analyte=analyte)


def _table(grid: Grid, options: Options) -> tuple[Grid, list[Column], pd.DataFrame]:
    if options.skip_lines:
        grid = replace(grid, rows=[x for x in grid.rows if x.line > options.skip_lines])
    whole = rowwise.upright(header.trimmed(grid))
    columns, body = header.split(whole, options.time_column)
    is_timed = options.time_column or len(clocks.labelled(columns)) > 1
    if grid.separator == " " and not is_timed and header.may_be_title(columns):
        line = max(x.line for x in whole.rows if x.line < body.index[0])
        raise InputError(
            f"{grid.name}, line {line} may be a title or the header. Give --skip-lines {line} for "
            "a title, or name the header's column of times with --time-column."
        )
    return whole, columns, body


def detect(grid: Grid, options: Options) -> Layout:
    (whole, everything, body), place = _table(grid, options), grid.name

    def factor(label: str | None, option: str) -> Column | None:
        # "file" names no column, unless the table has one called that.
        if not label or (label == "file" and all(c.key != "file" for c in everything)):
            return None
        return find(everything, label, option, place)

    group, visit = factor(options.group, "--group"), factor(options.visit, "--visit")
    covariates = [find(everything, label, "--covariate", place) for label in options.covariates]
    analyte = next(
        (c for c in everything if _ANALYTE.fullmatch(c.key) and _is_text(body[c.position])), None
    )
    taken = {group, visit, analyte, *covariates}
    skipped = {c for c in everything if any(c.is_called(x) for x in options.skip_column)}
    free = taken | skipped | _row_numbers(everything, body)
    columns = [column for column in everything if column not in free]

    def named(label: str | None, pattern: re.Pattern, option: str) -> Column | None:
        if label:
            return find(everything, label, option, place)
        return _only(columns, pattern, option, place)

    subject = named(options.subject_column, SUBJECT, "--subject-column")
    timed = clocks.labelled(columns)
    if len(timed) > 1 and not options.time_column:
        plain = [c for c in columns if c not in timed[1:]]
        time: Column | None = _only(plain, TIME, "--time-column", place) or timed[0]
    else:
        time = named(options.time_column, TIME, "--time-column")
    if time is None:
        rest = [column for column in columns if column != subject]
        if len(rest) < 2:
            raise InputError(
                f"{place} needs a column of times and a column of values. Add the one it lacks."
            )
        if subject and len(rest) > 2 and _counts(body[rest[0].position]):
            raise InputError(f"{place}: name the column of times with --time-column.")
        time, found = (rest[0], None) if subject else _by_position(rest, body, place)
        subject, columns = subject or found, columns[columns.index(time) :]
    days = [c for c in everything if c != time and _DAY.fullmatch(c.key)]
    # Beside "Night", "Day" holds concentrations.
    daytime = [c for c in days if c.key == "day" and any(x.key == "night" for x in columns)]
    day = next((c for c in days if c not in daytime), None)
    unknown = [
        column
        for column in (columns[-1:] if whole.is_transposed else columns)
        if column not in (time, subject, day)
        and (column in daytime or not _ANNOTATION.fullmatch(column.key))
    ]
    further = clocks.beside(time, columns, body)
    # With nothing else beside the minutes, "Time 1" and "Time 2" are occasions.
    further = further if {*unknown} - {*further} else []
    unknown = [c for c in unknown if c not in further]
    unknown = [c for c in unknown if not _numbers_samples(c, time, body)] or unknown[-1:]
    leading = unknown[0] if unknown and unknown[0].position < time.position else None
    if subject is None and leading and len(unknown) > 1 and _names_series(leading, body):
        subject = unknown.pop(0)
    texts = [column for column in unknown if _is_text(body[column.position])]
    naming = [c for c in texts if _may_name(body[c.position])]
    if subject is None and naming:
        raise InputError(
            f"{place}: column {naming[0].label or naming[0].position + 1} holds text. If it names "
            "the subjects, give it to --subject-column; if not, to --skip-column."
        )
    candidates = [column for column in unknown if column not in texts]
    used = {time, subject, *taken, *candidates}
    others = [column for column in everything if column not in used]
    numbered = [c._replace(label=c.label or str(c.position - time.position)) for c in candidates]
    is_one_named = options.column and any(c.is_called(options.column) for c in numbered)
    candidates = numbered if is_one_named else wide.with_replicates(numbered)
    times = [time] if options.time_column else sorted([time, *further])
    table = Layout(body, time, subject, candidates, others, group, visit, covariates, times, day)
    is_unnamed = not subject and len(candidates) > 1 and not any(c.key for c in candidates)
    table = table._replace(is_numbered=whole.is_numbered or is_unnamed)
    if analyte and len(candidates) != 1 and body[analyte.position].str.lower().nunique() > 1:
        raise InputError(f"{place}: beside {analyte.label}, keep only one column of numbers.")
    return _by_analyte(table, analyte) if analyte and len(candidates) == 1 else table
