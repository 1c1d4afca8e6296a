"""Which hormone a column, a sheet or a file holds."""

import itertools
import re
from collections.abc import Collection
from dataclasses import replace

from jaxhormone.data import layout, units, wide
from jaxhormone.data.columns import SUBJECT, Column, normalise
from jaxhormone.data.grid import Grid
from jaxhormone.data.layout import Layout
from jaxhormone.data.options import Options
from jaxhormone.errors import InputError

Known = Collection[str]
"""The names of the hormones that have a preset."""
KNOWN = ("lh", "fsh", "gh", "acth", "cortisol", "insulin")
"""Those of the deconvolution, for a check that does not wait for JAX."""
_GENERIC_VALUE = re.compile(r"conc(entration)?|values?|levels?|y|dv|hormone|result|measurement")
_SPECIMEN = re.compile(r"^(serum|plasma|blood) | (in )?(serum|plasma|blood|conc(entration)?)$")
_ARM = {"control", "ctrl", "saline", "placebo", "vehicle", "sham", "wt", "baseline", "basal"}
_NO_INITIALS = {"t", "tt", "ft", "e", "f", "p", "pg", "bg", "od", "bp", "sd", "se", "cv", "n"}
"""What else is measured beside a hormone."""


def named(columns: list[Column], hormone: str) -> list[Column]:
    """Those called that, or else those with it among their words."""
    exact = [column for column in columns if hormone and column.key == hormone]
    return exact or [column for column in columns if hormone in column.key.split()]


def _are_initials(table: Layout, wanted: str, known: Known, place: str) -> bool:
    """Whether columns such as GH, DV or Y are subjects among others who go by their initials."""
    names = {
        x: [word for word in x.key.split() if not SUBJECT.fullmatch(word)]
        for x in table.candidates
        if not wide.is_detail(x) and table.body[x.position].nunique() > 3
    }
    letters = {x: "".join(words) for x, words in names.items()}
    doubted = [x for x in names if x.key in known or _GENERIC_VALUE.fullmatch(x.key)]
    rivals = [x for x in names if x not in doubted and letters[x] not in _NO_INITIALS]
    if not all(len(x) <= 2 and x.isalpha() for x in letters.values()) or not rivals:
        return False
    # Na and Ca are no initials.
    if any(len(x.label) == 2 and x.label.istitle() for x in rivals):
        return False
    if not doubted:
        # "Patient GH" names no hormone.
        return any(x in known for x in letters.values())
    if doubted[0].unit != rivals[0].unit or (len(rivals) == 1 and named(doubted, wanted)):
        return False
    is_ruled_out = all(wanted and x.key in known for x in doubted) and len(rivals) > 1
    if (len(rivals) > 3 or is_ruled_out) and not named(doubted, wanted):
        return True
    label = doubted[0].label
    raise InputError(
        f"{place}: column {label} may be a subject, like {rivals[0].label}, or hold all the "
        f"values. Give --column {label!r} to read it alone, or else another name to the subject."
    )


def _have_one_unit(columns: list[Column]) -> bool:
    stated = {x.unit for x in columns if "/" in x.unit}
    return not any(itertools.starmap(units.differ, itertools.combinations(stated, 2)))


def _check_alike(columns: list[Column], wanted: str, known: Known, place: str) -> None:
    """A wide table's subjects are all of one analyte."""
    labels = ", ".join(column.label for column in columns[:12])
    shares = {word: len(named(columns, word)) / len(columns) for word in (*known, wanted)}
    if 1 in shares.values():
        return
    if not wanted and (word := next(filter(shares.get, known), None)):
        raise InputError(
            f"{place}: only some of its columns ({labels}) name {word}. Give --hormone {word} to "
            "read those or, if all are subjects, their own hormone or generic."
        )
    if not _have_one_unit(columns):
        raise InputError(
            f"{place} has columns in different units ({labels}). Name one with --column or, if "
            "they are subjects, give them one unit."
        )


def _of_hormone(columns: list[Column], wanted: str, place: str) -> list[Column]:
    """Beside "Ann LH", the same stem or another unit shows that "Ann E2" is another analyte."""
    own = named(columns, wanted) or columns
    stems = [{*column.key.split()} - {wanted} for column in own]
    for column in (x for x in columns if x not in own):
        words = {*column.key.split()}
        is_alike = any(stem < words for stem in stems if stem) and not words & _ARM
        if not is_alike and _have_one_unit([column, own[0]]):
            raise InputError(
                f"{place}: column {column.label} may be a subject or another analyte. Put {wanted} "
                f"in its label, or give --skip-column {column.label!r}."
            )
    return own


def value_columns(
    table: Layout, options: Options, known: Known, place: str
) -> tuple[list[Column], bool]:
    """The columns to fit, and whether each is a subject rather than a hormone."""
    wanted = normalise(options.hormone or "")
    may_be_wide = not (table.subject or table.analyte)
    if may_be_wide and not options.column and _are_initials(table, wanted, known, place):
        return wide.subjects(table.candidates, table.body, place), True
    # "Serum LH" is a hormone, but "LH 1" and "LH 2" are subjects, even beside "FSH 1" and "FSH 2".
    hormones = [
        c for c in table.candidates if c.key and _SPECIMEN.sub("", c.key) in (*known, wanted)
    ]
    matching = named(table.candidates, wanted)
    mentioned = {word: own for word in known if (own := named(table.candidates, word))}
    are_subjects = len(matching) > 1 and not any(named(matching, x) for x in {*known} - {wanted})
    if (len(mentioned) > 1 and not are_subjects) or len(table.candidates) == 1:
        hormones = hormones or [column for own in mentioned.values() for column in own]
    generic = [c for c in table.candidates if _GENERIC_VALUE.fullmatch(c.key)]
    is_wide = may_be_wide and not (hormones or generic)
    if options.column:
        column = layout.find(table.candidates, options.column, "--column", place)
        return [column], is_wide and _have_one_unit(table.candidates)
    if not table.candidates:
        raise InputError(f"{place} has no column of values. Add one with numbers in it.")
    if is_wide:
        kept = wide.subjects(table.candidates, table.body, place)
        kept = _of_hormone(kept, wanted, place)
        if len(kept) < len(table.candidates):
            # What is left may be a hormone, as of "LH mean" and "LH SD".
            return value_columns(table._replace(candidates=kept), options, known, place)
        _check_alike(kept, wanted, known, place)
        return kept, True
    choice = matching or (generic if wanted else []) or hormones or generic or table.candidates
    labels = ", ".join(column.label for column in table.candidates[:12])
    if len(choice) > 1:
        option = "--hormone or --column" if hormones and not matching else "--column"
        labels += f"; none is {wanted}" * bool(wanted and not matching)
        raise InputError(
            f"{place} has several columns of values ({labels}). Name one with {option}."
        )
    words = set(choice[0].key.split()) & set(known)
    if wanted in known and words and wanted not in words:
        raise InputError(
            f"{place} has no column {wanted}, only {labels}. Change --hormone, or name the column "
            "with --column."
        )
    return choice, False


def name(column: Column | None, options: Options, known: Known) -> str:
    """What the user called it, or else the header. Only a known name selects a preset."""
    own = column.key if column and not _GENERIC_VALUE.fullmatch(column.key) else ""
    if options.hormone is None:
        return next((word for word in own.split() if word in known), own or "hormone")
    wanted = normalise(options.hormone)
    if wanted not in (*known, "generic", own):
        raise InputError(
            f"--hormone is {options.hormone!r}, which has no preset. Give one of "
            f"{', '.join(known)}, or generic."
        )
    return wanted


def by_name(tables: list[Grid], known: Known) -> dict[str, list[Grid]]:
    """Files or sheets that are all named after hormones, such as s1_lh and s1_fsh, by hormone.

    The rest of such a name is the subject's. The result is empty unless there are several hormones.
    """
    found: dict[str, list[Grid]] = {}
    for table in tables:
        words = set(normalise(table.stem).split()) & set(known)
        if len(words) != 1:
            return {}
        word = words.pop()
        rest = re.sub(rf"(?i)(^|[\W_]+){re.escape(word)}(?![^\W_])", "", table.stem, count=1)
        found.setdefault(word, []).append(replace(table, stem=rest.strip(" _-.") or "1"))
    return found if len(found) > 1 else {}
