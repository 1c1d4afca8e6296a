"""Population PK/PD, and the suppression test."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Unpack

from jaxhormone.api import output, running
from jaxhormone.api.output import PathLike
from jaxhormone.api.reading import StudyOptions
from jaxhormone.data import events, nonmem
from jaxhormone.engine.protocol import Reporter, Settings
from jaxhormone.models.pkpd import dst as test
from jaxhormone.models.pkpd import fit as model
from jaxhormone.models.pkpd.mechanism import Mechanism
from jaxhormone.models.pkpd.priors import Choices
from jaxhormone.models.pkpd.suppression import Protocol
from jaxhormone.results import folder
from jaxhormone.results.fit import Fit


def fit_pkpd(
    data: nonmem.Data,
    out: PathLike | None = None,
    *,
    joint: bool = False,
    compartments: int = Choices.compartments,
    centres: Mapping[str, Any] | None = None,
    priors: str = "default",
    mechanism: Mechanism | None = None,
    overwrite: bool = False,
    progress: Reporter | None = None,
    **shared: Unpack[StudyOptions],
) -> Fit:
    """Fit each study's drug and response, and write the fit to `out`.

    `data` is a file name or a DataFrame in NONMEM's layout, or a list of those. `centres` maps a
    parameter to its prior's typical value, or to that and its spread. `mechanism` replaces the
    turnover model. The rest are the options of `jaxhormone pkpd fit`.
    """
    start = time.perf_counter()
    choices = Choices(joint, priors, centres, mechanism, compartments)
    settings, reading = running.split({"max_sweeps": 20_000, **shared}, out, overwrite, choices)
    options = events.Options(**reading)
    studies, inputs = nonmem.read(data, options)
    fit = model.fit(studies, settings, choices, progress)
    fit.run["settings"] |= asdict(options)
    fit.run["inputs"] = inputs
    return output.deliver(fit, out, overwrite, start)


def dst(
    fit: Fit | PathLike | None = None,
    out: PathLike | None = None,
    *,
    protocols: Sequence[Protocol] = (),
    dose: float | None = None,
    threshold: float | None = None,
    prevalence: float = test.Choices.prevalence,
    sensitivity: float = test.Choices.sensitivity,
    specificity: float = test.Choices.specificity,
    explore: bool | None = None,
    study: str | None = None,
    depot: str | None = None,
    clock: str | float | None = None,
    animals: int = test.Choices.animals,
    seed: int = Settings.seed,
    overwrite: bool = False,
) -> Fit:
    """Simulate protocols A, B and your own, from a fit or else the illustrative parameters.

    `explore` adds the map and the lowest doses. By default it does if there is an `out` to show
    them in. The rest are the options of `jaxhormone pkpd dst`.
    """
    start, explore = time.perf_counter(), out is not None if explore is None else explore
    choices = test.Choices(
        study, clock, dose, threshold, prevalence, sensitivity, specificity, animals, explore, depot
    )
    output.check(out, overwrite)
    source = fit if fit is None or isinstance(fit, Fit) else folder.load(fit)
    return output.deliver(test.dst(source, protocols, choices, seed), out, overwrite, start)
