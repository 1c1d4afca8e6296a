import numpy as np
import pytest
import xarray as xr

from jaxhormone.results import netcdf


@pytest.mark.parametrize("large_bytes", [0, netcdf.LARGE_BYTES])
def test_either_way_of_writing_gives_the_tree_back(tmp_path, monkeypatch, large_bytes):
    monkeypatch.setattr(netcdf, "LARGE_BYTES", large_bytes)
    values = np.random.default_rng(0).random((2, 5, 3, 2, 20), np.float32)
    values[:, :, 0, :, 3:] = values[:, :, 1] = values[0, 0, 2, 0, 1] = np.nan
    axes = "chain", "draw", "subject", "hormone", "burst"
    labels = {"subject": ["a", "007", "é"], "status": ("subject", ["x", "failed", "x"])}
    groups = {
        "posterior": xr.Dataset({"x": (axes[:3], values[..., 0, 0].astype(float))}, labels),
        "latent": xr.Dataset({"time": (axes, values)}, {"subject": labels["subject"]}),
    }
    netcdf.write(tree := xr.DataTree.from_dict(groups), tmp_path / "posterior.nc")
    with xr.open_datatree(tmp_path / "posterior.nc", engine="h5netcdf") as found:
        xr.testing.assert_identical(found.load(), tree)
