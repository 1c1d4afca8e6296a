"""Which of a table's columns of numbers are replicates of one another, and which are no subject."""

import re

import numpy as np
import pandas as pd

from jaxhormone.data import cells
from jaxhormone.data.columns import Column, parse_label
from jaxhormone.data.series import FEWEST_TIMES
from jaxhormone.errors import InputError

_REPLICATE = re.compile(
    r"[\s_.,:-]*[(\[]?(?<![^\W\d_h])(rep(l|licate)?|dup(licate)?)"
    r"([\s_.#-]*\d+|[\s_.-]+[a-d]|(?<=[\W_]dup)|(?<=licate))(?![^\W_])[)\]]?",
    re.IGNORECASE,
)
"""It starts a word, unless after an h: "LHrep1" is one, and "Prep 1" is not."""
_AVERAGE = re.compile(r"\b((geo)?mean|average|avg|median(?! eminence))\b")
_SPREAD = re.compile(
    r"% ?cv\b|\bcv ?%|\b(s ?d|s ?e( ?m)?|cv|st ?dev|std( dev| err(or)?)?|standard (deviation|error)"
    r"|variance|iqr|(lower |upper )?(95 ?% )?ci( lower| upper)?"
    r"|count|total|sum|n|min(imum)?|max(imum)?)\b"
)
_INITIALS = ("sd", "se", "cv", "n", "min", "max")
"""A statistic's labels that a subject may have too."""
_TRAIT = re.compile(
    r"(dos(e|age)|amt|amount|(body ?)?weight|height|bmi|temp(erature)?|vol(ume)?|dilution|days"
    r"|time|clock|cycle day|weeks?|years?|l?lo[dq])( factor)?"
)
_FACTOR = re.compile(
    r"(wt|visit|occ(asion)?|period|session|phase|cycle|treatment|batch|plate|run|assay|flag|qc)"
    r"( (no|nr|number|id|#))?"
)
"""These may name a series too, as WT does a wild type."""
_NO_CONCENTRATION = re.compile(
    r"kg|cm|[mµμu]l|°c|bpm|mmhg|kg/m[2²]|([mµμu]g|mcg|iu)/kg", re.IGNORECASE
)


def _stem(column: Column) -> Column | None:
    """A replicate without its mark."""
    label, is_marked = _REPLICATE.subn("", column.label, count=1)
    label = label.strip(" _.,:-")
    label = f"value {label}".strip() if not label or label[0] in "([" else label
    return parse_label(column.position, label) if is_marked else None


def with_replicates(candidates: list[Column]) -> list[Column]:
    """Those such as "LH rep1" and "LH rep2" become one column, "LH"."""
    stems = {x: _stem(x) for x in candidates}
    shared = {x[2:4] for x in stems.values() if x}
    alike: dict[tuple, list[Column]] = {}
    for column, stem in stems.items():
        # The first of "LH" and "LH dup" has no mark.
        name = (stem or column)[2:4]
        alike.setdefault(name if name in shared else column, []).append(column)
    return [
        (stems[first] or first)._replace(replicates=tuple(x.position for x in others))
        if others
        else first
        for first, *others in alike.values()
    ]


def is_detail(column: Column) -> bool:
    """Whether its label is that of a dose, a count or the like."""
    return bool(_TRAIT.fullmatch(column.key) or _FACTOR.fullmatch(column.key) or column.key == "n")


def _either(column: Column, kind: str, place: str) -> InputError:
    return InputError(
        f"{place}: column {column.label} may be a subject or {kind}. Give --skip-column "
        f"{column.label!r} to leave it out, or else another name to the subject."
    )


def _is_statistic(column: Column, others: list[Column], body: pd.DataFrame, place: str) -> bool:
    """For one of the `_INITIALS`, only the numbers can tell."""
    own = cells.roughly(body[column.position])
    if column.key == "n":
        return bool(own.dropna().mod(1).eq(0).all() and own.nunique() <= 3 + len(others))
    rest = body[[i for x in others for i in x.positions]].apply(cells.roughly)
    spreads = [rest.std(axis=1, ddof=ddof) for ddof in (0, 1)]
    expected = {
        "min": [rest.min(axis=1)],
        "max": [rest.max(axis=1)],
        "sd": spreads,
        "se": [x / np.sqrt(rest.count(axis=1)) for x in spreads],
        "cv": [scale * x / rest.mean(axis=1) for x in spreads for scale in (1, 100)],
    }[column.key]
    # A spreadsheet saves what it shows, which is rounded.
    rounding = 0.51 / 10 ** body[column.position].str.extract(r"[.,](\d+)")[0].fillna("").str.len()
    if any(((own - x).abs() <= rounding + x / 100)[own.notna()].mean() >= 0.9 for x in expected):
        return True
    is_small = (own < rest.mean(axis=1) / 2)[own.notna()].mean() >= 0.9
    if column.key == "cv" or (column.key in ("sd", "se") and is_small):
        raise _either(column, "a spread", place)
    return False


def _is_trait(column: Column, texts: pd.Series, place: str) -> bool:
    """A dose, a detail of the assay or a counter."""
    if _TRAIT.fullmatch(column.key) or _NO_CONCENTRATION.fullmatch(column.unit):
        return True
    if column.key == "min" and cells.roughly(texts).is_monotonic_increasing:
        return True
    if not (len(column.key) > 1 and column.key[-1].isalpha() and len(texts) >= FEWEST_TIMES):
        return False
    numbers = cells.roughly(texts)
    if not 0 < numbers.nunique() <= 3 or texts.str.contains("[<≤]").any():
        return bool(numbers.sort_values().diff().iloc[1:].eq(1).all())
    # "GnRH dose" is one, but "high dose" may be a series that was suppressed.
    if _TRAIT.fullmatch(column.key.split()[-1]):
        raise _either(column, "something that hardly changes", place)
    return bool(_FACTOR.fullmatch(column.key))


def _as_initials(column: Column) -> Column:
    """With the time found elsewhere, "Min" is no unit. "S.D." is SD."""
    letters = column.label.lower().replace(".", "")
    return column._replace(key=letters) if letters in _INITIALS else column


def subjects(candidates: list[Column], body: pd.DataFrame, place: str) -> list[Column]:
    """Without statistics, doses, counters and the like. Means stay if there is nothing else."""
    if len(candidates) == 1:
        return candidates
    kept = [x for x in map(_as_initials, candidates) if not _is_trait(x, body[x.position], place)]
    means = [x for x in kept if _AVERAGE.search(x.key)]
    spreads = [x for x in kept if x not in means and _SPREAD.search(x.key)]
    plain = [x for x in kept if x not in means and x not in spreads]

    def is_spread(column: Column) -> bool:
        """The stem of "Ann SD" is another column's, and that of "Patient SD" is not."""
        if stem := _SPREAD.sub("", column.key).split():
            return any(_AVERAGE.sub("", x.key).split() == stem for x in plain + means)
        if column.key not in _INITIALS or (means and column.position > means[0].position):
            return True
        return bool(plain or means) and _is_statistic(column, plain or means, body, place)

    kept = [x for x in kept if not (x in spreads and is_spread(x))]
    return [x for x in kept if x not in means] or kept or candidates
