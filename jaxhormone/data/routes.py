"""Whether a dose goes into a vein or a depot, from its ROUTE, CMT and duration."""

import re

import pandas as pd

from jaxhormone.data.grid import refuse
from jaxhormone.errors import InputError

HEADER = re.compile(r"(?:(?:ex|dose|dosing|adm\w*) ?)?route(?: of .*)?|roa")
_VEIN = re.compile(
    r"(?<!no[nt][ -])\b(?:iv|ivb|ivinf|intra(?:ven|vasc)\w*)\b"
    r"|^(?:bolus|inf|infusion|drip|central)$"
)
_DEPOT = re.compile(
    r"\b(?:im|sc|sq|subq|ip|po|per os|depot|sublingual|buccal|rectal|gavage|extravascular"
    r"|(?:intramusc|subcut|intraperit|(?:per)?oral|(?:intra)?nasal|tablet|capsule|inhal|transderm)"
    r"\w*)\b"
)
_INFUSION = re.compile(r"\b(?:(?:iv)?inf(?:us\w*)?|drip)\b")


def occasion(table: pd.DataFrame) -> list[pd.Series]:
    """To group a table's rows by."""
    return [table[x] for x in ("study", "id", "occ")]


def spelled(labels: pd.Series) -> pd.Series:
    """Compartments and kinds of sample, however they are spelled. 0 is none."""
    return labels.str.lower().str.replace(r"[.,]0*$", "", regex=True).replace("0", "")


def depots(table: pd.DataFrame, route: str | None, place: str) -> pd.Series:
    """A compartment is central if it is infused or sampled. One other may be a depot."""
    codes, is_dose = spelled(table["cmt"]), table["is_dose"]
    named = table["route"].str.lower().str.replace(".", "").str.replace("_", " ")
    if not named[is_dose].any():
        # Like a covariate, it may stand only beside the samples.
        named = named.groupby(occasion(table)).transform("max")
    is_absorbed = is_dose & named.str.contains(_DEPOT)
    is_unnamed = is_dose & (named.str.contains(_VEIN) == is_absorbed)
    is_infusion = is_dose & (table["dur"] > 0)
    dosed = sorted(codes[is_dose].unique())
    central = {"central", *codes[is_infusion], *codes[table["is_sample"] & ~table["is_response"]]}
    if len(dosed) == 2 and all(map(str.isdigit, dosed)) and not central & set(dosed):
        central.add(dosed[1])
    if central <= {"central", ""} and "depot" not in dosed:
        central |= set(dosed)
    is_depot = is_dose & ~codes.isin([*central, ""])
    if route:
        is_depot = is_dose & (route == "depot")
    elif is_unnamed.any() and max(codes[x].nunique() for x in (is_depot, is_dose & ~is_depot)) > 1:
        raise InputError(
            f"{place} has doses into CMT {', '.join(dosed)}. Only the central compartment and one "
            "depot are supported: give central doses the CMT of the drug's samples, or use --route."
        )
    else:
        # An unknown word would become a bolus, and one CMT cannot tell two labels apart.
        is_open = (named.str.contains("[a-z]") & ~is_depot) | (named[is_dose].nunique() > 1)
        refuse(
            place,
            is_unnamed & is_open & ~is_infusion & (len(dosed) < 2),
            lambda line: (
                f"the route {table['route'][line] or named[line] or '.'!r} is not known. Give "
                "ROUTE or ADM as iv, im, sc or oral, or use --route."
            ),
        )
        is_depot = is_depot.where(is_unnamed, is_absorbed)
    # A loading bolus may share the label of its infusion.
    is_timed = is_infusion.groupby(occasion(table)).transform("any")
    refuse(
        place,
        is_dose & named.str.contains(_INFUSION) & ~is_timed & (route != "depot"),
        "this infusion has no RATE or DUR. Give one or, for a bolus, set ROUTE to iv.",
    )
    into_response = (
        is_depot & codes.isin(codes[table["is_response"]]) & (codes != "") & (route is None)
    )
    refuse(place, into_response, "a dose into the response's CMT is not supported. Correct CMT.")
    refuse(place, is_depot & is_infusion, "an infusion into a depot is not supported.")
    return is_depot
