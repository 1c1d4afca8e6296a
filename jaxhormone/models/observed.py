"""What a fit keeps of a subject's samples, which may come in several records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxhormone.data.series import Series


def observed(records: Sequence[Series]) -> xr.Dataset:
    columns = zip(*((x.times, x.values, x.censored * 1.0) for x in records), strict=True)
    names = ("time", "value", "censored")
    return xr.Dataset(
        {n: ("sample", np.concatenate(x)) for n, x in zip(names, columns, strict=True)}
    )


def sample_counts(records: Sequence[Series]) -> dict[str, Any]:
    """For run.json."""
    return {
        "hormone": records[0].hormone,
        "samples": sum(len(series.times) for series in records),
        "censored": sum(int(series.censored.sum()) for series in records),
        "missing": sum(series.missing for series in records),
    }
