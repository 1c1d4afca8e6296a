"""From a clinic's raw measurements to the paper's inputs and targets."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data.grid import refuse
from jaxhormone.errors import InputError
from jaxhormone.models.growth import references
from jaxhormone.models.growth.references import BY, Reference

TARGETS = {"first_year_gain": 0.5, "final_height_sds": -2.0}
"""Each with the value below which a response is poor."""
TREATMENT = ("first_year_gain", "igf1_sds_change", "igfbp3_sds_change")
LARGEST_SDS, SHORTEST_YEARS, SAME_SDS = 12, 0.2, 0.1


class Score(NamedTuple):
    """The SDS of a `raw` column. `sex` and `at` name columns or are constants."""

    raw: str
    reference: str
    at: str | float
    sex: str | float = "sex"


class Problem(NamedTuple):
    """Why these `rows` have no value for `name`, and the remedy."""

    name: str
    rows: pd.Series
    reason: str


SCORES = {
    "height_sds": Score("height", "height", "age"),
    "previous_height_sds": Score("previous_height", "height", "previous_age"),
    "treated_height_sds": Score("treated_height", "height", "treated_age"),
    "final_height_sds": Score("final_height", "height", np.inf),
    "mother_height_sds": Score("mother_height", "height", np.inf, 1),
    "father_height_sds": Score("father_height", "height", np.inf, 0),
    "mass_sds": Score("mass", "mass", "height"),
    "birth_weight_sds": Score("birth_weight", "birth_weight", "gestational_age"),
    **{f"{x}_sds": Score(x, x, "age") for x in ("igf1", "igfbp3")},
    **{f"treated_{x}_sds": Score(f"treated_{x}", x, "treated_igf_age") for x in ("igf1", "igfbp3")},
}
CHANGES = {
    "height_sds_rate": ("previous_height_sds", "height_sds", "previous_age", "age"),
    "first_year_gain": ("height_sds", "treated_height_sds", "age", "treated_age"),
    "igf1_sds_change": ("igf1_sds", "treated_igf1_sds"),
    "igfbp3_sds_change": ("igfbp3_sds", "treated_igfbp3_sds"),
}
"""From one score to another, and per year where their ages follow."""
HEIGHTS = [name for name, x in SCORES.items() if x.reference == "height"]
NAME_REFERENCE = "Give their reference with --reference height=FILE, or height=who for the WHO's."
RAW = ("bone_age", "previous_age", "treated_age", *(x.raw for x in SCORES.values()))
ALIASES = {
    "mother_height": ("mother's_height", "mother’s_height", "mothers_height", "maternal_height"),
    "father_height": ("father's_height", "father’s_height", "fathers_height", "paternal_height"),
    "mass": ("weight", "body_weight", "body_mass"),
    "birth_weight": ("birthweight",),
}


def aliases(target: str, given: Collection[str], kept: Collection[str]) -> dict[str, str]:
    """Other names of the measurements that can be scored. The names in `kept` stay as they are."""
    scorable = (x.raw for x in SCORES.values() if x.reference in ("height", *given))
    pairs = ((alias, name) for name in scorable for alias in ALIASES.get(name, ()))
    return {alias: name for alias, name in pairs if target in TARGETS and alias not in kept}


def refuse_unused(given: Collection[str], scores: Collection[str], place: str) -> None:
    """Each reference must be that of one of `scores`."""
    for name in sorted({*given} - {SCORES[x].reference for x in scores if x in SCORES}):
        raise InputError(
            f"--reference {name} would score nothing in {place}. Omit it, or name the column of "
            f"measurements {name}."
        )


def _score(table: pd.DataFrame, score: Score, reference: Reference, place: str) -> pd.Series:
    """Infinite where the reference does not hold."""
    for column in (score.at, score.sex):
        if isinstance(column, str) and column not in table:
            raise InputError(f"{place} needs the column {column} to score {score.raw}. Add it.")
    at, sex = (table[x] if isinstance(x, str) else pd.Series(x, table.index) for x in score[2:])
    with np.errstate(all="ignore"):
        found = references.sds(reference, table[score.raw], sex, at)
    is_given = table[score.raw].notna() & at.notna() & sex.notna()
    return found.mask(is_given & ~(found.abs() < LARGEST_SDS), np.inf)


def derive(
    table: pd.DataFrame, given: Mapping[str, Reference], place: str, skip: Collection[str] = ()
) -> tuple[pd.DataFrame, list[Problem]]:
    """With what can be computed added. A ready value stays, and a blank one is filled.

    `given` is by the name of a reference or of one score. The scores in `skip` are not computed.
    """
    table, problems = table.copy(), []

    def add(name: str, values: pd.Series, is_odd: pd.Series, reason: str) -> None:
        problems.append(Problem(name, is_odd, reason))
        values = values.mask(is_odd)
        table[name] = table[name].fillna(values) if name in table else values

    if "treated_age" in table:
        ages = table["treated_age"]
        table["treated_igf_age"] = table.get("treated_igf_age", ages).fillna(ages)
    for name, score in SCORES.items():
        reference = given.get(name) or given.get(score.reference)
        if score.raw in table and name not in skip and (reference or name in HEIGHTS):
            found = _score(table, score, reference or references.who_height(), place)
            reason = (
                f"{score.raw} or its {BY[score.reference]} lies far outside the reference for "
                f"{score.reference}. Correct it or its unit, or train with a --reference that "
                "covers it."
            )
            add(name, found, found == np.inf, reason)
    for name, (first, second, *at) in CHANGES.items():
        if {first, second, *at} <= set(table):
            years = table[at[1]] - table[at[0]] if at else pd.Series(1, table.index)
            reason = f"{' must be months before '.join(at)}. Correct one."
            add(name, (table[second] - table[first]) / years, years < SHORTEST_YEARS, reason)
    if {"bone_age", "age"} <= set(table):
        ratio = table["bone_age"] / table["age"]
        add("bone_age_ratio", ratio, table["age"] <= 0, "age is not positive. Correct it.")
    return table, [x for x in problems if x.rows.any()]


def _gaps(table: pd.DataFrame, given: Mapping[str, Reference], place: str) -> pd.DataFrame:
    """How far each ready score is from that of the raw measurement beside it."""
    ready = [x for x in SCORES if x in table and table[x].notna().any()]
    scored = derive(table.drop(columns=ready), given, place)[0].reindex(columns=ready)
    return (scored - table[ready]).abs()


def refuse_contradicted(
    scores: Collection[str], table: pd.DataFrame, given: Mapping[str, Reference], place: str
) -> None:
    """Where one of `scores` is ready, it must be on the reference in use."""
    gaps = _gaps(table, given, place)
    for name in gaps.columns:
        if name in scores and (gap := gaps[name].median()) >= SAME_SDS:
            reason = (
                f"{name} is typically {gap:.2f} from the score of {SCORES[name].raw} on the "
                f"reference in use. Delete that column, or train with its own --reference."
            )
            refuse(place, gaps[name] >= SAME_SDS, reason)


def ready_heights(table: pd.DataFrame, place: str) -> list[str]:
    """The height scores whose reference is unknown: ready, and not the WHO's of the raw column."""
    gaps = _gaps(table, {}, place)
    ready = [x for x in HEIGHTS if x in gaps and not gaps[x].median() < SAME_SDS]
    # These are subtracted from one another, so they share a reference.
    own = {"height_sds", "previous_height_sds", "treated_height_sds"}
    return sorted({*ready} | own) if own & {*ready} else ready


def resting_on(
    scores: Collection[str],
    names: Iterable[str],
    table: pd.DataFrame,
    given: Mapping[str, Reference],
    place: str,
) -> pd.Series:
    """The rows in which one of `names` has a value only by computing `scores`."""
    if not any(SCORES[x].raw in table for x in scores):
        return pd.Series(False, table.index)
    full, bare = (derive(table, given, place, x)[0].reindex(columns=[*names]) for x in ((), scores))
    return (full.notna() & bare.isna()).any(axis=1)


def sources(name: str) -> set[str]:
    """A column, and the measurements that `derive` makes it from."""
    direct = [SCORES[name].raw] if name in SCORES else list(CHANGES.get(name, ())[:2])
    direct += ["bone_age"] * (name == "bone_age_ratio")
    return {name}.union(*map(sources, direct))


def needs(names: Iterable[str]) -> set[str]:
    """The columns' `sources`, and the ages and heights at which those are scored."""
    found = {x for name in names for x in sources(name)}
    found |= {at for x in found & SCORES.keys() if isinstance(at := SCORES[x].at, str)}
    return found.union(*(CHANGES[x][2:] for x in found & CHANGES.keys()))


def is_later(name: str, target: str) -> bool:
    """Whether it is measured after a prediction of one of `TARGETS` is made."""
    is_treatment = name in TREATMENT and target == "first_year_gain"
    return is_treatment or name.startswith(("final_", "adult_", "treated_"))


def candidates(table: pd.DataFrame, target: str) -> list[str]:
    """Of a derived table, for one of `TARGETS`: without what has only served to make an input."""
    served = {x for name in table.columns for x in sources(name) - {name} if x in RAW}
    served |= {"previous_age", "previous_height_sds"}
    return [x for x in table.columns if x not in served and not is_later(x, target)]
