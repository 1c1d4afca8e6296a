import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from jaxhormone.engine.spool import Spool
from jaxhormone.results.assemble import stack

STATUS = Path("/proc/self/status")


def resident_megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", STATUS.read_text())[1]) / 1000


def part(index):
    values = np.random.default_rng(index).random((4, 500, 60 + index % 3))
    return xr.Dataset({"x": (("chain", "draw", "burst"), values)})


@pytest.mark.skipif(not STATUS.exists(), reason="reads Linux's account of memory")
def test_results_are_kept_and_stacked_outside_memory():
    before, spool = resident_megabytes(), Spool()
    parts = [spool.keep(part(index)) for index in range(150)]
    stacked = stack("subject", list(map(str, range(151))), [*parts, None])["x"]
    assert stacked.nbytes > 140e6
    assert resident_megabytes() < before + 40
    np.testing.assert_array_equal(stacked.sel(subject="99")[..., :60], part(99)["x"])
    assert stacked.sel(subject="99")[..., 60:].isnull().all()
    assert stacked.sel(subject="150").isnull().all()


def test_a_result_that_cannot_be_copied_stays_as_it_is():
    result = [np.ones(10_000), lambda: 0]
    assert Spool().keep(result) is result
