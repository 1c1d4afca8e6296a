"""A table with a row for each patient, as numbers."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data import cells, header, sources
from jaxhormone.data.columns import normalise, parse_label
from jaxhormone.data.grid import Grid, refuse
from jaxhormone.data.options import TableOptions
from jaxhormone.data.sources import Source
from jaxhormone.errors import InputError

_NUMBER, _WHO = "_?(id|no|nr|number|code|#)", "subject|subj|patient|participant|person"
_PATIENT = re.compile(rf"id|p(at)?id|name|mrn|({_WHO}|child|case|record)({_NUMBER}|_?name)?")
_PERSON = re.compile(rf"(p|pat)?id|mrn|usubjid|pesel|{_WHO}|({_WHO}|nhs|medical_record){_NUMBER}")
_REGISTER = re.compile(rf"child|(child|study|trial|hospital|clinic|chart|file|registry){_NUMBER}")
_CENTRE = re.compile(
    rf"(cent(re|er)|site|study|trial|hospital|clinic)({_NUMBER}|_?name)?|redcap_data_access_group"
)
_UNIVERSAL = re.compile(rf"usubjid|pesel|nhs{_NUMBER}")
MOST_CENTRES, MOST_COINCIDENCES, RARE = 20, 20, 0.01
_COUNTER = re.compile(r"(.+_)?(id|no|nr|number|#)|lp|index|row|unnamed_0")
_SUMMARY = re.compile(r"mean|average|median|sd|std|sum|total|min(imum)?|max(imum)?", re.IGNORECASE)
SEX_WORDS = dict.fromkeys(("m", "male", "boy", "man"), 0) | dict.fromkeys(
    ("f", "female", "girl", "woman"), 1
)
YES_WORDS = dict.fromkeys(("no", "n", "false", "prepubertal"), 0) | dict.fromkeys(
    ("yes", "y", "true", "pubertal"), 1
)


@dataclass(frozen=True)
class Options(TableOptions):
    """For a table of patients."""

    id_column: str | None = None


class Patients(NamedTuple):
    """`numbers` is indexed by line, with `sex` as 1 for a girl.

    `unused` are the columns of text and of IDs. `codes` are the numbers for a boy and a girl.
    `repeated` says of each line that repeats a patient how that shows.
    `units` are what the headers have in brackets, and `worded` the columns of yes and no.
    """

    place: str
    ids: pd.Series
    numbers: pd.DataFrame
    unused: list[str]
    codes: list[int] | None
    source: dict[str, str]
    repeated: pd.Series
    units: dict[str, str]
    worded: list[str]

    @property
    def repeats(self) -> pd.Series:
        return self.repeated != ""


def key(label: str) -> str:
    """A column's name, whatever its case, spacing and unit."""
    name = parse_label(0, label)
    plain = name.key if name.key != "time" else normalise(label)
    plain += " sds" * (name.unit.lower() in ("sds", "z", "z-score"))
    plain = re.sub(r"igf ?(1|i)\b", "igf1", plain).replace("igfbp 3", "igfbp3")
    return "sex" if plain == "gender" else plain.replace(" ", "_")


def _texts(
    grid: Grid, expected: Collection[str], aliases: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Under the first row that names one of the `expected` columns, and that row's labels."""
    grid = header.with_comment(grid)
    named = (i for i, x in enumerate(grid.rows) if {*expected} & {*map(key, x.cells)})
    index = next((i for i in named if sum(map(bool, grid.rows[i].cells)) > 1 or not i), None)
    if index is None:
        labels = max((x.cells for x in grid.rows[:5]), key=lambda x: sum(map(bool, x)), default=[])
        raise InputError(
            f"{grid.name} has no column {' or '.join(list(expected)[:3])}, only "
            f"{', '.join(labels[:25])}. Correct the name."
        )
    first = grid.rows[index]
    columns, body = header.under(grid, first.cells, grid.rows[index + 1 :])
    labels = [column.label for column in columns]
    # Names that differ only in brackets, such as "height (7)" and "height (8)", keep them.
    keys = [key(x) for x in labels]
    keys = [
        key(re.sub(r"[][()]", " ", x)) if keys.count(y) > 1 else y
        for x, y in zip(labels, keys, strict=True)
    ]
    if twice := [x for x in keys if x and keys.count(x) > 1]:
        raise InputError(f"{grid.name}, line {first.line}: {twice[0]} is there twice. Rename one.")
    for alias, name in aliases.items():
        if alias in keys and name not in keys:
            keys[keys.index(alias)] = name
    texts = body[[column.position for column in columns]].set_axis(keys, axis=1)
    return texts, dict(zip(keys, labels, strict=True))


def _column(texts: pd.Series, notation: cells.Notation, place: str) -> pd.Series | None:
    """None for a column of text. A value beyond a limit counts as that limit."""
    numbers, _, wrong = notation.column(texts)
    values, is_filled = pd.Series(numbers, texts.index), wrong | ~np.isnan(numbers)
    words = texts.str.lower().map(SEX_WORDS if texts.name == "sex" else YES_WORDS).astype(float)
    if 2 * words.count() > is_filled.sum():
        values = words
    is_bad = values.isna() & is_filled
    is_text = 2 * is_bad.sum() > is_filled.sum()
    if is_bad.any():
        limits, _, wrong = notation.column(texts.str.replace(r"^(>=?|≥)\s*(?=\d)", "", regex=True))
        is_above = is_bad & ~wrong & (texts.str[0].isin([">", "≥"]))
        values, is_bad = values.mask(is_above, limits), is_bad & ~is_above
    if is_text and is_bad.any():
        return None
    remedy = "is not like the others. Correct it or, if it marks no value, give it to --missing."
    refuse(place, is_bad, lambda line: f"{texts[line][:40]!r} {remedy}", str(texts.name))
    return values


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


def _copies(texts: pd.DataFrame) -> pd.Series:
    """Rows that equal an earlier one, unless the columns are so coarse that it may be chance."""
    is_copy, pairs = texts.duplicated(), len(texts) * (len(texts) - 1) / 2
    if not is_copy.any():
        return is_copy
    counts = (x.value_counts() for _, x in texts.items())
    expected = pairs * np.prod([(x * (x - 1) / 2).sum() / pairs for x in counts])
    return is_copy & bool(expected < RARE)


def _repeated(
    texts: pd.DataFrame, keys: list[list[str]], labels: list[str], missing: Sequence[str]
) -> pd.Series:
    """By each of `keys`, an ID and the columns that it counts within, or else by the whole row."""
    found, is_named = pd.Series("", texts.index), pd.Series(False, texts.index)
    for name, *within in keys:
        numbers, _, is_word = cells.Notation(".", [*missing, "unknown"]).column(texts[name])
        is_given = is_word | ~np.isnan(numbers)
        # In a second ID that is mostly numbers, 0 and "not recorded" are nobody's.
        if name != keys[0][0] and (is_number := texts[name].str.contains("[1-9]")).mean() > 0.5:
            is_given &= is_number.to_numpy()
        is_named |= is_given
        found = found.mask(
            texts.duplicated([name, *within]) & is_given, f"{name} " + texts[name].str[:40]
        )
    is_copy = _copies(texts.drop(columns=[*labels, ""], errors="ignore"))
    return found.mask(is_copy & ~is_named, "this row")


def _has_one_sex(texts: pd.DataFrame, name: str) -> bool | None:
    """Whether rows that share a value do, as one person's would. None if sex cannot tell."""
    sex = texts.get("sex", pd.Series("", texts.index))
    sex = sex[~cells.are_missing(sex)].str[:1].str.lower()
    shared = sex[texts[name].duplicated(keep=False)].groupby(texts[name]).nunique()
    # A few may be mistyped.
    return bool((shared > 1).mean() < 0.1) if sex.nunique() > 1 else None


def _persons(texts: pd.DataFrame, free: list[str]) -> list[str]:
    """The columns that number people. A unique record number says nothing of whose it is."""
    # With two values, "patient" is a yes or no.
    found = [x for x in free if _PERSON.fullmatch(x) and texts[x].nunique() >= min(3, len(texts))]
    # "Hospital no" and "Study ID" number patients, or else hospitals and studies.
    registers = [x for x in free if _REGISTER.fullmatch(x) and texts[x].nunique() > MOST_CENTRES]

    def is_group(name: str) -> bool:
        has_one_sex = _has_one_sex(texts, name)
        is_mixed = name.endswith(("id", "code")) if has_one_sex is None else not has_one_sex
        return is_mixed and 2 * texts[name].nunique() <= len(texts)

    has_other = found or any(texts[x].is_unique for x in registers)
    return found + [x for x in registers if not (has_other and is_group(x))]


def _within(texts: pd.DataFrame, name: str, centres: list[str]) -> list[str]:
    """Each centre may number its own patients, but then a shared number is not always one sex."""
    repeats = texts[name][~cells.are_missing(texts[name])].duplicated().sum()
    is_same = repeats > MOST_COINCIDENCES and _has_one_sex(texts, name)
    return [] if is_same or _UNIVERSAL.fullmatch(name) else [x for x in centres if x != name]


def _is_summary(texts: pd.DataFrame, ids: pd.Series) -> pd.Series:
    found = ids.map(lambda x: bool(_SUMMARY.fullmatch(x)))
    # Max and Min are names too, unless the row holds the others' extremes.
    for line in ids.index[ids.str.lower().isin(["max", "min"])]:
        numbers = texts.apply(cells.roughly).loc[:, lambda x: x[~found].nunique() > 1]
        own = numbers.loc[line].dropna()
        found[line] = (own == numbers[~found].agg(ids[line].lower())[own.index]).mean() > 0.5
    found.iloc[-1] |= len(ids) > 1 and not ids.iloc[-1] and ids.iloc[:-1].all()
    return found


def _ids(
    texts: pd.DataFrame, protected: Collection[str], options: Options, place: str
) -> tuple[pd.Series, list[str], pd.Series]:
    """Each row's name, the columns that label rows rather than measure them, and the repeats."""

    def is_serial(name: str) -> bool:
        own = texts[name][texts[name] != ""]
        is_long = len(own) > 1 and own.str.fullmatch(r"\d{7,}").all()
        return (name.endswith("id") and bool(_COUNTER.fullmatch(name))) or (
            own.is_unique and bool(is_long or _COUNTER.fullmatch(name))
        )

    free, chosen = [x for x in texts.columns if x and x not in protected], options.id_column
    people, serials = [x for x in free if _PATIENT.fullmatch(x)], [x for x in free if is_serial(x)]
    if chosen and key(chosen) not in texts:
        raise InputError(
            f"{place} has no column {chosen!r}. Give --id-column one of: {', '.join(free[:12])}."
        )
    given = [key(chosen)] if chosen else []
    persons = _persons(texts, free)
    centres = [x for x in free if _CENTRE.fullmatch(x) and x not in persons]

    def best(names: list[str]) -> list[str]:
        return ([x for x in names if texts[x].is_unique] or names)[:1]

    # USUBJID exists because SUBJID repeats. Initials and first names repeat beside any ID.
    numbered = [x for x in persons if texts[x].str.contains(r"\d").any()]
    in_full = [x for x in persons if texts[x].str.contains(r"\w\w\W+\w\w").mean() > 0.5]
    whose = [x for x in persons if x in (*numbered, *in_full) or not numbered]
    whose = [x for x in whose if x != "subjid" or "usubjid" not in whose]
    shown = given or best(["usubjid"] if "usubjid" in whose else people)
    names = shown or [x for x in serials if texts[x].is_unique] or best(whose)
    ids = texts[names[0]] if names else pd.Series(range(1, len(texts) + 1), texts.index).astype(str)
    refuse(place, _is_summary(texts, ids), "this row is no patient's. Delete it, or give its ID.")
    labels = list(dict.fromkeys(given + people + serials + persons))
    keys = [[x, *_within(texts, x, centres)] for x in given or dict.fromkeys(shown + whose)]
    return ids, labels, _repeated(texts, keys, labels, options.missing)


def read(
    source: Source,
    expected: Collection[str],
    options: Options | None = None,
    codes: list[int] | None = None,
    wanted: Callable[[str], bool] = lambda name: True,
    aliases: Mapping[str, str] | None = None,
) -> Patients:
    """The header names one of the `expected` columns. Only the `wanted` ones must be sound.

    A column among `aliases` takes the other name, unless the table has that too.
    """
    options = options or Options()
    grid, *others = grids = sources.grids(source, options)
    if others and sources.by_workbook(grids):
        raise sources.unclear_sheets(grids)
    if others:
        raise InputError(f"{source!s} holds several tables. Name the file of patients.")
    (texts, labels), place = _texts(grid, expected, aliases or {}), grid.name
    ids, unused, repeated = _ids(texts, expected, options, place)
    texts = texts.drop(columns=[*unused, ""], errors="ignore")
    notation = options.notation(texts[[name for name in texts.columns if wanted(name)]], grid)
    numbers = pd.DataFrame(index=texts.index)
    for name in texts.columns:
        try:
            column = _column(texts[name], notation, place)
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
    units = {x: parse_label(0, labels[x]).unit for x in numbers.columns if x != "sex"}
    worded = [x for x in units if texts[x][numbers[x].notna()].str.lower().isin(YES_WORDS).any()]
    return Patients(place, ids, numbers, unused, codes, grid.origin, repeated, units, worded)
