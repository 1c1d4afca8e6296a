"""Growth-response models."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Unpack

import pandas as pd

from jaxhormone.api import output
from jaxhormone.api.output import PathLike
from jaxhormone.api.reading import PatientOptions
from jaxhormone.data import patients
from jaxhormone.data.sources import Source
from jaxhormone.engine.protocol import Reporter
from jaxhormone.models.growth import inputs, predict, train
from jaxhormone.models.growth import references as lms
from jaxhormone.models.growth.validation import Plan
from jaxhormone.results import folder
from jaxhormone.results.learned import GrowthModel


def _read(references: Mapping[str, Source] | None) -> dict[str, lms.Reference]:
    return {name: lms.read(name, source) for name, source in (references or {}).items()}


def train_growth(
    data: Source,
    out: PathLike | None = None,
    *,
    target: str,
    references: Mapping[str, Source] | None = None,
    exclude: Sequence[str] = (),
    poor_below: float | None = None,
    method: str = Plan.method,
    folds: int = Plan.folds,
    seed: int = Plan.seed,
    cores: int | None = None,
    device: str = Plan.device,
    overwrite: bool = False,
    progress: Reporter | None = None,
    **reading: Unpack[PatientOptions],
) -> GrowthModel:
    """Train and validate a model of `target`, and write it to `out`.

    `data` and each of `references` is a file name or a DataFrame. The rest are the options of
    `jaxhormone growth train`.
    """
    start, plan, target = (
        time.perf_counter(),
        Plan(method, folds, seed, cores, device),
        patients.key(target),
    )
    output.check(out, overwrite)
    given = _read(references)
    exclude = [patients.key(x) for x in ([exclude] if isinstance(exclude, str) else exclude)]
    expected = [target, *(["age"] if target in inputs.TARGETS else [])]
    options = patients.Options(**reading)
    aliases = inputs.aliases(target, given, exclude)
    table = patients.read(data, expected, options, None, lambda name: name not in exclude, aliases)
    model = train.train(table, target, given, exclude, poor_below, plan, progress)
    model.run["settings"] |= asdict(options) | {"target": target, "references": list(given)}
    return output.deliver(model, out, overwrite, start)


def predict_growth(
    model: GrowthModel | PathLike,
    data: Source,
    out: PathLike | None = None,
    *,
    references: Mapping[str, Source] | None = None,
    level: float = 0.95,
    poor_below: float | None = None,
    overwrite: bool = False,
    **reading: Unpack[PatientOptions],
) -> pd.DataFrame:
    """A row for each patient of `data`, which is also written to `out`.

    `references` score the raw measurements whose SDS the model was given ready.
    """
    model = model if isinstance(model, GrowthModel) else folder.load_growth(model)
    saved, target, given = model.parameters, model.run["target"], _read(references)
    known = [*saved["names"], *(inputs.RAW if target in inputs.TARGETS else ()), target]
    options = patients.Options(**reading)
    aliases = inputs.aliases(target, saved["references"] | given, known)
    table = patients.read(data, known, options, saved["codes"], known.__contains__, aliases)
    predictions = predict.predict(model, table, given, level, poor_below)
    if out is not None:
        output.write_tables({"": predictions}, out, overwrite)
    return predictions
