"""The pulse generator, and a comparison of two fits' pulses."""

import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, Unpack

import numpy as np

from jaxhormone.api import output, running
from jaxhormone.api.output import PathLike
from jaxhormone.api.reading import SeriesOptions
from jaxhormone.data import read, sources
from jaxhormone.data.series import Series
from jaxhormone.engine.protocol import Reporter
from jaxhormone.models.deconvolution.presets import PRESETS
from jaxhormone.models.generator import fit as model
from jaxhormone.models.generator.priors import Choices
from jaxhormone.results import agreement, folder
from jaxhormone.results.fit import Fit


def _is_named(data: read.Data, options: read.Options) -> bool:
    """Whether a lone series has a name of its own, and not only that of its file."""
    source = sources.listed(data)[0]
    if isinstance(source, Series) or np.ndim(source) == 1:
        return isinstance(source, Series)
    known = tuple(PRESETS)
    table, (series,), roles = read.readings(read.tables_of(source, options, known), options, known)[
        0
    ]
    # A table of rows is given a column of subjects even if it names none.
    return bool(roles["Subjects"]) and any(series.person in row.cells for row in table.rows)


def generator(
    data: read.Data,
    out: PathLike | None = None,
    *,
    after: read.Data | None = None,
    intervention_at: float | None = None,
    group: str | None = None,
    cv: float | None = None,
    two_phase: bool = False,
    threshold: float = Choices.threshold,
    priors: str = "default",
    prior: Mapping[str, Any] | None = None,
    sampler: str = "default",
    calling: str = "default",
    overwrite: bool = False,
    progress: Reporter | None = None,
    **shared: Unpack[SeriesOptions],
) -> Fit:
    """Fit the pulse generator to each subject's LH, and write the fit to `out`.

    `data` and `after` are as in `deconvolve`. `prior` maps a parameter to the ends of its 95%
    range, or to a NumPyro distribution. The rest are the options of `jaxhormone generator`.
    """
    start = time.perf_counter()
    choices = Choices(priors, prior, cv, two_phase, sampler, calling, threshold)
    settings, reading = running.split(shared, out, overwrite, choices, intervention_at, group)
    reading["hormone"] = shared.get("hormone") or (None if shared.get("column") else "lh")
    options = read.Options(**reading, group=group)
    series, inputs = read.read(data, options, tuple(PRESETS))
    ungrouped = replace(options, group=None)
    later = None
    if after is not None:
        later, more = read.read(after, ungrouped, tuple(PRESETS))
        inputs += more
        is_lone = len(series) == len(later) == 1
        if is_lone and not (_is_named(data, options) and _is_named(after, ungrouped)):
            later = [replace(later[0], subject=series[0].subject)]
    fit = model.fit(model.studies(series, later, intervention_at), settings, choices, progress)
    fit.run["settings"] |= asdict(options)
    fit.run["inputs"] = inputs
    return output.deliver(fit, out, overwrite, start)


def compare(
    first: Fit | PathLike,
    second: Fit | PathLike,
    out: PathLike | None = None,
    *,
    tolerance: float = agreement.TOLERANCE,
    overwrite: bool = False,
) -> agreement.Agreement:
    """Which pulses two fits of the same data both called, within `tolerance` minutes."""
    one, other = (x if isinstance(x, Fit) else folder.load(x) for x in (first, second))
    result = agreement.compare(one, other, tolerance)
    if out is not None:
        output.write_tables({"": result.pulses}, out, overwrite)
    return result
