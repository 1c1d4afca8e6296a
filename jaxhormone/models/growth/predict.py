"""A trained model's predictions for new patients."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from jaxhormone.data import units
from jaxhormone.data.grid import refuse
from jaxhormone.data.patients import Patients
from jaxhormone.errors import InputError
from jaxhormone.models.growth import codes, inputs
from jaxhormone.models.growth.conformal import Errors
from jaxhormone.models.growth.learning import Predictor
from jaxhormone.models.growth.references import Reference
from jaxhormone.results.learned import GrowthModel


def _listed(marks: pd.DataFrame, separator: str = "; ") -> list[str]:
    return [separator.join(marks.columns[row]) for row in marks.to_numpy(bool)]


def _stages(model: GrowthModel, patients: Patients) -> pd.Series:
    """The rows whose puberty may be a Tanner stage. Stage 1 would pass for a yes."""
    saved, values = model.parameters, patients.numbers["puberty"]
    header = patients.units["puberty"].lower()
    is_trained = header == saved.get("units", {}).get("puberty", "").lower()
    is_suspect = (re.search("tanner|stage", header) and not is_trained) or (
        "puberty" in saved.get("worded", ()) and "yes" not in header
    )
    is_yes_or_no = "puberty" in patients.worded or (values == 0).any()
    return values.between(1 if is_suspect and not is_yes_or_no else 2, 5)


def _check_scales(model: GrowthModel, patients: Patients) -> None:
    """A column must mean what it meant in training."""
    place, needed = patients.place, inputs.needs([*model.inputs["input"], model.run["target"]])
    for name, unit in model.parameters.get("units", {}).items():
        if name in needed and units.differ(unit, own := patients.units.get(name, "")):
            raise InputError(
                f"{place}: column {name} is in {own}, but the model was trained on {unit}. "
                "Convert it, and change its header."
            )
    for name, least, most in model.inputs[["input", "least", "most"]].to_numpy():
        if name not in patients.numbers:
            continue
        is_binary = least >= 0 and most <= 1
        if name in patients.worded and not is_binary:
            raise InputError(
                f"{place}: column {name} holds words, but the model was trained on numbers from "
                f"{least:g} to {most:g}. Give those."
            )
        if name == "puberty" and is_binary:
            reason = "the model was trained on yes and no, not on stages. Write those."
            refuse(place, _stages(model, patients), reason, name)


def _scores(
    model: GrowthModel, patients: Patients, given: Mapping[str, Reference], used: list[str]
) -> tuple[pd.DataFrame, list[inputs.Problem]]:
    """On the model's references, and on the `given` ones where training had none."""
    saved, table, place = model.parameters, patients.numbers, patients.place
    names = [*used, model.run["target"]]
    # A model without "ready" may have had any height ready.
    ready = saved.get("ready", inputs.HEIGHTS)
    unknown = {
        name: x
        for name, x in inputs.SCORES.items()
        if x.reference not in saved["references"] and (name in ready or x.reference != "height")
    }
    for name in sorted(given.keys() - {x.reference for x in unknown.values()}):
        raise InputError(f"The model has its own reference for {name}. Omit --reference {name}.")
    needed = inputs.needs(names) & inputs.SCORES.keys()
    scorable = (x for x in inputs.needs([*saved["names"], *names]) if x in unknown)
    inputs.refuse_unused(given, [x for x in scorable if unknown[x].raw in table], place)
    own = {name: given[x.reference] for name, x in unknown.items() if x.reference in given}
    references = saved["references"] | own
    guessed = [x for x in inputs.HEIGHTS if x in unknown and x not in own]
    inputs.refuse_contradicted(needed - {*guessed}, table, references, place)
    rows = inputs.resting_on(guessed, names, table, references, place)
    table, problems = inputs.derive(table, references, place)
    for name, odd, reason in problems:
        # A measurement that fits no patient is in the wrong unit.
        if name in needed and odd.sum() > 1 and table[name].isna().all():
            refuse(place, odd, reason)
    if "ready" in saved:
        reason = "this height is raw, but the model was trained on ready height SDS."
        refuse(place, rows, f"{reason} {inputs.NAME_REFERENCE}")
    reason = "The model does not record whether its height SDS were the WHO's, as these are."
    return table, [*problems, inputs.Problem(names[-1], rows, f"{reason} {inputs.NAME_REFERENCE}")]


def _derive(
    model: GrowthModel, patients: Patients, given: Mapping[str, Reference], used: list[str]
) -> tuple[pd.DataFrame, list[inputs.Problem]]:
    """The table with its scores, and blank where a row has a problem."""
    table, target = patients.numbers.copy(), model.run["target"]
    ranges = model.inputs.set_index("input")[["least", "most"]].T
    known = inputs.needs([*ranges.columns, target])
    problems = codes.find(table[[x for x in table.columns if x in known]], target, ranges)
    for name, rows, _ in problems:
        table[name] = table[name].mask(rows)
    if target in inputs.TARGETS:
        table, found = _scores(model, patients._replace(numbers=table), given, used)
        problems += found
    else:
        inputs.refuse_unused(given, (), patients.place)
    return table, [x for x in problems if x.name in inputs.needs([*used, target])]


def predict(
    model: GrowthModel,
    patients: Patients,
    given: Mapping[str, Reference],
    level: float,
    poor_below: float | None,
) -> pd.DataFrame:
    saved, target = model.parameters, model.run["target"]
    predictor, names = Predictor.from_json(saved["predictor"]), saved["names"]
    errors = Errors._make(np.array(saved["errors"][name]) for name in Errors._fields)
    used = [name for name, is_used in zip(names, predictor.used, strict=True) if is_used]
    _check_scales(model, patients)
    table, problems = _derive(model, patients, given, used)
    if texts := [name for name in used if name in patients.unused]:
        raise InputError(f"{patients.place}: column {texts[0]} holds text. Give numbers.")
    if not set(used) & set(table):
        raise InputError(f"{patients.place} has none of the model's inputs. Add {', '.join(used)}.")
    values, ranges = table.reindex(columns=names), model.inputs.set_index("input").loc[names]
    predicted, widening = (
        predictor.predict(values.to_numpy(float)),
        errors.widening(values.isna().to_numpy()),
    )
    half_width = errors.half_width(level) * widening
    columns = {"subject": patients.ids, "prediction": predicted}
    columns |= {"lower": predicted - half_width, "upper": predicted + half_width}
    poor_below = model.run["settings"]["poor_below"] if poor_below is None else poor_below
    if poor_below is not None:
        columns["probability_poor"] = errors.below((poor_below - predicted) / widening)
    columns["imputed"] = _listed(values[used].isna())
    columns["outside_range"] = _listed((values < ranges["least"]) | (values > ranges["most"]))
    reasons = pd.DataFrame({x.reason: x.rows for x in problems}, table.index)
    columns["problem"] = _listed(reasons, " ")
    if target in table:
        difference = table[target] - predicted
        verdicts = difference < -half_width, difference > half_width, difference.notna()
        columns |= {
            "observed": table[target],
            "difference": difference,
            "percentile": 100 * errors.below(difference / widening),
            "response": np.select(
                verdicts, ["below interval", "above interval", "as predicted"], ""
            ),
        }
    if model.run["simulated"]:
        columns["trained_on"] = "simulated patients"
    return pd.DataFrame(columns).reset_index(drop=True)
