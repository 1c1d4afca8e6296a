"""A trained model's predictions for new patients."""

import numpy as np
import pandas as pd

from jaxhormone.data.grid import refuse
from jaxhormone.data.patients import Patients
from jaxhormone.errors import InputError
from jaxhormone.models.growth import inputs
from jaxhormone.models.growth.conformal import Errors
from jaxhormone.models.growth.learning import Predictor
from jaxhormone.results.learned import GrowthModel


def _listed(marks: pd.DataFrame, separator: str = "; ") -> list[str]:
    return [separator.join(marks.columns[row]) for row in marks.to_numpy(bool)]


def _derive(
    model: GrowthModel, patients: Patients, needed: set[str]
) -> tuple[pd.DataFrame, list[inputs.Problem]]:
    """The table with its scores, and blank where a row has a problem."""
    table, target, place = patients.numbers.copy(), model.run["target"], patients.place
    ranges, problems = model.inputs.set_index("input")[["least", "most"]].T, []
    for name in ranges.columns.intersection(table.columns):
        problems += inputs.coded(table[name], ranges[name])
    for name, rows, _ in problems:
        table[name] = table[name].mask(rows)
    if target in inputs.TARGETS:
        table, found = inputs.derive(table, model.parameters["references"], place)
        problems += found
    problems = [x for x in problems if x.name in needed]
    for name, rows, reason in problems:
        # A measurement that fits no patient is in the wrong unit.
        if name in inputs.SCORES and rows.sum() > 1 and table[name].isna().all():
            refuse(place, rows, reason)
    return table, problems


def predict(
    model: GrowthModel, patients: Patients, level: float, poor_below: float | None
) -> pd.DataFrame:
    saved, target = model.parameters, model.run["target"]
    predictor, names = Predictor.from_json(saved["predictor"]), saved["names"]
    errors = Errors._make(np.array(saved["errors"][name]) for name in Errors._fields)
    used = [name for name, is_used in zip(names, predictor.used, strict=True) if is_used]
    needed = inputs.needs([*used, target])
    table, problems = _derive(model, patients, needed)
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
